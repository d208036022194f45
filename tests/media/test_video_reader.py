"""The decode loop, and the overrides of FFmpeg's defaults for certificates, credentials and playlists."""

import shutil
import socket
import ssl

import av
import pytest

from facestream.core.errors import InputError
from facestream.media.demo_data import FRAME_RATE, FRAME_SIZE_WH, compose_frame, write_clip
from facestream.media.frame import TimestampNormalizer
from facestream.media.video_reader import VideoReader, read_file_frames
from facestream.settings.cameras import Camera
from tests.support.cameras import encode_clip, serve_http_camera
from tests.support.certificates import create_self_signed_certificate
from tests.support.rtsp import RtspServer

FRAME_COUNT = 15
FRAMES = [compose_frame([])] * FRAME_COUNT


def read_first_frame_size(source):
    with VideoReader(source) as reader:
        return next(read_file_frames(reader)).image.size_wh


@pytest.fixture(scope="module")
def b_frame_clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("b_frames") / "clip.mp4", FRAMES)


def test_frame_has_the_arrival_time_of_its_packet_despite_reordering(b_frame_clip):
    with VideoReader(b_frame_clip) as reader:
        packets = list(reader.read_packets())
        frames = list(reader.decode_frames((packet, index) for index, packet in enumerate(packets)))
    arrival_times = [frame.arrival_time for frame in frames]
    assert arrival_times != sorted(arrival_times)
    assert [packets[index].pts for index in arrival_times] == [frame.av_frame.pts for frame in frames]


def test_timestamps_continue_across_readers(b_frame_clip):
    frames, normalizer = [], TimestampNormalizer(FRAME_RATE)
    for _ in range(2):
        with VideoReader(b_frame_clip) as reader:
            decoder = reader.create_decoder(normalizer)
            frames += [
                frame for packet in reader.read_packets() for frame in decoder.decode_packet(packet, 0)
            ]
    expected_indices = list(range(2 * FRAME_COUNT))
    assert [frame.timestamp * FRAME_RATE for frame in frames] == pytest.approx(expected_indices)


def test_camera_rotation_is_applied(b_frame_clip):
    assert read_first_frame_size(Camera(source=str(b_frame_clip), rotate=90)) == FRAME_SIZE_WH[::-1]


def test_live_mjpeg_is_timed_by_packet_arrival():
    with (
        serve_http_camera(FRAMES) as port,
        VideoReader(Camera(source=f"http://127.0.0.1:{port}/video")) as reader,
    ):
        packets = zip(reader.read_packets(), [100.0, 100.5, 102.5], strict=False)
        assert [frame.timestamp for frame in reader.decode_frames(packets)] == [0, 0.5, 2.5]


def test_corrupt_packet_is_reported_after_the_last_frame(directory):
    path = write_clip(directory / "clip.mp4", FRAMES)
    with VideoReader(path) as reader:
        last_packet_offset = list(reader.read_packets())[-2].pos
    with path.open("r+b") as file:
        file.seek(last_packet_offset)
        file.write(b"\xff" * 4)  # An invalid NAL unit length.
    with (
        VideoReader(path) as reader,
        pytest.raises(InputError, match=r"14 frames were decoded and 1 packets"),
    ):
        list(read_file_frames(reader))


@pytest.fixture(scope="module")
def certificate_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("certificates")


@pytest.fixture(scope="module")
def tls_urls(certificate_directory):
    """The URLs, by type, of cameras that present `IP Camera.pem`. `other.pem` is unrelated to it."""
    certificate = create_self_signed_certificate(certificate_directory, "IP Camera")
    create_self_signed_certificate(certificate_directory, "other")
    with (
        RtspServer(certificate_directory) as server,
        serve_http_camera(FRAMES, certificate=certificate) as port,
    ):
        server.start(certificate=certificate)
        server.publish_clip(encode_clip(certificate_directory / "clip.ts", FRAMES))
        yield {
            "rtsps": f"rtsps://127.0.0.1:{server.tls_port}/door",
            "https": f"https://127.0.0.1:{port}/video",
            "snapshot": f"https://127.0.0.1:{port}/snapshot",
        }


