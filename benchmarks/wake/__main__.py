"""Check that a sleeping camera misses no visit, on prepared packets and a simulated clock.

python -m benchmarks.wake DATA --cache DIR [VARIANT...]

Each variant is replayed three times: with `sleep_when_idle: false`, without a substream, and with one.
"""

import argparse
import json
import math
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import av
import cv2

from benchmarks.harness import link_person_photos, list_held_out_people, run_facestream
from benchmarks.wake import scenes
from facestream.application.identification import load_recognizer
from facestream.pipeline.messages import RecognitionJob
from facestream.settings.cameras import Camera
from facestream.settings.models import Settings
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY
from tests.support.replay import CameraReplay

# Before each visit, the camera has this long to fall asleep. Its CPU time is measured in the second period.
SETTLING_DURATION_S = 8
MEASUREMENT_DURATION_S = 2


class VisitResult(NamedTuple):
    analyzed_frame_count: int
    is_detected: bool
    is_named: bool
    delay_s: float | None
    """From the arrival of the first frame with a detection to its report."""


def build_playlist(variant, settling_duration_s):
    """Return the indices of the GOPs to play, and each visit's (idle start, GOP start, visit start) time."""
    gop_indices, schedule, next_index = [], [], scenes.IDLE_GOP_COUNT
    settling_count, measured_count = (
        math.ceil(duration_s / variant.gop_duration_s)
        for duration_s in (settling_duration_s, MEASUREMENT_DURATION_S)
    )
    for visit in scenes.VISITS.values():
        gop_indices += [scenes.IDLE_GOP_COUNT - 1] * (settling_count + measured_count)
        gop_start_s = len(gop_indices) * variant.gop_duration_s
        visit_start_s = gop_start_s + scenes.compute_visit_start(variant, visit)
        schedule.append((gop_start_s - measured_count * variant.gop_duration_s, gop_start_s, visit_start_s))
        gop_count = scenes.count_visit_gops(variant, visit)
        gop_indices += range(next_index, next_index + gop_count)
        next_index += gop_count
    return [*gop_indices, *[scenes.IDLE_GOP_COUNT - 1] * max(4 // variant.gop_duration_s, 1)], schedule


def replay_camera(camera, variant, profile, recognizer, person_ids):
    """Return a `VisitResult` for each visit, and the idle CPU milliseconds per second of video."""
    gop_indices, schedule = build_playlist(variant, SETTLING_DURATION_S if camera.sleep_when_idle else 1)

    def select_packets(packets, frame_rate):
        gop_size = round(variant.gop_duration_s * frame_rate)
        return [packet for index in gop_indices for packet in packets[index * gop_size :][:gop_size]]

    with CameraReplay(camera, profile, cpu_time_factor=1) as replay:
        packets, idle_loads, position_s = (
            replay.read_packets(variant.substream_lag_s, select_packets),
            [],
            0,
        )

        def process_until(end_s):
            nonlocal position_s
            selected = [item for item in packets if position_s <= item.arrival_time < end_s]
            start_cpu_time_s, position_s = time.thread_time(), end_s
            replay.process_packets(selected)
            return time.thread_time() - start_cpu_time_s

        for idle_start_s, gop_start_s, _ in schedule:
            process_until(idle_start_s)
            idle_loads.append(process_until(gop_start_s) / (gop_start_s - idle_start_s))
        process_until(float("inf"))
    results = [
        evaluate_visit(replay.reports, start_s, visit, recognizer, person_id)
        for (*_, start_s), visit, person_id in zip(schedule, scenes.VISITS.values(), person_ids, strict=True)
    ]
    return results, 1000 * statistics.mean(idle_loads)


def evaluate_visit(reports, start_s, visit, recognizer, person_id):
    # With B-frames, a frame's packet arrives up to two frames from its position.
    reports = [
        item for item in reports if -0.11 < item[1].arrival_timestamp - start_s < visit.duration_s + 0.11
    ]
    delays_s = [send_time - report.arrival_timestamp for send_time, report in reports if report.observations]
    samples = [item.sample for _, report in reports for item in report.observations if item.sample]
    decisions = (recognizer.process_job(RecognitionJob(0, sample, None)).decision for sample in samples)
    is_named = any(decision.person_id == person_id for decision in decisions)
    return VisitResult(len(reports), bool(delays_s), is_named, delays_s[0] if delays_s else None)


def prepare_streams(variant_name, arguments, people):
    paths = [arguments.cache / f"wake {variant_name} {stream}.ts" for stream in ("main", "substream")]
    if not all(path.exists() for path in paths):
        with av.open(str(arguments.data_directory / "scenes" / "one-by-one-person-detection.mp4")) as video:
            background = next(video.decode(video=0)).to_ndarray(format="bgr24")
        photos = [cv2.imread(str(sorted(person.iterdir())[1])) for person in people]
        partial_paths = [path.with_suffix(".part") for path in paths]
        scenes.write_streams(scenes.VARIANTS[variant_name], background, photos, *partial_paths)
        for partial_path, path in zip(partial_paths, paths, strict=True):
            partial_path.rename(path)
    return [str(path) for path in paths]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    parser.add_argument(
        "variant_names",
        nargs="*",
        choices=scenes.VARIANTS,
        metavar="VARIANT",
        help=", ".join(scenes.VARIANTS),
    )
    parser.add_argument("--cache", type=Path, required=True, metavar="DIR", help="keeps the encoded clips")
    parser.add_argument("--prepare", action="store_true", help="only encode the clips")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    people = [
        path
        for path in list_held_out_people(arguments.data_directory / "lfw")
        if len(list(path.iterdir())) > 1
    ]
    people = people[: len(scenes.VISITS)]
    stream_paths = {
        name: prepare_streams(name, arguments, people) for name in arguments.variant_names or scenes.VARIANTS
    }
    if arguments.prepare:
        return
    with tempfile.TemporaryDirectory(prefix="fs-") as directory_name:
        settings = Settings(models=MODELS_DIRECTORY, state=Path(directory_name) / "state")
        run_facestream(settings.state, "enroll", link_person_photos(people, Path(directory_name) / "people"))
        listing = json.loads(run_facestream(settings.state, "people", "list", "--json"))
        ids_by_name = {person["name"].replace(" ", "_"): person["id"] for person in listing}
        profile = load_profile(settings)
        recognizer = load_recognizer(settings, profile, include_gallery=True)
    person_ids = [ids_by_name[person.name] for person in people]
    print(f"Of {len(scenes.VISITS)} visits: analyzed, detected, named; longest delay; idle CPU time")
    for name, (main_path, substream_path) in stream_paths.items():
        cameras = {
            "always awake": Camera(source=main_path, sleep_when_idle=False),
            "no substream": Camera(source=main_path),
            "substream": Camera(source=main_path, substream=substream_path),
        }
        awake_cpu_ms = None
        for mode, camera in cameras.items():
            results, cpu_ms = replay_camera(camera, scenes.VARIANTS[name], profile, recognizer, person_ids)
            awake_cpu_ms = awake_cpu_ms or cpu_ms
            print(
                f"{name:<22} {mode:<13}",
                sum(result.analyzed_frame_count > 0 for result in results),
                sum(result.is_detected for result in results),
                sum(result.is_named for result in results),
                f"{1000 * max(result.delay_s or 0 for result in results):5.0f} ms",
                f"{cpu_ms:6.1f} ms/s ({cpu_ms / awake_cpu_ms:.2f}x)",
                *(
                    f"[{visit} not detected]"
                    for visit, result in zip(scenes.VISITS, results, strict=True)
                    if not result.is_detected
                ),
                flush=True,
            )


if __name__ == "__main__":
    main()
