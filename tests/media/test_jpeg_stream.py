import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.core.errors import InputError
from facestream.media.jpeg_stream import MAX_JPEG_BYTES, JpegSplitter


def encode_noise(*parameters):
    pixels = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    return cv2.imencode(".jpg", pixels, parameters)[1].tobytes()


BASELINE_JPEG = encode_noise()
THUMBNAIL_SEGMENT = b"\xff\xe1" + (len(BASELINE_JPEG) + 2).to_bytes(2) + BASELINE_JPEG
JPEGS = [
    BASELINE_JPEG,
    encode_noise(cv2.IMWRITE_JPEG_PROGRESSIVE, 1),
    encode_noise(cv2.IMWRITE_JPEG_RST_INTERVAL, 1),
    BASELINE_JPEG[:2] + THUMBNAIL_SEGMENT + BASELINE_JPEG[2:],
]
SEPARATORS = [b"", b"\r\n--next\r\nContent-Type: image/jpg\r\n\r\n", b"\0\0", b"\xff\xff"]


@given(
    st.lists(st.tuples(st.sampled_from(SEPARATORS), st.sampled_from(JPEGS)), max_size=4),
    st.sampled_from([1, 2, 3]) | st.integers(1, 5000),
)
def test_each_image_is_returned_with_its_last_byte(parts, chunk_size):
    splitter = JpegSplitter()
    for separator, jpeg in parts:
        data = separator + jpeg
        chunks = [data[offset : offset + chunk_size] for offset in range(0, len(data), chunk_size)]
        assert [image for chunk in chunks for image in splitter.split_chunk(chunk)] == [jpeg]
    assert splitter.get_unterminated_images() == []


def test_image_without_end_marker_ends_at_the_next_image_or_with_the_stream():
    splitter, truncated_jpeg = JpegSplitter(), BASELINE_JPEG[:-20]
    assert splitter.split_chunk(truncated_jpeg + JPEGS[1] + truncated_jpeg) == [truncated_jpeg, JPEGS[1]]
    assert splitter.get_unterminated_images() == [truncated_jpeg]


@given(st.lists(st.binary(max_size=8) | st.sampled_from([b"\xff", b"\xff\xd8\xff", b"\xff\xe1"])))
def test_splitter_resynchronizes_after_arbitrary_bytes(chunks):
    splitter = JpegSplitter()
    for chunk in chunks:
        splitter.split_chunk(chunk)
    # More than the maximum segment length.
    assert splitter.split_chunk(BASELINE_JPEG * (2**16 // len(BASELINE_JPEG) + 3))[-1] == BASELINE_JPEG


def test_oversized_image_is_rejected():
    with pytest.raises(InputError, match="over the limit of 64 MiB"):
        JpegSplitter().split_chunk(BASELINE_JPEG[:-2] + bytes(MAX_JPEG_BYTES))
