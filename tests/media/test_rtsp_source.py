"""RTSP cameras that start late, stall, refuse TCP or refuse the login."""

import pytest

from facestream.core.errors import InputError
from facestream.media.demo_data import FRAME_SIZE_WH, compose_frame
from facestream.media.ffmpeg_errors import AuthenticationError
from facestream.media.live_stream import StreamTimeouts
from facestream.media.video_reader import VideoReader
from facestream.settings.cameras import Camera
from tests.support.cameras import encode_clip
from tests.support.rtsp import RtspServer
from tests.support.rtsp_proxy import RtspProxy
from tests.support.system import TIMEOUT_S


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rtsp")
    with RtspServer(directory) as rtsp_server:
        rtsp_server.start(udp=True)
        rtsp_server.publish_clip(encode_clip(directory / "clip.ts", [compose_frame([])] * 3))
        yield rtsp_server


@pytest.mark.parametrize(
    "tcp_setup_response",
    [
        b"461 Unsupported Transport",
        b"400 Bad Request",
        b"500 Internal Server Error",
        b"200 OK\r\nSession: 1\r\nTransport: RTP/AVP;unicast;client_port=2-3;server_port=4-5",
    ],
)
def test_udp_is_used_if_tcp_is_refused(server, tcp_setup_response):
    with (
        RtspProxy(server, tcp_setup_response=tcp_setup_response) as proxy,
        VideoReader(Camera(source=proxy.get_url())) as reader,
    ):
        assert next(reader.decode_frames()).image.size_wh == FRAME_SIZE_WH


@pytest.mark.parametrize("tcp_setup_response", [b"401 Unauthorized", b"403 Forbidden"])
def test_udp_is_not_tried_after_a_refused_login(server, tcp_setup_response):
    with (
        RtspProxy(server, tcp_setup_response=tcp_setup_response) as proxy,
        pytest.raises(AuthenticationError),
    ):
        VideoReader(Camera(source=proxy.get_url()))
    assert sum(request.startswith(b"DESCRIBE") for request in proxy.requests) == 1


def test_stall_after_the_first_packet_is_reported_after_the_read_timeout(server):
    with (
        RtspProxy(server) as proxy,
        VideoReader(Camera(source=proxy.get_url()), StreamTimeouts(TIMEOUT_S, TIMEOUT_S, 0.5)) as reader,
    ):
        packets = reader.read_packets()
        next(packets)
        proxy.is_stalled = True
        with pytest.raises(InputError, match=r"^no data for 0.5 s$"):
            list(packets)
