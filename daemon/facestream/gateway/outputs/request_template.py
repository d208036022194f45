"""Substitution of an alert's fields into a webhook's URL, headers and body. No template code is executed."""

import html
import json
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import quote, quote_plus, urlsplit

from facestream import events
from facestream.core.errors import SetupError
from facestream.events import Alert
from facestream.settings.outputs import Webhook

JSON_CONTENT_TYPE = "application/json"
# The value of `body` that selects a request without a body. The settings file accepts no empty value.
NO_BODY = "none"
_PLACEHOLDER_PATTERN = re.compile(r"\$\{([^{}]*)\}")
_FIELD_GETTERS: dict[str, Callable[[Alert], str]] = {
    "rule": lambda alert: alert.rule,
    "camera": lambda alert: alert.camera,
    "time": lambda alert: alert.time,
    "track": lambda alert: alert.track,
    "status": lambda alert: alert.status,
    "liveness": lambda alert: alert.liveness,
    "name": lambda alert: alert.person.name if alert.person else "",
    "person_id": lambda alert: alert.person.id if alert.person else "",
    "groups": lambda alert: ", ".join(alert.person.groups) if alert.person else "",
}

type Escaper = Callable[[str], str]


class RequestContent(NamedTuple):
    url: str
    headers: Mapping[str, str]
    """By lowercase name."""
    body: bytes


class RequestTemplate:
    """The request that the webhook `name` makes for a stored event or an alert."""

    def __init__(self, name: str, settings: Webhook) -> None:
        """Raise `SetupError` if a template is invalid. The message quotes none, as each may hold a secret."""
        self._url = settings.url.get_secret_value()
        self._headers = {
            key.lower(): value.get_secret_value().strip() for key, value in settings.headers.items()
        }
        self._body = settings.body.get_secret_value() if settings.body else None
        if self._body == NO_BODY or (self._body is None and settings.method == "get"):
            self._body = ""
        else:
            is_json = self._body is None or self._body.lstrip().startswith(("{", "["))
            self._headers.setdefault(
                "content-type", JSON_CONTENT_TYPE if is_json else "text/plain; charset=utf-8"
            )
        self._escape_body_value = _select_body_escaper(self._headers.get("content-type", ""))
        if settings.is_alert_only:  # The URL of a webhook for stored events may contain any text.
            self._validate_templates(f"webhooks.{name}")

    def render_event_request(self, event: events.StoredEvent) -> RequestContent:
        return RequestContent(self._url, self._headers, events.encode(event))

    def render_alert_request(self, alert: Alert) -> RequestContent:
        def render_template(template: str, escape_value: Escaper) -> str:
            def render_placeholder(match: re.Match[str]) -> str:
                get_field = _FIELD_GETTERS.get(match[1])
                return escape_value(get_field(alert)) if get_field else match[0]

            return _PLACEHOLDER_PATTERN.sub(render_placeholder, template)

        return RequestContent(
            render_template(self._url, _escape_url_value),
            {
                key: render_template(value, _escape_header_value).strip()
                for key, value in self._headers.items()
            },
            events.encode(alert)
            if self._body is None
            else render_template(self._body, self._escape_body_value).encode(),
        )

    def _validate_templates(self, settings_key: str) -> None:
        templates = {"url": self._url, "body": self._body or "", "headers": "\n".join(self._headers.values())}
        for key, template in templates.items():
            if not _FIELD_GETTERS.keys() >= set(_PLACEHOLDER_PATTERN.findall(template)):
                allowed_names = ", ".join(f"${{{field_name}}}" for field_name in _FIELD_GETTERS)
                raise SetupError(
                    f"{settings_key}.{key}: has an unknown placeholder (allowed: {allowed_names})"
                )
        if _PLACEHOLDER_PATTERN.search(urlsplit(self._url).netloc):
            raise SetupError(f"{settings_key}.url: has a placeholder outside its path and query")
        if self._body and self._escape_body_value is _escape_json_value:
            try:
                json.loads(self._body)  # A placeholder is valid JSON only inside a string.
            except json.JSONDecodeError as error:
                raise SetupError(
                    f"{settings_key}.body: is not JSON at character {error.pos + 1}; "
                    "put each placeholder in double quotes, or set another Content-Type in `headers`"
                ) from None


def _select_body_escaper(content_type: str) -> Escaper:
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type.endswith("json"):
        return _escape_json_value
    if media_type == "application/x-www-form-urlencoded":
        return quote_plus
    return html.escape if media_type.endswith(("xml", "html")) else _collapse_whitespace


def _escape_json_value(value: str) -> str:
    return json.dumps(value)[1:-1]


def _escape_url_value(value: str) -> str:
    """Percent-encode `value`, including a value of only dots, which would be a relative path segment."""
    return quote(value, safe="") if value.strip(".") else "%2E" * len(value)


def _escape_header_value(value: str) -> str:
    """Percent-encode line breaks, non-ASCII characters, and the delimiters of lists and parameters."""
    return quote(value, safe=" :")


def _collapse_whitespace(value: str) -> str:
    return " ".join(value.split())
