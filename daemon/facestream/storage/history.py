"""The log of stored events. It contains person ids only; names are looked up when events are read."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from facestream.events import Appeared, Identified, Left, StoredEvent, parse_timestamp
from facestream.storage import open_tracks
from facestream.storage.alerts import AlertLog
from facestream.storage.database import Database
from facestream.storage.embedder_log import EmbedderLog
from facestream.storage.event_log import EventLog, PersonLookup, encode_event_body
from facestream.storage.event_query import EventQuery, build_search_sql
from facestream.storage.history_schema import HISTORY_MIGRATIONS
from facestream.storage.snapshots import SnapshotStore
from facestream.storage.write_lock import run_write_batches

WRITE_BATCH_SIZE = 500
"""Events deleted or reassigned per transaction. The hub cannot store events during one."""
_MAX_SEQ = 2**63 - 1
# The length of the timestamp prefix that is the key of `spans`, such as "2027-01-04T08:5".
_SPAN_KEY_LENGTH = 15


class EventStore(Database, EventLog):
    """`history.db` in the state directory: the event stream, and each visit's `alerts` and `snapshots`."""

    _TABLE, _STREAM_TABLE = "events", "stream"

    def __init__(
        self, state_directory: Path, *, create: bool = True, connection: sqlite3.Connection | None = None
    ) -> None:
        path = state_directory / "history.db"
        super().__init__(path, HISTORY_MIGRATIONS, create=create, connection=connection)
        EventLog.__init__(self, self)
        self.alerts, self.snapshots = AlertLog(self), SnapshotStore(self)
        self.embedders = EmbedderLog(self)

    @property
    def oldest_event_timestamp(self) -> float | None:
        """The Unix time of the oldest event, or None if there are no events."""
        (event_time,) = self.connection.execute("SELECT min(time) FROM events").fetchone()
        return event_time and parse_timestamp(event_time)

    @property
    def latest_event_timestamp(self) -> float | None:
        """The Unix time of the event that was stored last, or None if there are no events."""
        row = self.connection.execute("SELECT time FROM events ORDER BY seq DESC LIMIT 1").fetchone()
        return parse_timestamp(row[0]) if row else None

    def append_events(self, batch: Sequence[StoredEvent]) -> list[StoredEvent]:
        """Commit `batch` in one transaction, and return its events with `seq` and `stream` set."""
        stored_events = []
        with self.begin_transaction() as connection:
            for event in batch:
                track_id, status, person = (
                    getattr(event, name, None) for name in ("track", "status", "person")
                )
                seq = connection.execute(
                    "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                    (
                        event.time,
                        event.type,
                        event.camera,
                        track_id,
                        status or "",
                        person and person.id,
                        encode_event_body(event),
                    ),
                ).lastrowid
                if isinstance(event, Appeared):
                    connection.execute("INSERT OR IGNORE INTO open_tracks VALUES (?)", (track_id,))
                elif isinstance(event, Left):
                    connection.execute("DELETE FROM open_tracks WHERE track = ?", (track_id,))
                stored_events.append(replace(event, seq=seq, stream=self.stream))
        return stored_events

    def select_log(self, query: EventQuery) -> EventLog:
        """Return the log that contains the events of `query.event_type`."""
        return self.alerts if query.event_type == "alert" else self

    def _build_search_sql(self, query: EventQuery, *, newest_first: bool) -> str:
        return build_search_sql(query, newest_first=newest_first)

    def _compute_seq_bounds(self, query: EventQuery) -> tuple[int, int]:
        after_seq, before_seq = super()._compute_seq_bounds(query)
        if query.since or query.until:
            first_seq, last_seq = self.connection.execute(
                "SELECT min(first), max(last) FROM spans WHERE ten_minutes BETWEEN ? AND ?",
                ((query.since or "")[:_SPAN_KEY_LENGTH], query.until or "~"),  # "~" sorts after any digit.
            ).fetchone()
            after_seq, before_seq = max(after_seq, (first_seq or 1) - 1), min(before_seq, (last_seq or 0) + 1)
        return after_seq, before_seq

    def list_camera_names(self) -> list[str]:
        """Return the sorted names of all cameras for which an event has ever been stored."""
        rows = self.connection.execute("SELECT DISTINCT camera FROM kinds ORDER BY 1")
        return [camera for (camera,) in rows]

    def record_correction(self, track_id: str, person_id: str, correction_time: str) -> None:
        """Record that `track_id` was misidentified as `person_id`. The stored events are not modified.

        The track's snapshot is deleted, because it shows someone who may not be enrolled.
        """
        with self.begin_transaction() as connection:
            self.snapshots.delete_snapshots([track_id])
            connection.execute(
                "INSERT OR IGNORE INTO corrections VALUES (?, ?, ?)", (track_id, person_id, correction_time)
            )

    def list_open_track_events(self, get_event_person: PersonLookup) -> list[Appeared | Identified]:
        """Return the latest readable event of each track that has no stored `left` event."""
        return open_tracks.list_open_track_events(self, get_event_person)

    def forget_people(self, person_ids: Iterable[str]) -> None:
        """Delete the events, alerts and snapshot of each track ever identified as one of `person_ids`.

        This commits in batches. After an interruption, a second call deletes the remaining events.
        """
        run_write_batches(partial(self.delete_visit_batch, list(person_ids)))

    def merge_people(self, source_id: str, target_id: str) -> None:
        """Reassign the events, alerts and corrections of `source_id` to `target_id`.

        This commits in batches. After an interruption, a second call reassigns the remaining events.
        """
        if source_id != target_id:
            run_write_batches(partial(self.reassign_event_batch, source_id, target_id))

    def delete_visit_batch(self, person_ids: Sequence[str], last_seq: int = _MAX_SEQ) -> bool:
        """Delete one batch of the visits of `person_ids` up to `last_seq`; False if none remains."""
        # The events with one of `person_ids` are deleted last, because the next batch finds a track by them.
        rows = self.connection.execute(
            """WITH ids AS (SELECT value FROM json_each(:person_ids))
            SELECT seq, track FROM events WHERE track IN (
                SELECT track FROM events INDEXED BY events_by_person
                WHERE person IN ids AND seq <= :last_seq LIMIT :limit
            ) ORDER BY person IN ids LIMIT :limit""",
            {"person_ids": json.dumps(person_ids), "last_seq": last_seq, "limit": WRITE_BATCH_SIZE},
        ).fetchall()
        track_ids = {track_id for _, track_id in rows} or self.alerts.list_orphaned_track_ids(person_ids)
        if track_ids:
            with self.begin_transaction() as connection:
                connection.executemany("DELETE FROM events WHERE seq = ?", ((seq,) for seq, _ in rows))
                self._delete_orphaned_corrections(track_ids)
                self.alerts.delete_alerts(track_ids)
                self.snapshots.delete_snapshots(track_ids)
        return bool(track_ids)

    def reassign_event_batch(self, source_id: str, target_id: str, last_seq: int = _MAX_SEQ) -> bool:
        """Reassign one batch of the events of `source_id` up to `last_seq`; False if none remains."""
        rows = self.connection.execute(
            "SELECT seq, track FROM events INDEXED BY events_by_person WHERE person = ? AND seq <= ? LIMIT ?",
            (source_id, last_seq, WRITE_BATCH_SIZE),
        ).fetchall()
        track_ids = {track_id for _, track_id in rows} or self.alerts.list_orphaned_track_ids([source_id])
        if track_ids:
            with self.begin_transaction() as connection:
                self.alerts.reassign_alerts(track_ids, source_id, target_id)
                connection.executemany(
                    "UPDATE events SET person = ? WHERE person = ? AND seq = ?",
                    ((target_id, source_id, seq) for seq, _ in rows),
                )
                # A correction is copied, because its track may have further events in the next batch.
                connection.executemany(
                    """REPLACE INTO corrections
                    SELECT track, ?, time FROM corrections WHERE track = ? AND person = ?""",
                    ((target_id, track_id, source_id) for track_id in track_ids),
                )
                self._delete_orphaned_corrections(track_ids)
        return bool(track_ids)

    def delete_expired_events(self, cutoff_time: str, limit: int) -> int:
        """Delete up to `limit` events and `limit` alerts before `cutoff_time`; return the larger count."""
        with self.begin_transaction() as connection:
            rows = connection.execute(
                """DELETE FROM events
                WHERE seq IN (SELECT seq FROM events WHERE time < ? ORDER BY time LIMIT ?) RETURNING track""",
                (cutoff_time, limit),
            ).fetchall()
            track_ids = {track_id for (track_id,) in rows}
            self._delete_orphaned_corrections(track_ids)
            # An erasure finds a snapshot through the events of its track, so it must not outlive them.
            self.snapshots.delete_snapshots(track_ids)
            alert_count = self.alerts.delete_expired_alerts(cutoff_time, limit)
            if len(rows) < limit:
                connection.execute(
                    "DELETE FROM spans WHERE ten_minutes < ?", (cutoff_time[:_SPAN_KEY_LENGTH],)
                )
        return max(len(rows), alert_count)

    def _delete_orphaned_corrections(self, track_ids: Iterable[str]) -> None:
        """Delete the corrections of `track_ids` that no longer apply to any event."""
        self.connection.executemany(
            """DELETE FROM corrections WHERE track = ? AND NOT EXISTS (
                SELECT 1 FROM events INDEXED BY events_by_track
                WHERE track = corrections.track AND person = corrections.person
            )""",
            ((track_id,) for track_id in track_ids),
        )
