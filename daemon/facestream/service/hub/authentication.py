"""CURVE authentication for the hub's TCP endpoints: at the handshake, and on key revocation."""

import logging
import time

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils import z85

from facestream.core.errors import SetupError
from facestream.service.transport import endpoints
from facestream.service.transport.endpoints import EndpointName, Socket
from facestream.service.transport.keys import ZAP_DOMAIN, CurveKeyStore
from facestream.settings.models import Settings

logger = logging.getLogger(__name__)

REVOCATION_CHECK_INTERVAL_S = 0.5
# Each refused key is logged once. The limit keeps a client with many keys from flooding the log.
MAX_LOGGED_KEY_COUNT = 100


class CurveAuthenticator:
    def __init__(self, context: zmq.Context[Socket], settings: Settings) -> None:
        self._settings, self._key_store = settings, CurveKeyStore(settings.state)
        self._last_check_time = 0.0
        self._accepted_keys: set[str] = set()
        self._refused_keys: set[str] = set()
        self._bound_endpoints: list[tuple[Socket, str]] = []
        self._unbound_endpoints: list[tuple[Socket, str]] = []
        # Without a ZAP handler, CURVE encrypts but accepts every client key.
        self._zap_handler = ThreadAuthenticator(context)
        self._zap_handler.start()
        self._zap_handler.configure_curve_callback(ZAP_DOMAIN, self)

    def stop(self) -> None:
        self._zap_handler.stop()

    def bind_socket(self, socket: Socket, name: EndpointName) -> None:
        """Bind `socket`, and register its CURVE endpoint, if any, for `enforce_revocations`."""
        endpoints.bind_socket(socket, self._settings, name)
        if socket.mechanism == zmq.CURVE:
            self._bound_endpoints.append((socket, socket.get_string(zmq.LAST_ENDPOINT)))

    def callback(self, _domain: str, z85_key: bytes) -> bool:
        """Return True if `z85_key` is authorized. pyzmq calls this on its ZAP thread at each handshake."""
        public_key = z85.decode(z85_key).hex()
        try:
            authorized_keys = self._key_store.get_authorized_keys()
        except (SetupError, OSError) as error:  # Uncaught, it would end the thread and all later handshakes.
            logger.warning("refused a connection: %s", error)
            return False
        if public_key in authorized_keys:
            self._accepted_keys.add(public_key)
            return True
        if public_key not in self._refused_keys and len(self._refused_keys) < MAX_LOGGED_KEY_COUNT:
            self._refused_keys.add(public_key)
            logger.warning("refused a connection with the key %s, which is not allowed", public_key)
        return False

    def enforce_revocations(self) -> None:
        """Disconnect clients whose key has been revoked.

        ZeroMQ cannot close a single connection, so this unbinds every CURVE endpoint and rebinds it at the
        next check. Clients that are still authorized then reconnect.
        """
        if (now := time.monotonic()) - self._last_check_time < REVOCATION_CHECK_INTERVAL_S:
            return
        self._last_check_time = now
        for socket, endpoint in self._unbound_endpoints[:]:
            try:
                socket.bind(endpoint)
            except zmq.ZMQError:  # The port has not been released yet.
                continue
            self._unbound_endpoints.remove((socket, endpoint))
            self._bound_endpoints.append((socket, endpoint))
        if self._accepted_keys and (
            revoked_keys := self._accepted_keys - self._key_store.get_authorized_keys()
        ):
            logger.warning("disconnecting the revoked key %s", ", ".join(sorted(revoked_keys)))
            self._accepted_keys -= revoked_keys
            for socket, endpoint in self._bound_endpoints:
                socket.unbind(endpoint)
            self._unbound_endpoints += self._bound_endpoints
            self._bound_endpoints = []
