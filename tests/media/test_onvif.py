"""ONVIF against a stand-in. Every test that opens a socket does so in a network namespace of its own."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.core.errors import InputError
from facestream.core.network_url import parse_allowed_url
from facestream.media.onvif.discovery import discover_devices, parse_probe_matches
from facestream.media.onvif.streams import query_channels, rebase_reported_url
from facestream.media.onvif.transport import MAX_RESPONSE_BYTES
from facestream.media.onvif.types import OnvifChannel, OnvifLogin, OnvifStream
from tests.support.cameras import serve_http
from tests.support.certificates import create_self_signed_certificate
from tests.support.network import VirtualNetwork
from tests.support.onvif_device import PASSWORD, USERNAME, OnvifDevice, build_envelope, build_probe_match


@pytest.fixture(scope="module")
def network():
    with VirtualNetwork() as network:
        yield network


@pytest.fixture(scope="module")
def host(network):
    return network.add_host()[0]


@pytest.fixture(autouse=True)
def _enter_host(network, host):
    with network.enter_host(host):
        yield


def query_device(device, password=PASSWORD):
    return query_channels(OnvifLogin(device.address, USERNAME, password))


@pytest.mark.parametrize("is_legacy", [False, True])
def test_largest_and_smallest_usable_streams_are_selected(host, is_legacy, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    with OnvifDevice(host, is_legacy=is_legacy) as device:
        assert query_device(device) == [
            OnvifChannel(
                "main",
                OnvifStream(f"rtsp://{host}/main", "H264", 1920, 1080),
                OnvifStream(f"rtsp://{host}/sub", "H264", 640, 360),
            )
        ]
    assert device.refused_login_count == 0
    assert PASSWORD.split()[0].encode() not in b"".join(device.requests)
    assert list(tmp_path.iterdir()) == []


def test_recorder_has_a_channel_for_each_video_source(host):
    profiles = [
        ("a", "a1", "H265", 2560, 1440),
        ("b", "b 1", "H264", 704, 576),
        ("a", "a2", "H264", 704, 576),
    ]
    with OnvifDevice(host, profiles=profiles) as device:
        first, second = query_device(device)
    assert (first.source.url, first.substream.url) == (f"rtsp://{host}/a1", f"rtsp://{host}/a2")
    assert (second.source.url, second.substream) == (f"rtsp://{host}/b%201", None)


def list_stream_paths(device):
    return [
        [stream.url.rpartition("/")[2] for stream in (channel.source, channel.substream) if stream]
        for channel in query_device(device)
    ]


@pytest.mark.parametrize(
    ("attribute", "value"),
    [
        ("authentication_fault", (400, "wsse:FailedAuthentication")),
        ("authentication_fault", (500, "wsse:InvalidSecurity")),
        ("authentication_fault", (200, "ter:NotAuthorized")),
        ("clock_element", "tt:LocalDateTime"),
    ],
)
def test_nonconforming_legacy_device_accepts_the_login(host, attribute, value):
    with OnvifDevice(host, is_legacy=True) as device:
        setattr(device, attribute, value)
        assert list_stream_paths(device) == [["main", "sub"]]
        assert device.refused_login_count == 0
        with pytest.raises(InputError, match="refused the login"):
            query_device(device, "wrong")


@pytest.mark.parametrize("media2_profiles", [None, ()], ids=["fault", "empty"])
def test_media_is_used_if_media2_lists_no_profile(host, media2_profiles):
    with OnvifDevice(host) as device:
        device.media2_profiles = media2_profiles
        assert list_stream_paths(device) == [["main", "sub"]]


def test_unavailable_stream_does_not_hide_the_other_streams(host):
    profiles = [(source, f"{source}{size}", "H264", size, size) for source in "abc" for size in (900, 400)]
    with OnvifDevice(host, profiles=profiles) as device:
        device.unavailable_tokens = {"a900", "a400", "b400"}
        assert list_stream_paths(device) == [["b900"], ["c900", "c400"]]
        device.unavailable_tokens = {token for _, token, *_ in profiles}
        with pytest.raises(InputError, match="no valid ONVIF response to GetStreamUri"):
            query_device(device)


def test_jpeg_profile_is_selected_only_without_an_alternative(host):
    profiles = [
        ("a", "large_jpeg", "JPEG", 2592, 1944),
        ("a", "main", "H264", 1920, 1080),
        ("a", "sub", "H264", 640, 360),
        ("a", "small_jpeg", "JPEG", 320, 240),
        ("b", "only_jpeg", "JPEG", 1280, 720),
    ]
    with OnvifDevice(host, profiles=profiles) as device:
        assert list_stream_paths(device) == [["main", "sub"], ["only_jpeg"]]


@pytest.mark.parametrize("is_legacy", [False, True])
def test_wrong_password_is_tried_at_most_twice(host, is_legacy):
    with (
        OnvifDevice(host, is_legacy=is_legacy) as device,
        pytest.raises(InputError, match="refused the login"),
    ):
        query_device(device, "wrong")
    assert 1 <= device.refused_login_count <= 2


def test_reported_addresses_cannot_direct_the_login_to_another_host(host):
    with OnvifDevice(host) as device, OnvifDevice("127.0.0.1") as other_device:
        device.media_url = other_device.media_url
        device.stream_url_template = "rtsp://a:b@169.254.169.254:8554/{token}?password=s3cret%20%26pass&x=1"
        (channel,) = query_device(device)
        assert channel.source.url == f"rtsp://{host}:8554/main?password={{password}}&x=1"
        assert other_device.requests == []
        device.stream_url_template = "file:///etc/passwd"
        with pytest.raises(InputError, match="reports an address that is not the URL of a network camera"):
            query_device(device)


@given(st.sampled_from(["rtsp://", "http://", ""]), st.text("@:/[]?#\\. a1%\n"))
def test_rebased_url_always_has_the_chosen_host(prefix, text):
    try:
        url = rebase_reported_url(prefix + text, parse_allowed_url("http://192.0.2.1"))
    except InputError:
        return
    assert parse_allowed_url(url.format_url()).host == "192.0.2.1"


def test_https_device_needs_a_trusted_certificate(host, tmp_path):
    certificate = create_self_signed_certificate(tmp_path, "IPCamera")
    with OnvifDevice(host, certificate=certificate) as device:
        login = f"https://{device.address}", USERNAME, PASSWORD
        with pytest.raises(InputError, match="certificate"):
            query_channels(OnvifLogin(*login))
        assert device.requests == []
        # The device reports an http:// media service, to which the login must not be downgraded.
        assert query_channels(OnvifLogin(*login, certificate[0].read_text(), "IPCamera"))


@pytest.mark.parametrize(
    ("status_code", "body", "message"),
    [
        (307, b"", "redirects"),
        (200, b"<html>Log in</html>", "no valid ONVIF response"),
        (200, b"x" * (MAX_RESPONSE_BYTES + 1), "over the limit"),
        (
            200,
            b'<!DOCTYPE a [<!ENTITY e SYSTEM "file:///etc/passwd">]>'
            + build_envelope("<tds:GetCapabilitiesResponse>&e;</tds:GetCapabilitiesResponse>"),
            "no valid ONVIF response",
        ),
    ],
    ids=["redirect", "page", "oversized", "entity"],
)
def test_invalid_response_is_reported(status_code, body, message):
    def handle_request(request):
        request.rfile.read(int(request.headers["Content-Length"]))
        request.send_headers(status_code, {"Location": "/other", "Content-Length": len(body)})
        request.wfile.write(body)

    with serve_http(handle_request) as port, pytest.raises(InputError, match=message):
        query_channels(OnvifLogin(f"127.0.0.1:{port}"))


@pytest.mark.parametrize(
    "address", ["169.254.169.254", "http://[fe80::1]/", "rtsp://192.0.2.1", "/etc/passwd"]
)
def test_device_address_is_validated(address):
    with pytest.raises(InputError, match=r"^address: "):
        query_channels(OnvifLogin(address))


def test_probe_match_is_bound_to_its_sender(tmp_path):
    def list_addresses(datagram, sender_address="192.0.2.1"):
        return [device.address for device in parse_probe_matches(datagram, sender_address)]

    assert list_addresses(build_probe_match("http://198.51.100.1:81/a")) == ["http://192.0.2.1:81/a"]
    assert list_addresses(build_probe_match("http://192.0.2.1/a"), "169.254.1.1") == []
    assert list_addresses(build_probe_match("file:///etc/passwd rtsp://192.0.2.1 http://169.254.1.1/")) == []
    assert list_addresses(build_probe_match("http://192.0.2.1/a", "ldap:///printer")) == []
    assert list_addresses(b"\xff<") == []
    (secret_path := tmp_path / "secret").write_text("secret")
    declaration = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret_path.as_uri()}">]>'.encode()
    assert list_addresses(declaration + build_probe_match("http://192.0.2.1/&e;")) == ["http://192.0.2.1/"]


def test_command_discovers_devices_and_lists_streams(network, cli):
    assert discover_devices(0.2) == []
    devices = []
    for is_legacy in (False, True):
        with network.enter_host(address := network.add_host()[0]):
            devices.append(device := cli.enter_context(OnvifDevice(address, is_legacy=is_legacy)))
            device.answer_probes()
    found_devices = json.loads(cli("cameras", "discover", "--json").stdout)
    assert found_devices == [
        {
            "address": f"http://{device.address}/onvif/device_service",
            "name": "Front door",
            "hardware": "<b>X1",
        }
        for device in devices
    ]
    assert [device.requests for device in devices] == [[], []]
    arguments = "cameras", "discover", found_devices[1]["address"], "--username", USERNAME
    output = cli(*arguments, input=f"{PASSWORD}\n", start_new_session=True).stdout
    assert f"  source: rtsp://{address}/main  # H264, 1920x1080\n" in output
    assert devices[0].requests == []
