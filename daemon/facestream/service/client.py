"""An event subscriber that receives live events and replays missed ones from the hub's history.

with Subscriber(load_settings(None, {})) as subscriber:
    for item in subscriber:
        print(item)
"""

import time
from collections import deque
from collections.abc import Iterator
from operator import itemgetter
from typing import Annotated, Any, NamedTuple, Self

import msgspec
import zmq

from facestream import events
from facestream.events import STORED_EVENT_TYPES, Event, Page, Stats
from facestream.service.transport import endpoints
from facestream.settings.models import Settings

METRICS_REQUEST = b"metrics"
REPLY_TIMEOUT_S = 2.0
# Replay requests that may fail while live events keep arriving, before missed events are reported as a `Gap`.
MAX_REPLAY_ATTEMPTS = 3


class ReplayRequest(msgspec.Struct):
    after: Annotated[int, msgspec.Meta(ge=0)] | None = None
    """The `seq` after which to replay. None requests only the current stream and its last `seq`."""
    alerts: bool = False
    """If True, the request is for the alert stream instead of the event stream."""


class Gap(NamedTuple):
    """An inclusive range of `seq` values whose events will not be delivered."""

    first: int
    last: int
    reason: str


def send_replay_request(
    context: zmq.Context[endpoints.Socket], settings: Settings, request: bytes
) -> bytes | None:
    """Send `request` to the hub's replay socket, and return the reply, or None after `REPLY_TIMEOUT_S`."""
    with endpoints.connect_socket(context, zmq.REQ, settings, "replay") as socket:
        try:
            socket.send(request, zmq.NOBLOCK)
        except zmq.Again:  # The hub has already rejected this host's key; a blocking send would never return.
            return None
        return socket.recv() if socket.poll(round(REPLY_TIMEOUT_S * 1000)) else None


class Subscriber:
    """Yields each stored event once and in order, across service restarts, and other events as they arrive.

    To resume, pass the `seq` of the last handled event as `after`, and its `stream`; `after=0` replays the
    whole history. A restore starts a new stream, and delivery continues with the first event after it.
    `live_boxes` adds the `tracks` events. `alerts` selects the alert stream instead of the event stream.
    """

    def __init__(
        self,
        settings: Settings,
        after: int | None = None,
        stream: str | None = None,
        *,
        live_boxes: bool = False,
        alerts: bool = False,
    ) -> None:
        self._settings, self.seq, self.stream = settings, after, stream
        self._context: zmq.Context[endpoints.Socket] = zmq.Context()
        self._is_alert_stream = alerts
        self._socket = endpoints.connect_socket(
            self._context, zmq.SUB, settings, "alerts" if alerts else "events"
        )
        if (
            alerts
        ):  # The alert socket is local. On another host, each `stats` event triggers a replay instead.
            endpoints.add_connection(self._socket, settings, "events")
        stored_types = ("alert",) if alerts else STORED_EVENT_TYPES
        for event_type in (*stored_types, "stats", *(["tracks"] if live_boxes else [])):
            self._socket.subscribe(f"{event_type}/")
        self._has_started = False
        self._failed_replay_count = 0
        self._last_activity_time = time.monotonic()
        self._received_events: deque[Event] = deque()
        self._ended_streams: set[str | None] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._context.destroy(linger=0)

    def __iter__(self) -> Iterator[Event | Gap]:
        while True:
            yield from self.poll(1.0)

    def poll(self, wait_s: float) -> Iterator[Event | Gap]:
        """Yield any missed events, then the next live event if one arrives within `wait_s` seconds."""
        if not self._has_started:
            self._has_started = True
            yield from self._replay_missed_events()
        if not self._received_events and not self._receive_events(wait_s):
            return
        event = self._received_events[0]
        seq, stream = getattr(event, "seq", None), getattr(event, "stream", "")
        # `stats` carries the last stored `seq` every second, so a loss is detected even if no event follows.
        expected_seq = event.last_seq if isinstance(event, Stats) else seq and seq - 1
        if isinstance(event, Stats) and self._is_alert_stream:
            stream, expected_seq = event.alert_stream, event.last_alert_seq
        if (
            expected_seq is not None
            and self._select_stream(stream, expected_seq) < expected_seq
            and stream == self.stream
        ):
            yield from self._replay_missed_events()
            if stream == self.stream and (self.seq or 0) < expected_seq:
                # A failure counts only while the hub is publishing: a stopped hub replies after its restart.
                self._failed_replay_count += self._receive_events(0)
                if self._failed_replay_count < MAX_REPLAY_ATTEMPTS:
                    return
                first_seq, self.seq = (self.seq or 0) + 1, expected_seq
                yield Gap(first_seq, expected_seq, "the hub's replay socket does not answer")
        self._received_events.popleft()
        self._failed_replay_count = 0
        if seq is None:
            yield event
        elif stream == self.stream and seq > (self.seq or 0):
            self.seq = seq
            yield event

    def _receive_events(self, timeout_s: float) -> bool:
        """Queue all available events. Return False if none arrives within `timeout_s`."""
        if not self._socket.poll(round(timeout_s * 1000)):
            if time.monotonic() - self._last_activity_time > endpoints.RECONNECT_INTERVAL_S:
                self._last_activity_time = time.monotonic()
                endpoints.reconnect_socket(
                    self._socket, endpoints.get_connect_endpoint(self._settings, "events")
                )
            return False
        while self._socket.poll(0):
            self._received_events.append(events.decode(self._socket.recv_multipart()[-1]))
        self._last_activity_time = time.monotonic()
        return True

    def _select_stream(self, stream: str, default_seq: int) -> int:
        """Switch to `stream` unless it has ended. Return the last handled `seq`, initially `default_seq`."""
        if stream not in self._ended_streams:
            if self.stream not in (None, stream):
                self._ended_streams.add(self.stream)
                self.seq = events.start_of(stream)
            self.stream = stream
        self.seq = default_seq if self.seq is None else self.seq
        return self.seq

    def _replay_missed_events(self) -> Iterator[Event | Gap]:
        while reply := send_replay_request(
            self._context, self._settings, events.encode(ReplayRequest(self.seq, self._is_alert_stream))
        ):
            try:
                page = msgspec.json.decode(reply, type=Page)
            except msgspec.ValidationError:  # An error reply: the hub cannot read its history.
                return
            requested_stream = self.stream
            self._ended_streams.discard(page.stream)
            self._select_stream(page.stream, page.last_seq)
            if requested_stream not in (None, page.stream):
                continue
            items: list[tuple[Any, Event | Gap]] = [(event.seq, event) for event in page.events]
            items += [
                (last_seq, Gap(first_seq, last_seq, "erased or expired")) for first_seq, last_seq in page.gone
            ]
            for seq, item in sorted(items, key=itemgetter(0)):
                self.seq = seq
                yield item
            self.seq = page.through
            if page.through >= page.last_seq:
                return
