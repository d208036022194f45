"""Fuzz targets for the bytes that a camera sends. Each input is a list of chunks, as from a socket."""

import itertools
import re

import numpy as np
from hypothesis import strategies as st

from facestream.core.errors import InputError
from facestream.media.http_stream import HttpStream
from facestream.media.image import encode_jpeg
from facestream.media.jpeg_stream import JpegSplitter
from facestream.media.live_stream import NetworkTarget, StreamTimeouts
from facestream.media.rtsp_relay import LocationHeaderFilter
from facestream.settings.cameras import Camera
from scripts.fuzz.mutation import mutate_bytes
from scripts.fuzz.target import FuzzTarget
from tests.support.cameras import build_multipart_part

PROTOCOL_TOKENS = [
    b"\xff\xd8",
    b"\xff\xd8\xff",
    b"\xff\xd9",
    b"\xff\xe1\0\0",
    b"\xff\xe1\xff\xff",
    b"Location",
]
MAX_CHUNK_COUNT = 8
RTSP_REPLIES = (
    b"RTSP/1.0 200 OK\r\nCSeq: 1\r\n\r\nRTSP/1.0 302 Moved\r\nLoca\rtion: rtsp://other.invalid/\r\n\r\n"
)
HTTP_CAMERA = Camera(source="http://camera.invalid/", fps=60)


class PreparedHttpStream(HttpStream):
    """It makes no request: the first response body is `chunks`, and later requests fail."""

    def __init__(self, chunks):
        self._bodies = iter([chunks])
        super().__init__(HTTP_CAMERA, NetworkTarget("", {}), StreamTimeouts(read_s=0.01))

    def _request_body(self, open_timeout_s):
        if (chunks := next(self._bodies, None)) is None:
            raise InputError("the camera is offline")
        yield from filter(None, chunks)


def fuzz_rtsp_filter(chunks):
    """No line may start a Location header, wherever the chunks end, and nothing else may change."""
    location_filter, data = LocationHeaderFilter(), b"".join(chunks)
    output = b"".join(map(location_filter.filter_chunk, chunks))
    assert not re.search(rb"(?im)^location:", output.replace(b"\r", b""))
    assert output.replace(b"_", b":") == data.replace(b"_", b":")
    return output != data


def split_images(chunks):
    splitter = JpegSplitter()
    return [*itertools.chain(*map(splitter.split_chunk, chunks)), *splitter.get_unterminated_images()]


def fuzz_jpeg_splitter(chunks):
    """The images must be parts of the stream, and must not depend on where the chunks end."""
    data, images = b"".join(chunks), split_images(chunks)
    assert images == split_images([data])
    assert all(image.startswith(b"\xff\xd8") and image in data for image in images)
    return images


def fuzz_http_stream(chunks):
    """A body must be passed on unchanged, or as a multipart stream of its images."""
    stream = PreparedHttpStream(chunks)
    stream.probe_body()
    output = b"".join(iter(lambda: stream.read(1000), b""))
    stream.close()
    if not stream.has_jpeg_images:
        assert output == b"".join(chunks)
    elif not stream.error:
        assert output.count(b"--part\r\n") == len(split_images(chunks))
    return stream.has_jpeg_images


def build_multipart_seed():
    jpeg = encode_jpeg(np.arange(192, dtype=np.uint8).reshape(8, 8, 3), 50)
    return [build_multipart_part(jpeg)] * 3


@st.composite
def mutate_chunks(draw, chunks):
    data = draw(mutate_bytes(b"".join(chunks), PROTOCOL_TOKENS))
    offsets = sorted(draw(st.lists(st.integers(0, len(data)), max_size=MAX_CHUNK_COUNT)))
    if draw(st.booleans()):
        offsets = range(len(data))
    return [data[start:end] for start, end in itertools.pairwise([0, *offsets, len(data)])]


FUZZ_TARGETS = {
    "rtsp": FuzzTarget(fuzz_rtsp_filter, lambda: [RTSP_REPLIES], mutate_chunks),
    "jpeg": FuzzTarget(fuzz_jpeg_splitter, build_multipart_seed, mutate_chunks),
    "http": FuzzTarget(fuzz_http_stream, build_multipart_seed, mutate_chunks, (InputError,)),
}
