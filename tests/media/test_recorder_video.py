"""Video as recorders store it: anamorphic, interlaced, mirrored, and without a standard container."""

from fractions import Fraction
from unittest.mock import Mock

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.media import interlacing
from facestream.media.demo_data import FRAME_SIZE_WH, compose_frame
from facestream.media.frame import Frame
from facestream.media.video_reader import VideoReader, read_file_frames
from facestream.settings.cameras import Camera
from tests.support.faces import load_face_image
from tests.support.recordings import write_recording

FAST_OPTIONS = {"preset": "ultrafast"}
PIXELS = compose_frame([(load_face_image(2), 200, 140)])


def create_av_frame(pixels, size_wh=None):
    resized = cv2.resize(pixels, size_wh, interpolation=cv2.INTER_AREA) if size_wh else pixels
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(resized), "bgr24").reformat(format="yuv420p")


def write_still_clip(path, pixels=PIXELS, size_wh=None, *, frame_count=2, frame_rate=15, **encoding):
    frames = [create_av_frame(pixels, size_wh)] * frame_count
    return write_recording(path, frames, frame_rate, **{"options": FAST_OPTIONS} | encoding)


def read_frames(source):
    with VideoReader(source) as reader:
        return list(read_file_frames(reader))


def assert_frame_shows(frame, expected_pixels):
    image = frame.image
    assert image.size_wh == expected_pixels.shape[1::-1]
    actual_pixels = image.crop_and_resize((0, 0, *image.size_wh), image.size_wh)
    assert np.mean(cv2.absdiff(actual_pixels, np.ascontiguousarray(expected_pixels)) > 25) < 0.002


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".264", ".dav"])
@pytest.mark.parametrize(("size_wh", "ratio"), [((320, 360), Fraction(2)), ((640, 180), Fraction(1, 2))])
def test_pixel_aspect_ratio_of_the_bitstream_is_applied(tmp_path, suffix, size_wh, ratio):
    path = write_still_clip(tmp_path / f"clip{suffix}", size_wh=size_wh, pixel_aspect_ratio=ratio)
    assert_frame_shows(read_frames(path)[0], PIXELS)


