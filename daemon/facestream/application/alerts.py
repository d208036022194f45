"""Use cases for stored alerts and snapshots. Each function opens its own connections."""

import time
from pathlib import Path

import msgspec

from facestream.application.databases import open_databases
from facestream.application.errors import NotFoundError
from facestream.events import Alert, timestamp
from facestream.storage.alerts import AlertDrop
from facestream.storage.event_query import EventQuery
from facestream.storage.history import EventStore


class AlertDetails(msgspec.Struct, frozen=True):
    alert: Alert
    acknowledged: str | None
    """The time of the acknowledgment."""
    drops: list[AlertDrop]
    has_snapshot: bool = msgspec.field(name="snapshot")


class AlertPage(msgspec.Struct, frozen=True):
    alerts: list[AlertDetails]
    next_before_seq: int | None = msgspec.field(name="next")
    """The `before` parameter of the next page, or None on the last page."""
    unacknowledged_count: int = msgspec.field(name="unacknowledged")
    """The number of unacknowledged alerts, whatever the filters."""


def search_alert_page(state_directory: Path, query: EventQuery, limit: int) -> AlertPage:
    """Return the `limit` newest alerts that match `query`, newest first."""
    with open_databases(state_directory) as (gallery, event_store):
        alert_log = event_store.alerts
        matches = alert_log.search_events(query, gallery.get_event_person, newest_first=True, limit=limit + 1)
        alerts = [(alert.seq or 0, alert) for alert in matches if isinstance(alert, Alert)]
        snapshot_track_ids = set(event_store.snapshots.filter_track_ids(alert.track for _, alert in alerts))
        details = [
            AlertDetails(
                alert,
                alert_log.get_acknowledgment_time(seq),
                alert_log.list_drops(seq),
                alert.track in snapshot_track_ids,
            )
            for seq, alert in alerts[:limit]
        ]
        next_before_seq = alerts[limit - 1][0] if len(alerts) > limit else None
        return AlertPage(details, next_before_seq, alert_log.count_unacknowledged_alerts())


def acknowledge_alert(state_directory: Path, seq: int, *, include_earlier: bool = False) -> AlertDetails:
    """Acknowledge the alert `seq`, and return its details. Raise `NotFoundError` if it does not exist."""
    query = EventQuery(after_seq=seq - 1, before_seq=seq + 1)
    if search_alert_page(state_directory, query, 1).alerts:
        with EventStore(state_directory) as event_store:
            event_store.alerts.acknowledge_alerts(0 if include_earlier else seq, seq, timestamp(time.time()))
    for details in search_alert_page(state_directory, query, 1).alerts:
        return details
    raise NotFoundError(f"there is no alert with the seq {seq}")


def get_snapshot_jpeg(state_directory: Path, track_id: str) -> bytes:
    """Return the stored face picture of `track_id`, or raise `NotFoundError`."""
    with EventStore(state_directory, create=False) as event_store:
        if jpeg := event_store.snapshots.get_jpeg(track_id):
            return jpeg
    raise NotFoundError(f"track {track_id} has no snapshot")
