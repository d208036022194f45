"""Running the `facestream` command from a benchmark, and preparing its input files."""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from scripts.rebuild_models import is_in_training_split
from tests.support.command import CommandRunner


def run_facestream(state_directory, *arguments, allow_input_errors=False):
    """Run a command without a timeout and return its stdout. If it fails, exit with its stderr.

    With `allow_input_errors`, exit code 1 (some inputs were rejected) is not a failure.
    """
    command = [sys.executable, "-m", "facestream", "--state", *map(str, (state_directory, *arguments))]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode > (1 if allow_input_errors else 0):
        sys.exit(result.stderr)
    return result.stdout


def identify_files(state_directory, *paths):
    """Return the events that `identify --json` prints for `paths`."""
    stdout = run_facestream(state_directory, "identify", "--json", *paths)
    return [json.loads(line) for line in stdout.splitlines()]


def count_enrolled_people(state_directory):
    if not state_directory.exists():
        return 0
    return len(run_facestream(state_directory, "people", "list").splitlines())


@contextmanager
def create_command_runner(initial_state_directory=None):
    """Yield a `CommandRunner` in a temporary directory, with a copy of `initial_state_directory` if given."""
    with (
        tempfile.TemporaryDirectory(prefix="fs-") as temporary_path,
        CommandRunner(Path(temporary_path)) as cli,
    ):
        if initial_state_directory:
            shutil.copytree(initial_state_directory, cli.state_directory)
        yield cli


def list_held_out_people(dataset_directory):
    """Return the directories of the people who are not in the shipped model's training split."""
    return [path for path in sorted(dataset_directory.iterdir()) if not is_in_training_split(path.name)]


def link_person_photos(person_directories, output_directory, photo_index=0):
    """Create a subdirectory per person with a symlink to one of their photos. Return `output_directory`."""
    for person_directory in person_directories:
        photo_path = sorted(person_directory.iterdir())[photo_index]
        link_path = output_directory / person_directory.name / photo_path.name
        link_path.parent.mkdir(parents=True)
        link_path.symlink_to(photo_path.resolve())
    return output_directory


def get_identified_names(events):
    """Return the set of person names in `events`."""
    return {event["person"]["name"] for event in events if event.get("person")}


def list_latencies_ms(events):
    """Return the packet-to-event latency of each `appeared` and `identified` event."""
    return [event["latency_ms"] for event in events if event["type"] in ("appeared", "identified")]


def get_child_cpu_time_s():
    """Return the cumulative user and system CPU time of the child processes that have exited."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def get_cpu_time_s(process):
    """Return the cumulative user and system CPU time of a `psutil.Process`."""
    cpu_times = process.cpu_times()
    return cpu_times.user + cpu_times.system
