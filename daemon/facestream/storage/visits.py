"""Reading the history as visits: one row for each track, with its latest match decision.

Spoofs and corrected visits are never returned. Times are in the format of `events.timestamp`.
"""

import sqlite3
from typing import NamedTuple

from facestream.events import Direction


class Visit(NamedTuple):
    track_id: str
    camera: str
    person_id: str | None
    start_time: str
    end_time: str
    is_in_view: bool
    direction: Direction | None


# The `spans` table turns a time range into a `seq` range, which is read without an index.
_FIRST_SEQ = "(SELECT min(first) FROM spans WHERE ten_minutes BETWEEN substr(:since, 1, 15) AND :until)"
_LAST_SEQ = "(SELECT max(last) FROM spans WHERE ten_minutes BETWEEN substr(:since, 1, 15) AND :until)"
_IS_IN_RANGE = f"seq BETWEEN {_FIRST_SEQ} AND {_LAST_SEQ} AND time >= :since AND time < :until"
# After a correction, the rest of the visit has no person, or another one.
_IS_COUNTED = """NOT EXISTS (
        SELECT 1 FROM events INDEXED BY spoof_events WHERE liveness = 'spoof' AND seq = latest.seq
    )
    AND NOT EXISTS (
        SELECT 1 FROM corrections WHERE track = latest.track AND person = coalesce(latest.person, person)
    )"""
# `instr` avoids parsing the bodies that have no direction. A damaged body has none.
_DIRECTION = """CASE WHEN instr(body, CAST('"direction"' AS BLOB)) AND json_valid(CAST(body AS TEXT))
    THEN json_extract(CAST(body AS TEXT), '$.direction') END"""
_VISITS_STATEMENT = f"""
    SELECT track, camera, person,
        (SELECT time FROM events INDEXED BY events_by_track WHERE track = latest.track ORDER BY seq LIMIT 1),
        time, type != 'left', {_DIRECTION}
    FROM events AS latest NOT INDEXED WHERE seq IN (
        SELECT (SELECT max(seq) FROM events INDEXED BY events_by_track WHERE track = selected.track)
        FROM ({{track_query}} UNION SELECT track FROM open_tracks) AS selected
    ) AND {{condition}} AND {_IS_COUNTED}"""
NO_TIME_LIMIT = "~"
"""An `until` that sorts after every timestamp."""


class VisitReader:
    def __init__(self, connection: sqlite3.Connection, current_time: str | None) -> None:
        """An open track is in view until `current_time`. If that is None, it ends with its latest event."""
        self._connection, self._current_time = connection, current_time

    def list_visits(self, since: str, until: str, *, is_named_only: bool = True) -> list[Visit]:
        """Return the visits that start or end at or after `since`, and before `until`."""
        track_query = f"SELECT track FROM events NOT INDEXED WHERE {_IS_IN_RANGE}"
        return self._select_visits(track_query, "person NOT NULL" if is_named_only else "TRUE", since, until)

    def list_person_visits(self, person_id: str, since: str) -> list[Visit]:
        """Return the visits of `person_id` that end at or after `since`."""
        track_query = f"""SELECT track FROM events INDEXED BY events_by_person
            WHERE person = :person_id AND {_IS_IN_RANGE}"""
        return self._select_visits(track_query, "person = :person_id", since, NO_TIME_LIMIT, person_id)

    def find_last_seen_time(self, person_id: str) -> str | None:
        """Return the time of the most recently stored `left` event that counts for `person_id`."""
        row = self._connection.execute(
            f"""SELECT time FROM events AS latest INDEXED BY events_by_person
            WHERE person = ? AND type = 'left' AND {_IS_COUNTED} ORDER BY seq DESC LIMIT 1""",
            (person_id,),
        ).fetchone()
        return row and row[0]

    def find_offline_time(self, camera: str) -> str | None:
        """Return when `camera` went offline, or None unless that is its latest `camera` event."""
        row = self._connection.execute(
            """SELECT time FROM events WHERE status = 'offline' AND seq = (
                SELECT max(seq) FROM events INDEXED BY events_by_kind WHERE type = 'camera' AND camera = ?
            )""",
            (camera,),
        ).fetchone()
        return row and row[0]

    def _select_visits(
        self, track_query: str, condition: str, since: str, until: str, person_id: str | None = None
    ) -> list[Visit]:
        statement = _VISITS_STATEMENT.format(track_query=track_query, condition=condition)
        rows = self._connection.execute(statement, {"since": since, "until": until, "person_id": person_id})
        visits = []
        for track_id, camera, visit_person_id, start_time, latest_time, is_open, direction in rows:
            current_time = self._current_time if is_open else None
            # The wall clock may have been set back during the visit.
            end_time = max(start_time, latest_time, current_time or "")
            if since <= start_time < until or since <= end_time < until:
                is_in_view = current_time is not None
                visits.append(
                    Visit(track_id, camera, visit_person_id, start_time, end_time, is_in_view, direction)
                )
        return visits
