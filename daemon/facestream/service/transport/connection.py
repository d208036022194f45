"""The connection from a capture or worker process to the hub."""

import logging
import math
import time
from collections.abc import Iterator
from typing import Self

import zmq

from facestream.core.errors import SetupError
from facestream.pipeline.messages import Message
from facestream.service.health_files import touch_health_file
from facestream.service.transport import endpoints, protocol
from facestream.settings.models import Settings

logger = logging.getLogger(__name__)

# Messages queued for a slow hub. Dropping any further ones bounds the latency.
MAX_QUEUED_MESSAGE_COUNT = 100
UNREACHABLE_WARNING_DELAY_S = 10.0


class JoinRejectedError(SetupError):
    """The hub rejected this process before it had joined, so it has processed nothing yet."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class HubConnection:
    def __init__(
        self, settings: Settings, role: protocol.PeerRole, model_id: str, instance_id: str = ""
    ) -> None:
        self._role, self._model_id, self._instance_id = role, model_id, instance_id
        self._endpoint = endpoints.get_connect_endpoint(settings, "hub")
        self._context: zmq.Context[endpoints.Socket] = zmq.Context()
        try:
            self._socket = endpoints.connect_socket(
                self._context, zmq.DEALER, settings, "hub", immediate=1, sndhwm=MAX_QUEUED_MESSAGE_COUNT
            )
        except SetupError:
            self._context.destroy(0)
            raise
        self._last_heartbeat_time = 0.0
        self._last_connect_time = time.monotonic()
        self._warning_time = self._last_connect_time + UNREACHABLE_WARNING_DELAY_S
        self.has_joined = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._context.destroy(linger=200)

    @property
    def is_heartbeat_due(self) -> bool:
        return time.monotonic() - self._last_heartbeat_time >= protocol.HEARTBEAT_INTERVAL_S

    def send_message(self, message: Message) -> bool:
        """Send without blocking. Return False, dropping `message`, if disconnected or the queue is full."""
        try:
            self._socket.send(protocol.encode_message(message), zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True

    def send_heartbeat(self, cameras: dict[str, protocol.CameraState] | None = None) -> bool:
        """Return True if the heartbeat was sent. After persistent failure, reconnect and log one warning."""
        now = time.monotonic()
        # A capture process lists its cameras only after it has joined.
        instance_id = self._instance_id if self.has_joined else ""
        heartbeat = protocol.Heartbeat(
            self._role, self._model_id, now, cameras or {}, instance_id=instance_id
        )
        if is_sent := self.send_message(heartbeat):
            self._last_heartbeat_time, self._warning_time = now, now + UNREACHABLE_WARNING_DELAY_S
            if self.has_joined:
                touch_health_file("connected")
        elif now - max(self._last_heartbeat_time, self._last_connect_time) > endpoints.RECONNECT_INTERVAL_S:
            self._last_connect_time = now
            endpoints.reconnect_socket(self._socket, self._endpoint)
        if now > self._warning_time:
            self._warning_time = math.inf
            logger.warning(
                "the hub at %s does not respond: is it running, and is this host's key allowed?",
                self._endpoint,
            )
        return is_sent

    def send_leave_notice(self) -> None:
        """Tell the hub that this process is stopping. If the message is lost, the hub's timeout applies."""
        self.send_message(protocol.Heartbeat(self._role, self._model_id, time.monotonic(), is_leaving=True))

    def receive_messages(self, timeout_s: float) -> Iterator[protocol.HubMessage]:
        """Yield available messages, waiting up to `timeout_s` for the first, until a heartbeat is due."""
        while self._socket.poll(round(timeout_s * 1000)):
            timeout_s = 0
            try:
                message = protocol.decode_hub_message(self._socket.recv())
            except protocol.DECODE_ERRORS:
                logger.warning("dropped a malformed message from the hub at %s", self._endpoint)
                continue
            if isinstance(message, protocol.Rejected):
                text = f"the hub at {self._endpoint} rejected this {self._role} process: {message.reason}"
                raise SetupError(text) if self.has_joined else JoinRejectedError(text, message.reason)
            self.has_joined = True
            yield message
            if self.is_heartbeat_due:
                return
