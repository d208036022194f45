"""What all live sources share: FFmpeg's network and TLS options, and the timeouts between packets."""

import os
import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import av

from facestream.core.errors import InputError
from facestream.media.ffmpeg_errors import SourceTimeoutError, translate_ffmpeg_errors
from facestream.settings.cameras import Camera

# FFmpeg would send a camera's credentials to this proxy, and its RTSP client has no option to disable that.
os.environ.pop("http_proxy", None)

# The names of the CA bundle in the certificate directory of Debian and of Fedora.
_CA_BUNDLE_FILENAMES = ("ca-certificates.crt", "ca-bundle.crt")
_SYSTEM_CA_DIRECTORY = "/etc/ssl/certs"

type Packet = av.Packet[Any]


@dataclass(frozen=True)
class StreamTimeouts:
    open_s: float = 5.0
    """For the RTSP handshake, and for opening a device."""
    first_packet_s: float = 15.0
    """From the start of a connection. Some cameras start their encoder only on request."""
    read_s: float = 5.0
    """Between later packets. It bounds how long a stall goes unreported."""


DEFAULT_STREAM_TIMEOUTS = StreamTimeouts()


class NetworkTarget(NamedTuple):
    """The arguments with which FFmpeg connects to a camera."""

    url: str
    """It may contain the password, so never print or log it."""
    options: dict[str, str]


def build_network_target(camera: Camera) -> NetworkTarget:
    return NetworkTarget(camera.reveal_address(), build_network_options(camera))


def build_network_options(camera: Camera) -> dict[str, str]:
    """Return FFmpeg's options for a URL. Those for TLS are explicit, as the defaults vary by version."""
    if camera.ca_file and not os.access(camera.ca_file, os.R_OK):
        raise InputError(f"ca_file: cannot read {camera.ca_file}")
    options = {
        # A redirect could make FFmpeg connect to other hosts.
        "max_redirects": 0,
        "tls_verify": int(camera.check_certificate),
        "ca_file": camera.ca_file or find_system_ca_file(),
        "verifyhost": camera.certificate_name,
    }
    return {name: str(value) for name, value in options.items() if value is not None}


def find_system_ca_file() -> Path | None:
    """Return the system's CA bundle. FFmpeg needs a file, but some interpreters set only a directory."""
    defaults = ssl.get_default_verify_paths()
    if defaults.cafile:
        return Path(defaults.cafile)
    directories = filter(None, (defaults.capath, _SYSTEM_CA_DIRECTORY))
    paths = (Path(directory, filename) for directory in directories for filename in _CA_BUNDLE_FILENAMES)
    return next(filter(Path.is_file, paths), None)


def demux_live_stream(stream: av.stream.Stream, read_timeout_s: float) -> Iterator[Packet]:
    """Yield the packets of `stream`, whose container was opened with `read_timeout_s`."""
    assert isinstance(stream.container, av.container.InputContainer)
    with translate_ffmpeg_errors(read_timeout_s):
        read_start_time = time.monotonic()
        for packet in stream.container.demux(stream):
            # On a timeout, FFmpeg returns its buffered packet and would then restart the timeout.
            if time.monotonic() - read_start_time >= read_timeout_s:
                raise SourceTimeoutError(read_timeout_s)
            yield packet
            read_start_time = time.monotonic()
