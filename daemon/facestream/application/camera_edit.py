"""Validating a camera from a request, and completing it with the stored secrets that the request omits."""

import re
import ssl
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from facestream.core.errors import InputError, SetupError
from facestream.core.network_url import REDACTION_MARK, parse_allowed_url, redact_camera_url
from facestream.core.urls import split_credentials
from facestream.settings.stored_camera import LOCAL_SETTING_NAMES, PASSWORD_PLACEHOLDER, StoredCamera
from facestream.settings.validation import validate_settings

URL_KEYS = ("source", "substream")
LOGIN_KEYS = ("username", "password")


def build_stored_camera(name: str, values: dict[str, Any], previous: StoredCamera | None) -> StoredCamera:
    """Return the camera that `values` describes, in the notation of the YAML file, or raise `InputError`.

    A URL that equals the redacted one of `previous` stands for the complete one. A missing or empty
    `username` or `password` keeps its value in `previous`, and None removes it.
    """
    values = dict(values)
    for key in LOCAL_SETTING_NAMES:
        if values.pop(key, None):
            raise InputError(f"{key}: is allowed only in the configuration file")
    ca_certificate = validate_certificate(values.pop("ca_certificate", None))
    for key in URL_KEYS:
        if key == "source" or values.get(key) not in (None, ""):
            values[key] = _resolve_url(key, values, previous)
        else:
            values[key] = None
    kept_keys = [key for key in LOGIN_KEYS if values.get(key, "") == ""]
    values |= {key: previous and getattr(previous, key) for key in kept_keys}
    try:
        settings = validate_settings({"cameras": {name: values}}, "in the request", Path())
        camera = StoredCamera(**dict(settings.cameras[name]), ca_certificate=ca_certificate)
    except SetupError as error:
        raise InputError(str(error).removeprefix(f"cameras.{name}.")) from None
    except ValidationError as error:
        raise InputError(f"the camera {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
    if previous and previous.password and "password" in kept_keys:
        _require_same_password_use(camera, previous)
    return camera


def _resolve_url(key: str, values: dict[str, Any], previous: StoredCamera | None) -> str:
    """Return the complete URL for `values[key]`, after moving its userinfo to the login keys of `values`."""
    if not isinstance(text := values.get(key), str):
        raise InputError(f"{key}: is missing, or is not text")
    text = text.strip()
    previous_url = previous and getattr(previous, key)
    if previous_url and text == redact_camera_url(previous_url.get_secret_value()):
        return previous_url.get_secret_value()
    url, *login = split_credentials(text)
    if REDACTION_MARK in url:
        raise InputError(f"{key}: has a hidden part ({REDACTION_MARK}); enter the whole URL to change it")
    try:
        url = parse_allowed_url(url).format_url()
    except ValueError as error:
        raise InputError(f"{key}: {error}") from None
    for login_key, value in zip(LOGIN_KEYS, login, strict=True):
        if value and (values.get(login_key) or value) != value:
            raise InputError(f"{key}: contains a different {login_key}; a camera has only one login")
        if value:
            values[login_key] = value
    return url


def validate_certificate(text: Any) -> str | None:
    """Return only the certificates in `text`, because a camera's PEM file may include its private key."""
    if text in (None, ""):
        return None
    pattern = r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----"
    certificates = "".join(f"{block}\n" for block in re.findall(pattern, str(text), re.ASCII))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificates)
    except ssl.SSLError, ValueError:
        raise InputError("ca_certificate: is not a certificate in PEM format") from None
    return certificates


def _require_same_password_use(camera: StoredCamera, previous: StoredCamera) -> None:
    """Raise `InputError` if `camera` sends the password to a server, or in a URL, that `previous` lacks."""

    def list_password_urls(item: StoredCamera) -> set[str]:
        urls = (stream.source.get_secret_value() for stream in item.list_streams())
        return {url for url in urls if PASSWORD_PLACEHOLDER in url}

    def list_peers(item: StoredCamera) -> set[tuple[object, ...]]:
        trust = item.check_certificate, item.ca_certificate, item.certificate_name
        return {(stream.parse_url().origin, stream.is_encrypted and trust) for stream in item.list_streams()}

    if list_peers(camera) - list_peers(previous):
        raise InputError(
            "password: enter it again, because the host, port, scheme or certificate settings have changed"
        )
    if list_password_urls(camera) - list_password_urls(previous):
        raise InputError(f"password: enter it again, because a changed URL contains {PASSWORD_PLACEHOLDER}")
