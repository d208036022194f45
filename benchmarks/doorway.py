"""Measure identification accuracy on the doorway clip, in two folds that each enroll half of its portraits.

python -m benchmarks.doorway DATA [--crowd 800] [--variant NAME|all] [--cache DIR] [--frames] [--live]
"""

import argparse
import csv
import json
import statistics
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import av

from benchmarks.doorway_stability import count_reversals, format_reversals
from benchmarks.doorway_variants import VARIANT_NAMES, VariantClip, create_variant
from benchmarks.harness import (
    count_enrolled_people,
    create_command_runner,
    get_child_cpu_time_s,
    get_identified_names,
    identify_files,
    link_person_photos,
    list_held_out_people,
    run_facestream,
)
from facestream.core.geometry import BoundingBox
from tests.support.rtsp import RtspServer
from tests.support.system import wait_until

# An event is assigned to the labeled face whose box has at least this IoU with the event's box.
MIN_LABEL_IOU = 0.3
# Some faces have no label in their first and last frames, so labels up to this many frames away also apply.
MAX_LABEL_FRAME_OFFSET = 6
# Portraits are cropped from the clip, so a true positive must precede the portrait by this many frames.
MIN_FRAMES_BEFORE_PORTRAIT = 10
MAX_PRINTED_EXAMPLE_COUNT = 5
SINGLE_FRAMES_INPUT_NAME = "single frames"


@dataclass
class AccuracyResult:
    """The outcomes for one input, accumulated over both folds."""

    identified_names: set[str] = field(default_factory=set)
    false_matches: list[str] = field(default_factory=list)
    unlabeled_matches: list[str] = field(default_factory=list)
    track_counts: list[int] = field(default_factory=list)
    """The number of tracks of each labeled person in each fold."""
    reversal_counts: Counter = field(default_factory=Counter)
    cpu_times_s: list[float] = field(default_factory=list)
    """The CPU time of the `identify` command in each fold."""


class GroundTruth:
    """The clip's labeled boxes, and the portraits that were cropped from it."""

    def __init__(self, doorway_directory):
        self._labels_by_frame = defaultdict(list)
        with (doorway_directory / "faces.csv").open() as file:
            for row in csv.DictReader(file):
                box = BoundingBox(*(float(row[column]) for column in "xywh"))
                self._labels_by_frame[int(row["frame"])].append((row["person"], box))
        self.portrait_directories = sorted((doorway_directory / "portraits").iterdir())
        self.portrait_frame_indices = {
            directory.name: int(next(directory.iterdir()).stem.split("-")[1])
            for directory in self.portrait_directories
        }

    def find_true_name(self, frame_index, box_xywh):
        """Return the name of the label that overlaps `box_xywh` in the nearest frame, or None."""
        box = BoundingBox(*box_xywh)
        for offset in sorted(range(-MAX_LABEL_FRAME_OFFSET, MAX_LABEL_FRAME_OFFSET + 1), key=abs):
            labels = self._labels_by_frame[frame_index + offset]
            iou, true_name = max(
                ((box.compute_iou(label_box), name) for name, label_box in labels), default=(0, None)
            )
            if iou >= MIN_LABEL_IOU:
                return true_name
        return None


def score_events(events, ground_truth, result):
    """Add the outcomes of `events`, each of which must have `frame` and `box`, to `result`."""
    labeled_events = [(event, ground_truth.find_true_name(event["frame"], event["box"])) for event in events]
    true_names_by_track = defaultdict(set)
    for event, true_name in labeled_events:
        if true_name:
            true_names_by_track[event["track"]].add(true_name)
    for event, true_name in labeled_events:
        if not event.get("person"):
            continue
        name, frame_index = event["person"]["name"], event["frame"]
        # An event without a label uses the labels of the other events of its track.
        true_names = {true_name} if true_name else true_names_by_track[event["track"]]
        if not true_names:
            result.unlabeled_matches.append(f"{name} at frame {frame_index} {event['box']}")
        elif name not in true_names:
            result.false_matches.append(f"{'/'.join(true_names)} as {name} at frame {frame_index}")
        elif frame_index <= ground_truth.portrait_frame_indices[name] - MIN_FRAMES_BEFORE_PORTRAIT:
            result.identified_names.add(name)
    result.reversal_counts.update(count_reversals(events))
    result.track_counts += Counter(name for names in true_names_by_track.values() for name in names).values()


def extract_frames(clip_path, output_directory):
    """Write each frame as a PNG file named by its index, and return `output_directory`."""
    output_directory.mkdir(exist_ok=True)
    with av.open(str(clip_path)) as container:
        for frame_index, frame in enumerate(container.decode(video=0)):
            frame.to_image().save(output_directory / f"{frame_index:03}.png", compress_level=1)
    return output_directory


