"""Snapshots of identification, of trained models and of the evaluation reports."""

import json
import re
import shutil

import cv2
import numpy as np

from tests.compatibility.comparison import GOLDEN_DIRECTORY, describe_types
from tests.compatibility.snapshots.stored_state import (
    PROBE_DIRECTORY,
    count_templates,
    install_golden_state,
    query_database,
)
from tests.compatibility.synthetic_faces import write_illumination_dataset, write_photos, write_video
from tests.support.command import parse_json_lines

PROFILES = ("neural", "classic")
VOLATILE_EVENT_FIELDS = ("time", "track", "box", "latency_ms")


def describe_model_file(path):
    with np.load(path) as arrays:
        description = {key: {"dtype": str(array.dtype), "ndim": array.ndim} for key, array in arrays.items()}
        return description | {
            "profile": str(arrays["profile"]),
            "strangers": describe_types(arrays["strangers"].tolist()),
        }


def mask_volatile_fields(event):
    """Replace with type names the values that depend on the clock or the CPU, and keep the top candidate."""
    masked = event | {key: describe_types(event[key]) for key in VOLATILE_EVENT_FIELDS}
    if candidates := event.get("explanation", {}).get("candidates"):
        top_candidate = candidates[0] | {"weight": describe_types(candidates[0]["weight"])}
        masked["explanation"] = event["explanation"] | {"candidates": [top_candidate]}
    return masked


def identify_probes(command, *arguments):
    """Run `identify --json` in the probe directory, so that `source` is a relative path."""
    output = command("identify", "--json", *arguments, cwd=PROBE_DIRECTORY).stdout
    return [mask_volatile_fields(event) for event in parse_json_lines(output)]


def snapshot_identification(command):
    """Identify with the shipped models, whose templates the golden gallery has cached."""
    snapshot = {"empty gallery": identify_probes(command, "--profile", "classic", "enrolled.jpg")}
    shutil.rmtree(command.state_directory, ignore_errors=True)
    install_golden_state(command)
    snapshot["neural"] = identify_probes(command, "--explain", "enrolled.jpg")
    # A low FPIR raises the threshold well above the scores of the probes that must be unknown.
    command.write_config(strangers_named=1e-6)
    probes = ("enrolled.jpg", "impostor.jpg", "expired.jpg", "blurred.jpg")
    snapshot["classic"] = identify_probes(command, "--profile", "classic", *probes)
    video = write_video(
        command.state_directory.parent / "video.mp4", [cv2.imread(PROBE_DIRECTORY / "enrolled.jpg")], 1, 0
    )
    video_events = parse_json_lines(command("identify", "--json", "--profile", "classic", video).stdout)
    snapshot["video"] = {event["type"]: describe_types(event) for event in video_events}
    # A changed id of a shipped model would add rows here.
    snapshot["templates"] = count_templates(command)
    return snapshot


def snapshot_trained_models(command):
    """Identify with the golden model files, which rebuilds the templates from the stored portraits."""
    install_golden_state(command)
    snapshot = {}
    for profile in PROFILES:
        model_options = ("--profile", profile, "--eigenspace", GOLDEN_DIRECTORY / f"{profile}.npz")
        snapshot[profile] = identify_probes(command, *model_options, "--explain", "enrolled.jpg")
    return snapshot | {"templates": count_templates(command)}


def train_model(command, profile, photo_count=2):
    """Train on 32 synthetic identities, and return the path of the model file."""
    directory = command.state_directory.parent / f"training-{profile}"
    write_photos(directory, range(100, 132), photo_count)
    command("train", directory, "--profile", profile, "--out", directory.with_suffix(".npz"))
    return directory.with_suffix(".npz")


def snapshot_reports(command):
    """Return the keys and types of the `evaluate` reports, and the subjects that `doctor` reports on."""
    install_golden_state(command)
    root = command.state_directory.parent
    write_photos(root / "open-set", range(100, 103), 2)
    write_photos(root / "open-set", [103], 1)
    stems = write_illumination_dataset(root / "lights")
    # A low quality and a duplicate person populate the `weak` and `pairs` arrays.
    query_database(
        command.state_directory / "gallery.db", "UPDATE photos SET quality = 0.2 WHERE person = 'p1'"
    )
    command("enroll", "--profile", "classic", "--name", "Duplicate Example", PROBE_DIRECTORY / "enrolled.jpg")

    def run_evaluation(*arguments):
        return json.loads(command("evaluate", *arguments, "--json").stdout)

    audit = run_evaluation("gallery", "--profile", "classic")
    doctor_lines = command("doctor", "--profile", "classic").stdout.splitlines()
    return {
        "evaluate gallery": describe_types(audit | {"weak": audit["weak"][:1], "pairs": audit["pairs"][:1]}),
        "evaluate gallery: why": dict.fromkeys(
            (entry["why"] for entry in audit["weak"] if entry["person"]["id"] == "p1"), True
        ),
        "evaluate openset": describe_types(
            run_evaluation("openset", root / "open-set", "--profile", "classic")
        ),
        "evaluate scalability": describe_types(
            run_evaluation("scalability", root / "lights", "--train", ",".join(stems[:4]), "--people", 8)
        ),
        "doctor": {re.match(r"\w+ +(.+?):", line)[1]: True for line in doctor_lines if line.startswith("ok")},
    }
