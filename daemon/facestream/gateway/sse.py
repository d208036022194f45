"""Live events as server-sent events (SSE). Each client has a bounded queue, so none can block another."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fastapi.sse import format_sse_event

from facestream import events
from facestream.events import Alert, Event, Page, Stats
from facestream.service.client import Gap

# When a client's queue overflows, the queue is discarded and the client replays the history instead.
MAX_QUEUED_MESSAGE_COUNT = 500
# Lets a client distinguish an idle service from a lost connection.
KEEPALIVE_INTERVAL_S = 1.5
KEEPALIVE_COMMENT = b":\n\n"

type PageReader = Callable[[int | None, str | None], Page]
"""Returns the page of stored events that follows a sequence number in a stream."""


class SseMessage(NamedTuple):
    seq: int | None
    encoded: bytes


def _encode_message(event_name: str, payload: Any, event_id: str | None = None) -> bytes:
    return format_sse_event(event=event_name, data_str=events.encode(payload).decode(), id=event_id)


def _build_event_message(event: Event) -> SseMessage:
    """Encode `event`. A stored event gets the id `STREAM:SEQ`, from which a client can resume."""
    seq = getattr(event, "seq", None)
    event_id = f"{getattr(event, 'stream', '')}:{seq}" if seq else None
    return SseMessage(seq, _encode_message(event.type, event, event_id))


@dataclass(eq=False)
class SseClient:
    """The subscription and the unsent messages of one connection."""

    last_seq: int | None
    """The sequence number of the last stored event sent. None starts at the end of the history."""
    stream: str | None = None
    includes_stats: bool = False
    includes_hints: bool = False
    preview_camera_names: frozenset[str] = frozenset()
    is_alert_stream: bool = False
    """If True, the client gets alerts instead of the other stored events."""
    needs_replay: bool = True
    queued_messages: list[SseMessage] = field(default_factory=list)
    queued_previews: dict[str, bytes] = field(default_factory=dict)
    """Only the latest preview per camera, so a slow client gets a lower frame rate, not more latency."""
    wakeup: asyncio.Event = field(default_factory=asyncio.Event)

    def enqueue_message(self, message: SseMessage) -> None:
        if len(self.queued_messages) >= MAX_QUEUED_MESSAGE_COUNT:
            self.queued_messages, self.needs_replay = [], True
        self.queued_messages.append(message)
        self.wakeup.set()

    async def generate_chunks(self, read_page: PageReader) -> AsyncIterator[bytes]:
        """Yield chunks of the response body indefinitely. `read_page` is called on a worker thread."""
        while True:
            self.wakeup.clear()
            if self.needs_replay:
                self.needs_replay = False
                yield self._replay_page(await asyncio.to_thread(read_page, self.last_seq, self.stream))
                continue
            yield self._drain_queues() or KEEPALIVE_COMMENT
            with suppress(TimeoutError):
                async with asyncio.timeout(KEEPALIVE_INTERVAL_S):
                    await self.wakeup.wait()

    def _drain_queues(self) -> bytes:
        """Remove and return the queued messages and previews, omitting events that a replay has sent."""
        messages, self.queued_messages = self.queued_messages, []
        previews, self.queued_previews = self.queued_previews, {}
        last_seq = self.last_seq or 0
        encoded_messages = [encoded for seq, encoded in messages if seq is None or seq > last_seq]
        self.last_seq = max([last_seq, *(seq for seq, _ in messages if seq)])
        return b"".join([*encoded_messages, *previews.values()])

    def _replay_page(self, page: Page) -> bytes:
        """Return the events and gaps of `page` in sequence order, and advance to the end of `page`."""
        messages = [_build_event_message(event) for event in page.events]
        messages += [
            SseMessage(last_seq, _encode_message("gap", {"first": first_seq, "last": last_seq}))
            for first_seq, last_seq in page.gone
        ]
        encoded_messages = [encoded for _, encoded in sorted(messages)]
        if self.last_seq is None or self.stream not in (None, page.stream):
            position = {"stream": page.stream, "seq": page.through}
            encoded_messages.append(_encode_message("start", position, f"{page.stream}:{page.through}"))
        self.last_seq, self.stream = page.through, page.stream
        self.needs_replay |= page.through < page.last_seq
        return b"".join(encoded_messages)


class SseBroadcaster:
    """Distributes messages to the connected clients, on the event loop's thread."""

    def __init__(self) -> None:
        self._clients: set[SseClient] = set()
        self.is_closed = False

    @property
    def client_count(self) -> int:
        return len(self._clients)

    @contextmanager
    def register_client(self, client: SseClient) -> Iterator[None]:
        """Broadcast to `client` until the context exits."""
        self._clients.add(client)
        try:
            yield
        finally:
            self._clients.discard(client)

    def close(self) -> None:
        self.is_closed = True
        for client in self._clients:
            client.wakeup.set()

    def broadcast_event(self, event: Event | Gap) -> None:
        """Queue `event` for its subscribers. A gap or a change of stream triggers a replay."""
        message = _build_event_message(event) if self._clients and not isinstance(event, Gap) else None
        for client in self._clients:
            is_subscribed = client.is_alert_stream == isinstance(event, Alert)
            if is_subscribed and (
                message is None or getattr(event, "stream", client.stream) != client.stream
            ):
                client.needs_replay = True
                client.wakeup.set()
            if message and (client.includes_stats if isinstance(event, Stats) else is_subscribed):
                client.enqueue_message(message)

    def broadcast_hint(self, event_name: str, payload: Any) -> None:
        """Notify the clients that subscribe to hints that a resource has changed and should be refetched."""
        for client in self._clients:
            if client.includes_hints and not (client.is_alert_stream and event_name == "alert"):
                client.enqueue_message(SseMessage(None, _encode_message(event_name, payload)))

    def broadcast_preview(self, camera_name: str, preview: Any) -> None:
        """Queue `preview` for the subscribers of `camera_name`, encoding it at most once."""
        encoded_preview = b""
        for client in self._clients:
            if camera_name in client.preview_camera_names:
                encoded_preview = encoded_preview or _encode_message("preview", preview)
                client.queued_previews[camera_name] = encoded_preview
                client.wakeup.set()
