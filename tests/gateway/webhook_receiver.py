"""An HTTP server that records the requests of webhooks and notifications."""

import json
import threading
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class WebhookRequest(NamedTuple):
    path: str
    headers: Message
    body: bytes
    method: str


class WebhookReceiver(ThreadingHTTPServer):
    """Responds as its attributes specify, except on /redirect, /unresponsive and /disconnect."""

    def __init__(self, port, host="127.0.0.1"):
        super().__init__((host, port), WebhookHandler)
        self.url = f"http://{host}:{self.server_port}"
        self.select_status_code = lambda _handler: self.status_code
        self.status_code, self.response_headers = 200, {"Location": "/redirect-target"}
        self.response_body = b""
        self.requested_paths, self.accepted_requests = [], []
        self.close_requested = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()

    def close(self):
        self.close_requested.set()
        self.shutdown()
        self.server_close()

    def list_tracks(self, path):
        """Return the `track` of each JSON body accepted on `path`, including duplicates."""
        return [
            json.loads(request.body)["track"] for request in self.accepted_requests if request.path == path
        ]

    def list_events(self, path):
        """Return the events accepted on `path`, deduplicated by `webhook-id`."""
        bodies_by_id = {
            request.headers["webhook-id"]: request.body
            for request in self.accepted_requests
            if request.path == path
        }
        return [json.loads(body) for body in bodies_by_id.values()]


class WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status_code = 307 if self.path == "/redirect" else self.server.select_status_code(self)
        self.server.requested_paths.append(self.path)
        if self.path == "/unresponsive":
            self.server.close_requested.wait()
            return
        if self.path == "/disconnect":
            return
        if status_code == 200:
            self.server.accepted_requests.append(WebhookRequest(self.path, self.headers, body, self.command))
        self.send_response(status_code)
        for header in self.server.response_headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(self.server.response_body)

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass
