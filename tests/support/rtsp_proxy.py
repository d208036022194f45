"""A TCP proxy that gives a real RTSP server the faults of a camera."""

import re
import select
import socket
import socketserver
import threading
import time
from contextlib import suppress


class RtspProxy(socketserver.ThreadingTCPServer):
    """Forwards connections to `server`, and records each client request in `requests`.

    Args:
        first_packet_delay_s: How long packets are discarded after each response to PLAY.
        tcp_setup_response: The status line and headers with which a SETUP for TCP is answered.
        hides_parameter_sets: Whether to disable the SDP attributes that contain the codec's parameter sets.
        content_base_authority: The host and port that replace those of the Content-Base header.
    """

    daemon_threads = True

    def __init__(
        self,
        server,
        first_packet_delay_s=0,
        tcp_setup_response=None,
        hides_parameter_sets=False,
        content_base_authority=None,
    ):
        super().__init__(("127.0.0.1", 0), None)
        self._server_port, self._first_packet_delay_s = server.port, first_packet_delay_s
        self._tcp_setup_response, self._hides_parameter_sets = tcp_setup_response, hides_parameter_sets
        self._content_base_authority = content_base_authority
        self.requests = []
        self.is_stalled = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def get_url(self, path="door"):
        return f"rtsp://127.0.0.1:{self.server_address[1]}/{path}"

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self._server_port)) as server, suppress(OSError):
            first_packet_time = 0
            while True:
                if client in select.select([client, server], [], [])[0]:
                    if not (message := _receive_message(client)):
                        return
                    if message.startswith(b"PLAY"):
                        first_packet_time = time.monotonic() + self._first_packet_delay_s
                    self._forward_request(message, client, server)
                elif not (message := _receive_message(server)):
                    return
                elif not message.startswith(b"$"):
                    if authority := self._content_base_authority:
                        message = re.sub(rb"(?<=Content-Base: rtsp://)[^/]+", authority, message)
                    client.sendall(
                        message.replace(b"sprop-", b"xprop-" if self._hides_parameter_sets else b"sprop-")
                    )
                elif time.monotonic() >= first_packet_time and not self.is_stalled:
                    client.sendall(message)

    def _forward_request(self, request, client, server):
        self.requests.append(request)
        if self._tcp_setup_response and request.startswith(b"SETUP") and b"RTP/AVP/TCP" in request:
            sequence_header = re.search(rb"CSeq: \d+", request)[0]
            client.sendall(b"RTSP/1.0 %s\r\n%s\r\n\r\n" % (self._tcp_setup_response, sequence_header))
        else:
            server.sendall(request)


def _receive_message(connection):
    """Return one RTSP message or interleaved packet, or b"" once the connection is closed."""
    message = connection.recv(4, socket.MSG_WAITALL)
    if message.startswith(b"$"):
        return message + connection.recv(int.from_bytes(message[2:]), socket.MSG_WAITALL)
    while not message.endswith(b"\r\n\r\n"):
        if not (byte := connection.recv(1)):
            return b""
        message += byte
    match = re.search(rb"Content-Length: ([1-9]\d*)", message)
    return message + (connection.recv(int(match[1]), socket.MSG_WAITALL) if match else b"")
