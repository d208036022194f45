"""The hub process: its state directory lock, databases, sockets and main loop."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import zmq

from facestream.core.errors import FacestreamError
from facestream.recognition.model_file import parse_model_id
from facestream.service.hub.alerter import Alerter
from facestream.service.hub.authentication import CurveAuthenticator
from facestream.service.hub.camera_sync import KnownCameraSync
from facestream.service.hub.gallery_sync import GallerySyncThread
from facestream.service.hub.hub import TICK_INTERVAL_S, Hub
from facestream.service.hub.image_publisher import ImagePublisher
from facestream.service.hub.metrics import Metrics
from facestream.service.hub.publisher import Publisher
from facestream.service.hub.quality_writer import QualityWriter
from facestream.service.lifecycle import ProcessLifecycle
from facestream.service.transport.endpoints import Socket
from facestream.service.transport.protocol import MAX_MESSAGE_BYTES
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.known_cameras import KnownCameraStore
from facestream.storage.site import SiteStore
from facestream.storage.state_directory import lock_state_directory, maintain_disk_reserve
from facestream.vision.embedding.selection import hold_service_model

# ZeroMQ closes the connection of a peer that exceeds this limit, without reading the message. A message
# between `MAX_MESSAGE_BYTES` and this limit is dropped and counted.
MAX_SOCKET_MESSAGE_BYTES = 4 * MAX_MESSAGE_BYTES
# The limit for subscriptions and replay requests.
MAX_REQUEST_BYTES = 4096
# Queue limits in messages per connection. A subscriber recovers dropped events through the replay socket.
PEER_HIGH_WATER_MARK = 100
EVENT_HIGH_WATER_MARK = 1000
IMAGE_HIGH_WATER_MARK = 64
STARTUP_POLL_TIMEOUT_MS = 10


class _HubSockets(NamedTuple):
    peers: Socket
    events: Socket
    alerts: Socket
    replay: Socket
    images: Socket


def run_role(lifecycle: ProcessLifecycle) -> None:
    settings = lifecycle.settings
    metrics = Metrics()
    with ExitStack() as stack:
        stack.enter_context(lock_state_directory(settings.state))
        maintain_disk_reserve(settings.state)
        model = stack.enter_context(hold_service_model(settings))
        gallery = stack.enter_context(Gallery(settings.state))
        event_store = stack.enter_context(EventStore(settings.state))
        authenticator, sockets = stack.enter_context(_open_sockets(settings))
        alerter = Alerter(gallery, event_store, stack.enter_context(SiteStore(settings.state)))
        alerter.synchronize_if_due(settings, time.monotonic())
        publisher = Publisher(sockets.events, sockets.alerts, event_store, gallery.get_event_person, metrics)
        publisher.close_interrupted_tracks(alerter.create_alerts)
        publisher.record_embedder_id(parse_model_id(model.id).embedder_id)
        hub = Hub(sockets.peers, model, publisher, ImagePublisher(sockets.images), alerter, metrics)
        camera_sync = KnownCameraSync(KnownCameraStore(settings.state), hub.cameras)
        sync_thread = GallerySyncThread(lambda: lifecycle.settings, model.id)
        sync_thread.start()
        stack.callback(sync_thread.stop)
        quality_writer = QualityWriter(lambda: lifecycle.settings, hub.ended_visit_handler.visit_counters)
        quality_writer.start()
        stack.callback(quality_writer.stop)
        poller, is_ready = zmq.Poller(), False
        poller.register(sockets.replay, zmq.POLLIN)
        while not lifecycle.is_stop_requested:
            if not sync_thread.is_alive():
                raise FacestreamError("the hub's gallery sync thread exited unexpectedly")
            while not sync_thread.changes.empty():
                change = sync_thread.changes.get()
                hub.apply_gallery_change(change)
                sync_thread.acknowledge_change(change, publisher.last_seq)
                if not is_ready:  # Accept peers only now, so that no job runs before the gallery is loaded.
                    poller.register(sockets.peers, zmq.POLLIN)
                    lifecycle.notify_ready()
                    is_ready = True
            timeout_ms = round(TICK_INTERVAL_S * 1000) if is_ready else STARTUP_POLL_TIMEOUT_MS
            readable_sockets = dict(poller.poll(timeout_ms))
            if sockets.peers in readable_sockets:
                hub.receive_messages()
            camera_sync.synchronize_if_due(time.monotonic())
            alerter.synchronize_if_due(lifecycle.settings, time.monotonic())
            hub.process_pending_work()
            if sockets.replay in readable_sockets:
                publisher.handle_replay_request(sockets.replay, hub.status_reporter.render_metrics)
            authenticator.enforce_revocations()
            lifecycle.reload_if_requested()
            lifecycle.notify_watchdog(hub.status_reporter.format_status)
        hub.close()


@contextmanager
def _open_sockets(settings: Settings) -> Iterator[tuple[CurveAuthenticator, _HubSockets]]:
    context: zmq.Context[Socket] = zmq.Context()
    authenticator = CurveAuthenticator(context, settings)
    try:
        sockets = _HubSockets(
            peers=context.socket(zmq.ROUTER),
            events=context.socket(zmq.PUB),
            alerts=context.socket(zmq.PUB),
            replay=context.socket(zmq.ROUTER),
            images=context.socket(zmq.XPUB),
        )
        sockets.peers.maxmsgsize = MAX_SOCKET_MESSAGE_BYTES
        sockets.events.maxmsgsize = sockets.alerts.maxmsgsize = sockets.replay.maxmsgsize = MAX_REQUEST_BYTES
        sockets.peers.rcvhwm = sockets.replay.rcvhwm = sockets.replay.sndhwm = PEER_HIGH_WATER_MARK
        sockets.events.sndhwm = sockets.alerts.sndhwm = EVENT_HIGH_WATER_MARK
        sockets.images.sndhwm = IMAGE_HIGH_WATER_MARK
        authenticator.bind_socket(sockets.peers, "hub")
        authenticator.bind_socket(sockets.events, "events")
        authenticator.bind_socket(sockets.alerts, "alerts")
        authenticator.bind_socket(sockets.replay, "replay")
        authenticator.bind_socket(sockets.images, "pictures")
        yield authenticator, sockets
    finally:
        authenticator.stop()
        context.destroy(linger=500)
