"""A loopback HTTP server for network files, and models directories with a subset of them."""

import http.server
import threading
from contextlib import contextmanager, suppress

from facestream.vision.embedding.specification import load_specification
from tests.support.command import MODELS_DIRECTORY


class _FileHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        if self.path.startswith("/redirect/"):
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/redirect"))
            self.end_headers()
            return
        chunks = self.server.read_chunks(self.path.rpartition("/")[2])
        self.send_response(403 if chunks is None else 200)
        self.end_headers()
        with suppress(ConnectionError):  # The client aborts some downloads.
            for chunk in chunks or ():
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


def read_model_chunks(filename):
    return [(MODELS_DIRECTORY / filename).read_bytes()]


@contextmanager
def run_model_server():
    """Yield a server that responds with `read_chunks(filename)`, or status 403 if that is None."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _FileHandler) as server:
        server.requests, server.read_chunks = [], read_model_chunks
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def link_embedder_files(models_directory, embedder_name):
    """Add the embedder's files and its detector to `models_directory`, and return that directory."""
    models_directory.mkdir(exist_ok=True)
    for entry in load_specification(embedder_name).networks:
        for file in entry.files:
            with suppress(FileExistsError):
                (models_directory / file.filename).symlink_to(MODELS_DIRECTORY / file.filename)
    return models_directory
