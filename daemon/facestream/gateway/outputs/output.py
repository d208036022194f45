"""One configured output: its sink, and the workers that send stored events and alerts to it."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from facestream.events import Alert, Event, StoredEvent
from facestream.gateway.outputs.alert_delivery import (
    ActuatorWorker,
    AlertRoute,
    AlertWorker,
    NotificationWorker,
)
from facestream.gateway.outputs.delivery import DeliveryWorker, StreamWorker
from facestream.gateway.outputs.sink import DropReason
from facestream.service.client import Gap
from facestream.settings.models import Settings
from facestream.settings.outputs import Mqtt, Notification, Webhook
from facestream.settings.rules import MQTT_OUTPUT_NAME

# Each client library uses memory, so it is loaded only if a configured output needs it.
lazy from facestream.gateway.outputs.mqtt import MqttSink
lazy from facestream.gateway.outputs.notification import NotificationSink
lazy from facestream.gateway.outputs.webhook import WebhookSink


class OutputStatus(msgspec.Struct, frozen=True):
    """The delivery status of MQTT, a webhook or a notification target."""

    name: str
    backlog_count: int = msgspec.field(name="backlog")
    """The number of stored events and alerts after the cursors, including those that it will skip."""
    error: str | None


class OutputConfig(NamedTuple):
    """The settings whose change replaces an output."""

    rule_output_name: str
    """The output's name in a rule's `outputs`."""
    settings: Mqtt | Webhook | Notification
    time_zone: ZoneInfo | None = None


def get_output_configs(settings: Settings) -> dict[str, OutputConfig]:
    """Return each configured output by the name that it has in logs, metrics and cursors."""
    configs = {"mqtt": OutputConfig(MQTT_OUTPUT_NAME, settings.mqtt)} if settings.mqtt else {}
    for name, webhook in settings.webhooks.items():
        configs[f"webhook {name}"] = OutputConfig(name, webhook)
    for name, notification in settings.notifications.items():
        configs[f"notification {name}"] = OutputConfig(name, notification, settings.zone_info)
    return configs


class Output:
    def __init__(self, name: str, config: OutputConfig) -> None:
        """Create the sink, or raise `SetupError`. No connection is opened."""
        self.name, self.config = name, config
        self.mqtt_sink: MqttSink | None = None
        self._webhook_sink: WebhookSink | None = None
        self._notification_sink: NotificationSink | None = None
        self._event_worker: DeliveryWorker | None = None
        match config.settings:
            case Mqtt():
                self.mqtt_sink = MqttSink(config.settings)
            case Webhook():
                self._webhook_sink = WebhookSink(config.rule_output_name, config.settings)
            case Notification():
                self._notification_sink = NotificationSink(
                    config.rule_output_name, config.settings, config.time_zone
                )

    @property
    def workers(self) -> list[StreamWorker]:
        return [worker for worker in (self._event_worker, self._alert_worker) if worker]

    def start(
        self, state_directory: Path, drop_counts: Counter[DropReason], *, is_named_by_rule: bool
    ) -> None:
        self._alert_worker = self._create_alert_worker(state_directory, drop_counts)
        webhook_sink = self._webhook_sink
        if self.mqtt_sink:
            self._event_worker = DeliveryWorker(self.name, state_directory, self.mqtt_sink)
            self.mqtt_sink.on_connected = self._event_worker.request_retry
            self.mqtt_sink.start()
        elif webhook_sink and not (is_named_by_rule or webhook_sink.settings.is_alert_only):
            self._event_worker = DeliveryWorker(self.name, state_directory, webhook_sink)
        for worker in self.workers:
            worker.start()

    def restrict_webhook_to_alerts(self) -> None:
        """Stop sending stored events, if this is a webhook."""
        if self._webhook_sink and (event_worker := self._event_worker):
            self._event_worker = None
            event_worker.stop()

    def handle_event(self, event: Event | Gap) -> None:
        if isinstance(event, Alert):
            self._alert_worker.handle_event(event)
            return
        if isinstance(event, StoredEvent) and (event_worker := self._event_worker):
            event_worker.handle_event(event)
        if self.mqtt_sink:
            self.mqtt_sink.handle_live_event(event)

    def get_status(self) -> OutputStatus:
        """Return the combined status of the workers. For MQTT, the connection's error takes precedence."""
        workers = self.workers
        errors = (
            [self.mqtt_sink.error, workers[0].error]
            if self.mqtt_sink
            else [worker.error for worker in workers]
        )
        backlog_count = sum(worker.backlog_count for worker in workers)
        return OutputStatus(self.name, backlog_count, next(filter(None, errors), None))

    def _create_alert_worker(self, state_directory: Path, drop_counts: Counter[DropReason]) -> AlertWorker:
        if webhook_sink := self._webhook_sink:
            route = AlertRoute(self.config.rule_output_name, drop_counts, webhook_sink.matches_filters)
            worker_class = (
                NotificationWorker if webhook_sink.settings.kind == "notification" else ActuatorWorker
            )
            return worker_class(self.name, state_directory, route, webhook_sink)
        route = AlertRoute(self.config.rule_output_name, drop_counts)
        if self.mqtt_sink:
            return ActuatorWorker(self.name, state_directory, route, self.mqtt_sink)
        assert self._notification_sink
        return NotificationWorker(self.name, state_directory, route, self._notification_sink)
