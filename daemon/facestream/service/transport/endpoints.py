"""Resolving, binding and connecting the service's ZeroMQ endpoints, with their access control."""

import errno
import hashlib
import logging
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from socket import AF_UNIX, if_nametoindex
from socket import socket as create_os_socket
from typing import Literal

import zmq

from facestream.core.errors import SetupError
from facestream.core.files import ensure_private_directory
from facestream.core.loopback import is_loopback_host, parse_host
from facestream.service.transport.host_names import find_loopback_alias_address
from facestream.service.transport.keys import CurveKeyStore
from facestream.settings.models import Settings

logger = logging.getLogger(__name__)

EndpointName = Literal["events", "alerts", "replay", "hub", "pictures"]
Socket = zmq.Socket[bytes]

# The kernel limits a socket path to 107 bytes; the remainder is for the file name.
MAX_RUNTIME_DIRECTORY_BYTES = 90
# ZeroMQ never retries after a rejected handshake, so a socket that is idle this long is reconnected.
RECONNECT_INTERVAL_S = 5.0

# The subscribers' group has no access to the sockets that carry templates and face images.
_FILE_MODES = {"events": 0o660, "alerts": 0o660, "replay": 0o660, "hub": 0o600, "pictures": 0o600}
# TCP keepalive closes a connection that a network partition has left half open. ZeroMQ heartbeats would too,
# but libzmq 4.3 aborts the process when one times out on a full queue.
_KEEPALIVE_OPTIONS = {
    "tcp_keepalive": 1,
    "tcp_keepalive_idle": 5,
    "tcp_keepalive_intvl": 2,
    "tcp_keepalive_cnt": 3,
}
# Data that stays unacknowledged for longer is discarded with its connection instead of being delivered late.
_CLIENT_TIMEOUTS_MS = {"tcp_maxrt": 2500, "connect_timeout": 3000}
# Keepalive is inactive while data is unacknowledged, and the hub sends continuously. The timeout is long, to
# tolerate slow subscribers.
_HUB_TIMEOUTS_MS = {"tcp_maxrt": 60_000}


def get_runtime_directory(settings: Settings) -> Path:
    """Return the directory of the IPC sockets: `runtime`, else STATE/run, else a shorter path in /tmp."""
    if settings.runtime:
        return settings.runtime
    directory = settings.state.resolve() / "run"
    if len(os.fsencode(directory)) <= MAX_RUNTIME_DIRECTORY_BYTES:
        return directory
    fallback = Path("/tmp") / f"facestream-{hashlib.sha256(os.fsencode(directory)).hexdigest()[:16]}"
    if fallback.exists(follow_symlinks=False):
        trusted_uids = os.geteuid(), settings.state.stat().st_uid
        if fallback.lstat().st_uid not in trusted_uids:
            raise SetupError(f"{fallback} is owned by another user; set `runtime` to a socket directory")
    return fallback


def get_local_endpoint(settings: Settings, name: EndpointName) -> str:
    """Return the IPC endpoint, which the hub always binds."""
    return f"ipc://{get_runtime_directory(settings) / name}.sock"


def get_connect_endpoint(settings: Settings, name: EndpointName) -> str:
    """Return the configured endpoint, or the local one if that is unset or can only be bound.

    The local one also replaces a loopback endpoint that requires a key, unless a hub key is trusted. A
    subscriber in the service's group can open the local socket, but cannot read the service's key.
    """
    endpoint, local_endpoint = getattr(settings, name, None), get_local_endpoint(settings, name)
    if not endpoint or _is_interface_or_wildcard(parse_host(endpoint)):
        return local_endpoint
    is_secured_loopback = is_key_required(endpoint, name) and not is_non_loopback(endpoint)
    if is_secured_loopback and not CurveKeyStore(settings.state).has_trusted_hub_key:
        _warn_if_socket_is_missing(local_endpoint, f"{name}: {endpoint}")
        return local_endpoint
    return endpoint


@cache  # Log once per process.
def _warn_if_socket_is_missing(local_endpoint: str, endpoint_label: str) -> None:
    if not Path(local_endpoint.removeprefix("ipc://")).exists():
        logger.warning(
            "%s requires a key, and no hub is trusted; waiting for %s instead (see `facestream keys --help`)",
            endpoint_label,
            local_endpoint,
        )


def _is_interface_or_wildcard(host: str) -> bool:
    with suppress(OSError):
        return host in ("*", "0.0.0.0", "::") or bool(if_nametoindex(host))
    return False


