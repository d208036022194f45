"""Storing each event and then publishing it, and replaying stored events on request."""

import logging
import sqlite3
import time
from collections.abc import Callable, Sequence

import msgspec
import zmq
from msgspec.structs import replace

from facestream import events
from facestream.events import Alert, Appeared, CameraChanged, Event, Left, StoredEvent
from facestream.pipeline.rules.snapshot_selector import SnapshotWrite
from facestream.service.client import METRICS_REQUEST, ReplayRequest
from facestream.service.hub.metrics import END_TO_END_STAGE, Metrics
from facestream.service.transport.endpoints import Socket
from facestream.storage.database import is_disk_full_error
from facestream.storage.event_log import PersonLookup
from facestream.storage.history import EventStore
from facestream.storage.open_tracks import build_pending_left_events

logger = logging.getLogger(__name__)

# Events per replay reply. Reading them blocks the hub's loop.
REPLAY_PAGE_SIZE = 250
# If another writer holds the lock for longer, events are published without being stored, to bound latency.
BUSY_TIMEOUT_S = 2.0
_SEND_MORE_FLAG = int(zmq.SNDMORE)


class Publisher:
    """Alerts have their own socket, so that a subscriber to every event topic gets no new type or `seq`."""

    def __init__(
        self,
        event_socket: Socket,
        alert_socket: Socket,
        event_store: EventStore,
        get_event_person: PersonLookup,
        metrics: Metrics,
    ) -> None:
        self._event_socket, self._alert_socket = event_socket, alert_socket
        self._event_store, self._get_event_person, self._metrics = event_store, get_event_person, metrics
        event_store.set_busy_timeout(BUSY_TIMEOUT_S)
        self.stream, self.last_seq = event_store.stream, event_store.last_seq
        self.alert_stream, self.last_alert_seq = event_store.alerts.stream, event_store.alerts.last_seq
        self.storage_error: str | None = None
        """The database error, while events cannot be stored."""
        self._live_track_ids: set[str] = set()
        self._has_unstored_left_events = False

    def broadcast_event(self, event: Event) -> None:
        """Send `event` to the subscribers without storing it."""
        socket = self._alert_socket if isinstance(event, Alert) else self._event_socket
        # `send_multipart` takes several times as long, because it combines enum flags for each frame.
        socket.send(events.topic(event), _SEND_MORE_FLAG)
        socket.send(events.encode(event))

    def close_interrupted_tracks(
        self, create_alerts: Callable[[list[Left]], list[Alert]] | None = None
    ) -> None:
        """Publish the `left` events that this or a previous hub process did not store, with their alerts."""

        def publish_left_events() -> None:
            pending_events = build_pending_left_events(self._event_store, self._get_event_person)
            left_events = [event for event in pending_events if event.track not in self._live_track_ids]
            self._has_unstored_left_events = False
            alerts = create_alerts(left_events) if create_alerts else []
            self.publish_events([(event, None) for event in left_events], alerts)

        self._try_write(publish_left_events)

    def record_embedder_id(self, embedder_id: str) -> None:
        """Record in the history that the scores of all later events are from `embedder_id`."""
        self._try_write(lambda: self._event_store.embedders.record_embedder_id(embedder_id, self.last_seq))

    def publish_events(
        self,
        timed_events: Sequence[tuple[StoredEvent, float | None]],
        alerts: Sequence[Alert] = (),
        snapshot_writes: Sequence[SnapshotWrite] = (),
    ) -> None:
        """Store all arguments in one transaction, then broadcast them; with `seq` None if storing failed.

        Each event is paired with the monotonic arrival time of the packet that triggered it, or None.
        """
        if not (timed_events or alerts):
            return
        start_time = time.monotonic()
        batch = [
            event
            if trigger_time is None
            else replace(event, latency_ms=round(max(start_time - trigger_time, 0) * 1000, 1))
            for event, trigger_time in timed_events
        ]
        stored_events = self._try_write(lambda: self._store_batch(batch, alerts, snapshot_writes))
        if (published_events := stored_events) is None:
            self._metrics.record_drop("not_stored", len(batch) + len(alerts))
            self._has_unstored_left_events |= any(isinstance(event, Left) for event in batch)
            published_events = [replace(event, seq=None, stream=self.stream) for event in batch]
            published_events += [replace(alert, seq=None, stream=self.alert_stream) for alert in alerts]
        for event in published_events:
            self.broadcast_event(event)
            if isinstance(event, Alert):
                self.last_alert_seq = event.seq or self.last_alert_seq
                self._metrics.record_alert(event.rule)
            else:
                self.last_seq = event.seq or self.last_seq
        now = time.monotonic()
        self._metrics.record_duration("store", now - start_time)
        for event, trigger_time in timed_events:
            if isinstance(event, Appeared):
                self._live_track_ids.add(event.track)
            if isinstance(event, Left):
                self._live_track_ids.discard(event.track)
                self._metrics.record_decision(event.camera, event.status, event.liveness)
            elif trigger_time is not None and not isinstance(event, CameraChanged):
                self._metrics.record_duration(END_TO_END_STAGE, max(now - trigger_time, 0))
        if stored_events and self._has_unstored_left_events:
            self.close_interrupted_tracks()  # The rules have already seen these visits end.

    def handle_replay_request(self, socket: Socket, render_metrics: Callable[[], bytes]) -> None:
        """Receive one request from the replay `socket`; reply with metrics, a page of events or an error."""
        *envelope, request = socket.recv_multipart()
        try:
            reply = render_metrics() if request == METRICS_REQUEST else self._read_encoded_page(request)
        except (ValueError, RecursionError, msgspec.DecodeError, sqlite3.Error) as error:
            if not isinstance(error, sqlite3.Error):
                self._metrics.record_drop("malformed")
            reply = events.encode({"error": str(error)})
        socket.send_multipart([*envelope, reply], zmq.NOBLOCK)

    def _read_encoded_page(self, encoded_request: bytes) -> bytes:
        request = msgspec.json.decode(encoded_request, type=ReplayRequest)
        event_log = self._event_store.alerts if request.alerts else self._event_store
        after_seq = event_log.get_resume_seq(None, request.after)
        return events.encode(event_log.read_page(after_seq, REPLAY_PAGE_SIZE, self._get_event_person))

    def _store_batch(
        self, batch: Sequence[StoredEvent], alerts: Sequence[Alert], snapshot_writes: Sequence[SnapshotWrite]
    ) -> list[StoredEvent]:
        """Return the stored events and alerts. An alert that a previous hub process stored is omitted."""
        event_store = self._event_store
        with event_store.begin_transaction():
            stored_events = [*event_store.append_events(batch), *event_store.alerts.append_alerts(alerts)]
            for track_id, person_id, jpeg in snapshot_writes:
                if jpeg:
                    event_store.snapshots.save_snapshot(track_id, person_id, jpeg)
                else:
                    event_store.snapshots.delete_snapshots([track_id])
        return stored_events

    def _try_write[Result](self, write: Callable[[], Result]) -> Result | None:
        """Return `write()`, or None on a database error, which is logged once per outage.

        Only a truthy result ends an outage, because the other writes may have had nothing to store.
        """
        try:
            result = _retry_if_disk_full(write)
        except sqlite3.Error as error:
            if self.storage_error is None:
                logger.error(
                    "cannot store events (%s); they are published with seq null until a write succeeds", error
                )
            self.storage_error = str(error)
            return None
        if result and self.storage_error:
            logger.info("events are being stored again")
            self.storage_error = None
        return result


def _retry_if_disk_full[Result](write: Callable[[], Result]) -> Result:
    """Retry `write` once after a disk-full error, which triggers a checkpoint that may free space."""
    try:
        return write()
    except sqlite3.Error as error:
        if not is_disk_full_error(error):
            raise
    return write()
