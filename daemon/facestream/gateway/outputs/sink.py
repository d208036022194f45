"""The interfaces between the delivery workers and the destinations to which they send."""

import time
from typing import Literal, Protocol, get_args

from facestream.events import Alert, StoredEvent, parse_timestamp

DropReason = Literal[
    "expired", "not_live", "invalid_rule", "rejected", "unconfirmed", "restarted", "filtered"
]
DROP_REASONS: tuple[DropReason, ...] = get_args(DropReason)
# The age of an alert whose `time` is further in the future is unknown. NTP keeps clocks well within this.
MAX_CLOCK_SKEW_S = 1.0


class DeliveryError(Exception):
    """A failed delivery attempt. The message never contains the URL, which may be a secret."""

    def __init__(self, message: str, retry_after_s: float = 0.0) -> None:
        """`retry_after_s` is the minimum retry delay that the receiver requested."""
        super().__init__(message)
        self.retry_after_s = retry_after_s


class NotConnectedError(DeliveryError):
    """The sink has no connection, and has already logged the cause."""


class AlertDroppedError(Exception):
    """An alert is not sent, or not sent again. The message contains no secret and no person's name."""

    def __init__(self, reason: DropReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class EventSink(Protocol):
    """A destination for stored events. The receiver can deduplicate them by (`stream`, `seq`)."""

    def send_event(self, event: StoredEvent) -> None:
        """Return once `event` is acknowledged or filtered out. Otherwise raise `DeliveryError`."""


class NotificationTarget(Protocol):
    def send_notification(self, alert: Alert, picture: bytes | None, /) -> None:
        """Return once `alert` is acknowledged. Otherwise raise `DeliveryError`."""


class Actuator(Protocol):
    """An output that may act on an alert, for example by unlocking a door."""

    def send_command(self, alert: Alert, timeout_s: float, /) -> None:
        """Transmit `alert` within `timeout_s`, or never.

        Raise `DeliveryError` only if no part of it was transmitted, and `AlertDroppedError` for any other
        failure.
        """


def compute_age_s(event: StoredEvent) -> float:
    """Return the time since `event.time`, which is negative if that is in the future."""
    return time.time() - parse_timestamp(event.time)


def compute_command_timeout_s(alert: Alert) -> float:
    """Return the time in which an actuator must transmit `alert`, or raise `AlertDroppedError`."""
    if not alert.actionable and alert.liveness in ("live", "unchecked"):
        raise AlertDroppedError("invalid_rule", "an exclusion selects no one; see `facestream rules list`")
    if not alert.actionable:
        raise AlertDroppedError("not_live", f"its liveness is {alert.liveness}")
    age_s = compute_age_s(alert)
    if age_s < -MAX_CLOCK_SKEW_S:
        raise AlertDroppedError(
            "expired", f"its time is {-age_s:.1f} s in the future; synchronise the clocks"
        )
    if age_s >= alert.max_age:
        raise AlertDroppedError("expired", f"it is {age_s:.1f} s old, and max_age is {alert.max_age:g} s")
    return alert.max_age - max(age_s, 0)