def is_non_loopback(endpoint: str) -> bool:
    """Return True unless `endpoint` is IPC or has a loopback host."""
    return not (endpoint.startswith("ipc://") or is_loopback_host(parse_host(endpoint)))


def is_key_required(endpoint: str, name: EndpointName) -> bool:
    """Return True if `endpoint` uses CURVE.

    Every local user can reach a loopback port, so only `events`, which gives neither the history nor
    templates, may be published there without keys.
    """
    return is_non_loopback(endpoint) or (endpoint.startswith("tcp://") and name != "events")


def bind_socket(socket: Socket, settings: Settings, name: EndpointName) -> None:
    """Bind the local endpoint and the configured one, if any. The caller holds the state directory's lock."""
    ensure_private_directory(get_runtime_directory(settings))
    _set_options(socket, _KEEPALIVE_OPTIONS | _HUB_TIMEOUTS_MS | {"linger": 0})
    local_endpoint, configured_endpoint = get_local_endpoint(settings, name), getattr(settings, name, None)
    for endpoint in dict.fromkeys(filter(None, (local_endpoint, configured_endpoint))):
        # Socket options apply only to later binds, so the local endpoint, bound first, requires no key.
        if is_key_required(endpoint, name):
            key_store = CurveKeyStore(settings.state)
            if is_non_loopback(endpoint):
                key_store.require_allowed_key(f"{name}: {endpoint}")
            key_store.configure_server_socket(socket)
        path = Path(endpoint.removeprefix("ipc://")) if endpoint.startswith("ipc://") else None
        try:
            if path:
                _require_unused_path(path)
            socket.ipv6 = "[" in endpoint
            socket.bind(endpoint if path else _resolve_bind_endpoint(endpoint, name))
            if path:
                path.chmod(_FILE_MODES[name])
        except (zmq.ZMQError, OSError) as error:
            raise SetupError(
                f"cannot listen on {endpoint} ({name}): {os.strerror(error.errno or 0)}"
            ) from None


def _resolve_bind_endpoint(endpoint: str, name: EndpointName) -> str:
    """Return the address to bind so that the clients that connect to the TCP `endpoint` reach this host."""
    host, port = parse_host(endpoint), endpoint.rpartition(":")[2]
    if host == "localhost":
        return f"tcp://127.0.0.1:{port}"
    # An endpoint with such a name is non-loopback for `is_non_loopback`, so its clients need an allowed key.
    if not _is_interface_or_wildcard(host) and (address := find_loopback_alias_address(host)):
        logger.info(
            "%s: %s resolves to the loopback address %s on this host; listening on 0.0.0.0:%s instead",
            name,
            host,
            address,
            port,
        )
        return f"tcp://0.0.0.0:{port}"
    return endpoint


def _require_unused_path(path: Path) -> None:
    """Raise `OSError` unless `path` is absent or a stale socket, because ZeroMQ deletes it on bind."""
    if not path.exists():
        return
    if not path.is_socket():
        raise OSError(errno.EEXIST, "")
    with create_os_socket(AF_UNIX) as client:
        if client.connect_ex(str(path)) == 0:
            raise OSError(errno.EADDRINUSE, "")


def connect_socket(
    context: zmq.Context[Socket], socket_type: int, settings: Settings, name: EndpointName, **options: int
) -> Socket:
    """Return a new socket, with the ZeroMQ `options`, that connects to the hub's endpoint `name`."""
    socket = context.socket(socket_type)
    _set_options(socket, _KEEPALIVE_OPTIONS | _CLIENT_TIMEOUTS_MS | {"linger": 0} | options)
    add_connection(socket, settings, name)
    return socket


def add_connection(socket: Socket, settings: Settings, name: EndpointName) -> None:
    """Connect `socket` to the endpoint `name`. If that needs a key, later connections use it too."""
    endpoint = get_connect_endpoint(settings, name)
    socket.ipv6 = "[" in endpoint
    try:
        if is_key_required(endpoint, name):
            CurveKeyStore(settings.state).configure_client_socket(socket, f"{name}: {endpoint}")
        socket.connect(endpoint)
    except zmq.ZMQError as error:
        raise SetupError(f"cannot connect to {endpoint} ({name}): {error.strerror}") from None


def reconnect_socket(socket: Socket, endpoint: str) -> None:
    with suppress(zmq.ZMQError):
        socket.disconnect(endpoint)
    socket.connect(endpoint)


def _set_options(socket: Socket, options: dict[str, int]) -> None:
    for option, value in options.items():
        setattr(socket, option, value)