@pytest.mark.filterwarnings("ignore:VideoStream.sample_aspect_ratio will use:FutureWarning")
@pytest.mark.parametrize("bitstream_ratio", [None, Fraction(1)])
def test_pixel_aspect_ratio_of_the_container_overrides_the_bitstream(tmp_path, bitstream_ratio):
    source_path = write_still_clip(tmp_path / "a.mp4", size_wh=(320, 360), pixel_aspect_ratio=bitstream_ratio)
    with av.open(source_path) as source, av.open(tmp_path / "b.mkv", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.sample_aspect_ratio = Fraction(2)
        for packet in list(source.demux(video=0))[:-1]:
            packet.stream = stream
            target.mux(packet)
    assert_frame_shows(read_frames(tmp_path / "b.mkv")[0], PIXELS)


def test_pixel_aspect_ratio_may_change_within_a_stream(tmp_path):
    parts = [
        write_still_clip(tmp_path / "part.264", size_wh=size_wh, pixel_aspect_ratio=ratio).read_bytes()
        for size_wh, ratio in [((320, 360), Fraction(2)), ((640, 360), Fraction(1))]
    ]
    (tmp_path / "clip.264").write_bytes(b"".join(parts))
    assert [frame.image.size_wh for frame in read_frames(tmp_path / "clip.264")] == [FRAME_SIZE_WH] * 4


@pytest.mark.parametrize("ratio", [None, Fraction(1), Fraction(1281, 1280), Fraction(255), Fraction(1, 255)])
def test_square_or_implausible_pixels_are_not_copied(tmp_path, ratio):
    frame = read_frames(write_still_clip(tmp_path / "clip.mp4", pixel_aspect_ratio=ratio))[0]
    assert frame.image.size_wh == FRAME_SIZE_WH
    assert np.shares_memory(frame.image.planes[0], np.frombuffer(frame.av_frame.planes[0], np.uint8))


@pytest.mark.parametrize(
    ("suffix", "ratio", "expected_size_wh"),
    [
        (".dav", None, (704, 528)),
        (".264", None, (704, 528)),
        (".264", 1, (704, 288)),
        (".mp4", None, (704, 288)),
    ],
)
def test_2cif_is_assumed_only_for_an_unflagged_recorder_export(tmp_path, suffix, ratio, expected_size_wh):
    path = write_still_clip(tmp_path / f"clip{suffix}", size_wh=(704, 288), pixel_aspect_ratio=ratio)
    assert read_frames(path)[0].image.size_wh == expected_size_wh


@pytest.mark.parametrize("ratio", [None, Fraction(1), Fraction(3)])
def test_aspect_ratio_setting_overrides_the_stream_and_precedes_rotation(tmp_path, ratio):
    path = write_still_clip(tmp_path / "clip.mp4", size_wh=(320, 360), pixel_aspect_ratio=ratio)
    camera = Camera(source=str(path), aspect_ratio="16:9", rotate=90)
    assert_frame_shows(read_frames(camera)[0], np.rot90(PIXELS, -1))


@pytest.mark.parametrize("counterclockwise_degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_display_matrix_is_applied_before_the_rotate_setting(tmp_path, counterclockwise_degrees, is_mirrored):
    stored_pixels = np.rot90(PIXELS[:, ::-1] if is_mirrored else PIXELS, -counterclockwise_degrees // 90)
    display_rotation = (counterclockwise_degrees, is_mirrored, False)
    path = write_still_clip(tmp_path / "clip.mp4", stored_pixels, display_rotation=display_rotation)
    assert_frame_shows(read_frames(path)[0], PIXELS)
    assert_frame_shows(read_frames(Camera(source=str(path), rotate=90))[0], np.rot90(PIXELS, -1))


@pytest.mark.parametrize("flags", ["+ildct+ilme", "-ildct"])
def test_combed_frame_shows_one_field_whether_flagged_or_not(tmp_path, flags):
    woven_pixels = PIXELS.copy()
    woven_pixels[1::2] = np.roll(PIXELS, 12, axis=1)[1::2]
    frame = read_frames(write_still_clip(tmp_path / "clip.mp4", woven_pixels, options={"flags": flags}))[0]
    assert frame.av_frame.interlaced_frame == flags.startswith("+")
    assert_frame_shows(frame, PIXELS)


def test_flagged_frame_without_combing_keeps_both_fields(tmp_path):
    frame = read_frames(write_still_clip(tmp_path / "clip.mp4", options={"flags": "+ildct+ilme"}))[0]
    assert frame.av_frame.interlaced_frame
    assert np.array_equal(frame.image.planes[0], frame.av_frame.to_ndarray()[: len(PIXELS)])


def weave_fields(pixels, shift_px):
    woven_pixels = pixels.copy()
    woven_pixels[1::2] = np.roll(pixels, shift_px, axis=1)[1::2]
    return woven_pixels


def list_deinterlaced_flags(path, images):
    """Encode `images`, and return for each decoded frame whether it was replaced by one field."""
    write_recording(path, list(map(create_av_frame, images)), 15, options=FAST_OPTIONS)
    return [
        not np.array_equal(frame.image.planes[0], frame.av_frame.to_ndarray()[: len(PIXELS)])
        for frame in read_frames(path)
    ]


def test_stationary_stripes_are_not_taken_for_combing(tmp_path):
    striped_pixels = PIXELS.copy()
    striped_pixels[:90:2, -80:], striped_pixels[1:90:2, -80:] = 100, 150
    images = [striped_pixels] * 8 + [weave_fields(striped_pixels, 12)]
    assert list_deinterlaced_flags(tmp_path / "clip.mp4", images)[3:] == [False] * 5 + [True]


def test_progressive_stream_is_checked_intermittently_until_it_shows_combing(tmp_path, monkeypatch):
    measure_gaps = Mock(wraps=interlacing._measure_gaps)
    monkeypatch.setattr(interlacing, "_measure_gaps", measure_gaps)
    combed_images = [weave_fields(np.roll(PIXELS, 30 * index, axis=1), 12) for index in range(10)]
    flags = list_deinterlaced_flags(tmp_path / "clip.mp4", [PIXELS] * 80 + combed_images)
    assert not any(flags[:80])
    assert all(flags[84:])
    assert measure_gaps.call_count <= 50


@given(st.floats(0, 60), st.integers(0, 1000))
def test_sensor_noise_is_not_taken_for_combing(noise_sigma, seed):
    noise = np.random.default_rng(seed).normal(0, noise_sigma, (128, 128, 1))
    av_frame = create_av_frame(np.clip(PIXELS[80:208, 140:268] + noise, 0, 255).astype(np.uint8))
    assert np.array_equal(Frame(av_frame, 0, 0).image.planes[0], av_frame.to_ndarray()[:128])


@given(
    st.integers(2, 40),
    st.integers(2, 40),
    st.floats(0.25, 4),
    st.sampled_from(["yuv420p", "yuv422p", "nv12"]),
)
def test_combed_frame_of_any_size_and_ratio_can_be_sampled(width, height, ratio, pixel_format):
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[::2] = 200
    av_frame = av.VideoFrame.from_ndarray(pixels, "bgr24").reformat(format=pixel_format)
    image = Frame(av_frame, 0, 0, pixel_aspect_ratio=ratio).image
    assert image.size_wh >= (width - 1, height - 1)
    assert image.crop_and_resize((0, 0, *image.size_wh), (8, 8)).shape == (8, 8, 3)
    assert image.warp_affine(np.eye(2, 3), (8, 8)).shape == (8, 8, 3)


@pytest.mark.parametrize(
    ("suffix", "codec"), [(".264", "libx264"), (".265", "libx265"), (".dav", "libx264"), (".dav", "libx265")]
)
@pytest.mark.parametrize("frame_rate", [6, 30])
def test_recorder_export_has_the_timestamps_of_its_frame_rate(tmp_path, suffix, codec, frame_rate):
    frame_count = 3 * frame_rate
    path = write_still_clip(
        tmp_path / f"clip{suffix}",
        size_wh=(64, 64),
        frame_count=frame_count,
        frame_rate=frame_rate,
        codec=codec,
    )
    timestamps = [frame.timestamp for frame in read_frames(path)]
    assert timestamps == pytest.approx(np.arange(frame_count) / frame_rate, abs=0.005)
