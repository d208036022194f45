"""The tracks that have a stored `appeared` event and no stored `left` event."""

from typing import Any

from facestream.events import Appeared, Identified, Left
from facestream.storage.event_log import EventLog, PersonLookup
from facestream.storage.event_query import EventQuery


def list_open_track_events(
    event_log: EventLog, get_event_person: PersonLookup
) -> list[Appeared | Identified]:
    """Return the latest readable event of each open track."""
    return [
        event
        for track_id in _list_open_track_ids(event_log)
        for event in event_log.search_events(
            EventQuery(track_id=track_id), get_event_person, newest_first=True, limit=1
        )
        if isinstance(event, Appeared | Identified)
    ]


def build_pending_left_events(event_log: EventLog, get_event_person: PersonLookup) -> list[Left]:
    """Return a `left` event for each open track, with the track's last decision.

    An open track that has no readable event is closed without one.
    """
    left_events = [_build_left_event(event) for event in list_open_track_events(event_log, get_event_person)]
    if unreadable_ids := set(_list_open_track_ids(event_log)) - {event.track for event in left_events}:
        with event_log.database.begin_transaction() as connection:
            connection.executemany(
                "DELETE FROM open_tracks WHERE track = ?", ((track_id,) for track_id in unreadable_ids)
            )
    return left_events


def _list_open_track_ids(event_log: EventLog) -> list[str]:
    return [
        track_id for (track_id,) in event_log.database.connection.execute("SELECT track FROM open_tracks")
    ]


def _build_left_event(last_event: Appeared | Identified) -> Left:
    """Return the event that closes a track which was interrupted after `last_event`."""
    decision_fields: dict[str, Any]
    if isinstance(last_event, Identified):
        decision_fields = {
            name: getattr(last_event, name)
            for name in ("status", "person", "score", "liveness", "explanation")
        }
    else:
        decision_fields = {
            "status": "unusable",
            "person": None,
            "score": None,
            "reason": "the service stopped",
        }
    return Left(
        time=last_event.time,
        camera=last_event.camera,
        track=last_event.track,
        box=last_event.box,
        **decision_fields,
    )
