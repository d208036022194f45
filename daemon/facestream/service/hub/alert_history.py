"""What the rule engine needs from the stored alerts: which were delivered, and which were interrupted."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from facestream.events import Alert, CameraChanged, Identified, Left, Person, timestamp
from facestream.pipeline.rules.interrupted_visits import DEFAULT_INTERRUPTION_PARAMETERS
from facestream.settings.models import Settings
from facestream.settings.rule_references import list_acting_outputs
from facestream.storage.event_query import EventQuery
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore

# After the other reasons, `unconfirmed` and `restarted`, the output may have acted.
_UNDELIVERED_REASONS = ("expired", "rejected", "filtered")
# More than the `left` events that follow a camera's `offline` event.
MAX_INTERRUPTED_VISIT_COUNT = 100


class AlertHistory:
    """Create it before the hub closes the tracks that its predecessor left open."""

    def __init__(self, gallery: Gallery, event_store: EventStore) -> None:
        self._gallery, self._event_store = gallery, event_store
        self._last_drop_id = event_store.alerts.last_drop_id
        self.crashed_track_ids_by_camera: dict[str, list[str]] = {}
        """The tracks that the previous hub left open. Delete a camera's entry once it is online again."""
        for event in event_store.list_open_track_events(self._resolve_person):
            self.crashed_track_ids_by_camera.setdefault(event.camera, []).append(event.track)

    def list_latest_alerts(self, max_age_s: float, settings: Settings) -> list[Alert]:
        """Return the alerts that can determine a cooldown. An undelivered one is marked as not actionable."""
        since = timestamp(max(time.time() - max_age_s, 0))
        return [
            replace(alert, actionable=False) if self._is_undelivered(alert, settings) else alert
            for alert in self._event_store.alerts.list_latest_alerts(since, self._resolve_person)
        ]

    def list_new_undelivered_alerts(self, settings: Settings) -> list[Alert]:
        """Return the alerts that have become undelivered since the previous call."""
        alert_log = self._event_store.alerts
        if (last_drop_id := alert_log.last_drop_id) == self._last_drop_id:
            return []
        dropped_alerts = alert_log.list_dropped_alerts(self._last_drop_id, self._resolve_person)
        undelivered_alerts = [alert for alert in dropped_alerts if self._is_undelivered(alert, settings)]
        self._last_drop_id = last_drop_id
        return undelivered_alerts

    def list_interrupted_alerts(self, camera: str, settings: Settings) -> list[Alert]:
        """Return the alerts of the people who were in view when `camera` was last interrupted.

        An alert on which no relay could act is omitted, so that the new visit gets another attempt.
        """
        decisions = {
            event.person.id: event for event in self._generate_interrupted_decisions(camera) if event.person
        }
        if not decisions:
            return []
        return [
            alert
            for alert in self.list_latest_alerts(DEFAULT_INTERRUPTION_PARAMETERS.max_alert_age_s, settings)
            if alert.camera == camera
            and (decision := alert.person and decisions.get(alert.person.id))
            # After repeated interruptions the alert is an earlier track's. But an `uncertain` visit may
            # have been waiting for its own alert.
            and (alert.track == decision.track or decision.liveness != "uncertain")
            and (alert.actionable or not list_acting_outputs(alert.outputs, settings))
        ]

    def _generate_interrupted_decisions(self, camera: str) -> Iterator[Identified | Left]:
        """Yield the latest decision of each track that is open, or that a crash or an outage has ended."""
        event_store = self._event_store
        for event in event_store.list_open_track_events(self._resolve_person):
            if isinstance(event, Identified) and event.camera == camera:
                yield event
        query = EventQuery(camera=camera, event_type="camera")
        status_events = event_store.search_events(query, self._resolve_person, newest_first=True, limit=1)
        status_event = next(status_events, None)
        queries = [
            EventQuery(track_id=track_id, event_type="left")
            for track_id in self.crashed_track_ids_by_camera.get(camera, ())
        ]
        if isinstance(status_event, CameraChanged) and status_event.status == "offline":
            queries.append(EventQuery(camera=camera, event_type="left", after_seq=status_event.seq or 0))
        for query in queries:
            left_events = event_store.search_events(
                query, self._resolve_person, limit=MAX_INTERRUPTED_VISIT_COUNT
            )
            yield from (event for event in left_events if isinstance(event, Left))

    def _is_undelivered(self, alert: Alert, settings: Settings) -> bool:
        """Return True if `alert` names a relay or MQTT, and each of them has certainly not acted on it."""
        if not (acting_outputs := list_acting_outputs(alert.outputs, settings)):
            return False
        drops = self._event_store.alerts.list_drops(alert.seq or 0)
        return {drop.output for drop in drops if drop.reason in _UNDELIVERED_REASONS} >= set(acting_outputs)

    def _resolve_person(self, person_id: str) -> Person | None:
        """Follow merges, because the latest alerts may not be reassigned yet."""
        record = self._gallery.resolve_id(person_id)
        return Person(record.id, record.name) if record else None
