"""Querying an ONVIF device for the main stream and the substream of each of its video sources."""

import re
from collections import defaultdict
from contextlib import closing, suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from facestream.core.errors import InputError
from facestream.core.network_url import NetworkUrl, parse_allowed_url
from facestream.core.urls import split_credentials
from facestream.media.onvif.discovery import sanitize_label
from facestream.media.onvif.session import OnvifSession, OperationFailedError
from facestream.media.onvif.types import OnvifChannel, OnvifLogin, OnvifStream
from facestream.settings.stored_camera import PASSWORD_PLACEHOLDER

MAX_CHANNEL_COUNT = 128
# A smaller substream, such as a thumbnail, shows too little of a distant face to wake the camera.
MIN_SUBSTREAM_WIDTH_PX = 320
# In order of preference: only Media2 can describe an H.265 profile.
_MEDIA_SERVICES = {
    "http://www.onvif.org/ver20/media/wsdl": "media2",
    "http://www.onvif.org/ver10/media/wsdl": "media",
}
_RTSP_STREAM_SETUP = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}


class _MediaService(NamedTuple):
    name: str
    url: NetworkUrl


class _Profile(NamedTuple):
    token: str
    name: str
    encoding: str
    width: int
    height: int


def query_channels(login: OnvifLogin) -> list[OnvifChannel]:
    """Return the channels of the device at `login.address`, or raise `InputError`."""
    last_error = InputError("the device has no media profile with video")
    with closing(OnvifSession(login)) as session:
        try:
            # Some devices advertise Media2, but implement only Media.
            for service in _list_media_services(session):
                try:
                    if channels := _query_service_channels(session, service, login.password):
                        return channels
                except OperationFailedError as error:
                    last_error = error
        except AttributeError, TypeError:
            raise InputError("the device's ONVIF response lacks a required element") from None
    raise last_error


def rebase_reported_url(reported_url: str, device_url: NetworkUrl) -> NetworkUrl:
    """Return `reported_url` without userinfo, and on the host of `device_url`, which alone gets the login.

    This also corrects the private address that a device behind NAT reports.
    """
    url = split_credentials(reported_url.strip())[0].replace(" ", "%20")
    url = re.sub(r"://(?:\[.*?\]|[^/?:]*)", "://host", url, count=1)
    try:
        return parse_allowed_url(url)._replace(host=device_url.host)
    except ValueError as error:
        raise InputError(f"the device reports an address that {error}") from None


def _list_media_services(session: OnvifSession) -> list[_MediaService]:
    device_url, addresses = session.device_url, {}
    with suppress(OperationFailedError):  # Devices before ONVIF 2.0 lack this operation.
        services = session.call_operation("devicemgmt", device_url, "GetServices", IncludeCapability=False)
        addresses = {service.Namespace: service.XAddr for service in services or ()}
    media_services = [
        _MediaService(name, _rebase_service_url(address, device_url))
        for namespace, name in _MEDIA_SERVICES.items()
        if (address := addresses.get(namespace))
    ]
    if media_services:
        return media_services
    capabilities = session.call_operation("devicemgmt", device_url, "GetCapabilities", Category=["Media"])
    if not capabilities.Media:
        raise InputError("the device has no ONVIF media service")
    return [_MediaService("media", _rebase_service_url(capabilities.Media.XAddr, device_url))]


def _rebase_service_url(reported_url: str, device_url: NetworkUrl) -> NetworkUrl:
    """The reported port applies only if the scheme and the host are those that the operator chose."""
    url = rebase_reported_url(reported_url, device_url)
    is_same_server = url.scheme == device_url.scheme and reported_url.strip() == url.format_url()
    return url if is_same_server else device_url._replace(path=url.path)


def _query_service_channels(
    session: OnvifSession, service: _MediaService, password: str
) -> list[OnvifChannel]:
    """Omit a channel without a main stream, as a recorder's unused input is, unless none has one."""
    channels, last_error = [], None
    for profiles in _list_profiles_by_source(session, service)[:MAX_CHANNEL_COUNT]:
        try:
            channels.append(_describe_channel(session, service, profiles, password))
        except OperationFailedError as error:
            last_error = error
    if last_error and not channels:
        raise last_error
    return channels


def _list_profiles_by_source(session: OnvifSession, service: _MediaService) -> list[list[_Profile]]:
    is_media2 = service.name == "media2"
    arguments: dict[str, Any] = {"Type": ["VideoSource", "VideoEncoder"]} if is_media2 else {}
    profiles_by_source = defaultdict(list)
    for item in session.call_operation(*service, "GetProfiles", **arguments) or ():
        if is_media2:
            source = item.Configurations and item.Configurations.VideoSource
            encoder = item.Configurations and item.Configurations.VideoEncoder
        else:
            source, encoder = item.VideoSourceConfiguration, item.VideoEncoderConfiguration
        if source and encoder and (size := encoder.Resolution):
            labels = (sanitize_label(text or "") for text in (item.Name, encoder.Encoding))
            profile = _Profile(item.token, next(labels), next(labels), int(size.Width), int(size.Height))
            profiles_by_source[source.SourceToken].append(profile)
    return list(profiles_by_source.values())


def _describe_channel(
    session: OnvifSession, service: _MediaService, profiles: list[_Profile], password: str
) -> OnvifChannel:
    """The main stream is the largest, and the substream the smallest usable."""

    def query_stream(profile: _Profile) -> OnvifStream:
        url = rebase_reported_url(_query_stream_uri(session, service, profile.token), session.device_url)
        url = url._replace(path=_replace_password(url.path, password))
        return OnvifStream(url.format_url(), profile.encoding, profile.width, profile.height)

    # JPEG takes several times the bit rate, and RTP cannot describe an image over 2040 pixels wide.
    profiles = [profile for profile in profiles if profile.encoding != "JPEG"] or profiles
    main = max(profiles, key=lambda profile: profile.width * profile.height)
    smaller_profiles = [item for item in profiles if MIN_SUBSTREAM_WIDTH_PX <= item.width < main.width]
    main_stream, substream = query_stream(main), None
    if smaller_profiles:
        with suppress(OperationFailedError):
            substream = query_stream(min(smaller_profiles, key=lambda profile: profile.width))
    return OnvifChannel(main.name, main_stream, substream)


def _query_stream_uri(session: OnvifSession, service: _MediaService, profile_token: str) -> str:
    if service.name == "media2":
        return session.call_operation(*service, "GetStreamUri", Protocol="RTSP", ProfileToken=profile_token)
    arguments = {"StreamSetup": _RTSP_STREAM_SETUP, "ProfileToken": profile_token}
    return session.call_operation(*service, "GetStreamUri", **arguments).Uri


def _replace_password(path: str, password: str) -> str:
    """Some cameras put the password in the path or the query of their stream URIs."""
    spellings = "|".join(map(re.escape, (password, quote(password, safe=""))))
    return re.sub(rf"(?<==)(?:{spellings})(?![^&;_/.?])", PASSWORD_PLACEHOLDER, path) if password else path
