"""The hub: it handles its peers' messages and dispatches jobs. Its loop runs no slow work."""

import logging
import time

from facestream.events import Person
from facestream.pipeline.dispatcher import Dispatcher
from facestream.pipeline.messages import FrameReport, RecognitionResult
from facestream.recognition.matcher import GalleryEntry
from facestream.recognition.model_file import RecognitionModel
from facestream.service.hub.alerter import Alerter
from facestream.service.hub.cameras import CameraRegistry
from facestream.service.hub.ended_visits import EndedVisitHandler
from facestream.service.hub.gallery_sync import GalleryChange
from facestream.service.hub.image_publisher import ImagePublisher
from facestream.service.hub.metrics import Metrics
from facestream.service.hub.output_router import OutputRouter
from facestream.service.hub.peer_sender import PeerSender
from facestream.service.hub.peers import Peer
from facestream.service.hub.publisher import Publisher
from facestream.service.hub.status import StatusReporter
from facestream.service.hub.validation import is_valid_report, is_valid_result
from facestream.service.transport import protocol
from facestream.service.transport.endpoints import Socket

logger = logging.getLogger(__name__)

TICK_INTERVAL_S = 0.1
STATS_INTERVAL_S = 1.0
# Six heartbeat intervals. A peer that sends nothing for longer has exited, hung or lost its connection.
PEER_TIMEOUT_S = 3.0
# Messages received per loop iteration, so that a flood of messages cannot delay the publication of events.
MAX_RECEIVE_BATCH_SIZE = 64


