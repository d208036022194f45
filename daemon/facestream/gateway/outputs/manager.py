"""Starting, replacing and stopping outputs as the settings and the rules change."""

import logging
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from facestream.application.databases import open_databases
from facestream.core.errors import SetupError
from facestream.events import Alert, Event
from facestream.gateway.outputs.alert_delivery import ALERT_CURSOR_PREFIX
from facestream.gateway.outputs.output import Output, OutputStatus, get_output_configs
from facestream.gateway.outputs.sink import DROP_REASONS, DropReason
from facestream.service.client import Gap
from facestream.settings.models import OUTPUT_SECTION_NAMES, Settings
from facestream.settings.outputs import Webhook
from facestream.storage.cursors import CursorStore
from facestream.storage.site import SiteStore
lazy from facestream.gateway.outputs.mqtt import MqttSink

logger = logging.getLogger(__name__)

# An event or a notification that is still in progress after this timeout is repeated when its output next
# starts.
STOP_TIMEOUT_S = 1.5


class OutputManager:
    def __init__(self) -> None:
        # Other threads iterate over this dict, so it is replaced and never mutated.
        self._outputs: dict[str, Output] = {}
        self._drop_counts_by_output: dict[str, Counter[DropReason]] = {}
        self._settings: Settings | None = None
        self._settings_lock = threading.Lock()  # A reload and a change of a rule can be concurrent.

    def apply_settings(self, settings: Settings) -> None:
        """Make the running outputs match `settings`. If a new output's settings are invalid, none changes.

        A webhook that any rule has ever named receives no stored events. Otherwise, deleting the last rule
        of a relay would make it act on every event.
        """
        with self._settings_lock:
            configs = get_output_configs(settings)
            unchanged_outputs = {
                name: output for name, output in self._outputs.items() if configs.get(name) == output.config
            }
            new_outputs = [
                Output(name, config) for name, config in configs.items() if name not in unchanged_outputs
            ]
            named_outputs = _record_named_outputs(settings) if configs else set()
            self._restrict_webhooks(named_outputs)
            self._settings = settings
            previous_outputs, self._outputs = self._outputs, unchanged_outputs
            _stop_outputs(
                [output for name, output in previous_outputs.items() if name not in unchanged_outputs]
            )
            with CursorStore(settings.state) as cursor_store:
                cursor_store.retain_cursors(
                    prefix + name for name in configs for prefix in ("", ALERT_CURSOR_PREFIX)
                )
            for output in new_outputs:
                self._start_output(output, settings.state, named_outputs)

    def _start_output(self, output: Output, state_directory: Path, named_outputs: Collection[str]) -> None:
        settings, is_named = output.config.settings, output.config.rule_output_name in named_outputs
        if isinstance(settings, Webhook) and is_named:
            logger.info("%s: receives only alerts, because a rule has named it", output.name)
        elif isinstance(settings, Webhook) and settings.is_alert_only:
            logger.warning(
                "%s: receives nothing until a rule names it; "
                "to receive every event it needs a secret, and no kind, method or body",
                output.name,
            )
        drop_counts = self._drop_counts_by_output.setdefault(output.name, Counter())
        output.start(state_directory, drop_counts, is_named_by_rule=is_named)
        self._outputs = self._outputs | {output.name: output}
        for worker in output.workers:  # An event that was published before the assignment woke no worker.
            worker.request_read()

    def _restrict_webhooks(self, named_outputs: Collection[str]) -> None:
        for output in self._outputs.values():
            if output.config.rule_output_name in named_outputs:
                output.restrict_webhook_to_alerts()

    def handle_event(self, event: Event | Gap) -> None:
        if isinstance(event, Alert):  # The hub may have reloaded its rules before the gateway.
            self._restrict_webhooks(event.outputs)
        for output in self._outputs.values():
            output.handle_event(event)

    def get_drop_counts(self) -> dict[tuple[str, DropReason], int]:
        """Return the number of alerts dropped since the gateway started, by output name and reason."""
        return {
            (name, reason): self._drop_counts_by_output[name][reason]
            for name in self._outputs
            for reason in DROP_REASONS
        }

    def publish_state_changes(self, state_directory: Path) -> None:
        """Call this on the thread that calls `handle_event`, so that no event is lost during a restore."""
        for output in self._outputs.values():
            if output.mqtt_sink:
                if output.mqtt_sink.needs_active_tracks:
                    _restore_active_tracks(output.mqtt_sink, state_directory)
                output.mqtt_sink.publish_state_changes()
                if self._settings and not output.mqtt_sink.error:
                    output.mqtt_sink.person_sensors.publish_changes(self._settings)

    def list_statuses(self) -> list[OutputStatus]:
        return [output.get_status() for output in self._outputs.values()]

    def close(self) -> None:
        previous_outputs, self._outputs = self._outputs, {}
        _stop_outputs(previous_outputs.values())


def validate_output_settings(settings: Settings) -> None:
    """Raise `SetupError` if an output in `settings` cannot be created. No connection is opened."""
    for name, config in get_output_configs(settings.resolve_secrets(OUTPUT_SECTION_NAMES)).items():
        Output(name, config)


def _record_named_outputs(settings: Settings) -> set[str]:
    """Store the output names in the rules of `settings`, and return every name that a rule has ever had."""
    names = {name for rule in settings.rules.values() for name in rule.outputs}
    try:
        with SiteStore(settings.state) as site_store:
            if new_names := names - (stored_names := site_store.list_named_outputs()):
                site_store.add_named_outputs(new_names)
    except sqlite3.Error as error:
        raise SetupError(f"cannot store which webhooks the rules name: {error}") from None
    return names | stored_names


def _restore_active_tracks(mqtt_sink: MqttSink, state_directory: Path) -> None:
    """Load the history's open tracks into `mqtt_sink`. After a failure, `needs_active_tracks` stays True."""
    try:
        with open_databases(state_directory) as (gallery, event_store):
            mqtt_sink.set_active_tracks(event_store.list_open_track_events(gallery.get_event_person))
    except (SetupError, sqlite3.Error) as error:
        logger.debug("cannot read the open tracks: %s", error)  # The delivery worker reports this error.


def _stop_outputs(outputs: Collection[Output]) -> None:
    deadline = time.monotonic() + STOP_TIMEOUT_S
    workers = [worker for output in outputs for worker in output.workers]
    for worker in workers:
        worker.stop()
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))
    for output in outputs:
        if output.mqtt_sink:
            output.mqtt_sink.close()
