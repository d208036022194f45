"""The best face picture of each visit for which one was requested, in `history.db`."""

import json
from collections.abc import Iterable

from facestream.storage.database import Database


class SnapshotStore:
    """Deleting a snapshot overwrites every copy in the database file, without a VACUUM.

    SQLite keeps less than one page of a row in the b-tree, whose rebalancing can leave copies that
    `secure_delete` misses. A page of padding therefore precedes the JPEG, which puts all of it on overflow
    pages. Those are never copied, and are zeroed when they are freed.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def save_snapshot(self, track_id: str, person_id: str | None, jpeg: bytes) -> None:
        """Store or replace the snapshot of `track_id`, which shows `person_id` or a stranger.

        Nothing is stored if the track's `appeared` event was erased, or `person_id` was marked as wrong.
        """
        with self._database.begin_transaction() as connection:
            (page_size,) = connection.execute("PRAGMA page_size").fetchone()
            connection.execute(
                """REPLACE INTO snapshots
                SELECT track, time, length(:jpeg) + :page_size, zeroblob(:page_size), :jpeg
                FROM events INDEXED BY events_by_track WHERE track = :track_id AND type = 'appeared'
                AND NOT EXISTS (SELECT 1 FROM corrections WHERE track = :track_id AND person = :person_id)""",
                {"track_id": track_id, "person_id": person_id, "jpeg": jpeg, "page_size": page_size},
            )

    def get_jpeg(self, track_id: str) -> bytes | None:
        statement = "SELECT jpeg FROM snapshots WHERE track = ?"
        row = self._database.connection.execute(statement, (track_id,)).fetchone()
        return row and row[0]

    def filter_track_ids(self, track_ids: Iterable[str]) -> list[str]:
        """Return those of `track_ids` that have a snapshot, sorted and without duplicates."""
        rows = self._database.connection.execute(
            "SELECT track FROM snapshots WHERE track IN (SELECT value FROM json_each(?)) ORDER BY track",
            (json.dumps(list(track_ids)),),
        )
        return [track_id for (track_id,) in rows]

    def delete_snapshots(self, track_ids: Iterable[str]) -> None:
        with self._database.begin_transaction() as connection:
            connection.executemany(
                "DELETE FROM snapshots WHERE track = ?", ((track_id,) for track_id in track_ids)
            )

    def delete_excess_snapshots(self, cutoff_time: str, max_total_bytes: int, limit: int) -> int:
        """Delete the oldest snapshots, up to `limit`, that precede `cutoff_time` or exceed the size limit.

        Return their count.
        """
        connection, row_ids = self._database.connection, []
        (total_bytes,) = connection.execute("SELECT total(size) FROM snapshots").fetchone()
        statement = "SELECT rowid, time, size FROM snapshots ORDER BY time LIMIT ?"
        for row_id, snapshot_time, size in connection.execute(statement, (limit,)).fetchall():
            if snapshot_time < cutoff_time or total_bytes > max_total_bytes:
                row_ids.append((row_id,))
                total_bytes -= size
        if row_ids:
            with self._database.begin_transaction():
                connection.executemany("DELETE FROM snapshots WHERE rowid = ?", row_ids)
        return len(row_ids)
