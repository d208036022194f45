"""Publishing to an MQTT broker. Only availability and discovery messages are retained, never sightings."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage

from facestream import events
from facestream.core.errors import SetupError
from facestream.events import Alert, Appeared, Event, Identified, Left, Stats, StoredEvent, TrackEvent
from facestream.gateway.outputs import home_assistant
from facestream.gateway.outputs.home_assistant import BIRTH_TOPIC, STATE_REPUBLISH_DELAY_S, make_topic_id
from facestream.gateway.outputs.mqtt_connection import MqttConnection
from facestream.gateway.outputs.person_sensors import PersonSensors
from facestream.gateway.outputs.sink import AlertDroppedError, DeliveryError, NotConnectedError, compute_age_s
from facestream.gateway.stats_buffer import HUB_TIMEOUT_S
from facestream.service.client import Gap
from facestream.settings.outputs import Mqtt

# No part of an arrival is transmitted later than this after its `time`.
MAX_ARRIVAL_AGE_S = 5.0
# An arrival with less time remaining is dropped, because its expiry would abort a working connection.
MIN_ARRIVAL_TIMEOUT_S = 1.0
# The same limit for an alert. It is lower, because `max_age` may be as short as 1 s.
MIN_ALERT_TIMEOUT_S = 0.25
ACKNOWLEDGMENT_TIMEOUT_S = 10.0


class MqttSink(MqttConnection):
    """An `EventSink` that also publishes availability, camera states, arrivals and discovery messages.

    Delivery threads call `send_event` and `send_command`. The event relay thread calls `set_active_tracks`,
    `handle_live_event` and `publish_state_changes`. The callbacks on paho's network thread publish nothing.
    """

    def __init__(self, settings: Mqtt) -> None:
        super().__init__(settings)
        self._birth_topics = (
            {BIRTH_TOPIC, f"{settings.discovery_prefix}/status"} if settings.discovery else set()
        )
        if self._status_topic in self._birth_topics:
            raise SetupError(
                f"mqtt.prefix: {self._status_topic} is Home Assistant's topic; choose another prefix"
            )
        # The latest event of each active track, by camera name and track id.
        self._active_tracks: defaultdict[str, dict[str, TrackEvent]] = defaultdict(dict)
        self.needs_active_tracks = True
        """True while tracks may be active whose events this sink has not received."""
        self._is_online_by_camera: dict[str, bool] = {}
        # Includes the topics of removed cameras.
        self._camera_status_topics: set[str] = set()
        # The status topics of other facestream services whose prefix is nested in `settings.prefix`.
        self._nested_service_topics: set[str] = set()
        self._published_payloads: dict[str, bytes] = {}
        self._discovered_camera_names: set[str] = set()
        self._needs_full_republish = False
        self._state_republish_time: float | None = None
        self._last_stats_time = -HUB_TIMEOUT_S
        self.person_sensors = PersonSensors(settings, self._client)
        # The reason code of each message that the broker has refused, by message id.
        self._refusals_by_id: dict[int, str] = {}
        self._client.on_message = self._handle_message
        self._client.on_publish = self._handle_acknowledgment

    def send_event(self, event: StoredEvent) -> None:
        if self.error:
            raise NotConnectedError(self.error)
        topic = self._get_camera_topic(event.camera, event.type)
        self._refusals_by_id.clear()  # Message ids are reused.
        message_info = self._client.publish(topic, events.encode(event), qos=1)
        with suppress(RuntimeError):
            message_info.wait_for_publish(ACKNOWLEDGMENT_TIMEOUT_S)
            if message_info.is_published():
                if refusal := self._refusals_by_id.get(message_info.mid):
                    raise DeliveryError(f"the broker refused the event on {topic}: {refusal}")
                return
        raise DeliveryError(f"the broker did not acknowledge the event on {topic}")

    def send_command(self, alert: Alert, timeout_s: float) -> None:
        if self.error:
            raise NotConnectedError(self.error)
        if timeout_s < MIN_ALERT_TIMEOUT_S:
            raise AlertDroppedError("expired", "too little of max_age remained to publish it")
        payload = events.encode(home_assistant.build_alert_payload(alert))
        topic = self._get_camera_topic(alert.camera, "alert")
        if not self._expiring_publisher.publish_message(topic, payload, timeout_s).wait(timeout_s):
            raise AlertDroppedError("unconfirmed", "the broker did not confirm it within max_age")

    def set_active_tracks(self, latest_events: Iterable[TrackEvent]) -> None:
        """Replace the active tracks, given the latest event of each. No arrival is published for them."""
        self._active_tracks.clear()
        for event in latest_events:
            self._active_tracks[event.camera][event.track] = event
        self.needs_active_tracks = False

    def handle_live_event(self, event: Event | Gap) -> None:
        """Update the camera states from `event`, and publish it if it is an arrival."""
        if isinstance(event, Stats):
            self._is_online_by_camera = {name: camera.online for name, camera in event.cameras.items()}
            self._last_stats_time = time.monotonic()
        elif isinstance(event, Gap):  # The missing events may include a `left`.
            self._active_tracks.clear()
            self.needs_active_tracks = True
        elif isinstance(event, Left):
            self._active_tracks[event.camera].pop(event.track, None)
        elif isinstance(event, Appeared | Identified):
            self._active_tracks[event.camera][event.track] = event
            if isinstance(event, Identified) and event.status != "unusable" and not self.error:
                self._publish_arrival(event)

    def _publish_arrival(self, event: Identified) -> None:
        """Publish `event` within `MAX_ARRIVAL_AGE_S` or not at all, since an automation may unlock a door.

        A spoof has its own topic, because it is not an arrival of anyone.
        """
        if (timeout_s := MAX_ARRIVAL_AGE_S - max(compute_age_s(event), 0)) >= MIN_ARRIVAL_TIMEOUT_S:
            topic = self._get_camera_topic(event.camera, "spoof" if event.liveness == "spoof" else "arrival")
            payload = events.encode(home_assistant.build_arrival_payload(event))
            self._expiring_publisher.publish_message(topic, payload, timeout_s)

    def publish_state_changes(self) -> None:
        """Publish each discovery, availability and state message that differs from the last one published."""
        if self.error:
            return
        now = time.monotonic()
        self._invalidate_published_payloads(now)
        self._publish_discovery(now)
        self._publish_availability(now)
        for camera_name in self._is_online_by_camera:
            state = home_assistant.build_state_payload(self._active_tracks[camera_name].values())
            topic = self._get_camera_topic(camera_name, "state")
            self._publish_if_changed(topic, events.encode(state), retain=False)

    def _invalidate_published_payloads(self, now: float) -> None:
        """Discard the record of the messages that are due to be published again."""
        if self._needs_full_republish:
            self._needs_full_republish = False
            self._published_payloads, self._discovered_camera_names = {}, set()
        if self._state_republish_time is not None and self._state_republish_time < now:
            self._state_republish_time = None
            self._published_payloads = {
                topic: payload
                for topic, payload in self._published_payloads.items()
                if not topic.endswith("/state")
            }

    def _publish_discovery(self, now: float) -> None:
        settings, camera_names = self._settings, self._is_online_by_camera.keys()
        if not settings.discovery:
            return
        # A removed camera needs discovery again if it is added back, as its device may have been deleted.
        self._discovered_camera_names &= camera_names
        for camera_name in camera_names - self._discovered_camera_names:
            for topic, entity_config in home_assistant.generate_discovery_messages(
                camera_name, settings.prefix, settings.discovery_prefix
            ):
                self._client.publish(topic, events.encode(entity_config), qos=1, retain=True)
            self._discovered_camera_names.add(camera_name)
            self._state_republish_time = now + STATE_REPUBLISH_DELAY_S

    def _publish_availability(self, now: float) -> None:
        is_online_by_topic = {
            self._get_camera_topic(camera_name, "status"): is_online
            for camera_name, is_online in self._is_online_by_camera.items()
        }
        self._camera_status_topics.update(is_online_by_topic)
        # The retained status of a removed camera must become `offline`. paho's thread also adds to the set.
        is_online_by_topic = dict.fromkeys(self._camera_status_topics.copy(), False) | is_online_by_topic
        is_online_by_topic[self._status_topic] = now - self._last_stats_time < HUB_TIMEOUT_S
        for topic, is_online in is_online_by_topic.items():
            self._publish_if_changed(topic, b"online" if is_online else b"offline", retain=True)

    def _get_camera_topic(self, camera_name: str, subtopic: str) -> str:
        return f"{self._settings.prefix}/{make_topic_id(camera_name)}/{subtopic}"

    def _publish_if_changed(self, topic: str, payload: bytes, *, retain: bool) -> None:
        if self._published_payloads.get(topic) != payload:
            self._published_payloads[topic] = payload
            # A broker may discard a retained message of QoS 0 at any time.
            self._client.publish(topic, payload, qos=1 if retain else 0, retain=retain)

    def _initialize_session(self) -> None:
        prefix = self._settings.prefix
        # `PREFIX/NAME/status` belongs to a camera, or to a nested service, which has camera topics one level
        # deeper. Subscribing to that level first delivers the retained messages that distinguish the two.
        for topic_filter in (f"{prefix}/+/+/status", f"{prefix}/+/status", *self._birth_topics):
            self._client.subscribe(topic_filter)
        self._needs_full_republish = True
        self.person_sensors.initialize_session()

    def _handle_acknowledgment(
        self, _client: Client, _user_data: Any, message_id: int, reason_code: Any, _properties: Any
    ) -> None:
        if reason_code.is_failure:
            self._refusals_by_id[message_id] = str(reason_code)

    def _handle_message(self, _client: Client, _user_data: Any, message: MQTTMessage) -> None:
        topic, is_online = message.topic, message.payload == b"online"
        if topic in self._birth_topics:
            if is_online:
                self._needs_full_republish = True
                self.person_sensors.request_republish()
        elif topic.count("/") == self._status_topic.count("/") + 2:
            self._nested_service_topics.add(f"{topic.rsplit('/', 2)[0]}/status")
        elif is_online and message.retain and topic not in self._nested_service_topics:
            self._camera_status_topics.add(topic)
