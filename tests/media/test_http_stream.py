"""HTTP cameras: MJPEG framings, snapshot polling, and their failures."""

import hashlib
import itertools
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.request import parse_http_list, parse_keqv_list

import av
import numpy as np
import pytest

from facestream.core.errors import InputError
from facestream.media import http_stream
from facestream.media.ffmpeg_errors import AuthenticationError
from facestream.media.image import encode_jpeg
from facestream.media.live_stream import StreamTimeouts
from facestream.media.video_reader import VideoReader
from facestream.settings.cameras import Camera
from tests.support.cameras import ESP32_PART_TEMPLATE, build_multipart_part, encode_clip, serve_http
from tests.support.recordings import write_recording
from tests.support.system import TIMEOUT_S

# A frame's width identifies its image.
WIDTHS = [128, 144, 160]
IMAGES = [np.random.default_rng(0).integers(0, 256, (96, width, 3), np.uint8) for width in WIDTHS]
JPEGS = [encode_jpeg(image, 85) for image in IMAGES]
LONG_TIMEOUTS = StreamTimeouts(TIMEOUT_S, TIMEOUT_S, TIMEOUT_S)
SHORT_READ_TIMEOUTS = StreamTimeouts(TIMEOUT_S, TIMEOUT_S, 0.5)


@contextmanager
def open_camera(handle_get, timeouts=LONG_TIMEOUTS, **settings):
    with (
        serve_http(handle_get) as port,
        VideoReader(
            Camera(source=f"http://127.0.0.1:{port}/image", **{"fps": 60} | settings), timeouts
        ) as reader,
    ):
        yield reader


def read_widths(reader, frame_count=None):
    return [frame.av_frame.width for frame in itertools.islice(reader.decode_frames(), frame_count)]


def respond_in_sequence(*responses):
    """Return a handler that sends each body or status code once, and then repeats the last."""
    remaining_responses = itertools.chain(responses, itertools.repeat(responses[-1]))

    def handle_get(request):
        handle_get.request_count += 1
        if isinstance(response := next(remaining_responses), int):
            request.send_headers(response, {"Location": "/other", "Content-Length": "0"})
        else:
            request.send_body(response)

    handle_get.request_count = 0
    return handle_get


@pytest.mark.parametrize(
    "template",
    [
        ESP32_PART_TEMPLATE,
        b"Content-Type: image/jpeg\r\nContent-Length: SIZE\r\n\r\nJPEG\r\n--next\r\n",
        b"\r\n--next\r\nContent-Type: image/jpg\r\nContent-Length: SIZE\r\n\r\nJPEG",
        b"next\n\nJPEG\n",
        b"--other\r\nContent-Type: image/jpeg\r\nContent-Length: 10\r\n\r\nJPEG\r\n",
        b"JPEG",
    ],
)
def test_every_image_is_read_with_any_framing(template):
    parts = [build_multipart_part(jpeg, template) for jpeg in JPEGS]
    with open_camera(lambda request: request.send_stream(parts)) as reader:
        assert read_widths(reader) == WIDTHS


def test_container_is_read_over_one_connection(directory):
    handle_get = respond_in_sequence(encode_clip(directory / "clip.ts", IMAGES[:1] * 5).read_bytes())
    with open_camera(handle_get) as reader:
        assert read_widths(reader) == WIDTHS[:1] * 5
    assert handle_get.request_count == 1


def test_mp4_file_with_a_trailing_index_is_read_with_range_requests(directory):
    noise_images = np.random.default_rng(0).integers(0, 256, (20, 240, 320, 3), np.uint8)
    frames = [av.VideoFrame.from_ndarray(image, "bgr24").reformat(format="yuv420p") for image in noise_images]
    body = write_recording(directory / "clip.mp4", frames, 15, options={"preset": "ultrafast"}).read_bytes()
    assert body.rindex(b"moov") > 2**18

    def handle_get(request):
        offset = int((request.headers["Range"] or "0").removeprefix("bytes=").partition("-")[0])
        content_range = f"bytes {offset}-{len(body) - 1}/{len(body)}"
        request.send_headers(206, {"Content-Range": content_range, "Content-Length": len(body) - offset})
        request.wfile.write(body[offset:])

    with open_camera(handle_get) as reader:
        assert read_widths(reader) == [320] * len(frames)


def test_small_snapshot_is_decoded_without_further_requests():
    handle_get = respond_in_sequence(encode_jpeg(np.zeros((48, 64, 3), np.uint8), 85))
    with open_camera(handle_get) as reader:
        assert read_widths(reader, 1) == [64]
        assert handle_get.request_count == 1


