"""The positions in the event stream and the alert stream up to which each output has delivered."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from facestream.storage.database import Database
from facestream.storage.event_log import EventLog

_MIGRATIONS = ["CREATE TABLE cursors (name TEXT PRIMARY KEY, stream TEXT NOT NULL, seq INTEGER NOT NULL);"]


class CursorStore(Database):
    """Cursors by output name.

    Write errors are ignored: a full disk may cause duplicates after a restart, but does not stop delivery.
    """

    def __init__(self, state_directory: Path) -> None:
        super().__init__(state_directory / "cursors.db", _MIGRATIONS)

    def disable_commit_fsync(self) -> None:
        """Stop flushing each commit to disk. A power failure can then cause only duplicate deliveries."""
        self.connection.execute("PRAGMA synchronous=NORMAL")

    def resume_cursor(self, name: str, event_log: EventLog) -> int:
        """Save and return the `seq` after which output `name` resumes in the stream of `event_log`."""
        row = self.connection.execute("SELECT stream, seq FROM cursors WHERE name = ?", (name,)).fetchone()
        seq = event_log.get_resume_seq(*row or (None, None))
        self.save_cursor(name, event_log.stream, seq)
        return seq

    def save_cursor(self, name: str, stream: str, seq: int) -> None:
        with suppress(sqlite3.Error), self.begin_transaction() as connection:
            connection.execute("REPLACE INTO cursors VALUES (?, ?, ?)", (name, stream, seq))

    def retain_cursors(self, names: Iterable[str]) -> None:
        """Delete every cursor whose name is not in `names`."""
        with suppress(sqlite3.Error), self.begin_transaction() as connection:
            connection.execute(
                "DELETE FROM cursors WHERE name NOT IN (SELECT value FROM json_each(?))",
                (json.dumps(list(names)),),
            )
