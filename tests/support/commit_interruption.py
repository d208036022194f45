"""Killing an operation before each of its SQLite commits, which yields every state that a crash can leave.

The arguments are the state directory, the output directory, and either a command or `HUB_OPERATION`. Each
attempt is a fork, which works on a copy of the state directory that is named after its index.
"""

import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

from facestream.cli import facestream
from tests.support.invariants import KNOWN_RULE_NAME
from tests.support.simulated_hub import SimulatedHub
from tests.support.system import PROJECT_ROOT

HUB_OPERATION = "publish-visits"
HUB_SETTINGS = {"rules": {KNOWN_RULE_NAME: {"snapshot": True}, "strangers": {"status": "unknown"}}}


def create_interrupted_states(cli, *arguments):
    """Return the state directory after each attempt. The last attempt has run to completion."""
    output_directory = cli.directory / "attempts"
    command = [sys.executable, "-m", __name__, cli.state_directory, output_directory, *arguments]
    result = subprocess.run(command, env=cli.environment, cwd=PROJECT_ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return sorted(output_directory.iterdir(), key=lambda path: int(path.name))


def publish_visits(state_directory):
    """Publish one visit each of Ada, a stranger and Ben. The snapshot of each contains its track id."""
    with SimulatedHub(state_directory, **HUB_SETTINGS) as hub:
        for name in ("Ada", None, "Ben"):
            person_id = name and hub.gallery.find_person(name).id
            hub.publish_visit(str(name), person_id, jpeg=f"snapshot of {name}".encode())


def _run_operation(state_directory, arguments, kill_index):
    commit_indices, connect = itertools.count(), sqlite3.connect

    def count_commit(statement):
        if statement.strip().startswith(("COMMIT", "VACUUM")) and next(commit_indices) == kill_index:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect_with_trace(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(count_commit)
        return connection

    sqlite3.connect = connect_with_trace
    if arguments == (HUB_OPERATION,):
        publish_visits(state_directory)
    else:
        facestream.main(["--state", str(state_directory), *arguments], standalone_mode=False)


def main(state_directory, output_directory, *arguments):
    for kill_index in itertools.count():
        state_copy = shutil.copytree(state_directory, Path(output_directory, str(kill_index)))
        if not (pid := os.fork()):
            _run_operation(state_copy, arguments, kill_index)
            return
        if (exit_code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])) != -signal.SIGKILL:
            sys.exit(exit_code)


if __name__ == "__main__":
    main(*sys.argv[1:])
