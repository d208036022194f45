"""Sending alerts to people through Apprise: email, ntfy, Telegram, Slack and its other services."""

import logging
import re
import sys
from contextvars import ContextVar
from datetime import datetime, tzinfo
from smtplib import SMTPDataError
from typing import NamedTuple

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat
from apprise.attachment.memory import AttachMemory

from facestream.core.errors import SetupError
from facestream.events import Alert
from facestream.gateway.outputs.sink import DeliveryError
from facestream.settings.outputs import Notification

logger = logging.getLogger(__name__)

# The prefixes of a mention (`@here`), a Slack broadcast (`<!channel>`) and a Markdown link target (`](`).
_MARKUP_PREFIX_PATTERN = re.compile(r"@|<(?=[!#])|\](?=\()")
_ZERO_WIDTH_SPACE = "\u200b"


class _FailureCause(NamedTuple):
    description: str
    is_outage: bool
    """True if the failure is independent of the message's content."""


_failure_causes: ContextVar[list[_FailureCause]] = ContextVar("failure_causes")


class NotificationSink:
    """Sends each alert as plain text, which Apprise escapes for a service that expects HTML or Markdown."""

    def __init__(self, name: str, settings: Notification, time_zone: tzinfo | None) -> None:
        self._name, self._time_zone = name, time_zone
        self._service = _create_service(f"notifications.{name}.url", (settings.read_secret() or "").strip())

    def send_notification(self, alert: Alert, picture: bytes | None) -> None:
        picture = picture if self._service.attachment_support else None
        failure = self._send_message(alert, picture)
        # A target that refuses attachments would otherwise block this alert and all later ones.
        if failure and picture and not failure.is_outage and not (failure := self._send_message(alert, None)):
            logger.warning(
                "notification %s: the target accepted an alert only without its picture", self._name
            )
        if failure:
            raise DeliveryError(f"the target did not accept the notification: {failure.description}")

    def _send_message(self, alert: Alert, picture: bytes | None) -> _FailureCause | None:
        """Return None on success."""
        attachment = picture and AttachMemory(picture, name="face.jpg", mimetype="image/jpeg")
        causes = [_FailureCause("Apprise reported no cause", is_outage=False)]
        with _failure_causes.set(causes):
            # Not `self._service.notify`, in which the Telegram plugin escapes no HTML.
            is_sent = Apprise(self._service, asset=self._service.asset).notify(
                title=_neutralize_markup(f"facestream: {alert.rule}"),
                body=_neutralize_markup(_describe_alert(alert, self._time_zone)),
                body_format=NotifyFormat.TEXT,
                attach=attachment or None,
            )
        return None if is_sent else causes[-1]


def _create_service(settings_key: str, url: str) -> NotifyBase:
    # Without icon URLs, the recipient's application fetches nothing from Apprise's repository.
    asset = AppriseAsset(
        app_id="facestream",
        app_desc="facestream",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        http_redirects=False,
        # These two keep each send on the calling thread, so that targets share no thread pool.
        async_mode=False,
        service_timeout=0,
    )
    service = Apprise.instantiate(url, asset)
    if service is None:
        raise SetupError(f"{settings_key}: is not a complete Apprise URL (such as ntfys://HOST/TOPIC)")
    # For these incomplete URLs, Apprise would select a recipient that the operator did not name.
    if service.service_name == "ntfy" and vars(service)["mode"] == "cloud":
        raise SetupError(f"{settings_key}: needs a server and a topic (such as ntfys://ntfy.sh/TOPIC)")
    if service.service_name == "Telegram" and not vars(service)["targets"]:
        raise SetupError(f"{settings_key}: needs a chat id (tgram://TOKEN/CHAT_ID)")
    if service.service_name == "Slack" and vars(service)["channels"] == ["#general"] and "general" not in url:
        raise SetupError(f"{settings_key}: needs a channel (slack://BOT_TOKEN/#CHANNEL)")
    return service


def _describe_alert(alert: Alert, time_zone: tzinfo | None) -> str:
    if alert.liveness == "spoof":
        subject = "A photo or screen"
    else:
        subject = alert.person.name if alert.person else "An unknown person"
    local_time = datetime.fromisoformat(alert.time).astimezone(time_zone)
    return f"{subject} at {alert.camera}, {local_time:%Y-%m-%d %H:%M:%S %Z}"


def _neutralize_markup(text: str) -> str:
    """Return `text` on one line, without the markup that chat services interpret even in plain text."""
    return _MARKUP_PREFIX_PATTERN.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", " ".join(text.split()))


def _capture_failure_cause(record: logging.LogRecord) -> bool:
    """Extract the cause of a failure from Apprise's `record`, and discard it, as it may contain secrets.

    Apprise reports only success or failure, but it logs from the `except` block that handles an error.
    """
    causes, error = _failure_causes.get([]), sys.exception()
    if record.levelno >= logging.WARNING and (match := re.search(r"error=(\d+)", record.getMessage())):
        # ntfy appends two digits to the HTTP status.
        causes.append(_FailureCause(f"status {match[1]}", match[1].startswith(("5", "408", "429"))))
    elif isinstance(error, OSError):
        while isinstance(cause := error.__cause__ or error.__context__, BaseException):
            error = cause
        description = getattr(error, "strerror", None) or type(error).__name__
        causes.append(_FailureCause(description, not isinstance(error, SMTPDataError)))
    return False


logging.getLogger("apprise").addFilter(_capture_failure_cause)
logging.getLogger("urllib3").setLevel(logging.CRITICAL)  # Its warnings quote the URL.
