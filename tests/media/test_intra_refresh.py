"""H.265 that is joined after its keyframe."""

import numpy as np
import pytest

from facestream.media.demo_data import FRAME_RATE, compose_frame
from facestream.media.intra_refresh import DEFAULT_REFRESH_PARAMETERS
from facestream.media.video_reader import VideoReader
from tests.support.cameras import INTRA_REFRESH_OPTIONS, encode_clip

MISSED_PACKET_COUNT = 5


def decode_after_joining(path):
    with VideoReader(path) as reader:
        packets = list(reader.read_packets())[MISSED_PACKET_COUNT:]
        return [frame.av_frame for frame in reader.decode_frames((packet, 0.0) for packet in packets)]


@pytest.mark.parametrize("options", [INTRA_REFRESH_OPTIONS, None])
def test_frames_start_once_the_image_is_complete(directory, options):
    image = compose_frame([])[:128, :320].copy()
    av_frames = decode_after_joining(
        encode_clip(directory / "clip.ts", [image] * 9 * FRAME_RATE, "libx265", options)
    )
    assert len(av_frames) >= FRAME_RATE
    for av_frame in av_frames:
        errors = np.abs(av_frame.to_ndarray(format="bgr24").astype(int) - image)
        assert np.mean(errors > 30) <= DEFAULT_REFRESH_PARAMETERS.max_gray_share


def test_gray_scene_is_delayed_but_not_suppressed(directory):
    frame_count = (
        round(DEFAULT_REFRESH_PARAMETERS.max_refresh_duration_s * FRAME_RATE) + MISSED_PACKET_COUNT + 10
    )
    images = [np.full((128, 128, 3), 130, np.uint8)] * frame_count
    assert (
        len(
            decode_after_joining(encode_clip(directory / "clip.ts", images, "libx265", INTRA_REFRESH_OPTIONS))
        )
        == 10
    )
