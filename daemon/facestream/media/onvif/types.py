"""The input and the result of a stream query, apart from the module that imports the SOAP client."""

import msgspec


class OnvifLogin(msgspec.Struct, frozen=True):
    address: str
    """The URL of the device service, or HOST or HOST:PORT."""
    username: str = ""
    password: str = ""
    ca_certificate: str | None = None
    certificate_name: str | None = None
    check_certificate: bool = True


class OnvifStream(msgspec.Struct, frozen=True):
    url: str
    """It has no userinfo, and `{password}` in place of a password in its path or query."""
    encoding: str
    width: int
    height: int


class OnvifChannel(msgspec.Struct, frozen=True):
    """One video source. A camera usually has one, and a recorder has one for each of its cameras."""

    name: str
    source: OnvifStream
    substream: OnvifStream | None