class Hub:
    """`socket` is the ROUTER to which capture and worker processes connect."""

    def __init__(
        self,
        socket: Socket,
        model: RecognitionModel,
        publisher: Publisher,
        image_publisher: ImagePublisher,
        alerter: Alerter,
        metrics: Metrics,
    ) -> None:
        self._socket, self._model, self._metrics = socket, model, metrics
        self._publisher, self._image_publisher, self._alerter = publisher, image_publisher, alerter
        self._peers: dict[bytes, Peer] = {}
        self._gallery_entries: dict[str, GalleryEntry] = {}
        self._people_by_id: dict[str, Person] = {}
        self._dispatcher = Dispatcher()
        self.cameras = CameraRegistry(
            self._dispatcher.visit_managers, model.impostor_distribution, self._people_by_id, metrics
        )
        self.status_reporter = StatusReporter(
            self.cameras, self._dispatcher, self._gallery_entries, publisher, metrics
        )
        self.ended_visit_handler = EndedVisitHandler(
            self._gallery_entries, model.impostor_distribution, image_publisher
        )
        self._sender = PeerSender(socket)
        self._output_router = OutputRouter(
            self.cameras, publisher, image_publisher, alerter, self.ended_visit_handler, self._sender
        )
        self._last_tick_time = self._last_stats_time = time.monotonic()

    def receive_messages(self) -> None:
        for _ in range(MAX_RECEIVE_BATCH_SIZE):
            if not self._socket.poll(0):
                return
            routing_id, *parts = self._socket.recv_multipart()
            if len(parts[0]) > protocol.MAX_MESSAGE_BYTES:
                self._metrics.record_drop("oversized")
            elif len(parts) > 1 or not self._handle_message(routing_id, parts[0], time.monotonic()):
                self._metrics.record_drop("malformed")

    def process_pending_work(self) -> None:
        """Run the periodic tasks if they are due, dispatch waiting jobs, and send all pending output."""
        now = time.monotonic()
        if now - self._last_tick_time >= TICK_INTERVAL_S:
            self._run_periodic_tasks(now)
        for worker_id, job, queue_duration_s in self._dispatcher.dispatch_jobs(now):
            self._sender.send_message(worker_id, job)
            self._metrics.record_duration("queue", queue_duration_s)
        self._output_router.flush_output()

    def apply_gallery_change(self, change: GalleryChange) -> None:
        self._alerter.handle_gallery_change(change.log_entries)
        entries, people_by_id = change.snapshot
        changed_ids = change.changed_person_ids
        removed_ids = frozenset(self._gallery_entries if changed_ids is None else changed_ids).difference(
            people_by_id
        )
        self._gallery_entries.update((entry.person_id, entry) for entry in entries)
        self._people_by_id.update(people_by_id)
        self._dispatcher.gallery_revision += 1
        for visit_manager in self._dispatcher.visit_managers.values():
            visit_manager.handle_gallery_change(removed_ids)
        self._output_router.flush_output()
        for person_id in removed_ids:
            self._gallery_entries.pop(person_id, None)
            self._people_by_id.pop(person_id, None)
        for worker_id in self._dispatcher.worker_credits:
            self._sender.send_gallery_update(
                worker_id, self._dispatcher.gallery_revision, entries, tuple(removed_ids)
            )

    def close(self) -> None:
        self.cameras.close()
        self._output_router.flush_output()

    def _handle_message(self, routing_id: bytes, data: bytes, now: float) -> bool:
        """Return False if the message is malformed or invalid, or reports an invalid job."""
        peer = self._peers.get(routing_id)
        version = protocol.read_protocol_version(data) if peer is None else None
        if version not in (None, protocol.PROTOCOL):
            self._sender.reject_peer(routing_id, "protocol", version, protocol.PROTOCOL)
            return True
        try:
            message = protocol.decode_peer_message(data)
        except protocol.DECODE_ERRORS:
            return False
        if isinstance(message, protocol.Heartbeat):
            if message.is_leaving:
                if peer:
                    self._remove_peer(peer, now)
                return True
            if message.model_id != self._model.id:
                self._sender.reject_peer(routing_id, "model", message.model_id, self._model.id)
                return True
            peer = peer or self._register_peer(routing_id, message.role, now)
            self._handle_heartbeat(peer, message, now)
        elif peer is None:  # The sender rejoins with its next heartbeat.
            return True
        elif isinstance(message, FrameReport):
            if not is_valid_report(message):
                return False
            self.cameras.handle_report(peer, message, now)
        elif isinstance(message, RecognitionResult) and self._is_valid_result(message):
            self._dispatcher.handle_result(routing_id, message)
            self._metrics.record_duration("features", message.embedding_duration_s)
            self._metrics.record_duration("solve", message.matching_duration_s)
        else:
            self._dispatcher.handle_failure(routing_id, message.job_id)
            return False
        peer.last_message_time = now
        return True

    def _handle_heartbeat(self, peer: Peer, heartbeat: protocol.Heartbeat, now: float) -> None:
        peer.update_clock_offset(heartbeat.send_time, now)
        self.cameras.handle_heartbeat(peer, heartbeat, now)
        if heartbeat.cameras:
            camera_names = self._image_publisher.get_subscribed_cameras(heartbeat.cameras)
            snapshot_names = tuple(filter(self._alerter.snapshot_selector.needs_pictures, heartbeat.cameras))
            self._sender.send_message(
                peer.routing_id, protocol.PreviewSubscription(camera_names, snapshot_names)
            )

    def _is_valid_result(self, result: RecognitionResult) -> bool:
        is_stale = result.gallery_revision != self._dispatcher.gallery_revision
        return is_valid_result(result, self._model.template_shape, None if is_stale else self._people_by_id)

    def _register_peer(self, routing_id: bytes, role: protocol.PeerRole, now: float) -> Peer:
        self._sender.send_message(routing_id, protocol.JoinAccepted())
        if role == "worker":
            revision, entries = self._dispatcher.gallery_revision, list(self._gallery_entries.values())
            self._sender.send_gallery_update(routing_id, revision, entries, is_reset=True)
            self._dispatcher.add_worker(routing_id, now)
        return self._peers.setdefault(routing_id, Peer(routing_id, role, now, now))

    def _run_periodic_tasks(self, now: float) -> None:
        self._remove_timed_out_peers(now)
        self._last_tick_time = now
        self.cameras.advance_time(now)
        while self._dispatcher.drop_counts:
            self._metrics.record_drop(*self._dispatcher.drop_counts.popitem())
        if now - self._last_stats_time >= STATS_INTERVAL_S:
            self._publisher.broadcast_event(
                self.status_reporter.build_stats_event(now, now - self._last_stats_time)
            )
            self._last_stats_time = now
            self._metrics.start_period()

    def _remove_timed_out_peers(self, now: float) -> None:
        # If the hub itself has stalled, heartbeats may be waiting unread, so all timeouts restart.
        has_stalled = now - self._last_tick_time > PEER_TIMEOUT_S / 2
        for peer in list(self._peers.values()):
            if has_stalled:
                peer.last_message_time = now
            elif now - peer.last_message_time > PEER_TIMEOUT_S:
                logger.warning("a %s process timed out: no message for %g s", peer.role, PEER_TIMEOUT_S)
                self._remove_peer(peer, now)

    def _remove_peer(self, peer: Peer, now: float) -> None:
        del self._peers[peer.routing_id]
        self.cameras.remove_peer(peer)
        if peer.role == "worker":
            self._dispatcher.remove_worker(peer.routing_id, now)
