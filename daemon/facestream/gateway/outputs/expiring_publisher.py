"""MQTT messages that are discarded, together with their connection, if they miss a delivery deadline."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client

from facestream.gateway.outputs.connection import set_abortive_close


class ExpiringPublisher:
    """Publishes at QoS 0, and aborts the connection unless the broker reads a message before it expires.

    QoS 1 is unsuitable, because paho retransmits such a message on the next connection, and the broker queues
    it for disconnected subscribers. QoS 0 has no acknowledgment, so each message is followed by an
    UNSUBSCRIBE that has no effect. Its UNSUBACK proves that the broker has read the preceding bytes.
    """

    def __init__(self, client: Client, on_expired: Callable[[], object]) -> None:
        """Set two callbacks of `client`. `on_expired` runs on a timer thread, before the abort."""
        self._client, self._on_expired = client, on_expired
        self._lock = threading.Lock()
        self._pending_messages_by_id: dict[int, tuple[threading.Timer, threading.Event]] = {}
        client.on_socket_open = self._handle_socket_open
        client.on_unsubscribe = self._handle_unsubscribe

    def publish_message(self, topic: str, payload: bytes, timeout_s: float) -> threading.Event:
        """Publish `payload`, which expires in `timeout_s`. The client must not subscribe to `topic`.

        Return an event that is set when the broker has read the message.
        """
        read_confirmation = threading.Event()
        with self._lock:
            self._client.publish(topic, payload)
            _, message_id = self._client.unsubscribe(topic)
            if message_id is not None:
                timer = threading.Timer(timeout_s, self._abort_connection, (message_id,))
                timer.daemon = True
                self._pending_messages_by_id[message_id] = timer, read_confirmation
                timer.start()
        return read_confirmation

    def _abort_connection(self, message_id: int) -> None:
        with self._lock:
            connection = self._client.socket()
            if self._pending_messages_by_id.pop(message_id, None) and isinstance(connection, socket.socket):
                self._on_expired()
                # paho's thread then reads EOF, closes the socket, and clears its own queue. The override in
                # `SSLSocket` would remove the TLS layer while that thread can still write.
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def _handle_socket_open(self, _client: Client, _user_data: Any, connection: Any) -> None:
        set_abortive_close(connection, is_enabled=True)
        with self._lock:  # The pending messages were discarded with the previous connection.
            self._pending_messages_by_id.clear()

    def _handle_unsubscribe(self, _client: Client, _user_data: Any, message_id: int, *_: Any) -> None:
        with self._lock:
            if pending_message := self._pending_messages_by_id.pop(message_id, None):
                timer, read_confirmation = pending_message
                timer.cancel()
                read_confirmation.set()
