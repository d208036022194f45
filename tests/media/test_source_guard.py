"""The guard of stored cameras. Every test runs in a network namespace with no route to another network."""

import itertools
import re
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.application.camera_edit import build_stored_camera
from facestream.core.errors import InputError
from facestream.media.live_stream import StreamTimeouts
from facestream.media.rtsp_relay import LocationHeaderFilter
from facestream.media.video_reader import VideoReader
from facestream.settings.cameras import Camera
from tests.support.cameras import decode_clip, encode_clip, serve_http, serve_http_camera
from tests.support.certificates import create_self_signed_certificate
from tests.support.network import VirtualNetwork
from tests.support.rtsp import RtspServer
from tests.support.rtsp_proxy import RtspProxy
from tests.support.system import TIMEOUT_S, require_program, wait_until

LINK_LOCAL_ADDRESS = "169.254.169.254"
LONG_TIMEOUTS = StreamTimeouts(TIMEOUT_S, TIMEOUT_S, TIMEOUT_S)


@pytest.fixture(scope="module", autouse=True)
def _enter_namespace():
    with VirtualNetwork() as network:
        address, prefix = network.add_host()
        command = [*prefix, require_program("ip"), "address", "add", LINK_LOCAL_ADDRESS, "dev", "lo"]
        subprocess.run(command, check=True)
        with network.enter_host(address):
            yield


@pytest.fixture
def link_local_server():
    with socket.create_server((LINK_LOCAL_ADDRESS, 0)) as server:
        yield server


@pytest.fixture
def dns_records(monkeypatch):
    """The addresses of `camera.test`. Only Python can resolve it, so FFmpeg fails if it is given the name."""
    addresses, get_address_info = [], socket.getaddrinfo

    def resolve_name(host, *arguments, **options):
        if host != "camera.test" or options.get("flags") == socket.AI_NUMERICHOST:
            return get_address_info(host, *arguments, **options)
        return [item for address in addresses for item in get_address_info(address, *arguments, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve_name)
    return addresses


@pytest.fixture(scope="module")
def frames(clip):
    return decode_clip(clip)[:25]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return create_self_signed_certificate(tmp_path_factory.mktemp("certificate"), "camera.test")


@pytest.fixture(scope="module")
def rtsp_server(_enter_namespace, tmp_path_factory, frames, certificate):
    directory = tmp_path_factory.mktemp("rtsp")
    with RtspServer(directory) as server:
        server.start("viewer", "p@ss/1", certificate, udp=True)
        server.publish_clip(encode_clip(directory / "clip.ts", frames))
        yield server


def has_connection(server):
    return bool(select.select([server], [], [], 0)[0])


def read_frames(source, timeouts=LONG_TIMEOUTS, **values):
    with VideoReader(build_stored_camera("door", {"source": source, **values}, None), timeouts) as reader:
        assert len(list(itertools.islice(reader.decode_frames(), 3))) == 3


def open_without_guard(url):
    with pytest.raises(InputError):
        VideoReader(Camera(source=url), StreamTimeouts(open_s=0.5))


@contextmanager
def serve_rtsp_response(response, tls_context=None):
    """Yield the URL of a server that answers the first request of each connection with `response`."""

    def handle_connection(connection, *_):
        with (
            suppress(OSError),
            tls_context.wrap_socket(connection, True) if tls_context else connection as connection,
        ):
            connection.recv(65536)
            connection.sendall(response)

    with socketserver.TCPServer(("127.0.0.1", 0), handle_connection) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"rtsp://127.0.0.1:{server.server_address[1]}/door"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    "template",
    [
        b"RTSP/1.0 302 Moved\r\nCSeq: 1\r\nLocation: %b\r\n\r\n",
        b"$\0\0\1xRTSP/1.0 301 Moved\r\nCSeq: 1\r\n$\0\0\1xlOc\raTion:%b\r\n\r\n",
        b"RTSP/1.0 +0307 Moved\nCSeq: 1\nLocation: %b\n\n",
    ],
    ids=["plain", "interleaved", "signed"],
)
def test_rtsp_redirect_is_not_followed(link_local_server, template):
    location = b"rtsp://%b:%d/" % (LINK_LOCAL_ADDRESS.encode(), link_local_server.getsockname()[1])
    with serve_rtsp_response(template % location) as url:
        with pytest.raises(InputError, match="redirects" if template.startswith(b"RTSP/1.0 3") else None):
            read_frames(url)
        assert not has_connection(link_local_server)
        # The control: without the guard, FFmpeg follows this response.
        wait_until(lambda: open_without_guard(url) or has_connection(link_local_server))


