"""Transcoding clips as cameras encode them, and HTTP cameras."""

import base64
import itertools
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av

from facestream.media.demo_data import FRAME_RATE
from facestream.media.image import encode_jpeg
from tests.support.certificates import enable_tls
from tests.support.threads import run_in_new_thread

_ENCODER_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "g": str(FRAME_RATE)}
_QUIET_OPTIONS_BY_CODEC = {"libx265": {"x265-params": "log-level=none"}}
INTRA_REFRESH_OPTIONS = {"x265-params": "log-level=none:intra-refresh=1"}
# The ESP32-CAM example sends each boundary after its image.
ESP32_PART_TEMPLATE = b"Content-Type: image/jpg\r\nContent-Length: SIZE\r\n\r\nJPEG\r\n--next\r\n"


def decode_clip(clip):
    """Return the frames of `clip` as BGR arrays."""
    with av.open(str(clip)) as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]


@run_in_new_thread
def encode_clip(path, frames, codec="libx264", options=None):
    """Write `frames`, which may change size, as MPEG-TS with one keyframe per second. Return `path`."""
    with av.open(str(path), "w", format="mpegts") as container:
        stream, frame_indices = container.add_stream(codec, FRAME_RATE), itertools.count()
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for size_hw, images in itertools.groupby(frames, lambda image: image.shape[:2]):
            encoder = av.CodecContext.create(codec, "w")
            (encoder.height, encoder.width), encoder.pix_fmt = size_hw, "yuv420p"
            encoder.time_base, encoder.framerate = Fraction(1, FRAME_RATE), FRAME_RATE
            encoder.options = _ENCODER_OPTIONS | _QUIET_OPTIONS_BY_CODEC.get(codec, {}) | (options or {})
            for image in images:
                frame = av.VideoFrame.from_ndarray(image, format="bgr24")
                frame.pts = next(frame_indices)
                for packet in encoder.encode(frame):
                    packet.stream = stream
                    container.mux(packet)
    return path


def build_multipart_part(
    jpeg, template=b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: SIZE\r\n\r\nJPEG\r\n"
):
    return template.replace(b"SIZE", b"%d" % len(jpeg)).replace(b"JPEG", jpeg)


class CameraRequestHandler(BaseHTTPRequestHandler):
    def send_headers(self, status_code, headers):
        self.send_response(status_code)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    def send_body(self, body, content_type="image/jpeg"):
        self.send_headers(200, {"Content-Type": content_type, "Content-Length": len(body)})
        self.wfile.write(body)

    def send_stream(self, parts, content_type="multipart/x-mixed-replace; boundary=next"):
        """Send one of `parts` per frame interval, until they end or either side closes the connection."""
        self.send_headers(200, {"Content-Type": content_type})
        start_time = time.monotonic()
        for index, part in enumerate(parts):
            if self.server.stop_event.wait(start_time + index / FRAME_RATE - time.monotonic()):
                return
            self.wfile.write(part)

    def do_GET(self):
        with suppress(OSError):
            self.server.handle_get(self)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serve_http(handle_get, certificate=None):
    """Yield the port of a server that passes each request's `CameraRequestHandler` to `handle_get`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), CameraRequestHandler) as server:
        server.handle_get, server.stop_event = handle_get, threading.Event()
        if certificate:
            enable_tls(server, certificate)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_port
        finally:
            server.stop_event.set()
            server.shutdown()


def serve_http_camera(frames, credentials=None, certificate=None):
    """Serve MJPEG at /video, the current frame at /snapshot, HTML at /page and a redirect at /moved.

    The first two require basic authentication if `credentials`, as "username:password", is given.
    """
    jpegs, start_time = [encode_jpeg(frame, 85) for frame in frames], time.monotonic()
    expected_authorization = credentials and f"Basic {base64.b64encode(credentials.encode()).decode()}"

    def handle_get(request):
        if request.path == "/page":
            request.send_body(b"<html>Log in</html>", "text/html")
        elif request.path == "/moved":
            request.send_headers(302, {"Location": "/video", "Content-Length": "0"})
        elif request.headers["Authorization"] != expected_authorization:
            request.send_headers(401, {"WWW-Authenticate": 'Basic realm="camera"'})
        elif request.path == "/snapshot":
            request.send_body(jpegs[int((time.monotonic() - start_time) * FRAME_RATE) % len(jpegs)])
        else:
            request.send_stream(map(build_multipart_part, itertools.cycle(jpegs)))

    return serve_http(handle_get, certificate)
