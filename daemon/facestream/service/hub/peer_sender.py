"""Sending the hub's messages to capture and worker processes."""

import itertools
import logging
from typing import Any

from facestream.pipeline.messages import GalleryUpdate, Message
from facestream.recognition.matcher import GalleryEntry
from facestream.service.transport import protocol
from facestream.service.transport.endpoints import Socket

logger = logging.getLogger(__name__)

# Gallery entries per message, so that a worker can send heartbeats while it loads a large gallery.
MAX_GALLERY_CHUNK_SIZE = 2000


class PeerSender:
    def __init__(self, socket: Socket) -> None:
        self._socket = socket

    def send_message(self, routing_id: Any, message: Message) -> None:
        self._socket.send_multipart([routing_id, protocol.encode_message(message)], copy=False)

    def reject_peer(self, routing_id: bytes, attribute: str, peer_value: object, hub_value: object) -> None:
        reason = f"the peer uses {attribute} {peer_value}, but the hub uses {attribute} {hub_value}"
        logger.warning("rejected a peer: %s", reason)
        self.send_message(routing_id, protocol.Rejected(reason))

    def send_gallery_update(
        self,
        worker_id: Any,
        revision: int,
        entries: list[GalleryEntry],
        removed_ids: tuple[str, ...] = (),
        *,
        is_reset: bool = False,
    ) -> None:
        self.send_message(worker_id, GalleryUpdate(revision, (), removed_ids, is_reset))
        for chunk in itertools.batched(entries, MAX_GALLERY_CHUNK_SIZE, strict=False):
            self.send_message(worker_id, GalleryUpdate(revision, chunk))