@given(
    st.lists(st.sampled_from([b"Loc", b"ation", b"LOCATION", b":", b"\r", b"\n", b"x"])), st.integers(1, 20)
)
def test_location_filter_is_independent_of_chunk_boundaries(parts, chunk_length):
    data, location_filter = b"".join(parts), LocationHeaderFilter()
    chunks = [data[offset : offset + chunk_length] for offset in range(0, len(data), chunk_length)]
    pattern = b"(?i)(%b):" % b"".join(b"%c\r*" % letter for letter in b"location")
    assert b"".join(map(location_filter.filter_chunk, chunks)) == re.sub(pattern, rb"\1_", data)


@pytest.mark.parametrize("is_second_request", [False, True])
def test_http_redirect_is_not_followed(link_local_server, clip, is_second_request):
    """FFmpeg requests an MP4 a second time, by itself."""
    bodies = [clip.read_bytes()] * is_second_request

    def handle_get(request):
        if bodies:
            return request.send_body(bodies.pop(), "video/mp4")
        location = f"http://{LINK_LOCAL_ADDRESS}:{link_local_server.getsockname()[1]}/"
        return request.send_headers(302, {"Location": location, "Content-Length": 0})

    with serve_http(handle_get) as port, pytest.raises(InputError, match="redirect"):
        read_frames(f"http://127.0.0.1:{port}/video")
    assert not has_connection(link_local_server)


@pytest.mark.parametrize(
    "template",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{url}\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\nfile:{path}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile {path}\n",
    ],
)
def test_playlist_is_not_followed(link_local_server, clip, template):
    body = template.format(
        url=f"http://{LINK_LOCAL_ADDRESS}:{link_local_server.getsockname()[1]}/a.ts", path=clip
    )
    with (
        serve_http(lambda request: request.send_body(body.encode(), "application/x-mpegurl")) as port,
        pytest.raises(InputError),
    ):
        read_frames(f"http://127.0.0.1:{port}/list.m3u8")
    assert not has_connection(link_local_server)


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "http", "https"])
@pytest.mark.parametrize("addresses", [[LINK_LOCAL_ADDRESS], ["127.0.0.1", f"::ffff:{LINK_LOCAL_ADDRESS}"]])
def test_name_of_a_link_local_address_is_refused(link_local_server, dns_records, scheme, addresses):
    dns_records += addresses
    with pytest.raises(InputError, match=r"^the host is a link-local address"):
        read_frames(f"{scheme}://camera.test:{link_local_server.getsockname()[1]}/")
    assert not has_connection(link_local_server)


def test_resolution_error_does_not_name_the_host(monkeypatch):
    """The message becomes the camera's `reason`, which every role can read."""

    def fail_resolution(*_, **__):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", fail_resolution)
    with pytest.raises(InputError, match=r"^cannot resolve the host name$"):
        read_frames("rtsp://camera.test/")


