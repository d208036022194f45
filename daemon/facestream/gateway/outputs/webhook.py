"""Sending events and alerts as HTTP requests, signed according to the Standard Webhooks specification."""

import re
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2
import standardwebhooks
from standardwebhooks.webhooks import EmptyWebhookSecretError

from facestream import events
from facestream.core.errors import SetupError
from facestream.events import Alert, StoredEvent
from facestream.gateway.outputs.connection import create_tls_context, describe_connection_error
from facestream.gateway.outputs.request_deadline import RequestDeadline
from facestream.gateway.outputs.request_template import RequestContent, RequestTemplate
from facestream.gateway.outputs.sink import AlertDroppedError, DeliveryError
from facestream.settings.outputs import HttpAuth, Webhook

# The minimum that the specification recommends.
REQUEST_TIMEOUT_S = 15.0
MAX_RETRY_AFTER_S = 3600.0


class WebhookSink:
    """An `EventSink` that also sends alerts, either as a notification or as a command to a relay."""

    def __init__(self, name: str, settings: Webhook) -> None:
        self.settings, self._template = settings, RequestTemplate(name, settings)
        self._signer = _create_signer(name, settings.read_secret())
        self._tls_context = create_tls_context(settings.ca_file, f"webhooks.{name}")
        self._client = self._create_client()
        if settings.auth and settings.auth.scheme == "bearer":
            token = settings.auth.read_secret() or ""
            if not re.fullmatch(r"[!-~]+", token):
                raise SetupError(f"webhooks.{name}.auth: the bearer token is not one word of printable ASCII")

    def send_event(self, event: StoredEvent) -> None:
        settings = self.settings
        if (not settings.types or event.type in settings.types) and self.matches_filters(event):
            self._send_request(self._client, event, self._template.render_event_request(event))

    def send_notification(self, alert: Alert, _picture: bytes | None) -> None:
        self._send_request(self._client, alert, self._template.render_alert_request(alert))

    def send_command(self, alert: Alert, timeout_s: float) -> None:
        deadline = RequestDeadline(timeout_s)
        try:
            # A new connection, because after a failure on a reused one it is unknown whether the relay acted.
            with self._create_client() as client:
                content = self._template.render_alert_request(alert)
                self._send_request(client, alert, content, deadline.extensions)
        except _ResponseStatusError as error:
            raise AlertDroppedError("rejected", str(error)) from None
        except DeliveryError as error:
            if deadline.has_started_sending:
                raise AlertDroppedError("unconfirmed", f"the relay did not respond ({error})") from None
            raise

    def matches_filters(self, event: StoredEvent) -> bool:
        """Return whether `event` passes the `cameras` and `statuses` filters."""
        filters = ("camera", self.settings.cameras), ("status", self.settings.statuses)
        return all(
            not allowed_values or getattr(event, field_name, None) in allowed_values
            for field_name, allowed_values in filters
        )

    def _create_client(self) -> httpx2.Client:
        """Return a client that connects only to the configured host: it ignores proxies and redirects."""
        return httpx2.Client(
            verify=self._tls_context,
            auth=_create_auth(self.settings.auth) if self.settings.auth else None,
            trust_env=False,
            follow_redirects=False,
            timeout=REQUEST_TIMEOUT_S,
            headers={"User-Agent": "facestream"},
        )

    def _send_request(
        self,
        client: httpx2.Client,
        event: StoredEvent,
        content: RequestContent,
        extensions: dict[str, Any] | None = None,
    ) -> None:
        message_id, now = _build_message_id(event), datetime.now(UTC)
        headers = {**content.headers, "webhook-id": message_id}
        if self._signer:
            headers["webhook-timestamp"] = str(int(now.timestamp()))
            headers["webhook-signature"] = self._signer.sign(message_id, now, content.body)
        method = self.settings.method.upper()
        try:
            # The response body is never read, so a receiver cannot exhaust the gateway's memory.
            with client.stream(
                method, content.url, content=content.body, headers=headers, extensions=extensions
            ) as response:
                if not response.is_success:
                    raise _ResponseStatusError(
                        f"the receiver responded with HTTP status {response.status_code}",
                        _parse_retry_after(response),
                    )
        except (httpx2.ConnectError, httpx2.TimeoutException) as error:
            raise DeliveryError(f"cannot reach the receiver: {describe_connection_error(error)}") from None
        # httpx raises the last two for a digest challenge with an unsupported `algorithm` or `qop`.
        except (
            httpx2.HTTPError,
            httpx2.InvalidURL,
            OSError,
            ValueError,
            KeyError,
            NotImplementedError,
        ) as error:
            raise DeliveryError(f"the request failed ({type(error).__name__})") from None


class _ResponseStatusError(DeliveryError):
    """The receiver responded with a status other than 2xx."""


def _create_signer(webhook_name: str, secret: str | None) -> standardwebhooks.Webhook | None:
    if secret is None:
        return None
    try:
        return standardwebhooks.Webhook(secret if secret.startswith("whsec_") else secret.encode())
    except ValueError, EmptyWebhookSecretError:
        raise SetupError(f"webhooks.{webhook_name}.secret: is empty, or not base64 after whsec_") from None


def _create_auth(settings: HttpAuth) -> httpx2.Auth:
    password = settings.read_secret() or ""

    def add_bearer_token(request: httpx2.Request) -> httpx2.Request:
        request.headers["Authorization"] = f"Bearer {password}"
        return request

    if settings.scheme == "bearer":
        return httpx2.FunctionAuth(add_bearer_token)
    auth_class = httpx2.DigestAuth if settings.scheme == "digest" else httpx2.BasicAuth
    return auth_class(settings.username or "", password)


def _build_message_id(event: StoredEvent) -> str:
    """Return an id that is the same for every attempt: the stream, and `seq` or else a hash of `event`."""
    event_id = event.seq or uuid.uuid5(uuid.NAMESPACE_OID, events.encode(event).decode()).hex
    # "." is the delimiter in the signed content, and the id of a restored stream contains one.
    return f"{event.stream}-{event_id}".replace(".", "_")


def _parse_retry_after(response: httpx2.Response) -> float:
    """Return the retry delay in seconds that `response` requests, from 0 to `MAX_RETRY_AFTER_S`.

    Status 410 (Gone) selects the maximum and does not disable the webhook, as the endpoint may be restored.
    """
    if response.status_code == httpx2.codes.GONE:
        return MAX_RETRY_AFTER_S
    header_value, delay_s = response.headers.get("retry-after", ""), 0.0
    with suppress(ValueError, OverflowError):
        if header_value.isdigit():
            delay_s = float(header_value)
        else:
            retry_time = parsedate_to_datetime(header_value)
            # Every HTTP date is in UTC, including the asctime format, which has no time zone field.
            delay_s = retry_time.replace(tzinfo=retry_time.tzinfo or UTC).timestamp() - time.time()
    return min(max(delay_s, 0), MAX_RETRY_AFTER_S)
