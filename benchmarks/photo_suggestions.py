"""Measure how many suggested photos show the wrong person, and whether approving them helps.

python -m benchmarks.photo_suggestions DATA [--people 200] [--only doorway|nuaa|frmdb|lfw]

Each half of the people is enrolled in turn from one photo, and the other half are impostors. Each person's
first suggestion is then approved, right or wrong, and the test visits are identified before and after.
A still is a visit of one frame, and counts as live.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.doorway import GroundTruth
from benchmarks.harness import list_held_out_people
from benchmarks.video_visits import (
    collect_clip_visits,
    collect_still_visits,
    create_recognizer,
    enroll_photos,
    observe_still,
)
from facestream.pipeline.liveness_evidence import LivenessEvidence, LivenessVerdict
from facestream.pipeline.liveness_parameters import VIDEO_LIVENESS_PARAMETERS
from facestream.pipeline.photo_suggestions import select_suggested_portrait
from facestream.settings.models import Settings
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY

DATASETS = ["doorway", "nuaa", "frmdb", "lfw"]
LIVE_EVIDENCE = LivenessEvidence(VIDEO_LIVENESS_PARAMETERS, LivenessVerdict.PASSED, has_checkable_sample=True)
FRMDB_SOURCE_VIEWS = ("above", "corner-a", "corner-b", "below")
SPOOF_LABEL = "a printed photo"
SUGGESTION_SUMMARY = "  suggestions: {right} right, {wrong} wrong; {added} of {approved} approvals enrolled"
observe_cached_still = cache(observe_still)


class Protocol(NamedTuple):
    """`sources` yield the suggestions, and `tests` show their effect. Their items are (path, label)."""

    portraits: dict[str, Path]
    sources: list
    tests: dict[str, list]
    """By the name of the test set."""


def build_protocol(dataset, data_directory, person_count):
    if dataset == "doorway":  # Each person has one visit, so there is nothing to test on.
        directory = data_directory / "doorway"
        portraits = {path.parent.name: path for path in sorted(directory.glob("portraits/*/*"))}
        return Protocol(portraits, [(directory / "doorway.mp4", GroundTruth(directory))], {})
    if dataset == "lfw":
        directories = list_held_out_people(data_directory / "lfw")
        photos = [paths for path in directories if len(paths := sorted(path.iterdir())) >= 4][:person_count]
        return Protocol(
            {paths[0].parent.name: paths[0] for paths in photos},
            [(paths[1], paths[1].parent.name) for paths in photos],
            {"other photos": [(path, path.parent.name) for paths in photos for path in paths[2:]]},
        )
    directory = data_directory / ("spoof/nuaa" if dataset == "nuaa" else "frmdb")
    portraits = {path.stem: path for path in sorted(directory.glob("portraits/*"))}

    def list_labeled_paths(pattern):
        return [(path, path.stem.partition("_")[0]) for path in sorted(directory.glob(pattern))]

    if dataset == "nuaa":
        prints = [(path, SPOOF_LABEL) for path in sorted(directory.glob("print/*"))[::3]]
        return Protocol(portraits, list_labeled_paths("live/*") + prints, {})
    sources = [item for view in FRMDB_SOURCE_VIEWS for item in list_labeled_paths(f"views/*_{view}.jpg")]
    other_views = [item for item in list_labeled_paths("views/*") if item not in sources]
    return Protocol(portraits, sources, {"other angles": other_views, "CCTV": list_labeled_paths("cctv/*")})


def collect_labeled_visits(inputs, profile, entries):
    """Yield (visit, true name) for each visit in `inputs`."""
    recognizer = create_recognizer(profile, entries.values())
    for path, label in inputs:
        if path.suffix == ".mp4":
            visits = collect_clip_visits(path, profile, recognizer)
        else:
            visits = collect_still_visits(observe_cached_still(path, profile), profile, recognizer)
        for visit in visits:
            visit.liveness = visit.liveness or LIVE_EVIDENCE
            if isinstance(label, GroundTruth):
                boxes = filter(None, (visit.last_verified_box, visit.last_box, visit.first_box))
                names = (label.find_true_name(box.frame_index, box.box) for box in boxes)
                yield visit, next(filter(None, names), None)
            else:
                yield visit, label


def count_outcomes(labeled_visits, entries):
    counts = Counter()
    for visit, true_name in labeled_visits:
        counts["enrolled" if true_name in entries else "impostor"] += 1
        if visit.person_id:
            counts["right" if visit.person_id == true_name else "wrong"] += 1
            if visit.person_id != true_name:
                print(f"  {true_name} was named {visit.person_id} (liveness: {visit.liveness_label})")
    return counts


def format_outcomes(counts):
    return (
        f"{counts['right']} of {counts['enrolled']} visits of enrolled people named, "
        f"{counts['impostor']} other visits, {counts['wrong']} wrong names"
    )


def run_protocol(protocol, directory, profile):
    source_counts, suggestion_counts, test_counts = Counter(), Counter(), defaultdict(Counter)
    for fold_index in range(2):
        state_directory, names = directory / f"state-{fold_index}", list(protocol.portraits)[fold_index::2]
        entries = enroll_photos(
            state_directory, profile, {name: [protocol.portraits[name]] for name in names}
        )
        labeled_visits = list(collect_labeled_visits(protocol.sources, profile, entries))
        source_counts += count_outcomes(labeled_visits, entries)
        approved_paths = {}
        for visit, true_name in labeled_visits:
            if portrait := select_suggested_portrait(visit, entries, profile.model.impostor_distribution):
                suggestion_counts["right" if visit.person_id == true_name else "wrong"] += 1
                if visit.person_id not in approved_paths:
                    approved_paths[visit.person_id] = [path := directory / f"{visit.person_id}.jpg"]
                    path.write_bytes(portrait.jpeg)
        new_entries = enroll_photos(state_directory, profile, approved_paths)
        suggestion_counts["approved"] += len(approved_paths)
        suggestion_counts["added"] += sum(len(entry.templates) - 1 for entry in new_entries.values())
        for test_name, inputs in protocol.tests.items():
            for stage, stage_entries in (("before", entries), ("after", new_entries)):
                test_visits = collect_labeled_visits(inputs, profile, stage_entries)
                test_counts[f"{test_name}, {stage}"] += count_outcomes(test_visits, entries)
    print(f"  source visits: {format_outcomes(source_counts)}")
    print(SUGGESTION_SUMMARY.format_map(suggestion_counts))
    for title, counts in test_counts.items():
        print(f"  {title}: {format_outcomes(counts)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    parser.add_argument("--people", type=int, default=200, dest="person_count", help="the number from LFW")
    parser.add_argument("--only", choices=DATASETS, action="append", dest="datasets")
    arguments = parser.parse_args()
    profile = load_profile(Settings(models=MODELS_DIRECTORY))
    for dataset in arguments.datasets or DATASETS:
        print(dataset, flush=True)
        with tempfile.TemporaryDirectory() as temporary_path:
            protocol = build_protocol(dataset, arguments.data_directory, arguments.person_count)
            run_protocol(protocol, Path(temporary_path), profile)


if __name__ == "__main__":
    main()
