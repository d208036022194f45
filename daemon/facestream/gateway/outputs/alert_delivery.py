"""Delivery of the alert stream to one output, and the record of the alerts that it drops."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from facestream.core.backoff import ExponentialBackoff
from facestream.core.errors import SetupError
from facestream.events import Alert, StoredEvent
from facestream.gateway.outputs.delivery import StreamWorker
from facestream.gateway.outputs.sink import (
    Actuator,
    AlertDroppedError,
    DeliveryError,
    DropReason,
    NotificationTarget,
    compute_command_timeout_s,
)
from facestream.storage.event_log import EventLog
from facestream.storage.history import EventStore

logger = logging.getLogger(__name__)

ALERT_CURSOR_PREFIX = "alerts for "
# Short, so that an actuator that recovers within `max_age` receives the alert.
ACTUATOR_RETRY_DELAY_S = 0.25
# Limits how long a busy database delays the next alert.
DROP_RECORD_TIMEOUT_S = 1.0


@dataclass(frozen=True)
class AlertRoute:
    """Selects the alerts of one output."""

    rule_output_name: str
    """The output's name in a rule's `outputs`."""
    drop_counts: Counter[DropReason]
    matches_filters: Callable[[Alert], bool] = lambda _alert: True


class AlertWorker(StreamWorker):
    """Sends each alert that names the output `name`."""

    # The history is read again after each attempt, so a person who is forgotten meanwhile is not named.
    _max_sends_per_page = 1

    def __init__(self, name: str, state_directory: Path, route: AlertRoute) -> None:
        self._route = route
        super().__init__(name, ALERT_CURSOR_PREFIX + name, state_directory)

    def _select_log(self, event_store: EventStore) -> EventLog:
        return event_store.alerts

    def _is_recipient(self, event: StoredEvent) -> bool:
        return isinstance(event, Alert) and self._route.rule_output_name in event.outputs

    def _send_event(self, event: StoredEvent) -> None:
        assert isinstance(event, Alert)
        try:
            if event.corrected:
                raise AlertDroppedError("filtered", "an operator marked its person as incorrect")
            if not self._route.matches_filters(event):
                raise AlertDroppedError("filtered", "it does not match the webhook's cameras or statuses")
            self._send_alert(event)
        except AlertDroppedError as error:
            self._record_drop(event, error)

    def _send_alert(self, alert: Alert) -> None:
        raise NotImplementedError

    def _record_drop(self, alert: Alert, drop: AlertDroppedError) -> None:
        """Log, count and store `drop`. This raises no storage error, which would cause another attempt."""
        logger.warning(
            "%s: dropped an alert of rule %s at %s (%s): %s",
            self.name,
            alert.rule,
            alert.camera,
            drop.reason,
            drop,
        )
        try:
            with EventStore(self._state_directory) as event_store:
                event_store.set_busy_timeout(DROP_RECORD_TIMEOUT_S)
                event_store.alerts.record_drop(alert, self._route.rule_output_name, drop.reason)
        except (SetupError, sqlite3.Error) as error:
            logger.warning("%s: cannot store that the alert was dropped: %s", self.name, error)
        self._route.drop_counts[drop.reason] += 1


class NotificationWorker(AlertWorker):
    """Retries each alert until `target` accepts it."""

    def __init__(
        self, name: str, state_directory: Path, route: AlertRoute, target: NotificationTarget
    ) -> None:
        super().__init__(name, state_directory, route)
        self._target = target

    def _send_alert(self, alert: Alert) -> None:
        picture = None
        if alert.picture:
            with EventStore(self._state_directory) as event_store:
                picture = event_store.snapshots.get_jpeg(alert.track)
        self._target.send_notification(alert, picture)


class ActuatorWorker(AlertWorker):
    """Sends each alert to `actuator` at most once, and only within its `max_age`.

    An alert that was stored before this worker started is never sent, because a previous worker may have
    sent it without saving its cursor. This needs no write, so it also holds on a full disk.
    """

    _retry_description = "retrying until the alert expires"

    def __init__(self, name: str, state_directory: Path, route: AlertRoute, actuator: Actuator) -> None:
        super().__init__(name, state_directory, route)
        self._actuator = actuator
        self._last_failure: str | None = None

    @property
    def error(self) -> str | None:
        """The failure of the last attempt. Unlike a retry, it outlasts the alert that was dropped."""
        return self._last_failure or super().error

    def _create_backoff(self) -> ExponentialBackoff:
        return ExponentialBackoff(ACTUATOR_RETRY_DELAY_S, ACTUATOR_RETRY_DELAY_S)

    def _send_alert(self, alert: Alert) -> None:
        if isinstance(alert.seq, int) and alert.seq <= self._last_seq_at_start:
            raise AlertDroppedError("restarted", "it predates the output's start, and may have been sent")
        timeout_s = compute_command_timeout_s(alert)
        try:
            self._actuator.send_command(alert, timeout_s)
        except (DeliveryError, AlertDroppedError) as error:
            self._last_failure = str(error)
            raise
        self._last_failure = None
