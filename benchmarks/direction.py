"""Measure the direction of each labeled person in the doorway clip, played forward and backward.

python -m benchmarks.direction DATA [--fps 6]

Everyone walks toward the camera, so the true direction is `in` forward and `out` backward. The clip is
analyzed once in each order. Its reports and recognition results are then replayed for each line.
"""

import argparse
import csv
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from benchmarks.doorway import GroundTruth
from benchmarks.doorway_variants import ORIGINAL_FRAME_RATE
from benchmarks.harness import run_facestream
from facestream.application.identification import load_file_identifier
from facestream.events import Left
from facestream.media.video_reader import VideoReader, read_file_frames
from facestream.pipeline.analyzer import FrameAnalyzer
from facestream.pipeline.in_process import InProcessPipeline
from facestream.pipeline.line_crossing import CrossingLine
from facestream.pipeline.liveness_parameters import VIDEO_LIVENESS_PARAMETERS
from facestream.settings.cameras import AnalysisSettings
from facestream.settings.models import Settings
from facestream.settings.regions import DirectionLine
from tests.support.command import MODELS_DIRECTORY
from tests.support.recordings import filter_frames, write_recording

# Each line spans the doorway, from the edge of the open door to the right edge of the frame.
LINE_START_X, LINE_END_X = 0.3, 1.0
LINE_YS_BY_ANCHOR = {
    "feet": [0.75, 0.8, 0.85, 0.875, 0.9, 0.925, 0.95, 0.975, 1.0],
    "face": [0.25, 0.3, 0.325, 0.35, 0.375, 0.4, 0.45, 0.5, 0.6],
}


class CachingRecognizer:
    """A line does not affect recognition, so each replay issues the same jobs."""

    def __init__(self, recognizer):
        self._recognizer, self._results_by_job_id = recognizer, {}

    def process_job(self, job):
        if job.id not in self._results_by_job_id:
            self._results_by_job_id[job.id] = self._recognizer.process_job(job)
        return self._results_by_job_id[job.id]


class ClipAnalysis:
    """The frame reports of a clip, and the labeled person whom each of its visits shows."""

    def __init__(self, identifier, clip_path, settings, find_true_name):
        self._identifier, self._recognizer = identifier, CachingRecognizer(identifier.recognizer)
        self.reports, names_by_visit = [], defaultdict(list)
        analyzer, pipeline = FrameAnalyzer("door", settings, identifier.profile), self._create_pipeline()
        with VideoReader(clip_path) as video:
            for frame in filter(analyzer.is_frame_due, read_file_frames(video)):
                self.reports.append(analyzer.analyze_frame(frame, frame.timestamp))
                pipeline.process_report(self.reports[-1], analyzer.apply_sampling_update)
                for track in pipeline.get_live_tracks():
                    if name := find_true_name(frame.index, track.box):
                        names_by_visit[track.track].append(name)
        self.names_by_visit = {visit: statistics.mode(names) for visit, names in names_by_visit.items()}

    def replay_reports(self, line):
        """Return the `left` events that the hub emits with `line`."""
        crossing_line = CrossingLine(line.oriented_segment, line.anchor)
        pipeline, events = self._create_pipeline(), []
        for report in self.reports:
            events += pipeline.process_report(replace(report, line=crossing_line))
        return [event for event in events + pipeline.end_visits() if isinstance(event, Left)]

    def _create_pipeline(self):
        return InProcessPipeline(
            self._recognizer,
            self._identifier.profile.model.impostor_distribution,
            self._identifier.people_by_id,
            "doorway",
            explain=False,
            liveness_parameters=VIDEO_LIVENESS_PARAMETERS,
        )


def read_last_frame_indices(doorway_directory):
    """Return the last frame in which each person is labeled."""
    last_frame_indices = defaultdict(int)
    with (doorway_directory / "faces.csv").open() as file:
        for row in csv.DictReader(file):
            last_frame_indices[row["person"]] = max(last_frame_indices[row["person"]], int(row["frame"]))
    return last_frame_indices


def analyze_clips(doorway_directory, settings, last_frame_index):
    """Return the analysis of the clip for each true direction. Half of the portraits are enrolled."""
    ground_truth, clip_path = GroundTruth(doorway_directory), doorway_directory / "doorway.mp4"
    with tempfile.TemporaryDirectory() as temporary_path:
        state_directory, reversed_path = Path(temporary_path, "state"), Path(temporary_path, "reversed.mp4")
        run_facestream(state_directory, "enroll", *ground_truth.portrait_directories[::2])
        identifier = load_file_identifier(Settings(state=state_directory, models=MODELS_DIRECTORY))
        frames = reversed(list(filter_frames(clip_path)))
        options = {"crf": "12", "preset": "ultrafast"}
        write_recording(reversed_path, frames, ORIGINAL_FRAME_RATE, options=options)
        return {
            "in": ClipAnalysis(identifier, clip_path, settings, ground_truth.find_true_name),
            "out": ClipAnalysis(
                identifier,
                reversed_path,
                settings,
                lambda frame_index, box: ground_truth.find_true_name(last_frame_index - frame_index, box),
            ),
        }


def format_outcome(analysis, line, true_direction, passing_names):
    events = [event for event in analysis.replay_reports(line) if event.direction]
    names = {
        analysis.names_by_visit.get(event.track) for event in events if event.direction == true_direction
    }
    wrong_count = sum(event.direction != true_direction for event in events)
    return (
        f"{true_direction}: {len(names & passing_names):2} of {len(passing_names)}, "
        f"{len(names - passing_names)} others, {wrong_count} wrong"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    parser.add_argument(
        "--fps", type=float, default=AnalysisSettings().fps, help="analyzed frames per second"
    )
    arguments = parser.parse_args()
    doorway_directory = arguments.data_directory / "doorway"
    last_frame_indices = read_last_frame_indices(doorway_directory)
    last_frame_index = max(last_frame_indices.values())
    passing_names = {name for name, index in last_frame_indices.items() if index < last_frame_index}
    print(
        f"{len(last_frame_indices)} people are labeled, of whom {len(passing_names)} pass the door. "
        "The others are still approaching it in the last frame."
    )
    analyses = analyze_clips(doorway_directory, AnalysisSettings(fps=arguments.fps), last_frame_index)
    for anchor, line_ys in LINE_YS_BY_ANCHOR.items():
        for y in line_ys:
            line = DirectionLine(start=(LINE_START_X, y), end=(LINE_END_X, y), inward="down", anchor=anchor)
            outcomes = (
                format_outcome(analysis, line, direction, passing_names)
                for direction, analysis in analyses.items()
            )
            print(f"anchor {anchor}, y {y:.3f}", *outcomes, sep="   ")


if __name__ == "__main__":
    main()
