"""Ordered, at-least-once delivery of stored events. The history is the queue, with one cursor per output."""

import logging
import sqlite3
import threading
from collections import deque
from pathlib import Path

from facestream.core.backoff import ExponentialBackoff
from facestream.core.errors import SetupError
from facestream.events import StoredEvent, start_of
from facestream.gateway.outputs.sink import DeliveryError, EventSink, NotConnectedError
from facestream.storage.cursors import CursorStore
from facestream.storage.event_log import EventLog
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore

logger = logging.getLogger(__name__)

INITIAL_RETRY_DELAY_S = 0.5
MAX_RETRY_DELAY_S = 30.0
# Small, so that few events of a person who is forgotten during delivery can still be sent from memory.
PAGE_SIZE = 20
# Limits the in-memory queue of events that the hub published but could not store.
MAX_UNSTORED_EVENT_COUNT = 100


class StreamWorker(threading.Thread):
    """Sends the events after the cursor `cursor_name`, and retries each one that raises `DeliveryError`."""

    _max_sends_per_page = PAGE_SIZE
    _retry_description = "retrying indefinitely"

    def __init__(self, name: str, cursor_name: str, state_directory: Path) -> None:
        super().__init__(name=name, daemon=True)
        self.cursor_name, self._state_directory = cursor_name, state_directory
        self._event_available = threading.Event()
        self._retry_requested = threading.Event()
        self._is_stop_requested = False
        self._unstored_events: deque[StoredEvent] = deque(maxlen=MAX_UNSTORED_EVENT_COUNT)
        self._error: str | None = None
        with CursorStore(state_directory) as cursor_store, EventStore(state_directory) as event_store:
            self._resume_stream(cursor_store, self._select_log(event_store))
        self._last_seq_at_start = self._last_seq

    @property
    def backlog_count(self) -> int:
        return max(self._last_seq - self._cursor_seq, 0)

    @property
    def error(self) -> str | None:
        return self._error

    def handle_event(self, event: StoredEvent) -> None:
        """Wake the thread for a newly published `event`, which is queued in memory if it has no `seq`."""
        if isinstance(event.seq, int):
            self._last_seq = event.seq
        elif self._is_recipient(event):
            self._unstored_events.append(event)
        self.request_read()

    def request_read(self) -> None:
        """Wake the thread, unless it is in a retry delay."""
        self._event_available.set()

    def request_retry(self) -> None:
        """End the current retry delay immediately."""
        self._retry_requested.set()

    def stop(self) -> None:
        self._is_stop_requested = True
        self._event_available.set()
        self._retry_requested.set()

    def run(self) -> None:
        with CursorStore(self._state_directory) as cursor_store:
            cursor_store.disable_commit_fsync()  # A power failure can only cause duplicate deliveries.
            self._deliver_until_stopped(cursor_store)

    def _select_log(self, event_store: EventStore) -> EventLog:
        return event_store

    def _is_recipient(self, _event: StoredEvent, /) -> bool:
        return True

    def _send_event(self, event: StoredEvent) -> None:
        raise NotImplementedError

    def _create_backoff(self) -> ExponentialBackoff:
        return ExponentialBackoff(INITIAL_RETRY_DELAY_S, MAX_RETRY_DELAY_S)

    def _resume_stream(self, cursor_store: CursorStore, event_log: EventLog) -> None:
        self._cursor_seq = cursor_store.resume_cursor(self.cursor_name, event_log)
        self._last_seq = event_log.last_seq
        self._stream = event_log.stream

    def _deliver_until_stopped(self, cursor_store: CursorStore) -> None:
        backoff = self._create_backoff()
        has_logged_failure = False
        while not self._is_stop_requested:
            self._event_available.clear()
            self._retry_requested.clear()
            previous_cursor_seq = self._cursor_seq
            try:
                has_next_page = self._deliver_page(cursor_store)
            except (DeliveryError, SetupError, sqlite3.Error) as error:
                if self._cursor_seq != previous_cursor_seq:  # The backoff restarts for each event.
                    backoff.reset()
                if not (
                    has_logged_failure or self._is_stop_requested or isinstance(error, NotConnectedError)
                ):
                    has_logged_failure = True
                    logger.warning("%s: %s; %s", self.name, error, self._retry_description)
                self._error = str(error)
                delay_s = max(backoff.compute_next_delay(), getattr(error, "retry_after_s", 0))
                self._retry_requested.wait(0 if self._is_stop_requested else delay_s)
                continue
            self._error = None
            if has_logged_failure and not self.error:
                has_logged_failure = False
                logger.info("%s: delivery has resumed", self.name)
            backoff.reset()
            if not has_next_page and not self._is_stop_requested:
                self._event_available.wait()

    def _deliver_page(self, cursor_store: CursorStore) -> bool:
        """Send the page after the cursor, and return whether another page follows.

        The unstored events are sent after the last page.
        """
        with Gallery(self._state_directory) as gallery, EventStore(self._state_directory) as event_store:
            event_log = self._select_log(event_store)
            if event_log.stream != self._stream:
                self._resume_stream(cursor_store, event_log)
                self._last_seq_at_start = start_of(
                    event_log.stream
                )  # No earlier worker has seen this stream.
            page = event_log.read_page(self._cursor_seq, PAGE_SIZE, gallery.get_event_person)
        try:
            for send_count, event in enumerate(filter(self._is_recipient, page.events)):
                if self._is_stop_requested or send_count == self._max_sends_per_page:
                    return True
                self._send_event(event)
                self._cursor_seq = event.seq or self._cursor_seq
            self._cursor_seq = page.through
        finally:
            cursor_store.save_cursor(self.cursor_name, page.stream, self._cursor_seq)
        while self._unstored_events and page.through == page.last_seq and not self._is_stop_requested:
            if not self._is_person_forgotten(event := self._unstored_events[0]):
                self._send_event(event)
            self._unstored_events.popleft()
        return page.through < page.last_seq

    def _is_person_forgotten(self, event: StoredEvent) -> bool:
        if not (person := getattr(event, "person", None)):
            return False
        with Gallery(self._state_directory) as gallery:
            return gallery.get_event_person(person.id) is None


class DeliveryWorker(StreamWorker):
    """Sends the stored events to `sink`. Alerts are a separate stream."""

    def __init__(self, name: str, state_directory: Path, sink: EventSink) -> None:
        super().__init__(name, name, state_directory)
        self._sink = sink

    def _send_event(self, event: StoredEvent) -> None:
        self._sink.send_event(event)
