"""Verified copies of the state directory's databases, also from a full or read-only disk."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO

from facestream.core.errors import SetupError
from facestream.storage.backup_format import DATABASE_OPENERS
from facestream.storage.backup_reader import is_intact
from facestream.storage.database import Database
from facestream.storage.staging import require_free_space, stage_database
from facestream.storage.state_directory import STARTUP_SPACE_BYTES

_SHARED_MEMORY_DIRECTORY = Path("/dev/shm")


class CorruptDatabaseError(SetupError):
    """A restore would reject a backup of the database."""


@contextmanager
def open_intact_database(state_directory: Path, name: str) -> Iterator[Database]:
    """Yield the database `name` inside a read transaction, or raise `CorruptDatabaseError`."""
    open_database, path = DATABASE_OPENERS[name], state_directory / name
    with ExitStack() as stack:
        try:
            database = stack.enter_context(open_database(state_directory, create=False))
        except SetupError:
            # SQLite must create a write-ahead log even to read, unless the file is declared immutable.
            wal_path = Path(f"{path}-wal")
            if not os.access(path, os.R_OK) or (wal_path.exists() and wal_path.stat().st_size):
                raise
            uri = f"{path.absolute().as_uri()}?immutable=1"
            connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True, isolation_level=None)))
            _require_intact(connection, path)
            database = open_database(state_directory, connection=connection)
        with database.begin_transaction("DEFERRED") as connection:
            _require_intact(connection, path)
            yield database


@contextmanager
def create_snapshot(database: Database) -> Iterator[IO[bytes]]:
    """Yield a copy of `database` in an unlinked file. It stays valid after `database` is closed."""
    directory = _select_directory(database.path.parent, database.size_bytes, database.path.name)
    with stage_database(directory) as snapshot:
        database.connection.backup(snapshot.connection)
        yield snapshot.file


def _require_intact(connection: sqlite3.Connection, path: Path) -> None:
    if not is_intact(connection):
        raise CorruptDatabaseError(f"{path} is corrupt")


def _select_directory(state_directory: Path, byte_count: int, name: str) -> Path:
    """Return `state_directory` or, if the copy does not fit there, a file system in memory."""
    for directory in (state_directory, _SHARED_MEMORY_DIRECTORY):
        if (
            os.access(directory, os.W_OK)
            and shutil.disk_usage(directory).free >= byte_count + STARTUP_SPACE_BYTES
        ):
            return directory
    require_free_space(state_directory, byte_count, f"a snapshot of {name}")
    return state_directory
