"""A deadline for an HTTP request, after which this host transmits no part of it."""

import socket
import time
from contextlib import suppress
from typing import Any

import httpx2

from facestream.gateway.outputs.connection import set_abortive_close

# A timeout of 0 would make the socket non-blocking.
_MIN_TIMEOUT_S = 0.001


class RequestDeadline:
    """Observes one request on new connections, through the `trace` extension of httpx.

    A timeout of httpx applies to each operation separately, and not to name resolution. So the remaining
    time is checked and assigned before each operation.
    """

    def __init__(self, timeout_s: float) -> None:
        self._deadline = time.monotonic() + timeout_s
        self._timeouts = httpx2.Timeout(timeout_s).as_dict()
        self._socket: socket.socket | None = None
        self.has_started_sending = False
        """False proves that the receiver has no byte of the request."""

    @property
    def extensions(self) -> dict[str, Any]:
        return {"timeout": self._timeouts, "trace": self._handle_trace_event}

    def _handle_trace_event(self, event_name: str, details: dict[str, Any]) -> None:
        _, operation, phase = event_name.split(".")
        if phase == "started":
            remaining_s = self._deadline - time.monotonic()
            self._timeouts.update(dict.fromkeys(self._timeouts, max(remaining_s, _MIN_TIMEOUT_S)))
            if operation in ("send_request_headers", "send_request_body"):
                if remaining_s <= 0:
                    raise httpx2.TimeoutException("timed out")
                self.has_started_sending = True
        elif phase == "complete" and operation in ("connect_tcp", "start_tls"):
            self._socket = details["return_value"].get_extra_info("socket")
            set_abortive_close(self._socket, is_enabled=True)
        elif phase == "complete" and operation == "receive_response_headers" and self._socket:
            with suppress(OSError):  # The receiver has the request, so the connection can close normally.
                set_abortive_close(self._socket, is_enabled=False)