def test_snapshot_polling_keeps_the_checked_address(dns_records, frames):
    dns_records += ["127.0.0.2", "127.0.0.1"]  # The first refuses connections.
    with serve_http_camera(frames, "viewer:p@ss/1") as port:
        camera = build_stored_camera(
            "door", {"source": f"http://viewer:p@ss/1@camera.test:{port}/snapshot"}, None
        )
        with VideoReader(camera, LONG_TIMEOUTS) as reader:
            dns_records[:] = [LINK_LOCAL_ADDRESS]
            assert len(list(itertools.islice(reader.decode_frames(), 3))) == 3
        with pytest.raises(InputError, match="link-local"):
            VideoReader(camera)


def test_https_camera_is_verified_and_addressed_by_its_name(dns_records, certificate, frames, tmp_path):
    dns_records.append("127.0.0.1")
    hosts, body = set(), encode_clip(tmp_path / "clip.ts", frames).read_bytes()

    def handle_get(request):
        hosts.add(request.headers["Host"])
        request.send_body(body, "video/mp2t")

    with serve_http(handle_get, certificate) as port:
        url = f"https://camera.test:{port}/video"
        with pytest.raises(InputError, match="not trusted"):
            read_frames(url)
        with pytest.raises(InputError, match="not trusted"):
            read_frames(url, ca_certificate=certificate[0].read_text(), certificate_name="other.test")
        assert hosts == set()
        read_frames(url, ca_certificate=certificate[0].read_text())
    assert hosts == {f"camera.test:{port}"}


def test_rtsp_relay_carries_video_and_ends_with_its_reader(rtsp_server, dns_records, certificate):
    dns_records.append("127.0.0.1")
    login = {"username": "viewer", "password": "p@ss/1"}
    read_frames(f"rtsp://camera.test:{rtsp_server.port}/door", **login)
    tls_url = f"rtsps://camera.test:{rtsp_server.tls_port}/door"
    read_frames(tls_url, **login, ca_certificate=certificate[0].read_text())
    read_frames(tls_url, **login, check_certificate=False)
    for values in ({}, {"ca_certificate": certificate[0].read_text(), "certificate_name": "other.test"}):
        with pytest.raises(InputError, match="not trusted") as error:
            read_frames(tls_url, **login, **values)
        assert ".test" not in str(error.value)
    with pytest.raises(InputError, match="401"):
        read_frames(rtsp_server.get_url())
    with pytest.raises(InputError, match="over the limit"):
        read_frames(rtsp_server.get_url(), password="x" * 200)
    wait_until(lambda: all(thread.name != "rtsp-relay" for thread in threading.enumerate()))


def test_rtsps_camera_with_only_rsa_key_exchange_is_reached(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("AES256-GCM-SHA384")
    values = {"ca_certificate": certificate[0].read_text(), "certificate_name": "camera.test"}
    with (
        serve_rtsp_response(b"RTSP/1.0 404 Not Found\r\nCSeq: 1\r\n\r\n", context) as url,
        pytest.raises(InputError, match="404"),
    ):
        read_frames(url.replace("rtsp:", "rtsps:"), **values)


def test_camera_with_absolute_control_urls_is_read_through_the_relay(rtsp_server, link_local_server):
    """Many cameras name their own address in Content-Base, and so in the URL of each later request."""
    authority = b"%b:%d" % (LINK_LOCAL_ADDRESS.encode(), link_local_server.getsockname()[1])
    with RtspProxy(rtsp_server, content_base_authority=authority) as proxy:
        read_frames(proxy.get_url(), username="viewer", password="p@ss/1")
    assert any(request.startswith(b"PLAY rtsp://%b/" % authority) for request in proxy.requests)
    assert not has_connection(link_local_server)


def test_stored_camera_never_falls_back_to_udp(rtsp_server):
    with RtspProxy(rtsp_server, tcp_setup_response=b"461 Unsupported Transport") as proxy:
        with pytest.raises(InputError, match="only a camera in the configuration file can use UDP"):
            read_frames(proxy.get_url(), username="viewer", password="p@ss/1")
        assert all(b"RTP/AVP/TCP" in request for request in proxy.requests if request.startswith(b"SETUP"))
