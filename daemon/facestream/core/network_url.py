"""A strictly parsed camera URL, and the part of it that can be shown without disclosing a credential."""

import ipaddress
import re
from typing import NamedTuple
from urllib.parse import quote

from facestream.core.address_guard import ForbiddenAddressError, validate_host
from facestream.core.urls import STREAM_SCHEMES, split_credentials

REDACTION_MARK = "…"
# FFmpeg silently truncates a longer RTSP path.
MAX_PATH_LENGTH = 1000
DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}

_URL_PATTERN = re.compile(
    rf"(?ai)({'|'.join(STREAM_SCHEMES)})://(\[[0-9a-f:.]+\]|[\w.-]{{1,253}})(?::([0-9]{{1,5}}))?([/?].*)?",
    re.S,
)
# Some cameras take a password or a token in the path or the query, under any key or none. So a path is shown
# only as far as it consists of these words and of numbers with up to three digits.
_PUBLIC_WORDS = (
    "amp api av avc axis bin cam camera cgi ch channel channels default flv h hd hevc high image isapi jpeg "
    "jpg live low main media mjpeg mjpg mp onvif picture preview profile realmonitor sd sdp snap snapshot "
    "stream streaming sub subtype true unicast video"
)
_PUBLIC_PART_PATTERN = re.compile(
    rf"(?i)[/?&;](?:(?:{'|'.join(sorted(_PUBLIC_WORDS.split(), key=len, reverse=True))})"
    r"|[0-9]{1,3}(?![0-9])|[_.=-])*+(?=[/?&;]|\Z)"
)


class NetworkUrl(NamedTuple):
    scheme: str
    host: str
    """In lower case, and without the brackets of an IPv6 address."""
    explicit_port: int | None
    path: str
    """Includes the query. It is empty, or starts with a slash or a question mark."""

    @property
    def port(self) -> int:
        return self.explicit_port or DEFAULT_PORTS[self.scheme]

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.explicit_port}" if self.explicit_port else host

    @property
    def origin(self) -> tuple[str, str, int]:
        return self.scheme, self.host, self.port

    def format_url(self, username: str | None = None, password: str | None = None) -> str:
        userinfo = f"{quote(username or '', safe='')}:{quote(password or '', safe='')}@"
        return f"{self.scheme}://{userinfo if username or password else ''}{self.authority}{self.path}"


def parse_allowed_url(url: str) -> NetworkUrl:
    """Parse `url`, which has no userinfo, and check its host with `validate_host`.

    Raise a `ValueError` whose message completes a sentence about the URL, and does not quote it.
    """
    if not (parts := _match_url(url)):
        schemes = ", ".join(f"{scheme}://" for scheme in STREAM_SCHEMES)
        raise ValueError(f"is not the URL of a network camera (allowed: {schemes}, followed by a host)")
    if parts.explicit_port is not None and not 0 < parts.explicit_port < 65536:
        raise ValueError("has an invalid port (allowed: 1 to 65535)")
    if ":" in parts.host:
        try:
            ipaddress.IPv6Address(parts.host)
        except ValueError:
            raise ValueError("has an invalid IPv6 address") from None
    if not parts.path.isprintable() or " " in parts.path:
        raise ValueError("contains a space or a control character; write a space as %20")
    if len(parts.path.encode()) > MAX_PATH_LENGTH:
        raise ValueError(f"has a path over the limit of {MAX_PATH_LENGTH} bytes")
    try:
        validate_host(parts.host)
    except ForbiddenAddressError as error:
        raise ValueError(f"has a host that {error}") from None
    return parts


def redact_camera_url(url: str) -> str:
    """Return `url` without userinfo, and with `REDACTION_MARK` from where its path may contain a secret."""
    if not (parts := _match_url(split_credentials(url)[0])):
        return f"{url.partition('://')[0]}://{REDACTION_MARK}"
    public_length = 0
    while match := _PUBLIC_PART_PATTERN.match(parts.path, public_length):
        public_length = match.end()
    if public_length < len(parts.path):
        parts = parts._replace(path=parts.path[: public_length + 1] + REDACTION_MARK)
    return parts.format_url()


def _match_url(url: str) -> NetworkUrl | None:
    if not (match := _URL_PATTERN.fullmatch(url)):
        return None
    scheme, host, port, path = match.groups()
    return NetworkUrl(scheme.lower(), host.strip("[]").lower(), int(port) if port else None, path or "")
