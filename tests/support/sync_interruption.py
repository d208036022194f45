"""Killing a sync before each of its writes, and printing the gallery that each attempt leaves.

The arguments are the site directory and the list's path. Each attempt is a fork, so the networks load once.
"""

import functools
import itertools
import json
import os
import signal
import sys
from pathlib import Path

from facestream.application.sync import PreparedSync, load_person_list
from facestream.enrollment import enroller
from facestream.enrollment.request import DEFAULT_OPTIONS
from facestream.enrollment.sync_plan import SyncOptions
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY


def dump_gallery(state_directory):
    with Gallery(state_directory) as gallery:
        assert gallery.connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return list(gallery.connection.iterdump())


def run_sync(state_directory, profile, list_path, kill_index):
    """Plan the sync. Unless `kill_index` is None, apply it, and die before the write with that index."""
    write_indices = itertools.count()

    def count_write(statement):
        if not statement.startswith("SELECT") and next(write_indices) == kill_index:
            os.kill(os.getpid(), signal.SIGKILL)

    with Gallery(state_directory) as gallery:
        person_list = load_person_list(list_path, DEFAULT_OPTIONS)
        sync = PreparedSync(gallery, profile, person_list, DEFAULT_OPTIONS, SyncOptions())
        plan = sync.compute_plan()
        if kill_index is not None:
            gallery.connection.execute("PRAGMA cache_size=1")  # Uncommitted pages reach the write-ahead log.
            gallery.connection.set_trace_callback(count_write)
            sync.apply_plan(plan.revision)
            os.kill(os.getpid(), signal.SIGTERM)  # Committed, but not checkpointed.


def main(state_directory, list_path):
    profile = load_profile(Settings(models=MODELS_DIRECTORY))
    enroller.read_enrollment_file = functools.cache(enroller.read_enrollment_file)
    old_dump = dump_gallery(state_directory)
    run_sync(state_directory, profile, list_path, None)
    is_unchanged = []
    for kill_index in itertools.count():
        if not (pid := os.fork()):
            run_sync(state_directory, profile, list_path, kill_index)
        exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        is_unchanged.append(dump_gallery(state_directory) == old_dump)
        if exit_code != -signal.SIGKILL:
            break
    sys.stdout.write(json.dumps(is_unchanged))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
