"""The connection to an MQTT broker, which is re-established after each failure."""

import logging
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from facestream.core.errors import SetupError
from facestream.gateway.outputs.connection import create_tls_context, describe_connection_error
from facestream.gateway.outputs.expiring_publisher import ExpiringPublisher
from facestream.gateway.outputs.home_assistant import make_topic_id
from facestream.settings.outputs import Mqtt

logger = logging.getLogger(__name__)

KEEPALIVE_INTERVAL_S = 15
MIN_RECONNECT_DELAY_S = 1
MAX_RECONNECT_DELAY_S = 10
_CONNECTION_REFUSED_MESSAGE = "the broker refused the connection"
_EXPIRED_MESSAGE = "the broker did not read a message before it expired, so the connection was reset"


class _DowngradableClient(Client):
    """paho selects the protocol at construction, and itself falls back only from 3.1.1 to 3.1."""

    def downgrade_protocol(self) -> None:
        """Use MQTT 3.1.1 with a clean session from the next connection on."""
        self._protocol, self._clean_session = MQTTProtocolVersion.MQTTv311, True


class MqttConnection:
    """The base class of `MqttSink`. Its will message sets `PREFIX/status` to `offline`."""

    def __init__(self, settings: Mqtt) -> None:
        try:
            settings.host.encode("idna")  # On paho's thread, this error would end all connection attempts.
        except UnicodeError:
            raise SetupError(f"mqtt.host: {settings.host} is not a host name") from None
        self._settings, self._status_topic = settings, f"{settings.prefix}/status"
        self.on_connected: Callable[[], object] = lambda: None
        self.error: str | None = "not connected yet"
        """The reason why there is no connection, or None while connected."""
        self._client = self._create_client()
        self._expiring_publisher = ExpiringPublisher(
            self._client, lambda: self._record_error(_EXPIRED_MESSAGE)
        )

    def _create_client(self) -> _DowngradableClient:
        settings = self._settings
        # With a fixed client id, the broker closes a half-open previous session when the next one starts.
        client_id = f"facestream-{make_topic_id(settings.prefix)}"
        # Only MQTT 5 lets a broker report that it has refused a message.
        client = _DowngradableClient(
            CallbackAPIVersion.VERSION2, client_id, protocol=MQTTProtocolVersion.MQTTv5
        )
        if settings.username:
            client.username_pw_set(settings.username, settings.read_secret())
        if settings.tls or settings.ca_file:
            client.tls_set_context(create_tls_context(settings.ca_file, "mqtt"))
        client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.reconnect_delay_set(MIN_RECONNECT_DELAY_S, MAX_RECONNECT_DELAY_S)
        client.on_connect = self._handle_connect
        client.on_connect_fail = self._handle_connect_failure
        client.on_disconnect = self._handle_disconnect
        return client

    def start(self) -> None:
        settings = self._settings
        port = settings.port or (8883 if settings.tls or settings.ca_file else 1883)
        self._client.connect_async(settings.host, port, KEEPALIVE_INTERVAL_S, clean_start=True)
        self._client.loop_start()

    def close(self) -> None:
        client, self.error = self._client, "stopped"
        client.on_connect = client.on_disconnect = client.on_connect_fail = None
        if client.is_connected():  # The broker discards the will message on a clean disconnect.
            with suppress(RuntimeError):
                client.publish(self._status_topic, "offline", qos=1, retain=True).wait_for_publish(1)
        client.disconnect()
        # `disconnect` does not cancel a connection attempt in progress. `loop_stop` does, but it blocks.
        threading.Thread(target=client.loop_stop, daemon=True).start()

    def _initialize_session(self) -> None:
        """Called on paho's thread for each new connection, before `error` is cleared."""
        raise NotImplementedError

    def _handle_connect(
        self, _client: Client, _user_data: Any, _flags: Any, reason_code: Any, _properties: Any
    ) -> None:
        if (
            reason_code == "Unsupported protocol version"
            and self._client.protocol == MQTTProtocolVersion.MQTTv5
        ):
            self._record_error(f"{_CONNECTION_REFUSED_MESSAGE}: it lacks MQTT 5, so 3.1.1 is used")
            self._client.downgrade_protocol()
            return
        if reason_code.is_failure:
            self._record_error(f"{_CONNECTION_REFUSED_MESSAGE}: {reason_code}")
            return
        logger.info("mqtt: connected to %s", self._settings.host)
        self._initialize_session()
        self.error = None
        self.on_connected()

    def _handle_connect_failure(self, *_: Any) -> None:
        # paho passes no reason, but calls this from the `except` block that handles the error.
        self._record_error(f"cannot reach the broker: {describe_connection_error(sys.exception())}")

    def _handle_disconnect(self, *_: Any) -> None:
        if not (self.error or "").startswith((_CONNECTION_REFUSED_MESSAGE, _EXPIRED_MESSAGE)):
            self._record_error("the broker closed the connection")

    def _record_error(self, message: str) -> None:
        if message != self.error:
            logger.warning("mqtt: %s; retrying indefinitely", message)
        self.error = message
