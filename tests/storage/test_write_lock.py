"""No checkpoint overlaps a write, which is the precondition of SQLite's WAL-reset bug."""

import fcntl
import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import pytest

from facestream.application import backup, corrections, people
from facestream.application.person_edit import PersonEdit
from facestream.events import Appeared, timestamp
from facestream.service.hub.retention import RetentionPolicy
from facestream.storage.cursors import CursorStore
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.open_tracks import build_pending_left_events
from facestream.storage.records import PersonRecord
from tests.support.visits import get_placeholder_person, store_visits

WRITE_STATEMENT_PATTERN = re.compile(
    r"\s*(INSERT|UPDATE|DELETE|REPLACE|CREATE|VACUUM|BEGIN IMMEDIATE|PRAGMA (wal_checkpoint|journal_mode))"
)


def is_write_lock_held(database_path):
    with suppress(FileNotFoundError), database_path.with_suffix(".lock").open("rb") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@pytest.mark.parametrize("database_class", [Gallery, EventStore, CursorStore])
@pytest.mark.parametrize("method_name", ["checkpoint_wal", "truncate_wal"])
def test_checkpoint_starts_only_after_concurrent_transaction(tmp_path, database_class, method_name):
    statements = []

    def run_checkpoint():
        with database_class(tmp_path) as database:
            database.connection.set_trace_callback(statements.append)
            getattr(database, method_name)()

    with database_class(tmp_path) as writer, ThreadPoolExecutor(1) as executor:
        with writer.begin_transaction():
            checkpoint_future = executor.submit(run_checkpoint)
            wait([checkpoint_future], timeout=0.1)
            assert "wal_checkpoint" not in "".join(statements)
        checkpoint_future.result()
    assert "wal_checkpoint" in "".join(statements)


def test_every_write_and_checkpoint_holds_the_lock(tmp_path, monkeypatch):
    state_directory, archive_path = tmp_path / "state", tmp_path / "backup.zip"
    locked_names, unlocked_statements = set(), []

    class TracedConnection(sqlite3.Connection):
        def __init__(self, location, **options):
            super().__init__(location, **options)
            self.path = Path(location)
            self.set_trace_callback(self.record_statement)

        def record_statement(self, statement):
            if self.path.parent == state_directory and WRITE_STATEMENT_PATTERN.match(statement):
                if is_write_lock_held(self.path):
                    locked_names.add(self.path.name)
                else:
                    unlocked_statements.append((self.path.name, statement))

        def backup(self, target):
            target.record_statement("REPLACE all pages")
            super().backup(target)

    monkeypatch.setattr(sqlite3, "connect", TracedConnection)
    with Gallery(state_directory) as gallery:
        for name in ("Ada", "Ben", "Cy"):
            gallery.enroll_person(PersonRecord(name, name), [], "model")
    store_visits(state_directory, ("Ada", "door", 0), ("Ben", "door", 0), ("Cy", "door", 40))
    backup.create_backup(state_directory, archive_path)
    corrections.correct_identification(state_directory, "t0", "Ada")
    people.update_person(state_directory, "Ada", PersonEdit(name="Ada L."))
    people.merge_people(state_directory, "Ben", "Ada")
    with EventStore(state_directory) as event_store, CursorStore(state_directory) as cursor_store:
        event_store.append_events(
            [Appeared(time=timestamp(time.time()), camera="door", track="t0", box=(0, 0, 1, 1))]
        )
        people.forget_people(state_directory, ["Ada"])
        assert build_pending_left_events(event_store, get_placeholder_person) == []
        RetentionPolicy().erase_expired_batch(event_store, 30)
        cursor_store.resume_cursor("mqtt", event_store)
        cursor_store.retain_cursors([])
    backup.restore_backup(archive_path, state_directory, include_forgotten=False)
    assert unlocked_statements == []
    assert locked_names >= {"gallery.db", "history.db", "cursors.db"}


def test_write_fails_after_busy_timeout_and_reads_do_not_wait(tmp_path):
    with EventStore(tmp_path) as writer, writer.begin_transaction(), EventStore(tmp_path) as event_store:
        event_store.set_busy_timeout(0.01)
        assert event_store.read_page(0, 10, get_placeholder_person).events == ()
        with pytest.raises(sqlite3.OperationalError, match="database is locked"):
            event_store.record_correction("track", "person", "now")
