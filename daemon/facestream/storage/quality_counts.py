"""The counters of the camera quality report, per camera and day. No row refers to a person or a visit."""

import json
import sqlite3
from collections import Counter
from datetime import date
from pathlib import Path

from facestream.storage.database import Database

_MIGRATIONS = [
    """
    CREATE TABLE daily_counts (
        camera TEXT,
        day TEXT,
        created TEXT NOT NULL,
        counts TEXT NOT NULL,
        PRIMARY KEY (camera, day)
    );
    """
]


class QualityStore(Database):
    """`quality.db` in the state directory."""

    def __init__(
        self, state_directory: Path, *, create: bool = True, connection: sqlite3.Connection | None = None
    ) -> None:
        super().__init__(state_directory / "quality.db", _MIGRATIONS, create=create, connection=connection)

    def add_counts(self, camera: str, day: date, counts: Counter[str], current_time: str) -> None:
        """Add `counts` to the row of `day`. A new row expires relative to the timestamp `current_time`."""
        with self.begin_transaction() as connection:
            total_counts = counts + self.sum_counts(camera, day, day)
            connection.execute(
                "INSERT INTO daily_counts VALUES (?, ?, ?, ?4) ON CONFLICT DO UPDATE SET counts = ?4",
                # Sorted, because the order of insertion would tell which counters one visit incremented.
                (camera, str(day), current_time, json.dumps(total_counts, sort_keys=True)),
            )

    def sum_counts(self, camera: str, first_day: date, last_day: date) -> Counter[str]:
        total_counts: Counter[str] = Counter()
        for (counts,) in self.connection.execute(
            "SELECT counts FROM daily_counts WHERE camera = ? AND day BETWEEN ? AND ?",
            (camera, str(first_day), str(last_day)),
        ):
            total_counts.update(json.loads(counts))
        return total_counts

    def delete_camera_counts(self, camera: str) -> None:
        self._delete_rows("camera = ?", camera)

    def delete_expired_counts(self, cutoff_time: str) -> None:
        """Delete each day whose first visit precedes the timestamp `cutoff_time`."""
        self._delete_rows("created < ?", cutoff_time)

    def _delete_rows(self, condition: str, parameter: str) -> None:
        with self.begin_transaction() as connection:
            connection.execute(f"DELETE FROM daily_counts WHERE {condition}", (parameter,))