def test_playlist_is_not_followed():
    handle_get = respond_in_sequence(b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n")
    with pytest.raises(InputError, match=r"not a video|unsupported"), open_camera(handle_get):
        pass
    assert handle_get.request_count == 1


def test_first_image_may_be_late_but_a_later_stall_is_reported():
    def handle_get(request):
        request.send_stream([b"--next\r\n"])
        request.server.stop_event.wait(2 * SHORT_READ_TIMEOUTS.read_s)
        request.wfile.write(build_multipart_part(JPEGS[0], ESP32_PART_TEMPLATE))
        request.server.stop_event.wait()

    with open_camera(handle_get, SHORT_READ_TIMEOUTS) as reader:
        frames = reader.decode_frames()
        assert next(frames).av_frame.width == WIDTHS[0]
        with pytest.raises(InputError, match=r"^no data for 0.5 s$"):
            next(frames)


def test_data_without_images_is_reported():
    parts = itertools.chain([build_multipart_part(JPEGS[0])], itertools.repeat(b"--next\r\n\r\n"))
    with (
        open_camera(lambda request: request.send_stream(parts), SHORT_READ_TIMEOUTS) as reader,
        pytest.raises(InputError, match=r"for 0.5 s$"),
    ):
        read_widths(reader)


@pytest.mark.parametrize("has_content_length", [True, False])
def test_snapshot_is_polled_at_the_camera_fps(monkeypatch, has_content_length):
    clock, request_times = SimpleNamespace(now=0.0), []

    def advance_clock(duration_s):
        clock.now += duration_s

    def handle_get(request):
        jpeg = JPEGS[len(request_times)]
        request_times.append(clock.now)
        advance_clock(1)
        request.send_body(jpeg) if has_content_length else request.send_stream([jpeg], "image/jpeg")

    monkeypatch.setattr(
        http_stream, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=advance_clock)
    )
    with open_camera(handle_get, fps=0.1) as reader:
        # The interval is too long to be a valid timestamp step, so the frame rate replaces it.
        packets = zip(reader.read_packets(), [0, 10.5, 21], strict=False)
        frames = list(itertools.islice(reader.decode_frames(packets), 3))
    assert [frame.av_frame.width for frame in frames] == WIDTHS
    assert request_times == [frame.timestamp for frame in frames] == [0, 10, 20]


def test_image_appended_to_a_snapshot_is_ignored():
    with open_camera(respond_in_sequence(JPEGS[0] + JPEGS[1])) as reader:
        assert read_widths(reader, 3) == WIDTHS[:1] * 3


def test_failed_snapshot_requests_are_tolerated():
    with open_camera(respond_in_sequence(JPEGS[0], 503, b"", JPEGS[1], b"busy", JPEGS[2])) as reader:
        assert read_widths(reader, 3) == WIDTHS


@pytest.mark.parametrize(("response", "expected_message"), [(503, "5XX"), (302, "redirect")])
def test_persistent_snapshot_failure_is_reported(response, expected_message):
    paths, respond = set(), respond_in_sequence(JPEGS[0], response)

    def handle_get(request):
        paths.add(request.path)
        respond(request)

    with (
        open_camera(handle_get, SHORT_READ_TIMEOUTS) as reader,
        pytest.raises(InputError, match=f"{expected_message}|no data"),
    ):
        read_widths(reader)
    assert paths == {"/image"}


@pytest.mark.parametrize("status_code", [401, 403])
def test_refused_snapshot_request_is_not_repeated(status_code):
    handle_get = respond_in_sequence(JPEGS[0], status_code)
    with open_camera(handle_get) as reader, pytest.raises(AuthenticationError, match=str(status_code)):
        read_widths(reader)
    assert handle_get.request_count == 2


def test_snapshot_over_the_pixel_limit_is_not_decoded():
    size_offset = JPEGS[1].index(b"\xff\xc0") + 5
    oversized_jpeg = JPEGS[1][:size_offset] + (6100).to_bytes(2) * 2 + JPEGS[1][size_offset + 4 :]
    # FFmpeg also rejects an image that has too few bytes for its size.
    oversized_jpeg = oversized_jpeg[:-2] + bytes(2**20) + oversized_jpeg[-2:]
    with open_camera(respond_in_sequence(JPEGS[0], oversized_jpeg, JPEGS[2])) as reader:
        assert read_widths(reader, 2) == [WIDTHS[0], WIDTHS[2]]
        assert reader.corrupt_packet_count == 1


def create_digest_handler(password, login_results):
    def compute_md5(*fields):
        return hashlib.md5(":".join(fields).encode()).hexdigest()

    def handle_get(request):
        if authorization := request.headers["Authorization"]:
            fields = parse_keqv_list(parse_http_list(authorization.removeprefix("Digest ")))
            secret_hash, request_hash = (
                compute_md5("admin", "camera", password),
                compute_md5("GET", request.path),
            )
            expected = compute_md5(secret_hash, "abc", fields["nc"], fields["cnonce"], "auth", request_hash)
            login_results.append(fields["response"] == expected)
            if login_results[-1]:
                request.send_body(JPEGS[0])
                return
        request.send_headers(401, {"WWW-Authenticate": 'Digest realm="camera", nonce="abc", qop="auth"'})

    return handle_get


def test_snapshot_accepts_digest_authentication():
    with open_camera(create_digest_handler("p@ss/1", []), username="admin", password="p@ss/1") as reader:
        assert read_widths(reader, 3) == WIDTHS[:1] * 3


@pytest.mark.parametrize("decoder", ["cpu", "cuda"])
def test_wrong_password_is_sent_once(decoder):
    login_results = []
    handle_get = create_digest_handler("right", login_results)
    with (
        pytest.raises(AuthenticationError, match="401"),
        open_camera(handle_get, username="admin", password="wrong", decoder=decoder),
    ):
        pass
    assert login_results == [False]
