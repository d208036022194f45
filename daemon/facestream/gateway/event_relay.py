"""The threads that relay events, alerts and gallery changes to the gateway's components."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress

from facestream.application.gallery_log import GalleryLogReader, get_gallery_revision
from facestream.application.history import StreamPosition, get_stream_position
from facestream.events import Alert, Event, Stats
from facestream.gateway.context import GatewayContext
from facestream.service.client import Gap, Subscriber
from facestream.storage.history import EventStore
from facestream.storage.records import GalleryAction, GalleryLogEntry

# Slightly longer than the interval between `stats` events, so that only those wake an idle gateway.
POLL_TIMEOUT_S = 1.2


class EventRelay(threading.Thread):
    """Relays everything that occurs after its construction, which must be on the event loop's thread."""

    def __init__(self, context: GatewayContext) -> None:
        super().__init__(name="event-relay", daemon=True)
        self._gateway_context = context
        self._event_loop = asyncio.get_running_loop()
        self._stop_requested = threading.Event()
        self._start_revision = get_gallery_revision(context.state_directory)
        self._start_position = get_stream_position(context.state_directory)
        self._applied_settings = context.settings
        self._alert_relay = AlertRelay(context, self._stop_requested)

    def close(self) -> None:
        """Request the thread to stop, without waiting for it."""
        self._stop_requested.set()

    def run(self) -> None:
        context, position = self._gateway_context, self._start_position
        self._alert_relay.start()
        with (
            Subscriber(context.settings, position.last_seq, position.stream) as subscriber,
            GalleryLogReader(context.state_directory, self._start_revision) as log_reader,
        ):
            # The server exits if this thread does.
            while not self._stop_requested.is_set() and self._alert_relay.is_alive():
                for event in subscriber.poll(POLL_TIMEOUT_S):
                    self._relay_event(event)
                context.output_manager.publish_state_changes(context.state_directory)
                if changes := log_reader.read_new_changes():
                    self._call_in_event_loop(self._handle_gallery_changes, changes)
                if (settings := context.settings) is not self._applied_settings:
                    self._applied_settings = settings
                    self._call_in_event_loop(context.image_subscriber.apply_settings, settings)

    def _relay_event(self, event: Event | Gap) -> None:
        context = self._gateway_context
        context.output_manager.handle_event(event)
        if isinstance(event, Stats):
            context.stats_buffer.add_stats(event)
        if context.sse_broadcaster.client_count:  # A client that connects later replays the history.
            self._call_in_event_loop(context.sse_broadcaster.broadcast_event, event)

    def _call_in_event_loop[Argument](self, callback: Callable[[Argument], None], argument: Argument) -> None:
        if not self._stop_requested.is_set():
            self._event_loop.call_soon_threadsafe(callback, argument)

    def _handle_gallery_changes(self, changes: list[GalleryLogEntry]) -> None:
        context = self._gateway_context
        if any(change.action == GalleryAction.FORGOTTEN for change in changes):
            context.image_subscriber.sighting_cache.erase_images()
        context.image_subscriber.suggestion_manager.apply_gallery_changes(changes)
        context.sse_broadcaster.broadcast_hint("gallery", {"revision": changes[-1].revision})


class AlertRelay(threading.Thread):
    """Relays the alerts after its construction. It has its own thread, so that no event delays an alert."""

    def __init__(self, context: GatewayContext, stop_requested: threading.Event) -> None:
        super().__init__(name="alert-relay", daemon=True)
        self._gateway_context, self._stop_requested = context, stop_requested
        with EventStore(context.state_directory) as event_store:
            self._start_position = StreamPosition(event_store.alerts.stream, event_store.alerts.last_seq)

    def run(self) -> None:
        context, position = self._gateway_context, self._start_position
        with (
            Subscriber(context.settings, position.last_seq, position.stream, alerts=True) as subscriber,
            EventStore(context.state_directory) as event_store,
        ):
            last_drop_id = event_store.alerts.last_drop_id
            while not self._stop_requested.is_set():
                for item in subscriber.poll(POLL_TIMEOUT_S):
                    if isinstance(item, Alert):
                        context.output_manager.handle_event(item)
                        context.broadcast_alert(item)
                with suppress(sqlite3.Error):  # The hub reports an unreadable history.
                    if last_drop_id != (last_drop_id := event_store.alerts.last_drop_id):
                        context.broadcast_hint("drop", {})
