"""The file lock that serializes all writes and checkpoints of one database, across threads and processes.

SQLite before 3.51.3, except the backports 3.44.6 and 3.50.7, can lose commits if one connection starts a
checkpoint while another commits (the WAL-reset bug, sqlite.org/wal.html). SQLite's own write lock does not
prevent that: a `PASSIVE` checkpoint does not take it, and the other modes continue without it if it is busy.

An automatic checkpoint runs inside `COMMIT`, so this lock covers it. The checkpoint on close needs no lock,
because it runs only on the last connection, under an exclusive lock on the database file.
"""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from facestream.core.errors import SetupError, describe_error
from facestream.core.files import ensure_private_file

# `flock` has no timeout, so a waiting writer polls.
_POLL_INTERVAL_S = 0.001
# Several poll intervals, so that a waiting writer acquires the lock between two batches.
_MIN_BATCH_PAUSE_S = 0.01


@contextmanager
def lock_database(database_path: Path, timeout_s: float) -> Iterator[None]:
    """Hold the write lock of `database_path`. It is not reentrant.

    Raise `sqlite3.OperationalError` if the lock is not acquired within `timeout_s`.
    """
    descriptor = _open_lock_file(database_path.with_suffix(".lock"))
    try:
        deadline = time.monotonic() + timeout_s
        while not _try_acquire_lock(descriptor):
            if time.monotonic() >= deadline:
                raise _create_error(
                    f"database is locked: another writer has held {database_path.name} for {timeout_s:g} s",
                    sqlite3.SQLITE_BUSY,
                )
            time.sleep(_POLL_INTERVAL_S)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # A forked child may have a duplicate of `descriptor`.
        os.close(descriptor)


def run_write_batches(write_batch: Callable[[], bool]) -> None:
    """Call `write_batch` until it returns False, leaving the lock free for at least half of the time."""
    start_time = time.monotonic()
    while write_batch():
        time.sleep(max(time.monotonic() - start_time, _MIN_BATCH_PAUSE_S))
        start_time = time.monotonic()


def _open_lock_file(path: Path) -> int:
    try:
        try:
            return os.open(path, os.O_RDWR)
        except FileNotFoundError:
            return os.open(ensure_private_file(path), os.O_RDWR)
    except (OSError, SetupError) as error:
        raise _create_error(f"cannot lock {path}: {describe_error(error)}", sqlite3.SQLITE_CANTOPEN) from None


def _try_acquire_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _create_error(message: str, error_code: int) -> sqlite3.OperationalError:
    """Return an error that callers handle like one of SQLite's own."""
    error = sqlite3.OperationalError(message)
    error.sqlite_errorcode = error_code
    return error
