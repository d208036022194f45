"""A loopback relay for one RTSP connection.

FFmpeg's RTSP client follows a redirect to any host, and has no option against that.
"""

import re
import selectors
import socket
import ssl
import threading
from contextlib import suppress

_CHUNK_BYTES = 1 << 16
_REDIRECT_STATUS_PATTERN = re.compile(rb"RTSP/\S+\s+3")
_LOCATION_NAME = b"location"


class LocationHeaderFilter:
    """Replaces the colon of every `Location:` in a byte stream, so that no such header can be parsed from it.

    It ignores message boundaries, which a hostile server could make it and FFmpeg see differently.
    """

    def __init__(self) -> None:
        self._tail = b""

    def filter_chunk(self, chunk: bytes) -> bytes:
        """Return `chunk` with the same length. FFmpeg drops a carriage return anywhere in a line."""
        output = bytearray()
        for piece in re.split(rb"(:)", chunk):
            output += b"_" if piece == b":" and self._tail == _LOCATION_NAME else piece
            self._tail = (self._tail + piece.replace(b"\r", b""))[-len(_LOCATION_NAME) :].lower()
        return bytes(output)


class RtspRelay(threading.Thread):
    """Connects the first client of `port` to `camera_socket`, and closes both when either one closes."""

    def __init__(self, camera_socket: socket.socket) -> None:
        super().__init__(name="rtsp-relay", daemon=True)
        self._camera_socket = camera_socket
        self._listening_socket = socket.create_server(("127.0.0.1", 0), backlog=1)
        self.port: int = self._listening_socket.getsockname()[1]
        self._location_filter: LocationHeaderFilter | None = LocationHeaderFilter()
        self.is_redirected = False

    def end_handshake(self) -> None:
        """Call this once FFmpeg has opened the stream or failed to. It then follows no redirect."""
        self._location_filter = None
        with suppress(OSError):  # Interrupts `accept` if FFmpeg has not connected.
            self._listening_socket.shutdown(socket.SHUT_RDWR)

    def run(self) -> None:
        with self._camera_socket, suppress(OSError):
            with self._listening_socket:
                client_socket = self._listening_socket.accept()[0]
            with client_socket:
                self._forward_data(client_socket)

    def _forward_data(self, client_socket: socket.socket) -> None:
        camera_socket = self._camera_socket
        # A readable TLS socket may have no application data, so reading it must not block.
        camera_socket.setblocking(False)
        with selectors.PollSelector() as selector:
            for connection in (client_socket, camera_socket):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(connection, selectors.EVENT_READ)
            while True:
                # The client has priority, so that its TEARDOWN is forwarded before a write to it fails.
                if any(key.fileobj is client_socket for key, _ in selector.select()):
                    if not (chunk := client_socket.recv(_CHUNK_BYTES)):
                        return
                    camera_socket.sendall(chunk)
                    continue
                with suppress(ssl.SSLWantReadError, BlockingIOError):
                    if not (chunk := self._filter_response(camera_socket.recv(_CHUNK_BYTES))):
                        return
                    client_socket.sendall(chunk)

    def _filter_response(self, chunk: bytes) -> bytes:
        """Return the bytes to forward, which are empty if the connection must end."""
        if not (location_filter := self._location_filter):
            return chunk
        self.is_redirected = bool(_REDIRECT_STATUS_PATTERN.match(chunk))
        return b"" if self.is_redirected else location_filter.filter_chunk(chunk)
