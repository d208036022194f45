"""Publishing previews and visit portraits to the gateway, on a private socket. No image is stored."""

from collections.abc import Iterable

import msgspec

from facestream import events
from facestream.application.suggestions import SuggestionSource
from facestream.events import Tracks
from facestream.service.transport.endpoints import Socket
lazy from facestream.pipeline.visit_output import VisitPortrait

SIGHTING_TOPIC = b"sighting/"
"""The message parts after it are a visit id and a JPEG. A later portrait of a visit has higher quality."""
SUGGESTION_TOPIC = b"suggestion/"
"""The message parts after it are a `SuggestionSource` as JSON, and a JPEG."""

_SUBSCRIBE_PREFIX = b"\1"


def get_preview_topic(camera_name: str) -> bytes:
    """Return the topic whose next message parts are a `tracks` event and a JPEG of the same frame."""
    return f"preview/{camera_name}/".encode()


class ImagePublisher:
    """`socket` is an XPUB, which reports subscriptions, so capture encodes only the subscribed previews."""

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self._subscribed_topics: set[bytes] = set()

    @property
    def has_suggestion_subscriber(self) -> bool:
        """As of the latest `get_subscribed_cameras`. A gateway subscribes if `suggest_photos` is set."""
        return SUGGESTION_TOPIC in self._subscribed_topics

    def get_subscribed_cameras(self, camera_names: Iterable[str]) -> tuple[str, ...]:
        """Read pending subscription changes, and return those of `camera_names` that have a subscriber."""
        while self._socket.poll(0):
            message = self._socket.recv()
            if message.startswith(_SUBSCRIBE_PREFIX):
                self._subscribed_topics.add(message[1:])
            else:
                self._subscribed_topics.discard(message[1:])
        return tuple(name for name in camera_names if get_preview_topic(name) in self._subscribed_topics)

    def publish_preview(self, tracks_event: Tracks, jpeg: bytes) -> None:
        topic = get_preview_topic(tracks_event.camera)
        self._socket.send_multipart([topic, events.encode(tracks_event), jpeg])

    def publish_portrait(self, portrait: VisitPortrait) -> None:
        self._socket.send_multipart([SIGHTING_TOPIC, portrait.visit_id.encode(), portrait.jpeg])

    def publish_suggestion(self, source: SuggestionSource, jpeg: bytes) -> None:
        self._socket.send_multipart([SUGGESTION_TOPIC, msgspec.json.encode(source), jpeg])
