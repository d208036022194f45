"""The memory bounds of the server-sent event queues and the sighting cache."""

import asyncio
import re

from facestream.events import CameraChanged
from facestream.gateway.previews import MAX_SIGHTING_COUNT, SIGHTING_TTL_S, SightingCache
from facestream.gateway.sse import MAX_QUEUED_MESSAGE_COUNT, SseBroadcaster, SseClient
from facestream.storage.history import EventStore
from tests.support.visits import get_placeholder_person

CAMERA_EVENT = CameraChanged(time="2027", camera="door", status="online", reason="")


def test_stalled_client_has_a_bounded_queue_and_replays_the_missed_events(directory):
    def read_page(after_seq, _stream):
        with EventStore(directory) as event_store:
            return event_store.read_page(after_seq, 100, get_placeholder_person)

    async def read_body_after_overflow(event_store):
        broadcaster, client = SseBroadcaster(), SseClient(0, preview_camera_names=frozenset({"door"}))
        chunks, body = client.generate_chunks(read_page), b""
        with broadcaster.register_client(client):
            await anext(chunks)
            for event in event_store.append_events([CAMERA_EVENT] * (3 * MAX_QUEUED_MESSAGE_COUNT + 7)):
                broadcaster.broadcast_event(event)
                broadcaster.broadcast_preview("door", event.seq)
            assert 0 < len(client.queued_messages) <= MAX_QUEUED_MESSAGE_COUNT
            event_store.connection.execute("DELETE FROM events WHERE seq IN (3, 4)")
            while b"preview" not in body:
                body += await anext(chunks)
        return body.decode()

    with EventStore(directory) as event_store:
        body, last_seq = asyncio.run(read_body_after_overflow(event_store)), event_store.last_seq
    assert [int(seq) for seq in re.findall(r"(?m)^id: \w+:(\d+)", body)] == [1, 2, *range(5, last_seq + 1)]
    assert re.findall(r"event: gap\ndata: (.*)", body) == ['{"first":3,"last":4}']
    assert re.findall(r"event: preview\ndata: (.*)", body) == [str(last_seq)]


def test_sighting_cache_evicts_by_size_and_by_age():
    cache = SightingCache()
    for index in range(MAX_SIGHTING_COUNT + 5):
        cache.add_image(str(index), b"jpeg", now=index)
    assert cache.list_track_ids() == [str(index) for index in range(MAX_SIGHTING_COUNT + 4, 4, -1)]
    cache.evict_entries(now=SIGHTING_TTL_S + MAX_SIGHTING_COUNT + 3)
    assert cache.list_track_ids() == [str(MAX_SIGHTING_COUNT + 4)]


def test_sighting_cache_rejects_new_images_of_an_erased_track():
    cache = SightingCache()
    cache.add_image("erased", b"first jpeg", now=0)
    cache.erase_images()
    for track_id in ("erased", "new"):
        cache.add_image(track_id, b"second jpeg", now=1)
    assert (cache.list_track_ids(), cache.get_jpeg("erased")) == (["new"], b"")
