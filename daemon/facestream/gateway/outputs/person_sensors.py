"""Home Assistant's presence and last-seen sensors for the people in `mqtt.people`.

The broker's retained discovery messages are the only record of which sensors exist. Each connection reads
them and deletes the obsolete ones, so a person who is forgotten while the gateway is down is removed too.
"""

import hashlib
import logging
import sqlite3
import time
from collections.abc import Iterator
from typing import Any

from paho.mqtt.client import Client, MQTTMessage

from facestream import events
from facestream.application.reports.presence import PersonState, get_person_states
from facestream.application.reports.sources import open_report_sources
from facestream.core.errors import SetupError
from facestream.gateway.outputs.home_assistant import STATE_REPUBLISH_DELAY_S, make_topic_id
from facestream.settings.models import Settings
from facestream.settings.outputs import Mqtt

logger = logging.getLogger(__name__)

# The states are read from the history, which also reflects corrections, merges and the daily reset.
REFRESH_INTERVAL_S = 0.9


class PersonSensors:
    """The event relay thread calls `publish_changes`, and paho's thread calls the other methods."""

    def __init__(self, settings: Mqtt, client: Client) -> None:
        self._settings, self._client = settings, client
        self._node_id = f"{make_topic_id(settings.prefix)}-people"
        self._discovery_filter = self._get_discovery_topic("+", "+")
        self._retained_topics: set[str] = set()
        self._published_payloads: dict[str, bytes] = {}
        self._unresolved_references: set[str] = set()
        self._needs_republish = False
        self._next_refresh_time = 0.0
        self._state_republish_time: float | None = None
        client.message_callback_add(self._discovery_filter, self._handle_discovery_message)

    def initialize_session(self) -> None:
        self._client.subscribe(self._discovery_filter)
        self.request_republish()

    def request_republish(self) -> None:
        self._needs_republish = True

    def publish_changes(self, site_settings: Settings) -> None:
        """Publish the messages that differ from the last ones, and delete the obsolete sensors."""
        now = time.monotonic()
        if now < self._next_refresh_time:
            return
        self._next_refresh_time = now + REFRESH_INTERVAL_S
        try:
            states = self._load_states(site_settings)
        except (SetupError, sqlite3.Error, OSError) as error:
            logger.debug("cannot read the states of mqtt.people: %s", error)  # The hub reports this error.
            return
        config_payloads = {
            topic: events.encode(config)
            for state in (states if self._settings.discovery else ())
            for topic, config in self._generate_discovery_messages(state.person)
        }
        state_payloads = {
            self._get_state_topic(state.person): events.encode(_build_state_payload(state))
            for state in states
        }
        if self._needs_republish:
            self._needs_republish, self._published_payloads = False, {}
        for topic in self._retained_topics.copy() - config_payloads.keys():
            self._retained_topics.discard(topic)
            self._client.publish(topic, b"", qos=1, retain=True)
        for topic, payload in config_payloads.items():
            if self._published_payloads.get(topic) != payload:
                self._client.publish(topic, payload, qos=1, retain=True)
                self._retained_topics.add(topic)
                self._state_republish_time = now + STATE_REPUBLISH_DELAY_S
        if is_republish_due := self._state_republish_time is not None and self._state_republish_time < now:
            self._state_republish_time = None
        for topic, payload in state_payloads.items():
            if is_republish_due or self._published_payloads.get(topic) != payload:
                self._client.publish(topic, payload)
        self._published_payloads = config_payloads | state_payloads

    def _load_states(self, site_settings: Settings) -> list[PersonState]:
        if not (references := self._settings.people):
            return []
        with open_report_sources(site_settings) as sources:
            states = get_person_states(sources, references)
        unresolved_references = set(references) - states.keys()
        for reference in unresolved_references - self._unresolved_references:
            # The log omits the entry itself, which may be the name of a forgotten person.
            position = references.index(reference) + 1
            logger.warning("mqtt.people: entry %d does not identify exactly one enrolled person", position)
        self._unresolved_references = unresolved_references
        return list(states.values())

    def _generate_discovery_messages(self, person: events.Person) -> Iterator[tuple[str, dict[str, Any]]]:
        object_id, state_topic = _compute_object_id(person), self._get_state_topic(person)
        device_id = f"{self._node_id}_{object_id}"
        for component, name, device_class, expression in (
            ("binary_sensor", "Presence", "presence", "'ON' if value_json.present else 'OFF'"),
            ("sensor", "Last seen", "timestamp", "value_json.last_seen"),
        ):
            config = {
                "name": name,
                "unique_id": f"{device_id}_{device_class}",
                "device_class": device_class,
                "state_topic": state_topic,
                "value_template": f"{{{{ {expression} }}}}",
                "json_attributes_topic": state_topic,
                "availability": [{"topic": f"{self._settings.prefix}/status"}],
                "device": {"identifiers": [device_id], "name": person.name, "model": "facestream person"},
                "origin": {"name": "facestream"},
            }
            yield self._get_discovery_topic(component, object_id), config

    def _get_discovery_topic(self, component: str, object_id: str) -> str:
        return f"{self._settings.discovery_prefix}/{component}/{self._node_id}/{object_id}/config"

    def _get_state_topic(self, person: events.Person) -> str:
        return f"{self._settings.prefix}/people/{_compute_object_id(person)}/presence"

    def _handle_discovery_message(self, _client: Client, _user_data: Any, message: MQTTMessage) -> None:
        if message.payload:
            self._retained_topics.add(message.topic)


def _compute_object_id(person: events.Person) -> str:
    """Return a topic level for `person`. It is a hash, because an id can contain any character."""
    return hashlib.sha256(person.id.encode()).hexdigest()[:16]


def _build_state_payload(state: PersonState) -> dict[str, Any]:
    row = state.row
    # While the person is in view, `last_seen` is the current time. Rounding limits updates to one a minute.
    is_in_view = row is not None and row.is_in_view
    return {
        "person_id": state.person.id,
        "present": row is not None and row.status != "out",
        "status": row and row.status,
        "camera": row and row.last_camera,
        "last_seen": f"{str(state.last_seen)[: len('YYYY-MM-DDTHH:MM')]}:00.000Z"
        if is_in_view
        else state.last_seen,
    }
