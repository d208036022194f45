"""Parsing credentials in camera URLs, and redacting URLs in messages."""

import re
from urllib.parse import quote, unquote

STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https")

_HOST_PATTERN = r"(?:\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::\d+)?"
# A host directly followed by a path. Any later @ is part of the path or query, not a userinfo delimiter.
_NO_USERINFO_PATTERN = re.compile(r"(?:\[[0-9a-fA-F:.]+\]|localhost|[\w-]+(?:\.[\w-]+)+)(?::\d+)?/|[\w-]+/")
# An unescaped password may contain @ and /, so the userinfo ends at the last @ that precedes a host with a
# path; or, if there is none, at the last @ that precedes any host.
_USERINFO_PATTERNS = (
    re.compile(rf"(.*)@({_HOST_PATTERN}/.*)", re.S),
    re.compile(rf"(.*)@({_HOST_PATTERN}(?:\?.*)?)", re.S),
)
_PERCENT_ENCODED_PATTERN = re.compile(r"(?:[^%@/#?\s]|%[0-9a-fA-F]{2})*")


def is_url(source: str) -> bool:
    return "://" in source


def add_credentials(url: str, username: str | None = None, password: str | None = None) -> str:
    """Return `url` with percent-encoded userinfo, as FFmpeg requires.

    `username` and `password`, where not None, override the values in `url`.
    """
    url, url_username, url_password = split_credentials(url)
    username = quote(url_username if username is None else username, safe="")
    password = quote(url_password if password is None else password, safe="")
    return url.replace("://", f"://{username}:{password}@", 1) if username or password else url


def split_credentials(url: str) -> tuple[str, str, str]:
    """Return `url` without its userinfo, and the decoded username and password, which may be empty."""
    scheme, separator, remainder = url.partition("://")
    userinfo, location = _split_userinfo(remainder)
    username, _, password = map(_unquote_if_encoded, userinfo.partition(":"))
    return f"{scheme.lower()}{separator}{location}", username, password


def _split_userinfo(text: str) -> tuple[str, str]:
    """Split `text`, a URL without its scheme, into the userinfo and the part from the host onward."""
    if not _NO_USERINFO_PATTERN.match(text):
        for pattern in _USERINFO_PATTERNS:
            if match := pattern.fullmatch(text):
                return match[1], match[2]
    return "", text


def _unquote_if_encoded(text: str) -> str:
    """Decode `text` if it is valid percent-encoding throughout; otherwise return it unchanged."""
    return unquote(text) if _PERCENT_ENCODED_PATTERN.fullmatch(text) else text


def redact_urls(text: str) -> str:
    """Reduce each stream URL in `text` to its scheme. Some cameras take the password in the path or query."""
    return re.sub(rf"(?i)\b({'|'.join(STREAM_SCHEMES)}):/+(?:.*@)?\S*", r"\1://…", text)
