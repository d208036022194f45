"""HTTP and server-sent event clients that use only the public API, as a user's program would."""

import json
import socket
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import httpx2

from facestream.application.tokens import add_token
from facestream.media.image import encode_jpeg
from tests.support.faces import load_face_image
from tests.support.system import TIMEOUT_S, read_directory_bytes, wait_until


class ApiClient(httpx2.Client):
    """Sends `token`, or else a token of `role`, and resolves relative paths against /api/."""

    def __init__(self, cli, service, role="admin", *, token=None):
        if token is None and role == "operator":
            token = add_token(cli.state_directory, uuid.uuid4().hex, role).secret
        self.url = service.url
        self.token = token or (cli.state_directory / "tokens" / role).read_text().strip()
        headers = {"Authorization": f"Bearer {self.token}"}
        super().__init__(base_url=f"{self.url}/api/", headers=headers, timeout=3 * TIMEOUT_S, trust_env=False)

    def request_json(self, path, method="GET", **options):
        """Assert that the request succeeds, and return its JSON body, or None if the body is empty."""
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def enroll_person(self, name, subject, photo_numbers=(1, 2, 3), **fields):
        files = [
            ("photos", (f"{photo_number}.jpg", encode_sample_photo(subject, photo_number)))
            for photo_number in photo_numbers
        ]
        return self.request_json("people", "POST", data={"name": name, **fields}, files=files)

    def search_events(self, **filters):
        """Return the first page of stored events that match `filters`, newest first."""
        return self.request_json("history", params=filters)["events"]

    def wait_for_event(self, **filters):
        """Wait until a stored event matches `filters`, and return the newest match."""
        return wait_until(lambda: self.search_events(**filters), f"an event with {filters}")[0]

    @contextmanager
    def collect_sse(self, headers=None, **parameters):
        """Yield an `SseCollector` for /api/events with the query `parameters`."""
        with self.stream("GET", "events", params=parameters, headers=headers) as response:
            assert response.status_code == 200
            collector = SseCollector(response)
            try:
                yield collector
            finally:
                collector.stop()
                collector.join()

    def send_request_head(self, request_line, *headers, receive_buffer_bytes=None):
        """Send a request line and headers without a body, and return the socket without reading from it."""
        connection, address = socket.socket(), urlsplit(self.url)
        if receive_buffer_bytes:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer_bytes)
        connection.settimeout(TIMEOUT_S)
        connection.connect((address.hostname, address.port))
        lines = [f"{request_line} HTTP/1.1", f"Host: {address.netloc}", f"Authorization: Bearer {self.token}"]
        connection.sendall("\r\n".join([*lines, *headers, "", ""]).encode())
        return connection


class SessionClient(ApiClient):
    """Keeps the session cookie and sends its CSRF token, as the dashboard does."""

    def __init__(self, service, **options):
        self.url = service.url
        httpx2.Client.__init__(
            self, base_url=f"{self.url}/api/", timeout=3 * TIMEOUT_S, trust_env=False, **options
        )

    def sign_in(self, path="session", **body):
        """Assert that the request opens a session, and return its description."""
        session = self.request_json(path, "POST", json=body)
        self.headers["X-CSRF-Token"] = session["csrf_token"]
        return session


class SseCollector(threading.Thread):
    """Appends each server-sent event to `messages`, as a dict of its fields and its `receive_time`."""

    def __init__(self, response):
        super().__init__()
        self._response, self.messages, self._is_stop_requested = response, [], False
        self.start()

    def run(self):
        fields = {}
        with suppress(httpx2.HTTPError):
            for line in self._response.iter_lines():
                name, _, value = line.partition(": ")
                fields[name] = value
                if not line:
                    if "data" in fields:
                        payload = json.loads(fields["data"])
                        self.messages.append(fields | {"data": payload, "receive_time": time.time()})
                    fields = {}
                if self._is_stop_requested:
                    return

    def stop(self):
        """Request the thread to exit after the next line that it receives."""
        self._is_stop_requested = True

    def list_payloads(self, event_name):
        return [message["data"] for message in self.messages if message["event"] == event_name]

    def list_stored_events(self):
        return [
            message["data"] for message in self.messages if message["data"].get("type") and "id" in message
        ]


def encode_sample_photo(subject, photo_number=10):
    return encode_jpeg(load_face_image(subject, photo_number), 95)


def read_state_bytes(cli):
    return read_directory_bytes(cli.state_directory)
