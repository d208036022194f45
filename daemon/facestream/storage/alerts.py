"""The alert stream in `history.db`, with each alert's acknowledgment and delivery drops."""

import json
import time
from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from facestream.events import Alert, timestamp
from facestream.storage.event_log import EventLog, PersonLookup, encode_event_body
from facestream.storage.event_query import EventQuery, build_alert_search_sql

_decode_alert = msgspec.json.Decoder(Alert).decode


class AlertDrop(msgspec.Struct, frozen=True):
    """An output's decision not to deliver an alert."""

    output: str
    reason: str
    time: str


class AlertLog(EventLog):
    _TABLE, _STREAM_TABLE = "alerts", "alert_stream"

    def append_alerts(self, alerts: Sequence[Alert]) -> list[Alert]:
        """Store those of `alerts` whose track and rule have none, and return them with `seq` and `stream`."""
        if not alerts:
            return []
        stored_alerts, rows = [], []
        with self.database.begin_transaction() as connection:
            # `INSERT OR IGNORE` would not report which rows of the batch are duplicates.
            statement = "SELECT track, rule FROM alerts WHERE track IN (SELECT value FROM json_each(?))"
            stored_keys = set(
                connection.execute(statement, (json.dumps(list({alert.track for alert in alerts})),))
            )
            seq = self.last_seq
            for alert in alerts:
                if (key := (alert.track, alert.rule)) not in stored_keys:
                    stored_keys.add(key)
                    seq += 1
                    rows.append(_build_row(seq, alert))
                    stored_alerts.append(replace(alert, seq=seq, stream=self.stream))
            connection.executemany("INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", rows)
        return stored_alerts

    def list_latest_alerts(self, since: str, get_event_person: PersonLookup) -> list[Alert]:
        """Return the uncorrected alerts since `since` that can determine a cooldown: one of each kind."""
        rows = self.database.connection.execute(
            """SELECT seq, person, body, max(time) FROM alerts INDEXED BY alerts_by_time WHERE time >= ?
            AND NOT EXISTS (SELECT 1 FROM corrections WHERE track = alerts.track AND person = alerts.person)
            GROUP BY rule, person, camera, status, actionable""",
            (since,),
        ).fetchall()
        return _decode_rows(rows, get_event_person)

    def list_dropped_alerts(self, after_drop_id: int, get_event_person: PersonLookup) -> list[Alert]:
        """Return the alerts that have a drop which was recorded after `last_drop_id` was `after_drop_id`."""
        rows = self.database.connection.execute(
            "SELECT seq, person, body FROM alerts WHERE seq IN (SELECT alert FROM alert_drops WHERE id > ?)",
            (after_drop_id,),
        ).fetchall()
        return _decode_rows(rows, get_event_person)

    def record_drop(self, alert: Alert, output_name: str, reason: str) -> None:
        """Record that `output_name` will not deliver `alert`, unless it is unstored, deleted or recorded."""
        with self.database.begin_transaction() as connection:
            connection.execute(
                "INSERT OR IGNORE INTO alert_drops SELECT NULL, seq, ?, ?, ? FROM alerts WHERE seq = ?",
                (output_name, reason, timestamp(time.time()), alert.seq or None),
            )

    @property
    def last_drop_id(self) -> int:
        """A value that changes when a drop is recorded."""
        return self._select_value("SELECT coalesce(max(id), 0) FROM alert_drops")

    def list_drops(self, seq: int) -> list[AlertDrop]:
        statement = "SELECT output, reason, time FROM alert_drops WHERE alert = ? ORDER BY id"
        return [AlertDrop(*row) for row in self.database.connection.execute(statement, (seq,))]

    def acknowledge_alerts(self, first_seq: int, last_seq: int, acknowledgment_time: str) -> None:
        """Acknowledge the alerts in the inclusive range. An earlier acknowledgment keeps its time."""
        with self.database.begin_transaction() as connection:
            connection.execute(
                "UPDATE alerts SET acknowledged = ? WHERE acknowledged IS NULL AND seq BETWEEN ? AND ?",
                (acknowledgment_time, first_seq, last_seq),
            )

    def get_acknowledgment_time(self, seq: int) -> str | None:
        return self._select_value("SELECT max(acknowledged) FROM alerts WHERE seq = ?", seq)

    def count_unacknowledged_alerts(self) -> int:
        return self._select_value("SELECT count(*) FROM alerts WHERE acknowledged IS NULL")

    def list_orphaned_track_ids(self, person_ids: Sequence[str]) -> set[str]:
        """Return the tracks that have an alert, but no event, with one of `person_ids`.

        The hub can store such an alert after an erasure or a merge, before it has applied that change.
        """
        rows = self.database.connection.execute(
            """SELECT track FROM alerts WHERE person IN (SELECT value FROM json_each(?)) AND NOT EXISTS (
                SELECT 1 FROM events INDEXED BY events_by_track
                WHERE track = alerts.track AND person = alerts.person
            )""",
            (json.dumps(person_ids),),
        )
        return {track_id for (track_id,) in rows}

    def delete_alerts(self, track_ids: Collection[str]) -> None:
        with self.database.begin_transaction() as connection:
            connection.executemany(
                "DELETE FROM alerts WHERE track = ?", ((track_id,) for track_id in track_ids)
            )

    def reassign_alerts(self, track_ids: Collection[str], source_id: str, target_id: str) -> None:
        with self.database.begin_transaction() as connection:
            connection.executemany(
                "UPDATE alerts SET person = ? WHERE track = ? AND +person = ?",  # `+` avoids its index.
                ((target_id, track_id, source_id) for track_id in track_ids),
            )

    def delete_expired_alerts(self, cutoff_time: str, limit: int) -> int:
        """Delete up to `limit` alerts older than `cutoff_time`, and return their count."""
        with self.database.begin_transaction() as connection:
            return connection.execute(
                "DELETE FROM alerts WHERE seq IN (SELECT seq FROM alerts WHERE time < ? LIMIT ?)",
                (cutoff_time, limit),
            ).rowcount

    def _build_search_sql(self, query: EventQuery, *, newest_first: bool) -> str:
        return build_alert_search_sql(query, newest_first=newest_first)

    def _select_value(self, statement: str, *parameters: object) -> Any:
        return self.database.connection.execute(statement, parameters).fetchone()[0]


def _decode_rows(rows: Sequence[Any], get_event_person: PersonLookup) -> list[Alert]:
    """Each of `rows` starts with (seq, person id, body). Those of forgotten people are omitted."""
    return [
        replace(_decode_alert(body), seq=seq, person=person)
        for seq, person_id, body, *_ in rows
        if (person := person_id and get_event_person(person_id)) or person_id is None
    ]


def _build_row(seq: int, alert: Alert) -> tuple[object, ...]:
    return (
        seq,
        alert.time,
        alert.rule,
        alert.camera,
        alert.track,
        alert.status,
        alert.person and alert.person.id,
        alert.liveness,
        int(alert.actionable),
        encode_event_body(alert),
    )
