"""The base class of the SQLite databases: connection settings, transactions and schema migration."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Literal, Self

from facestream.core.errors import SetupError, describe_error
from facestream.core.files import ensure_private_file, is_existing_path
from facestream.storage.write_lock import lock_database

# How long a write waits for another connection's write lock.
BUSY_TIMEOUT_S = 30.0
_CHECKPOINT_RETRY_INTERVAL_S = 0.05
_PRAGMAS = (
    "foreign_keys=ON",
    "secure_delete=ON",  # Deleted rows are overwritten.
    "synchronous=FULL",  # A commit is durable when it returns.
    "temp_store=MEMORY",  # No portrait is copied to a temporary file.
    f"journal_size_limit={8 << 20}",  # A write-ahead log that grew during a long read is truncated.
)


def is_disk_full_error(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL


class Database:
    """A connection to a versioned SQLite file, for use by one thread.

    Every write must be inside `begin_transaction`, which holds the lock of `storage.write_lock`.
    """

    def __init__(
        self,
        path: Path,
        migrations: Sequence[str],
        *,
        create: bool = True,
        connection: sqlite3.Connection | None = None,
    ) -> None:
        """Open `path`, and migrate it to the latest format version.

        `migrations[n]` is the SQL that upgrades version n to n + 1, where 0 is an empty file. A released
        migration is never edited. If `create` is False, a missing file reads as empty and is not created.
        Given a `connection` to a private copy, it is used instead, and nothing at `path` is accessed.
        """
        self.path, self._busy_timeout_s = path, BUSY_TIMEOUT_S
        try:
            self._is_shared = connection is None and (create or is_existing_path(path))
            location = ensure_private_file(path) if self._is_shared else ":memory:"
            self.connection = connection or sqlite3.connect(
                location, timeout=BUSY_TIMEOUT_S, isolation_level=None
            )
            for pragma in _PRAGMAS:
                self.connection.execute(f"PRAGMA {pragma}")
            if self._read_format_version() != len(migrations):
                self._apply_migrations(migrations)
        except (sqlite3.Error, OSError) as error:
            raise SetupError(f"cannot open {path}: {describe_error(error)}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    @property
    def size_bytes(self) -> int:
        """The size of a copy of the database, including the commits in its write-ahead log."""
        statement = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return self.connection.execute(statement).fetchone()[0]

    @contextmanager
    def begin_transaction(
        self, mode: Literal["IMMEDIATE", "DEFERRED"] = "IMMEDIATE"
    ) -> Iterator[sqlite3.Connection]:
        """Run the block atomically. A nested call joins the enclosing transaction.

        The `DEFERRED` mode gives several reads one consistent snapshot without taking the write lock, so its
        block must not write.
        """
        if self.connection.in_transaction:
            yield self.connection
            return
        try:
            with self._lock_writes() if mode == "IMMEDIATE" else nullcontext():
                self.connection.execute(f"BEGIN {mode}")
                with self.connection:
                    yield self.connection
        except sqlite3.Error as error:
            if is_disk_full_error(error):
                self.checkpoint_wal()
            raise

    def set_busy_timeout(self, timeout_s: float) -> None:
        self.connection.execute(f"PRAGMA busy_timeout={round(timeout_s * 1000)}")
        self._busy_timeout_s = timeout_s

    def vacuum_file(self) -> None:
        """Rebuild the database file. This blocks other writers for a time proportional to its size."""
        with self._lock_writes():
            self.connection.execute("VACUUM")

    def checkpoint_wal(self) -> None:
        """Copy the write-ahead log into the database file, so that the log's space can be reused.

        SQLite's automatic checkpoint runs only when the log reaches 4 MB.
        """
        with suppress(sqlite3.Error), self._lock_writes():
            self.connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def truncate_wal(self) -> bool:
        """Empty the write-ahead log, whose old pages still contain deleted rows.

        Return False if a reader blocks the truncation for `BUSY_TIMEOUT_S`.
        """
        # Poll, because SQLite's busy handler would block all writers, including the hub, while it waits.
        deadline = time.monotonic() + BUSY_TIMEOUT_S
        while not self.try_truncate_wal():
            if time.monotonic() > deadline:
                return False
            time.sleep(_CHECKPOINT_RETRY_INTERVAL_S)
        return True

    def try_truncate_wal(self) -> bool:
        """Make one attempt of `truncate_wal`, without waiting for readers."""
        busy_timeout_s = self._busy_timeout_s
        with self._lock_writes():
            self.set_busy_timeout(0)
            try:
                return not self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self.set_busy_timeout(busy_timeout_s)

    def _lock_writes(self) -> AbstractContextManager[None]:
        return lock_database(self.path, self._busy_timeout_s) if self._is_shared else nullcontext()

    def _read_format_version(self) -> int:
        return self.connection.execute("PRAGMA user_version").fetchone()[0]

    def _apply_migrations(self, migrations: Sequence[str]) -> None:
        with self._lock_writes():
            if (version := self._read_format_version()) > len(migrations):
                raise SetupError(f"{self.path} has format {version}, which only a newer facestream can read")
            if self._is_shared:
                self.connection.execute("PRAGMA journal_mode=WAL")
            statements = "".join(migrations[version:])
            self.connection.executescript(
                f"BEGIN IMMEDIATE; {statements} PRAGMA user_version={len(migrations)}; COMMIT;"
            )
