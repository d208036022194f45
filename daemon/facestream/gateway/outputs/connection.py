"""TLS configuration, socket options and error reporting for outgoing connections."""

import socket
import ssl
import struct
from pathlib import Path

from facestream.core.errors import SetupError


def create_tls_context(ca_file: Path | None, settings_key: str) -> ssl.SSLContext:
    """Return a client context that verifies the server against `ca_file`, or else the system's CAs.

    `settings_key` names the section that contains `ca_file`, for the error message.
    """
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise SetupError(f"{settings_key}.ca_file: cannot use {ca_file}: {error.strerror}") from None
    if ca_file:  # This default flag rejects a CA certificate that was created with openssl's defaults.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def set_abortive_close(connection: socket.socket, *, is_enabled: bool) -> None:
    """Set whether closing `connection` discards its send buffer.

    By default the kernel retransmits that data for minutes after the socket is closed or the process exits.
    """
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", is_enabled, 0))


def describe_connection_error(error: BaseException | None) -> str:
    """Return the message of `error` without its bracketed prefix, such as `[Errno 111]`."""
    return str(error).rpartition("] ")[2]
