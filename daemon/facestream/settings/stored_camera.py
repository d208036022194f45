"""The settings of a camera from the dashboard or the API, whose author has no access to this host."""

import re
from typing import Self
from urllib.parse import quote

from pydantic import model_validator

from facestream.core.network_url import NetworkUrl, parse_allowed_url
from facestream.settings.cameras import Camera

# These read a file or the environment, or apply only to a file.
LOCAL_SETTING_NAMES = ("password_env", "password_file", "ca_file", "loop")
PASSWORD_PLACEHOLDER = "{password}"


class StoredCamera(Camera):
    """`VideoSource` opens an instance of this class only through `media.source_guard`.

    `source` and `substream` are network URLs without userinfo.
    """

    ca_certificate: str | None = None
    """PEM text, in place of `ca_file`."""

    @model_validator(mode="after")
    def _validate_restrictions(self) -> Self:
        if any(getattr(self, name) for name in LOCAL_SETTING_NAMES):
            raise ValueError(f"may not have any of {', '.join(LOCAL_SETTING_NAMES)}")
        texts = {
            "username": self.username,
            "password": self.read_secret(),
            "certificate_name": self.certificate_name,
        }
        for key, text in texts.items():
            # JSON can express both, but UTF-8 has no lone surrogate, and a C string ends at NUL.
            if re.search(r"[\0\ud800-\udfff]", text or ""):
                raise ValueError(f"has an invalid character in {key}")
        for stream in self.list_streams():
            stream.parse_url()
        return self

    def parse_url(self) -> NetworkUrl:
        """Return `source`, with the password in place of `PASSWORD_PLACEHOLDER`."""
        password = quote(self.read_secret() or "", safe="")
        return parse_allowed_url(self.source.get_secret_value().replace(PASSWORD_PLACEHOLDER, password))

    def reveal_address(self) -> str:
        return self.parse_url().format_url(self.username, self.read_secret())
