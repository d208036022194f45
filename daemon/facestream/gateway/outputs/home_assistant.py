"""MQTT topic ids, and each camera's state, arrival, alert and discovery payloads for Home Assistant."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from importlib import metadata
from typing import Any

import msgspec

from facestream.events import Alert, Identified, TrackEvent, parse_timestamp, timestamp

# Home Assistant rejects a longer state.
MAX_STATE_LENGTH = 255
EMPTY_SUMMARY = "nobody"
# States with a special meaning in Home Assistant or facestream. A name that equals one is quoted.
RESERVED_STATES = ("None", "unknown", "unavailable", EMPTY_SUMMARY)
# The default topic of Home Assistant's birth message, which does not depend on its discovery prefix.
BIRTH_TOPIC = "homeassistant/status"
# Home Assistant subscribes to a state topic only after it has processed the entity's discovery message,
# so states are published again after this delay.
STATE_REPUBLISH_DELAY_S = 3.0


def make_topic_id(name: str) -> str:
    """Return `name` as a valid topic level and discovery id. If that alters it, a hash keeps it unique."""
    slug = re.sub(r"[^a-z0-9_-]+", "_", name.lower()).strip("_")
    return name if slug == name else f"{slug}_{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("_")


def build_state_payload(active_track_events: Iterable[TrackEvent]) -> dict[str, Any]:
    """Return a camera's state, given the latest event of each of its active tracks."""
    track_events = list(active_track_events)
    identified_events = [event for event in track_events if isinstance(event, Identified)]
    people = [event.person for event in identified_events if event.person]
    names = sorted(person.name for person in people)
    summary = ", ".join(names)[:MAX_STATE_LENGTH]
    return {
        "faces": len(track_events),
        "unknown": sum(event.status == "unknown" for event in identified_events),
        "spoofs": sum(event.liveness == "spoof" for event in identified_events),
        "names": names,
        "groups": sorted({group for person in people for group in person.groups}),
        "summary": f'"{summary}"' if summary in RESERVED_STATES else summary or EMPTY_SUMMARY,
    }


def build_arrival_payload(event: Identified) -> dict[str, Any]:
    """Return `event` in the format of a Home Assistant event entity."""
    person = event.person
    return {
        "event_type": "spoof" if event.liveness == "spoof" else event.status,
        "name": person and person.name,
        "person_id": person and person.id,
        "groups": person.groups if person else (),
        "liveness": event.liveness,
        "score": event.score,
        "track": event.track,
        "time": event.time,
    }


def build_alert_payload(alert: Alert) -> dict[str, Any]:
    """Return the fields of `alert`, and `expires`, the time from which a subscriber must ignore it."""
    expiry_time = parse_timestamp(alert.time) + alert.max_age
    return msgspec.to_builtins(alert) | {"expires": timestamp(expiry_time)}


def generate_discovery_messages(
    camera_name: str, prefix: str, discovery_prefix: str
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the discovery topic and the configuration of each entity of `camera_name`."""
    camera_id = make_topic_id(camera_name)
    camera_topic, device_id = f"{prefix}/{camera_id}", f"{make_topic_id(prefix)}_{camera_id}"
    origin = {"name": "facestream", "sw_version": metadata.version("facestream")}
    device = origin | {"identifiers": [device_id], "name": camera_name, "model": "facestream camera"}

    def build_state_options(jinja_expression: str) -> dict[str, str]:
        return {"state_topic": f"{camera_topic}/state", "value_template": f"{{{{ {jinja_expression} }}}}"}

    # An entity's name is part of its topic and unique id, so renaming it would create a new entity.
    options_by_entity: dict[tuple[str, str], dict[str, Any]] = {
        ("event", "Arrival"): {"state_topic": f"{camera_topic}/arrival", "event_types": ["known", "unknown"]},
        ("event", "Spoof"): {
            "icon": "mdi:drama-masks",
            "state_topic": f"{camera_topic}/spoof",
            "event_types": ["spoof"],
        },
        ("binary_sensor", "Occupancy"): {
            "device_class": "occupancy",
            **build_state_options("'ON' if value_json.faces else 'OFF'"),
        },
        ("sensor", "People"): {
            "icon": "mdi:account-check",
            "json_attributes_topic": f"{camera_topic}/state",
            **build_state_options("value_json.summary"),
        },
        ("sensor", "Strangers"): {
            "icon": "mdi:account-question",
            "state_class": "measurement",
            **build_state_options("value_json.unknown"),
        },
        ("binary_sensor", "Connection"): {
            "state_topic": f"{camera_topic}/status",
            "payload_on": "online",
            "payload_off": "offline",
            "device_class": "connectivity",
            "entity_category": "diagnostic",
            "availability": [{"topic": f"{prefix}/status"}],
        },
    }
    for (component, entity_name), entity_options in options_by_entity.items():
        default_options = {
            "name": entity_name,
            "unique_id": f"{device_id}_{entity_name.lower()}",
            "availability": [{"topic": f"{prefix}/status"}, {"topic": f"{camera_topic}/status"}],
            "availability_mode": "all",
            "device": device,
            "origin": origin,
        }
        topic = f"{discovery_prefix}/{component}/{device_id}/{entity_name.lower()}/config"
        yield topic, default_options | entity_options
