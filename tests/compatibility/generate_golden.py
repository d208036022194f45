"""Write `golden/` with the released code, commit c3ffa76. All content is synthetic.

Run it from the root of this repository, with the interpreter of a checkout of that commit:

    git clone . ../released && git -C ../released checkout c3ffa76
    python -m venv ../released/.venv && ../released/.venv/bin/pip install -e '../released[dev]'
    ../released/.venv/bin/python -m tests.compatibility.generate_golden

It refuses any other commit: a failing compatibility test is fixed in the code, not by regenerating.
Timestamps and ids differ on every run. With `--snapshots-only` it keeps the databases, backup, models and
probes, and rewrites only the JSON snapshots.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import cv2
import msgspec
import numpy as np

from facestream import events
from tests.compatibility.comparison import GOLDEN_DIRECTORY
from tests.compatibility.snapshots import SNAPSHOT_FUNCTIONS
from tests.compatibility.snapshots.recognition import train_model
from tests.compatibility.snapshots.service import run_webhook_receiver, snapshot_service
from tests.compatibility.snapshots.stored_state import DATABASE_NAMES, PROBE_DIRECTORY, query_database
from tests.compatibility.synthetic_faces import draw_face, write_photos, write_video
from tests.support.command import CommandRunner
from tests.support.system import wait_until

RELEASED_COMMIT = "c3ffa76"
# Person id: name, identity seed and `enroll` options.
PEOPLE = {
    "p1": ("Zoë Example", 2, ["--consent", "Form 1", "--expires", "2999-12-31"]),
    "p2": ("Corrected Example", 5, []),
    "p3": ("Misspelled Example", 1, ["--consent", "Form 3"]),
    "p4": ("Merged Example", 3, ["--consent", "Form 4"]),
    "p5": ("Forgotten Example", 7, []),
    "p6": ("Expired Example", 0, []),
}
IMPOSTOR_SEED = 11
# The full 169 dimensions take 3 MB. The weight equations need the square of a prime.
CLASSIC_DIMENSIONS = 25


@contextmanager
def open_command():
    with tempfile.TemporaryDirectory(prefix="fs-") as name, CommandRunner(Path(name)) as command:
        yield command


def write_json(name, value):
    text = json.dumps(value, indent=1, ensure_ascii=False) + "\n"
    (GOLDEN_DIRECTORY / f"{name}.json").write_text(text, encoding="utf-8")


def write_probes():
    PROBE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    images = {
        "enrolled": draw_face(PEOPLE["p1"][1], 9),
        "expired": draw_face(PEOPLE["p6"][1], 9),
        "impostor": draw_face(IMPOSTOR_SEED),
        "blurred": cv2.GaussianBlur(draw_face(IMPOSTOR_SEED), (0, 0), 7),
    }
    for name, image in images.items():
        cv2.imwrite(PROBE_DIRECTORY / f"{name}.jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])


def record_history(command):
    """Store visits of each status, a correction, camera events, and a track that a crash leaves open."""
    root = command.state_directory.parent
    faces = [draw_face(PEOPLE[person_id][1], 9) for person_id in ("p1", "p2", "p4", "p5")]
    faces += [draw_face(IMPOSTOR_SEED), cv2.GaussianBlur(draw_face(IMPOSTOR_SEED), (0, 0), 7)]
    cameras = {"door": {"source": str(write_video(root / "door.mp4", faces, 6))}}
    with run_webhook_receiver() as (webhooks, _):
        command.write_config(profile="classic", cameras=cameras, webhooks=webhooks)
        collector, service = command.collect_events(), command.start_service()
        collector.wait_for_events("camera", status="offline")
        collector.wait_for_events("left", len(faces))
        track = collector.wait_for_events("left", name=PEOPLE["p2"][0])[0]["track"]
        token = (command.state_directory / "tokens/admin").read_text().strip()
        request = urllib.request.Request(
            f"{service.url}/api/corrections",
            json.dumps({"track": track, "person": "p2"}).encode(),
            {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        )
        urllib.request.urlopen(request).close()
        service.send_interrupt()

        cameras = {"lobby": {"source": str(write_video(root / "lobby.mp4", faces[:1], 30))}}
        command.write_config(profile="classic", cameras=cameras, webhooks=webhooks)
        service = command.start_service()
        collector.wait_for_events("identified", camera="lobby", status="known")
        processes = [service, *service.list_children()]
        for process in processes:
            process.kill()
        service.wait()
        wait_until(lambda: not service.list_running_children())


def write_state(command):
    for person_id, (name, seed, options) in PEOPLE.items():
        photos = write_photos(command.state_directory.parent / person_id, [seed], 2).glob("*/*.jpg")
        command("enroll", "--id", person_id, "--name", name, *options, *sorted(photos))
    record_history(command)
    command("people", "rename", "p3", "Renamed Example")
    command("people", "merge", "p4", "p3", "--yes")
    command("people", "forget", "p5", "--yes")
    # The CLI cannot set these: an expiry date in the past, and a cursor with undelivered events.
    query_database(
        command.state_directory / "gallery.db", "UPDATE people SET expires = '2020-01-31' WHERE id = 'p6'"
    )
    query_database(command.state_directory / "cursors.db", "UPDATE cursors SET seq = 1")
    (GOLDEN_DIRECTORY / "backup.zip").unlink(missing_ok=True)
    command("backup", GOLDEN_DIRECTORY / "backup.zip")
    for name in DATABASE_NAMES:
        query_database(command.state_directory / name, "PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.copyfile(command.state_directory / name, GOLDEN_DIRECTORY / name)


def write_models(command):
    shutil.copyfile(train_model(command, "neural", 5), GOLDEN_DIRECTORY / "neural.npz")
    with np.load(train_model(command, "classic", 5)) as file:
        arrays = dict(file)
    size = CLASSIC_DIMENSIONS
    truncated = {
        "basis": arrays["basis"][:, [*range(size), -1]],  # The last column is the mean face.
        "centres": arrays["centres"][:, :size],
        "scales": arrays["scales"][:, :size, :size],
    }
    # Rounding to float16 halves the compressed size.
    arrays |= {
        key: array.astype(np.float16).astype(array.dtype, order="C") for key, array in truncated.items()
    }
    np.savez_compressed(GOLDEN_DIRECTORY / "classic.npz", **arrays)


def build_example_events():
    """Return one event of each type with every optional field set, then a minimal event and a page."""
    person = events.Person("p1", "Zoë Example")
    stored = {"time": events.timestamp(1.8e9), "seq": 7, "stream": "0123456789abcdef", "camera": "door"}
    box = (10, 20, 30, 40)
    track = stored | {"track": "t1", "box": box, "latency_ms": 1.5, "source": "door.mp4", "frame": 3}
    candidates = (events.Candidate(person, 0.75, 0.5),)
    why = "similar enough, and clearly ahead of anyone else"
    decision = {
        "status": "known",
        "person": person,
        "score": 0.75,
        "explanation": events.Explanation(why, 0.9, 2, 0.4, candidates),
        "corrected": events.timestamp(1.9e9),
    }
    live_tracks = (events.LiveTrack("t1", box, "known", person), events.LiveTrack("t2", box, None, None))
    examples = [
        events.Appeared(**track),
        events.Identified(**track, **decision),
        events.Left(**track, **decision, reason="blurred"),
        events.CameraChanged(**stored, status="offline", reason="the file has ended"),
        events.Tracks(time=stored["time"], camera="door", size=(640, 360), tracks=live_tracks),
        events.Stats(
            time=stored["time"],
            stream=stored["stream"],
            last_seq=7,
            history_error="database or disk is full",
            cameras={"door": events.CameraStats(True, "", 15.0, 2.0, 0.1)},
            workers=1,
            queue=0,
            people=4,
            drops={"late_frame": 1},
            latency_ms={"detect": events.Percentiles(1.0, 2.0, 3.0)},
        ),
        events.Left(
            time=stored["time"],
            seq=None,
            camera="door",
            track="t2",
            box=box,
            status="unusable",
            person=None,
            score=None,
        ),
    ]
    return {
        "events": [
            {"topic": events.topic(event).decode(), "body": json.loads(events.encode(event))}
            for event in examples
        ],
        "page": json.loads(
            msgspec.json.encode(events.Page(stored["stream"], (examples[0],), ((1, 6),), 7, 7))
        ),
    }


def main():
    git_command = [
        "git",
        "-C",
        Path(events.__file__).parent,
        "describe",
        "--always",
        "--dirty",
        "--exclude=*",
    ]
    commit = subprocess.run(git_command, capture_output=True, text=True).stdout.strip()
    if not commit.startswith(RELEASED_COMMIT) or commit.endswith("-dirty"):
        sys.exit(f"facestream is imported from commit {commit!r}, expected a clean {RELEASED_COMMIT}")
    if "--snapshots-only" not in sys.argv:
        write_probes()
        for write_files in (write_state, write_models):
            with open_command() as command:
                write_files(command)
    write_json("events", build_example_events())
    for name, take_snapshot in SNAPSHOT_FUNCTIONS.items():
        with open_command() as command:
            write_json(name, take_snapshot(command))
    with open_command() as command:
        for name, snapshot in snapshot_service(command).items():
            write_json(name, snapshot)


if __name__ == "__main__":
    main()