@pytest.fixture(params=["rtsps", "https", "snapshot"])
def create_tls_camera(request, tls_urls, certificate_directory):
    return lambda tls_settings: Camera.model_validate(
        {"source": tls_urls[request.param], **tls_settings}, context={"base_directory": certificate_directory}
    )


@pytest.mark.parametrize(
    ("tls_settings", "expected_message"),
    [
        ({}, "not trusted"),
        ({"ca_file": "IP Camera.pem"}, "not trusted"),
        ({"ca_file": "other.pem", "certificate_name": "IP Camera"}, "not trusted"),
        ({"ca_file": "missing.pem"}, "ca_file: cannot read"),
    ],
)
def test_unverified_certificate_is_rejected(create_tls_camera, tls_settings, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_first_frame_size(create_tls_camera(tls_settings))


@pytest.mark.parametrize(
    "tls_settings",
    [{"ca_file": "IP Camera.pem", "certificate_name": "IP Camera"}, {"check_certificate": False}],
)
def test_certificate_is_accepted_if_trusted_or_unchecked(create_tls_camera, tls_settings):
    assert read_first_frame_size(create_tls_camera(tls_settings)) == FRAME_SIZE_WH


def test_system_ca_bundle_is_trusted(tls_urls, certificate_directory, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate_directory / "IP Camera.pem"))
    assert (
        read_first_frame_size(Camera(source=tls_urls["rtsps"], certificate_name="IP Camera")) == FRAME_SIZE_WH
    )


def test_ca_bundle_is_found_if_only_the_ca_directory_is_configured(
    tls_urls, certificate_directory, directory, monkeypatch
):
    shutil.copy(certificate_directory / "IP Camera.pem", directory / "ca-certificates.crt")
    monkeypatch.setenv("SSL_CERT_FILE", str(directory / "missing.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(directory))
    assert ssl.get_default_verify_paths().cafile is None
    assert (
        read_first_frame_size(Camera(source=tls_urls["rtsps"], certificate_name="IP Camera")) == FRAME_SIZE_WH
    )


@pytest.mark.parametrize("path", ["video", "snapshot"])
def test_http_proxy_from_the_environment_receives_no_connection(cli, path):
    with serve_http_camera(FRAMES, "admin:s3cret") as port, socket.create_server(("127.0.0.1", 0)) as proxy:
        cli.environment |= {"http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}", "no_proxy": ""}
        source = f"http://admin:s3cret@127.0.0.1:{port}/{path}"
        assert "mjpeg, 640x360" in cli("doctor", "--seconds", 1, "--camera", source).stdout
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_credentials_that_ffmpeg_would_truncate_are_rejected(rtsp_server, clip):
    longest_password = "x" * 121
    rtsp_server.start("admin", longest_password)
    rtsp_server.publish_clip(clip)
    url = rtsp_server.get_url()
    assert (
        read_first_frame_size(Camera(source=url, username="admin", password=longest_password))
        == FRAME_SIZE_WH
    )
    with pytest.raises(InputError, match="over the limit"):
        read_first_frame_size(Camera(source=url, username="admin", password=longest_password + "x"))


@pytest.mark.parametrize(
    ("filename", "content"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_playlist_is_rejected(directory, filename, content):
    encode_clip(directory / "other.ts", FRAMES)
    (directory / filename).write_text(content)
    with pytest.raises(InputError, match=r"^unsupported container format$"):
        read_first_frame_size(directory / filename)


def test_metadata_with_invalid_utf_8_is_accepted(directory):
    path = directory / "titled.mkv"
    with av.open(path, "w") as target, av.open(encode_clip(directory / "clip.ts", FRAMES)) as source:
        target.metadata["title"] = "Tuer"
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in list(source.demux(video=0))[:-1]:
            packet.stream = stream
            target.mux(packet)
    data = path.read_bytes()
    assert b"Tuer" in data
    path.write_bytes(data.replace(b"Tuer", b"T\xfcr "))
    assert read_first_frame_size(path) == FRAME_SIZE_WH
