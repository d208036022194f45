"""Temporary copies of the databases, in unlinked files, which the kernel deletes however a process exits."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from facestream.core.errors import SetupError
from facestream.core.files import ensure_private_directory
from facestream.storage.state_directory import STARTUP_SPACE_BYTES

_STAGING_PREFIX = ".facestream-"
# The header bytes that select the journal, and their values without a WAL (sqlite.org/fileformat.html).
_JOURNAL_VERSION_OFFSET = 18
_ROLLBACK_JOURNAL_VERSIONS = b"\1\1"


class StagedDatabase(NamedTuple):
    """Two handles of one unlinked file."""

    connection: sqlite3.Connection
    file: IO[bytes]


def require_free_space(directory: Path, byte_count: int, purpose: str) -> None:
    """Raise `SetupError` if writing `byte_count` bytes for `purpose` would fill the disk of `directory`."""
    required_bytes, free_bytes = byte_count + STARTUP_SPACE_BYTES, shutil.disk_usage(directory).free
    if required_bytes > free_bytes:
        raise SetupError(
            f"the disk of {directory} is too full for {purpose}: "
            f"{required_bytes / 1e6:,.1f} MB are needed, and {free_bytes / 1e6:,.1f} MB are free"
        )


@contextmanager
def stage_database(directory: Path, content: IO[bytes] | None = None) -> Iterator[StagedDatabase]:
    """Yield a database on the file system of `directory`: empty, or with the bytes of `content`.

    It has no journal, so it must be discarded after a failed write.
    """
    with ExitStack() as stack:
        # SQLite opens files only by name, so the file has one while it is still empty.
        with tempfile.NamedTemporaryFile(
            dir=ensure_private_directory(directory), prefix=_STAGING_PREFIX
        ) as named:
            file = stack.enter_context(os.fdopen(os.dup(named.fileno()), "r+b"))
            # `nolock` also prevents a write-ahead log, which would be a named file.
            uri = f"{Path(named.name).absolute().as_uri()}?nolock=1"
            connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True, isolation_level=None)))
        if content:
            shutil.copyfileobj(content, file)
            file.seek(_JOURNAL_VERSION_OFFSET)
            file.write(_ROLLBACK_JOURNAL_VERSIONS)
            file.flush()
        connection.execute("PRAGMA journal_mode=OFF")
        yield StagedDatabase(connection, file)


def delete_staging_directories(parent_directory: Path) -> None:
    """Delete the copies of the databases that an interrupted backup or restore of release 0.2.0 left."""
    for path in parent_directory.glob(f"{_STAGING_PREFIX}{'?' * 8}/"):
        if not path.is_symlink() and all(entry.stem in ("gallery", "history") for entry in path.iterdir()):
            shutil.rmtree(path)
