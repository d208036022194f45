"""Use cases for stored events: search, export and replay.

Each function opens its own connections, so any thread may call it. This module imports no NumPy, OpenCV or
inference runtime, which keeps the startup time and the memory use of its callers low.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from facestream.application.databases import open_databases
from facestream.core.audit_context import set_audit_target
from facestream.core.errors import InputError
from facestream.events import Identified, Left, Page, Person, Status, StoredEvent
from facestream.storage.event_query import EventQuery
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore

EXPORT_BATCH_SIZE = 500


class EventSearchPage(NamedTuple):
    events: list[StoredEvent]
    next_before_seq: int | None
    """The `before_seq` of the query for the next page, or None on the last page."""
    snapshot_track_ids: list[str]


class StreamPosition(NamedTuple):
    stream: str
    last_seq: int


class TrackSummary(NamedTuple):
    """A track's latest event. `status` and `person` are None before a decision and after a correction."""

    track_id: str
    camera: str
    time: str
    status: Status | None
    person: Person | None


def resolve_person_filter(state_directory: Path, name_or_id: str) -> str:
    """Return the id of the enrolled person with this id or name, or else the id of a removed person.

    Raise `InputError` if `name_or_id` is ambiguous, or is neither.
    """
    with Gallery(state_directory, create=False) as gallery:
        try:
            person_id = gallery.find_person(name_or_id).id
        except InputError:
            if not gallery.get_latest_change(name_or_id):
                raise
            person_id = name_or_id
    set_audit_target("person", person_id)
    return person_id


@contextmanager
def open_event_search(
    state_directory: Path, query: EventQuery, latest_count: int | None = None
) -> Iterator[Iterator[StoredEvent]]:
    """Yield an iterator over all events that match `query`, or the `latest_count` newest, oldest first.

    The iterator is valid only inside the block and on the calling thread.
    """
    with open_databases(state_directory) as (gallery, event_store):
        matches = event_store.select_log(query).search_events(
            query, cache(gallery.get_event_person), newest_first=bool(latest_count), limit=latest_count or -1
        )
        yield reversed(list(matches)) if latest_count else matches


def search_event_page(state_directory: Path, query: EventQuery, limit: int) -> EventSearchPage:
    """Return the `limit` newest events that match `query`, newest first."""
    events = _read_events(state_directory, query, limit + 1, newest_first=True)
    next_before_seq = (events[limit - 1].seq or None) if len(events) > limit else None
    with EventStore(state_directory, create=False) as event_store:
        track_ids = event_store.snapshots.filter_track_ids(
            getattr(event, "track", "") for event in events[:limit]
        )
    return EventSearchPage(events[:limit], next_before_seq, track_ids)


def export_events(state_directory: Path, query: EventQuery) -> Iterator[StoredEvent]:
    """Yield all events that match `query`, oldest first.

    No connection stays open between batches, so successive items may be requested on different threads.
    """
    while batch := _read_events(state_directory, query, EXPORT_BATCH_SIZE, newest_first=False):
        yield from batch
        query = replace(query, after_seq=batch[-1].seq or None)


def _read_events(
    state_directory: Path, query: EventQuery, limit: int, *, newest_first: bool
) -> list[StoredEvent]:
    with open_databases(state_directory) as (gallery, event_store):
        return list(
            event_store.select_log(query).search_events(
                query, gallery.get_event_person, newest_first=newest_first, limit=limit
            )
        )


def list_camera_names(state_directory: Path) -> list[str]:
    """Return the sorted names of all cameras for which an event has ever been stored."""
    with EventStore(state_directory, create=False) as event_store:
        return event_store.list_camera_names()


def get_stream_position(state_directory: Path) -> StreamPosition:
    """Return the end of the event stream, creating the database so that the stream id is persistent."""
    with EventStore(state_directory) as event_store:
        return StreamPosition(event_store.stream, event_store.last_seq)


def read_replay_page(
    state_directory: Path,
    after_seq: int | None,
    stream: str | None,
    limit: int,
    *,
    is_alert_stream: bool = False,
) -> Page:
    """Return up to `limit` events for a subscriber whose cursor is (`stream`, `after_seq`).

    If `after_seq` is None or `stream` has been replaced, the page has no events, and its `through` is the
    `seq` after which the subscriber resumes.
    """
    with open_databases(state_directory, create=True) as (gallery, event_store):
        event_log = event_store.alerts if is_alert_stream else event_store
        if after_seq is None or stream not in (None, event_log.stream):
            resume_seq = event_log.get_resume_seq(stream, after_seq)
            return Page(event_log.stream, (), (), resume_seq, event_log.last_seq)
        return event_log.read_page(after_seq, limit, gallery.get_event_person)


def summarize_tracks(state_directory: Path, track_ids: Iterable[str]) -> list[TrackSummary]:
    """Return a summary of each of `track_ids` that has a stored event, in the order given."""
    with open_databases(state_directory) as (gallery, event_store):
        return [
            _summarize_track(track_id, last_event)
            for track_id in track_ids
            for last_event in event_store.search_events(
                EventQuery(track_id=track_id), gallery.get_event_person, newest_first=True, limit=1
            )
        ]


def _summarize_track(track_id: str, last_event: StoredEvent) -> TrackSummary:
    if isinstance(last_event, Identified | Left) and not (last_event.corrected and last_event.person):
        return TrackSummary(
            track_id, last_event.camera, last_event.time, last_event.status, last_event.person
        )
    return TrackSummary(track_id, last_event.camera, last_event.time, None, None)
