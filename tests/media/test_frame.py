import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace
from hypothesis import given
from hypothesis import strategies as st

from facestream.media.frame import MAX_TIMESTAMP_STEP_S, Frame, TimestampNormalizer

SMOOTH_PIXELS = cv2.resize(np.random.default_rng(0).integers(40, 215, (6, 8, 3), np.uint8), (642, 482))


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj422p", "yuv444p", "nv12", "yuv420p10le"])
@pytest.mark.parametrize("colorspace", [Colorspace.ITU601, Colorspace.ITU709])
@pytest.mark.parametrize("scale", [1.5, 0.22])
def test_warped_yuv_frame_matches_the_warped_bgr_source(pixel_format, colorspace, scale):
    color_range = ColorRange.JPEG if pixel_format.startswith("yuvj") else ColorRange.MPEG
    av_frame = av.VideoFrame.from_ndarray(SMOOTH_PIXELS, format="bgr24").reformat(
        format=pixel_format, dst_colorspace=colorspace, dst_color_range=color_range
    )
    matrix = np.array([[scale, scale / 9, -60 * scale], [-scale / 9, scale, -20 * scale]])
    actual = Frame(av_frame, 0, 0).image.warp_affine(matrix, (80, 80))
    assert np.abs(actual.astype(int) - cv2.warpAffine(SMOOTH_PIXELS, matrix, (80, 80))).mean() < 2


def test_rotation_is_clockwise():
    image = Frame(av.VideoFrame.from_ndarray(SMOOTH_PIXELS, format="bgr24"), 0, 0, rotation_degrees=90).image
    assert np.array_equal(image.crop_and_resize((0, 0, 482, 642), (482, 642)), np.rot90(SMOOTH_PIXELS, -1))


@given(st.lists(st.none() | st.floats(-1e9, 1e9), min_size=2))
def test_normalized_timestamps_are_monotonic_with_bounded_steps(source_timestamps):
    normalizer = TimestampNormalizer(25)
    steps_s = np.diff([normalizer.normalize_timestamp(timestamp) for timestamp in source_timestamps])
    assert 0 <= steps_s.min() <= steps_s.max() <= MAX_TIMESTAMP_STEP_S


def test_valid_steps_are_kept_and_invalid_steps_become_the_frame_interval():
    normalizer = TimestampNormalizer(10)
    timestamps = [normalizer.normalize_timestamp(timestamp) for timestamp in (50, 50.5, 3, 3.2, 900, None)]
    assert timestamps == pytest.approx([0, 0.5, 0.6, 0.8, 0.9, 1.0])
