"""Shared fixtures of the speed benchmarks: input data, a typical gallery, baselines and CPU accounting."""

import json
import subprocess
import sys
from functools import cached_property

from benchmarks.harness import (
    create_command_runner,
    get_child_cpu_time_s,
    link_person_photos,
    list_held_out_people,
    run_facestream,
)

GALLERY_SIZE = 500
# The frame rate of the doorway clips.
FRAME_RATE = 30


class BenchmarkContext:
    """The inputs and results of one run. The galleries are built on first use."""

    def __init__(self, data_directory, temporary_directory, cache_directory=None, camera_count=None):
        self.data_directory = data_directory
        self.temporary_directory = temporary_directory
        self.cache_directory = cache_directory or temporary_directory
        self.camera_count = camera_count
        """Overrides the default of the benchmarks in `sites`."""
        self.crowded_clip_path = data_directory / "doorway" / "busy-1080p.mp4"
        self.empty_clip_path = data_directory / "doorway" / "empty-1080p.mp4"
        self._portrait_directories = list((data_directory / "doorway" / "portraits").iterdir())
        self.expected_names = {directory.name for directory in self._portrait_directories}
        """The enrolled people in the doorway clips. Any other name reported for them is a false match."""
        self.cpu_ms_by_workload = {}
        """The chart's data: {workload: {program: CPU milliseconds per frame or photo}}."""

    @cached_property
    def people_directory(self):
        """One photo each of `GALLERY_SIZE` people: those in the doorway clips, and LFW distractors."""
        distractor_count = GALLERY_SIZE - len(self.expected_names)
        distractors = list_held_out_people(self.data_directory / "lfw")[:distractor_count]
        return link_person_photos(
            [*distractors, *self._portrait_directories], self.temporary_directory / "people"
        )

    @cached_property
    def state_directory(self):
        """A state directory in which `people_directory` is enrolled."""
        state_directory = self.temporary_directory / "state"
        run_facestream(state_directory, "enroll", self.people_directory, allow_input_errors=True)
        return state_directory

    @cached_property
    def baseline_gallery_path(self):
        """The OpenCV baseline's gallery file for `people_directory`."""
        gallery_path = self.temporary_directory / "gallery.npz"
        run_baseline("--enroll", self.people_directory, "--gallery", gallery_path)
        return gallery_path

    def create_command_runner(self):
        """Return a context manager that yields a `CommandRunner` with a copy of `state_directory`."""
        return create_command_runner(self.state_directory)

    def format_accuracy(self, identified_names):
        """Return a summary of the true and false matches among `identified_names` on a doorway clip."""
        true_names = self.expected_names.intersection(identified_names)
        false_names = set(identified_names) - self.expected_names
        return f"identified {len(true_names)} of {len(self.expected_names)}, {len(false_names)} false matches"


def start_baseline(*arguments):
    """Start `benchmarks.baseline` in the background, and return its process."""
    command = [sys.executable, "-m", "benchmarks.baseline", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def wait_for_baseline(process):
    """Wait for the baseline `process` to exit, and return its JSON result."""
    return json.loads(process.communicate()[0])


def run_baseline(*arguments):
    return wait_for_baseline(start_baseline(*arguments))


def measure_child_cpu_time(function, *arguments, **options):
    """Call `function`. Return its result, and the CPU seconds of the child processes that it waited for."""
    start_cpu_time_s = get_child_cpu_time_s()
    result = function(*arguments, **options)
    return result, get_child_cpu_time_s() - start_cpu_time_s
