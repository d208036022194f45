"""The MQTT output and Home Assistant discovery, against a Mosquitto broker."""

import re
import signal
import time

import pytest
from hypothesis import given, strategies

from facestream.core.errors import SetupError
from facestream.events import CameraStats, Identified, Person, Stats, timestamp
from facestream.gateway.outputs.home_assistant import build_state_payload, make_topic_id
from facestream.gateway.outputs.mqtt import MqttSink
from facestream.settings.outputs import Mqtt
from facestream.settings.types import CAMERA_NAME_PATTERN
from tests.gateway.mqtt_broker import PASSWORD, MqttBroker
from tests.support.system import find_free_port, wait_until

CAMERA_NAME = "Tür 2"
CAMERA_TOPIC = f"facestream/{make_topic_id(CAMERA_NAME)}"
# The discovery topic format that Home Assistant accepts.
DISCOVERY_TOPIC_PATTERN = r"homeassistant/\w+/[a-zA-Z0-9_-]+/[a-zA-Z0-9_-]+/config"
ENTITY_COUNT = 6


@pytest.fixture
def broker(directory):
    with MqttBroker(directory) as broker:
        broker.start()
        yield broker


def publish_states_until(sink, camera_names, condition):
    """Drive `sink` as the event relay does, with `camera_names` online, until `condition` is true."""
    stats = Stats(
        time="",
        stream="",
        last_seq=0,
        cameras=dict.fromkeys(camera_names, CameraStats(True, "", 0, 0, 0)),
        history_error=None,
        workers=1,
        queue=0,
        people=0,
        drops={},
        latency_ms={},
    )

    def publish_and_check():
        sink.handle_live_event(stats)
        sink.publish_state_changes()
        return condition()

    wait_until(publish_and_check)


def build_identified_event(*, event_time="", track_id="", person=None, liveness="unchecked"):
    status, score = ("known", 1) if person else ("unknown", None)
    fields = {"time": event_time, "camera": CAMERA_NAME, "track": track_id, "box": (0, 0, 9, 9)}
    return Identified(**fields, status=status, person=person, score=score, liveness=liveness)


def test_discovery_and_events_survive_broker_and_gateway_restarts(enrolled_cli, clip, broker):
    collector = broker.collect_messages()
    collector.publish_message("facestream/removed/status", "online", qos=1, retain=True)
    cameras = {CAMERA_NAME: {"source": str(clip), "loop": True}}
    enrolled_cli.write_config(cameras=cameras, mqtt=broker.mqtt_settings)
    service = enrolled_cli.start_service()

    def list_states():
        return collector.list_json_payloads(f"{CAMERA_TOPIC}/state")

    wait_until(lambda: any(state["names"] == ["Ben"] for state in list_states()))
    arrivals = collector.list_json_payloads(f"{CAMERA_TOPIC}/arrival")
    expected_arrivals = {("known", "Ada"), ("unknown", None), ("known", "Ben")}
    assert {(arrival["event_type"], arrival["name"]) for arrival in arrivals} == expected_arrivals
    assert collector.list_payloads("facestream/removed/status")[-1] == "offline"

    entities = collector.list_json_payloads(DISCOVERY_TOPIC_PATTERN)
    assert len({entity["unique_id"] for entity in entities}) == len(entities) == ENTITY_COUNT
    for entity in entities:
        assert entity["device"]["name"] == CAMERA_NAME
        assert bool(collector.list_payloads(entity["state_topic"])) == (entity["name"] != "Spoof")
        assert {collector.list_payloads(entry["topic"])[-1] for entry in entity["availability"]} == {"online"}
    referenced_state_keys = set(re.findall(r"value_json\.(\w+)", str(entities)))
    assert referenced_state_keys
    assert referenced_state_keys <= list_states()[0].keys()
    collector.publish_message("homeassistant/status", "online")
    wait_until(lambda: len(collector.list_payloads(DISCOVERY_TOPIC_PATTERN)) >= 2 * ENTITY_COUNT)

    def count_discovery_messages():
        return sum(
            bool(re.match(DISCOVERY_TOPIC_PATTERN, message.topic)) and not message.dup
            for message in collector.messages
        )

    def get_events_by_seq():
        events = collector.list_json_payloads(f"{CAMERA_TOPIC}/(appeared|identified|left|camera)")
        return {event["seq"]: event for event in events}

    assert service.get_metric('output_up{output="mqtt"}') == 1
    broker.stop()
    wait_until(lambda: service.get_metric('output_backlog{output="mqtt"}') >= 3)
    assert service.get_metric('output_up{output="mqtt"}') == 0
    stored_events = enrolled_cli.read_history()
    broker.start()
    wait_until(lambda: count_discovery_messages() == 3 * ENTITY_COUNT)
    wait_until(lambda: stored_events[-1]["seq"] in get_events_by_seq())
    assert list(get_events_by_seq().values())[: len(stored_events)] == stored_events

    late_collector = broker.collect_messages("late")
    wait_until(lambda: any(not message.retain for message in late_collector.messages))
    retained_topics = [message.topic for message in late_collector.messages if message.retain]
    assert {topic.rpartition("/")[2] for topic in retained_topics} == {"config", "status"}

    service.list_children("gateway")[0].send_signal(signal.SIGKILL)
    wait_until(lambda: "offline" in late_collector.list_payloads("facestream/status"))
    wait_until(lambda: late_collector.list_payloads("facestream/status")[-1] == "online")
    assert service.send_interrupt() == 0
    wait_until(lambda: late_collector.list_payloads("facestream/status")[-1] == "offline")
    assert not re.search(f"{PASSWORD}|Traceback", service.read_log())


