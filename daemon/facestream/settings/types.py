"""Annotated types of setting values. A validator's error message completes a sentence about the value."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit
lazy import zoneinfo

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationInfo

# Excludes the slash, which terminates the camera name in a topic.
CAMERA_NAME_PATTERN = r"\w[\w .-]{0,63}"


def resolve_config_path(path: Path | str, info: ValidationInfo) -> Path:
    """Expand `~` in `path`, and resolve it against the `base_directory` of the validation context."""
    try:
        return ((info.context or {}).get("base_directory", Path()) / Path(path).expanduser()).absolute()
    except RuntimeError:
        raise ValueError("starts with the home directory of a user who does not exist") from None


def _resolve_credential_path(path: Path, info: ValidationInfo) -> Path:
    """Resolve a relative `path` to the systemd credential of that name if one exists, else as a config path.

    systemd names a credential that it loads from a directory DIRECTORY_FILENAME.
    """
    credentials_directory = os.environ.get("CREDENTIALS_DIRECTORY")
    if credentials_directory and not path.is_absolute():
        credential_path = Path(credentials_directory, "_".join(path.parts))
        if os.access(credential_path, os.F_OK):
            return credential_path
    return resolve_config_path(path, info)


def _create_pattern_validator(pattern: str, error_message: str) -> AfterValidator:
    def validate_text(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(error_message)
        return text

    return AfterValidator(validate_text)


def _validate_http_url(secret_url: SecretStr) -> SecretStr:
    url = secret_url.get_secret_value()
    with suppress(ValueError):  # The exception's message would quote part of the URL.
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return secret_url
    raise ValueError("is not an http:// or https:// URL")


def _is_address_with_port(prefix_pattern: str, address: str) -> bool:
    """Return True if `address` consists of `prefix_pattern`, a colon and a port from 1 to 65535."""
    match = re.fullmatch(rf"{prefix_pattern}:([0-9]{{1,5}})", address)
    return bool(match and 0 < int(match[1]) < 65536)


def _validate_host_and_port(address: str) -> str:
    if not _is_address_with_port(r"(?:\[[0-9a-fA-F:]+\]|[\w.-]+)", address):
        raise ValueError("is not HOST:PORT (such as 127.0.0.1:8742)")
    return address


def _validate_endpoint(address: str) -> str:
    # The port is checked here, because ZeroMQ would reduce it modulo 65536.
    is_tcp_endpoint = _is_address_with_port(r"tcp://(?:\[[0-9a-fA-F:]+\]|[\w.*-]+)", address)
    if not (is_tcp_endpoint or re.fullmatch(r"ipc://[^@*].*", address)):
        raise ValueError("is not a ZeroMQ endpoint (allowed: ipc:///PATH or tcp://HOST:PORT)")
    return address


def _parse_probability(value: Any) -> Any:
    """Convert the notations "1 in 1,000", "1/1000" and "0.1%" to a float. Return other values unchanged."""
    if match := re.fullmatch(r"1\s*(?:in|/)\s*([1-9]\d{0,2}(?:[, _]\d{3})+|[1-9]\d*)", str(value)):
        return 1 / int(re.sub(r"\D", "", match[1]))
    if match := re.fullmatch(r"(\d*\.?\d+)\s*%", str(value)):
        return float(match[1]) / 100
    return value


def _normalize_rotation(degrees: int) -> int:
    if degrees % 90:
        raise ValueError("is not a multiple of 90 degrees (allowed: 0, 90, 180, 270)")
    return degrees % 360


def _parse_aspect_ratio(value: Any) -> Any:
    """Convert the notations "16:9" and "16/9" to a float. Return other values unchanged."""
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"([0-9]*\.?[0-9]+)(?:\s*[:/]\s*([0-9]*\.?[0-9]+))?", value)
    if not match or not float(match[2] or 1):
        raise ValueError("is not WIDTH:HEIGHT (such as 16:9)")
    return float(match[1]) / float(match[2] or 1)


def _validate_time_zone(name: str) -> str:
    with suppress(zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return zoneinfo.ZoneInfo(name).key
    raise ValueError("is not a time zone (such as Europe/London or America/New_York)")


ConfigPath = Annotated[Path, AfterValidator(resolve_config_path)]
CredentialPath = Annotated[Path, AfterValidator(_resolve_credential_path)]
HostName = Annotated[
    str,
    _create_pattern_validator(r"[\w.:-]+", "is not a host name (such as nvr.example.org, with no scheme)"),
]
Topic = Annotated[
    str,
    _create_pattern_validator(
        r"(?a)[\w-]+(/[\w-]+)*", "is not a topic (allowed: letters, digits, _ and -, with / between levels)"
    ),
]
WebhookName = Annotated[
    str,
    _create_pattern_validator(
        r"[\w .-]{1,64}", "is not a webhook name (allowed: up to 64 letters, digits, spaces and _ . -)"
    ),
]
RuleName = Annotated[
    str,
    _create_pattern_validator(
        CAMERA_NAME_PATTERN, "is not a rule name (allowed: up to 64 letters, digits, spaces and _ . -)"
    ),
]
TimeZoneName = Annotated[str, AfterValidator(_validate_time_zone)]
Device = Annotated[
    str,
    _create_pattern_validator(r"(?i)CPU|[GN]PU(\.\d+)?", "is not a device (allowed: CPU, GPU, GPU.1, NPU)"),
    AfterValidator(str.upper),
]
CameraName = Annotated[
    str,
    _create_pattern_validator(
        CAMERA_NAME_PATTERN, "is not a camera name (allowed: up to 64 letters, digits, spaces and _ . -)"
    ),
]
Endpoint = Annotated[str, AfterValidator(_validate_endpoint)]
HttpUrl = Annotated[SecretStr, AfterValidator(_validate_http_url)]
HostAndPort = Annotated[str, AfterValidator(_validate_host_and_port)]
RotationDegrees = Annotated[int, AfterValidator(_normalize_rotation)]
AspectRatio = Annotated[float, Field(ge=0.25, le=4), BeforeValidator(_parse_aspect_ratio)]
TargetFpir = Annotated[float, Field(ge=1e-9, le=0.1), BeforeValidator(_parse_probability)]

STRING_TO_LIST_VALIDATOR = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
LOWERCASE_VALIDATOR = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