def identify_input(state_directory, input_path):
    """Return the events for a clip or a directory of extracted frames, each with its `frame` index."""
    events = identify_files(state_directory, input_path)
    if input_path.is_dir():
        for event in events:
            event["frame"] = int(Path(event["source"]).stem)
    return events


def collect_live_events(state_directory, clip_path):
    """Stream the clip once over RTSP to `run` with two workers. Return the events that `watch` prints."""
    with create_command_runner(state_directory) as cli, RtspServer(cli.directory) as rtsp_server:
        publisher = rtsp_server.publish_clip(clip_path, paused=True, loop=False)
        service = cli.start_service("--camera", rtsp_server.get_url(), "--workers", 2)
        subscriber = cli.start_process("watch", "--json")
        service.wait_for_log("is online")
        publisher.stdin.write(b"resume\n")
        service.wait_for_log("is offline")
        wait_until(
            lambda: subscriber.read_stdout().count('"appeared"') == subscriber.read_stdout().count('"left"')
        )
        return [json.loads(line) for line in subscriber.read_stdout().splitlines()]


def print_result(input_name, result, ground_truth):
    expected_names = ground_truth.portrait_frame_indices.keys()
    missed_names = ", ".join(sorted(expected_names - result.identified_names)) or "none"
    print(
        f"{input_name}: identified {len(result.identified_names)} of {len(expected_names)}",
        f"(missed: {missed_names})",
    )
    for title, matches in (
        ("false matches", result.false_matches),
        ("matches on unlabeled faces", result.unlabeled_matches),
    ):
        print(f"  {title}: {len(matches)} {matches[:MAX_PRINTED_EXAMPLE_COUNT] or ''}")
    if input_name != SINGLE_FRAMES_INPUT_NAME:
        print(f"  tracks per labeled person: {statistics.mean(result.track_counts or [0]):.2f}")
        print(f"  {format_reversals(result.reversal_counts)}")
    print(f"  CPU time per pass, with start-up: {statistics.mean(result.cpu_times_s):.1f} s")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    parser.add_argument(
        "--crowd",
        type=int,
        default=0,
        dest="distractor_count",
        help="the number of LFW people to enroll as distractors",
    )
    parser.add_argument(
        "--variant",
        choices=[*VARIANT_NAMES, "all"],
        action="append",
        default=[],
        dest="variants",
        help="also identify the clip in grayscale, at a quarter of its bit rate, with noise, or re-encoded",
    )
    parser.add_argument(
        "--cache", type=Path, dest="cache_directory", help="keep the encoded variants here, and reuse them"
    )
    parser.add_argument("--frames", action="store_true", help="also identify every frame as a photo")
    parser.add_argument("--live", action="store_true", help="also stream the clip to `run` over RTSP")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    ground_truth = GroundTruth(arguments.data_directory / "doorway")
    clip_path = arguments.data_directory / "doorway" / "doorway.mp4"
    with tempfile.TemporaryDirectory() as temporary_path:
        temporary_directory = Path(temporary_path)
        state_directory = temporary_directory / "state"
        inputs = {"clip": VariantClip(clip_path)}
        for name in VARIANT_NAMES if "all" in arguments.variants else arguments.variants:
            inputs[name] = create_variant(name, clip_path, arguments.cache_directory or temporary_directory)
        if arguments.frames:
            frame_directory = extract_frames(clip_path, temporary_directory / "frames")
            inputs[SINGLE_FRAMES_INPUT_NAME] = VariantClip(frame_directory)
        if arguments.distractor_count:
            distractors = list_held_out_people(arguments.data_directory / "lfw")[: arguments.distractor_count]
            distractor_directory = link_person_photos(distractors, temporary_directory / "distractors")
            run_facestream(state_directory, "enroll", distractor_directory, allow_input_errors=True)

        results = {input_name: AccuracyResult() for input_name in inputs}
        for fold_index in range(2):
            fold_directories = ground_truth.portrait_directories[fold_index::2]
            fold_names = [directory.name for directory in fold_directories]
            run_facestream(state_directory, "enroll", *fold_directories)
            gallery_size = count_enrolled_people(state_directory)
            for input_name, clip in inputs.items():
                start_cpu_time_s = get_child_cpu_time_s()
                events = [clip.map_to_original(event) for event in identify_input(state_directory, clip.path)]
                results[input_name].cpu_times_s.append(get_child_cpu_time_s() - start_cpu_time_s)
                score_events(events, ground_truth, results[input_name])
            if arguments.live:
                live_events = collect_live_events(state_directory, clip_path)
                live_names = sorted(get_identified_names(live_events))
                print(f"live, {', '.join(fold_names)} enrolled: identified {', '.join(live_names)}")
                print(f"  {format_reversals(count_reversals(live_events))}")
            run_facestream(state_directory, "people", "forget", "--yes", *fold_names)
    print(f"{gallery_size} people enrolled")
    for input_name, result in results.items():
        print_result(input_name, result, ground_truth)


if __name__ == "__main__":
    main()
