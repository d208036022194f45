"""Reading an HTTP camera as one byte stream: MJPEG of any framing, polled JPEG snapshots, or a container.

FFmpeg makes every request, so that all sources have the same authentication, TLS, proxy and redirect rules.
"""

import itertools
import re
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import av

from facestream.core.errors import InputError
from facestream.media.ffmpeg_errors import (
    NOT_A_VIDEO_REASON,
    AuthenticationError,
    SourceTimeoutError,
    translate_ffmpeg_errors,
)
from facestream.media.jpeg_stream import JPEG_SIGNATURE, MAX_JPEG_BYTES, JpegSplitter
from facestream.media.live_stream import NetworkTarget, StreamTimeouts, demux_live_stream
from facestream.settings.cameras import Camera

PROBE_BYTES = 4096

# Without its parser and decoder, this demuxer returns the body's bytes as they arrive. Unlike the `data`
# demuxer, it waits for the first `probesize` bytes while opening, and so under the longer timeout.
_RAW_BODY_FORMAT = "mjpeg"
_RAW_BODY_OPTIONS = {
    "protocol_whitelist": "http,https,tcp,tls",
    "seekable": "0",
    "fflags": "noparse+nofillin",
    "codec_whitelist": "none",
    "raw_packet_size": "65536",
    "probesize": str(PROBE_BYTES),
}
# Any boundary and part headers, then an image.
_JPEG_BODY_PATTERN = re.compile(rb"[\0\t\r\n -~]*" + JPEG_SIGNATURE)
# The type of the first box of an MP4 or QuickTime file, after its 32-bit size.
_MP4_BODY_PATTERN = re.compile(rb"(?s).{4}(ftyp|moov|mdat|wide|free)")
_PART_TEMPLATE = b"--part\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"


class HttpStream:
    """A file object for PyAV. JPEG images are rewritten as the multipart stream that FFmpeg expects."""

    def __init__(self, camera: Camera, target: NetworkTarget, timeouts: StreamTimeouts) -> None:
        self._camera, self._timeouts = camera, timeouts
        self._url, self._options = target.url, _RAW_BODY_OPTIONS | target.options
        self.error: InputError | None = None
        """The error that ended the stream. PyAV would print an exception from `read` to stderr."""
        self._unread_bytes = memoryview(b"")
        self._body_size: int | None = None
        """The Content-Length of the latest response."""
        self.has_jpeg_images = False
        self.is_mp4_file = False
        """True for an MP4 of known size. It may need seeking, which this class does not support."""
        self._chunks = self._generate_chunks()

    def probe_body(self) -> None:
        """Make the first request, and set `has_jpeg_images` and `is_mp4_file` from the response."""
        self._unread_bytes = memoryview(next(self._chunks, b""))

    def read(self, size: int, /) -> bytes:
        if not self._unread_bytes:
            try:
                self._unread_bytes = memoryview(next(self._chunks, b""))
            except InputError as error:
                self.error = error
        chunk, self._unread_bytes = self._unread_bytes[:size], self._unread_bytes[size:]
        return bytes(chunk)

    def close(self) -> None:
        self._chunks.close()

    def _generate_chunks(self) -> Generator[bytes]:
        request_time = time.monotonic()
        with closing(self._request_body(self._timeouts.first_packet_s)) as body:
            head = b""
            while len(head) < PROBE_BYTES and JPEG_SIGNATURE not in head and (chunk := next(body, b"")):
                head += chunk
            chunks = itertools.chain([head], body)
            self.is_mp4_file = bool(self._body_size and _MP4_BODY_PATTERN.match(head))
            self.has_jpeg_images = bool(_JPEG_BODY_PATTERN.match(head))
            if not self.has_jpeg_images:
                yield from chunks
                return
            # A snapshot file may have further images appended, such as a preview.
            is_snapshot_file = (
                head.startswith(JPEG_SIGNATURE) and 0 < (self._body_size or 0) <= MAX_JPEG_BYTES
            )
            image_count = 0
            for image in itertools.islice(self._split_images(chunks), 1 if is_snapshot_file else None):
                image_count += 1
                yield _PART_TEMPLATE % (len(image), image)
        if image_count == 1:
            for image in self._poll_snapshots(request_time):
                yield _PART_TEMPLATE % (len(image), image)

    def _poll_snapshots(self, request_time: float) -> Iterator[bytes]:
        """Yield an image at the camera's `fps`. Retry failed requests for up to `timeouts.read_s`."""
        failure_deadline = None
        while True:
            request_time = max(request_time + 1 / self._camera.fps, time.monotonic())
            time.sleep(max(request_time - time.monotonic(), 0))
            try:
                image = self._request_snapshot()
            except AuthenticationError:
                raise
            except InputError:
                failure_deadline = failure_deadline or request_time + self._timeouts.read_s
                if time.monotonic() >= failure_deadline:
                    raise
            else:
                failure_deadline = None
                yield image

    def _request_snapshot(self) -> bytes:
        with closing(self._request_body(self._timeouts.read_s)) as body:
            for image in self._split_images(body):
                return image
        raise InputError(NOT_A_VIDEO_REASON)

    def _split_images(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Yield the images in `chunks`. Raise `InputError` if none completes within `timeouts.read_s`."""
        splitter, timeout_s, deadline = JpegSplitter(), self._timeouts.read_s, None
        for chunk in chunks:
            if images := splitter.split_chunk(chunk):
                yield from images
            if images or deadline is None:
                deadline = time.monotonic() + timeout_s
            elif time.monotonic() > deadline:
                raise InputError(f"no complete JPEG image for {timeout_s:g} s")
        yield from splitter.get_unterminated_images()

    def _request_body(self, open_timeout_s: float) -> Generator[bytes]:
        """Make one request, and yield the non-empty chunks of its response body."""
        read_timeout_s, deadline = self._timeouts.read_s, time.monotonic() + open_timeout_s
        with translate_ffmpeg_errors(open_timeout_s, is_opening=True, is_encrypted=self._camera.is_encrypted):
            timeouts_s = (open_timeout_s, read_timeout_s)
            container = av.open(self._url, "r", _RAW_BODY_FORMAT, self._options, timeout=timeouts_s)
        with container:
            if time.monotonic() >= deadline:  # PyAV ignores a timeout of the probe.
                raise SourceTimeoutError(open_timeout_s)
            self._body_size = container.size
            try:
                yield from filter(None, map(bytes, demux_live_stream(container.streams[0], read_timeout_s)))
            except InputError as error:
                # Without Content-Length, closing the connection ends the body, but FFmpeg reports EIO.
                if self._body_size is not None or isinstance(error, SourceTimeoutError):
                    raise