def test_invalid_password_is_logged_and_the_service_becomes_ready(cli, broker):
    cli.write_config(mqtt=broker.mqtt_settings | {"password": "invalid"})
    service = cli.start_service()
    service.wait_for_log("mqtt: the broker refused the connection: Not authorized")
    wait_until(lambda: service.fetch_path("/readyz")[0] == 200)


def test_malformed_host_name_is_a_setup_error(cli):
    cli.write_config(mqtt={"host": "a..b"})
    result = cli("gateway", "--http", f"127.0.0.1:{find_free_port()}", expected_exit_code=2)
    assert "mqtt.host: a..b is not a host name" in result.stderr


@given(strategies.from_regex(CAMERA_NAME_PATTERN, fullmatch=True))
def test_topic_ids_are_valid_and_unique(name):
    assert re.fullmatch(r"[a-z0-9_-]+", make_topic_id(name))
    similar_names = {name, name.upper(), name.replace(" ", "_"), name.replace(".", " "), f"{name} "}
    assert len({make_topic_id(similar_name) for similar_name in similar_names}) == len(similar_names)


def test_stale_identified_event_is_not_published_as_an_arrival(broker):
    collector, sink = broker.collect_messages(), broker.start_sink()
    wait_until(lambda: not sink.error)
    for track_id, age_s in (("stale", 30), ("recent", 0)):
        event_time = timestamp(time.time() - age_s)
        sink.handle_live_event(build_identified_event(event_time=event_time, track_id=track_id))
    arrivals = wait_until(lambda: collector.list_json_payloads(f"{CAMERA_TOPIC}/arrival"))
    assert [arrival["track"] for arrival in arrivals] == ["recent"]


def test_spoof_is_no_arrival_and_payloads_contain_liveness_and_groups(broker):
    collector, sink = broker.collect_messages(), broker.start_sink()
    wait_until(lambda: not sink.error)
    ada = Person("1", "Ada", ("Lab",))
    for track_id, person, liveness in [
        ("visit", ada, "uncertain"),
        ("print", None, "spoof"),
    ]:
        event_time = timestamp(time.time())
        sink.handle_live_event(
            build_identified_event(event_time=event_time, track_id=track_id, person=person, liveness=liveness)
        )
    publish_states_until(sink, [CAMERA_NAME], lambda: collector.list_payloads(f"{CAMERA_TOPIC}/state"))
    (arrival,) = collector.list_json_payloads(f"{CAMERA_TOPIC}/arrival")
    assert (arrival["name"], arrival["groups"], arrival["liveness"]) == ("Ada", ["Lab"], "uncertain")
    entities = {entity["name"]: entity for entity in collector.list_json_payloads(DISCOVERY_TOPIC_PATTERN)}
    (spoof,) = collector.list_json_payloads(entities["Spoof"]["state_topic"])
    assert ([spoof["event_type"]], spoof["track"]) == (entities["Spoof"]["event_types"], "print")
    state = collector.list_json_payloads(f"{CAMERA_TOPIC}/state")[0]
    assert (state["spoofs"], state["names"], state["groups"]) == (1, ["Ada"], ["Lab"])


