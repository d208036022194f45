"""Fuzz targets for the replies of ONVIF devices. The replies are replayed without a socket."""

import functools
from unittest import mock

import httpx2
import msgspec
import zeep
from hypothesis import strategies as st

from facestream.core.errors import InputError
from facestream.core.network_url import parse_allowed_url
from facestream.media.onvif import transport
from facestream.media.onvif.discovery import parse_probe_matches
from facestream.media.onvif.streams import query_channels
from facestream.media.onvif.types import OnvifChannel, OnvifLogin
from scripts.fuzz.mutation import mutate_bytes, mutate_xml
from scripts.fuzz.target import FuzzTarget
from tests.support.onvif_device import PASSWORD, USERNAME, OnvifDevice, build_probe_match

DEVICE_HOST = "192.0.2.10"
_CLIENT_CLASS = zeep.Client


def fuzz_probe_matches(datagram):
    devices = list(parse_probe_matches(datagram, DEVICE_HOST))
    assert all(parse_allowed_url(device.address).host == DEVICE_HOST for device in devices)
    msgspec.json.encode(devices)
    return devices


def fuzz_stream_query(replies):
    """Answer each request with the next (status code, WWW-Authenticate, body) of `replies`."""
    remaining_replies = iter(replies)

    def send_reply(_transport, request):
        assert request.url.host == DEVICE_HOST
        status_code, challenge, body = next(remaining_replies, (500, b"", b""))
        headers = [(b"Content-Type", b"application/soap+xml"), (b"WWW-Authenticate", challenge)]
        return httpx2.Response(status_code, headers=headers, stream=httpx2.ByteStream(body))

    with (
        mock.patch.object(httpx2.HTTPTransport, "handle_request", send_reply),
        mock.patch.object(transport, "select_address", lambda host, *_: host),
        mock.patch.object(transport, "create_tls_context", return_value=False),
        mock.patch.object(zeep, "Client", _create_client_with_cached_wsdl),
    ):
        channels = query_channels(OnvifLogin(DEVICE_HOST, USERNAME, PASSWORD))
    # The probe process sends the result to the gateway.
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(channels), type=list[OnvifChannel]) == channels
    for stream in (
        stream for channel in channels for stream in (channel.source, channel.substream) if stream
    ):
        assert parse_allowed_url(stream.url).host == DEVICE_HOST
    return channels


def record_replies(*, is_legacy):
    """Return the replies of a local stand-in device to one query."""
    replies, post_request = [], transport._PinnedHttpTransport.handle_request

    def record_reply(http_transport, request):
        response = post_request(http_transport, request)
        challenge = response.headers.get("WWW-Authenticate", "").encode()
        replies.append((response.status_code, challenge, response.content))
        return response

    with (
        OnvifDevice(is_legacy=is_legacy) as device,
        mock.patch.object(transport._PinnedHttpTransport, "handle_request", record_reply),
        mock.patch.object(zeep, "Client", _create_client_with_cached_wsdl),
    ):
        device.media_url = "http://camera.invalid/onvif/media"
        query_channels(OnvifLogin(device.address, USERNAME, PASSWORD))
    return replies


@st.composite
def mutate_replies(draw, replies):
    index = draw(st.integers(0, len(replies) - 1))
    status_code, challenge, body = replies[index]
    if challenge:
        challenge = draw(mutate_bytes(challenge))
    else:
        body = draw(mutate_xml(body) | mutate_bytes(body))
    return [*replies[:index], (status_code, challenge, body), *replies[index + 1 :]]


_wsdl_documents = {}


def _create_client_with_cached_wsdl(path, **options):
    """Parsing the WSDL files takes far longer than a query."""
    client = _CLIENT_CLASS(_wsdl_documents.get(path, path), **options)
    _wsdl_documents[path] = client.wsdl
    return client


FUZZ_TARGETS = {
    "onvif-discovery": FuzzTarget(
        fuzz_probe_matches,
        lambda: build_probe_match(
            f"http://[2001:db8::1]/onvif http://{DEVICE_HOST}:8000/onvif/device_service"
        ),
        lambda data: mutate_xml(data) | mutate_bytes(data),
    ),
    **{
        name: FuzzTarget(
            fuzz_stream_query,
            functools.partial(record_replies, is_legacy=is_legacy),
            mutate_replies,
            (InputError,),
        )
        for name, is_legacy in (("onvif", False), ("onvif-legacy", True))
    },
}
