"""Camera previews, subscribed on demand, and the face images of recent tracks. Both stay in memory."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import zmq
import zmq.asyncio

from facestream.application.suggestions import SuggestionSource
from facestream.events import Tracks
from facestream.gateway.sse import SseBroadcaster
from facestream.gateway.suggestions import SuggestionManager
from facestream.service.hub.image_publisher import SIGHTING_TOPIC, SUGGESTION_TOPIC, get_preview_topic
from facestream.service.transport.endpoints import connect_socket
from facestream.settings.models import Settings

# A preview subscription ends this long after its last renewal. Each message to an SSE client renews it.
PREVIEW_LEASE_S = 3.0
SIGHTING_TTL_S = 600
MAX_SIGHTING_COUNT = 300
_RECEIVE_HIGH_WATER_MARK = 64


class Preview(msgspec.Struct, frozen=True):
    """A JPEG frame, and the tracks in the same frame."""

    boxes: Tracks
    jpeg: bytes


class _CacheEntry(NamedTuple):
    update_time: float
    jpeg: bytes
    """Empty in a tombstone, which blocks further images of the same track."""


class SightingCache:
    """The latest face image of each recent track, bounded by `SIGHTING_TTL_S` and `MAX_SIGHTING_COUNT`."""

    def __init__(self) -> None:
        self._entries: dict[str, _CacheEntry] = {}  # Keyed by track id, least recently updated first.

    def add_image(self, track_id: str, jpeg: bytes, now: float) -> bool:
        """Store `jpeg` and return True, unless `erase_images` has left a tombstone for `track_id`.

        Such a track may belong to a forgotten person who is still in the camera's field of view.
        """
        previous_entry = self._entries.pop(track_id, None)
        is_accepted = previous_entry is None or bool(previous_entry.jpeg)
        self._entries[track_id] = _CacheEntry(now, jpeg if is_accepted else b"")
        self.evict_entries(now)
        return is_accepted

    def evict_entries(self, now: float) -> None:
        """Remove the entries that have expired at `now`, and the oldest ones beyond the size limit."""
        while self._entries:
            track_id, entry = next(iter(self._entries.items()))
            if now - entry.update_time < SIGHTING_TTL_S and len(self._entries) <= MAX_SIGHTING_COUNT:
                return
            del self._entries[track_id]

    def erase_images(self) -> None:
        """Replace every entry with a tombstone: even an `unknown` track may show a forgotten person."""
        self._entries = {track_id: entry._replace(jpeg=b"") for track_id, entry in self._entries.items()}

    def list_track_ids(self) -> list[str]:
        """Return the ids of the tracks that have an image, most recently updated first."""
        return [track_id for track_id, entry in reversed(self._entries.items()) if entry.jpeg]

    def get_jpeg(self, track_id: str) -> bytes:
        """Return the image of `track_id`, or empty bytes if there is none."""
        return self._entries[track_id].jpeg if track_id in self._entries else b""


class ImageSubscriber:
    """Receives the hub's previews and face images, on the event loop's thread."""

    def __init__(self, settings: Settings, sse_broadcaster: SseBroadcaster) -> None:
        self.sighting_cache = SightingCache()
        self.suggestion_manager = SuggestionManager(settings, sse_broadcaster)
        self._sse_broadcaster = sse_broadcaster
        zmq_context: Any = zmq.asyncio.Context()  # `connect_socket` is typed for synchronous contexts.
        self._zmq_context = zmq_context
        self._socket: Any = connect_socket(
            zmq_context, zmq.SUB, settings, "pictures", rcvhwm=_RECEIVE_HIGH_WATER_MARK
        )
        self._socket.rcvtimeo = round(PREVIEW_LEASE_S * 1000)
        self._socket.subscribe(SIGHTING_TOPIC)
        if settings.suggest_photos:
            self._socket.subscribe(SUGGESTION_TOPIC)
        self._lease_deadlines: dict[str, float] = {}
        self._pending_snapshots: dict[str, asyncio.Future[bytes]] = {}

    @property
    def subscribed_camera_count(self) -> int:
        return len(self._lease_deadlines)

    def apply_settings(self, settings: Settings) -> None:
        """Without a subscription, no process produces suggestions."""
        if settings.suggest_photos != self.suggestion_manager.is_enabled:
            (self._socket.subscribe if settings.suggest_photos else self._socket.unsubscribe)(
                SUGGESTION_TOPIC
            )
        self.suggestion_manager.apply_settings(settings)

    def renew_preview_leases(self, camera_names: Iterable[str]) -> None:
        """Receive the previews of `camera_names` for the next `PREVIEW_LEASE_S` seconds."""
        for camera_name in camera_names:
            if camera_name not in self._lease_deadlines:
                self._socket.subscribe(get_preview_topic(camera_name))
            self._lease_deadlines[camera_name] = time.monotonic() + PREVIEW_LEASE_S

    async def wait_for_snapshot(self, camera_name: str) -> bytes:
        """Return the next frame of `camera_name` as a JPEG. The caller must apply a timeout."""
        future = self._pending_snapshots.setdefault(camera_name, asyncio.get_running_loop().create_future())
        while not future.done():
            self.renew_preview_leases([camera_name])
            await asyncio.wait([future], timeout=PREVIEW_LEASE_S / 2)
        return future.result()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as task_group:
                task_group.create_task(self.suggestion_manager.run())
                await self._receive_messages()
        finally:
            self.close()

    def close(self) -> None:
        """Also needed if `run` never ran: garbage collection of a context with an open socket can block."""
        self._zmq_context.destroy(linger=0)

    async def _receive_messages(self) -> None:
        while True:
            with suppress(zmq.Again):
                self._handle_message(*await self._socket.recv_multipart())
                await asyncio.sleep(0)  # Awaiting a readable socket does not yield to the event loop.
            now = time.monotonic()
            self.sighting_cache.evict_entries(now)
            self._expire_leases(now)

    def _expire_leases(self, now: float) -> None:
        for camera_name in [name for name, deadline in self._lease_deadlines.items() if deadline < now]:
            self._socket.unsubscribe(get_preview_topic(camera_name))
            del self._lease_deadlines[camera_name]

    def _handle_message(self, topic: bytes, metadata: bytes, jpeg: bytes) -> None:
        """`service.hub.image_publisher` describes the `metadata` of each topic."""
        if topic == SIGHTING_TOPIC:
            track_id = metadata.decode()
            if self.sighting_cache.add_image(track_id, jpeg, time.monotonic()):
                self._sse_broadcaster.broadcast_hint("sighting", {"track": track_id})
        elif topic == SUGGESTION_TOPIC:
            self.suggestion_manager.add_suggestion(msgspec.json.decode(metadata, type=SuggestionSource), jpeg)
        else:
            tracks = msgspec.json.decode(metadata, type=Tracks)
            self._sse_broadcaster.broadcast_preview(tracks.camera, Preview(tracks, jpeg))
            if future := self._pending_snapshots.pop(tracks.camera, None):
                future.set_result(jpeg)