@pytest.mark.parametrize("birth_topic", ["homeassistant/status", "house/status"])
def test_birth_message_republishes_states_under_a_custom_discovery_prefix(broker, birth_topic):
    collector, sink = broker.collect_messages(), broker.start_sink(discovery_prefix="house")
    publish_states_until(sink, ["door"], lambda: len(collector.list_payloads("facestream/door/state")) == 2)
    collector.publish_message(birth_topic, "online")
    publish_states_until(sink, ["door"], lambda: len(collector.list_payloads("facestream/door/state")) > 2)


@pytest.mark.parametrize("prefix", ["homeassistant", "house"])
def test_prefix_that_collides_with_a_birth_topic_is_rejected(prefix):
    with pytest.raises(SetupError, match=f"mqtt.prefix: {prefix}/status is Home Assistant's"):
        MqttSink(Mqtt(host="127.0.0.1", prefix=prefix, discovery_prefix="house"))


def test_removed_camera_goes_offline_and_is_rediscovered_when_added_back(broker):
    collector, sink = broker.collect_messages(), broker.start_sink()
    status_topic = "facestream/door/status"
    publish_states_until(sink, ["door"], lambda: collector.list_payloads(status_topic) == ["online"])
    publish_states_until(sink, [], lambda: collector.list_payloads(status_topic)[-1] == "offline")
    publish_states_until(
        sink, ["door"], lambda: len(collector.list_payloads(DISCOVERY_TOPIC_PATTERN)) == 2 * ENTITY_COUNT
    )
    assert {message.qos for message in collector.messages if message.topic.endswith("/status")} == {1}


def test_service_with_a_nested_prefix_is_not_treated_as_a_removed_camera(broker):
    collector, nested_sink = broker.collect_messages(), broker.start_sink(prefix="facestream/garage")
    publish_states_until(nested_sink, ["gate"], lambda: collector.list_payloads("facestream/garage/status"))
    collector.publish_message("facestream/removed/status", "online", qos=1, retain=True)
    sink = broker.start_sink()
    publish_states_until(sink, ["door"], lambda: len(collector.list_payloads("facestream/door/state")) == 2)
    assert collector.list_payloads("facestream/removed/status") == ["online", "offline"]
    assert collector.list_payloads("facestream/garage/status") == ["online"]
    assert collector.list_payloads("facestream/garage/gate/status") == ["online"]


@pytest.mark.parametrize(
    ("names", "expected_summary"),
    [
        ([], "nobody"),
        (["unknown", "Ada"], "Ada, unknown"),
        (["é" * 100] * 3, ", ".join(["é" * 100, "é" * 100, "é" * 51])),
        *(([name], f'"{name}"') for name in ("None", "unknown", "unavailable", "nobody")),
    ],
)
def test_state_summary_is_sorted_truncated_and_never_a_reserved_state(names, expected_summary):
    state = build_state_payload(build_identified_event(person=Person("", name)) for name in names)
    assert (state["summary"], state["names"]) == (expected_summary, sorted(names))


def test_tls_trusts_the_configured_ca_and_reports_connection_errors(directory):
    with MqttBroker(directory) as broker:
        port, ca_path = broker.add_tls_listener()
        sink = broker.start_sink(port=port, ca_file=ca_path)
        wait_until(lambda: sink.error == "cannot reach the broker: Connection refused")
        broker.start()
        wait_until(lambda: not sink.error, lambda: sink.error)
        system_ca_sink = broker.start_sink(port=port, tls=True)
        wait_until(lambda: "certificate verify failed" in system_ca_sink.error)
        mismatched_host_sink = broker.start_sink(host="localhost", port=port, ca_file=ca_path)
        wait_until(lambda: "not valid for 'localhost'" in mismatched_host_sink.error)
