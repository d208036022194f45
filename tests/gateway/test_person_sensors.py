"""Home Assistant's sensors for people, against a Mosquitto broker."""

import json
import re
import time

from facestream.events import timestamp
from tests.gateway.mqtt_broker import MqttBroker
from tests.support.system import find_free_port, wait_until
from tests.support.visits import store_visit


def list_device_names(collector):
    """Return the device name of each sensor whose latest discovery message is not a deletion."""
    topic_pattern = r"homeassistant/\w+/facestream-people/\w+/config"
    payloads = {m.topic: m.payload for m in list(collector.messages) if re.fullmatch(topic_pattern, m.topic)}
    return sorted(json.loads(payload)["device"]["name"] for payload in payloads.values() if payload)


def test_sensors_follow_the_history_and_are_removed_by_forget(enrolled_cli, directory):
    def start_gateway():
        return enrolled_cli.start_process("gateway", "--http", f"127.0.0.1:{find_free_port()}")

    def store_visit_and_wait(camera, is_present):
        end_time_s = time.time()
        store_visit(enrolled_cli.state_directory, "Ada", camera, end_time_s, end_time_s)
        expected_fields = {"present": is_present, "camera": camera, "last_seen": timestamp(end_time_s)}
        wait_until(
            lambda: any(
                expected_fields.items() <= state.items()
                for state in collector.list_json_payloads(r"facestream/people/\w+/presence")
            )
        )

    with MqttBroker(directory) as broker:
        broker.start()
        collector = broker.collect_messages()
        reset = time.strftime("%H:%M", time.gmtime(time.time() - 3600))
        enrolled_cli.write_config(
            mqtt=broker.mqtt_settings | {"people": ["Ada", "Ben"]},
            presence={"entry": "door", "exit": "yard", "reset": reset},
            time_zone="UTC",
        )
        gateway = start_gateway()
        wait_until(lambda: list_device_names(collector) == ["Ada", "Ada", "Ben", "Ben"])
        store_visit_and_wait("door", True)
        store_visit_and_wait("yard", False)
        enrolled_cli("people", "forget", "Ben", input="y\n")
        wait_until(lambda: list_device_names(collector) == ["Ada", "Ada"])

        gateway.kill_process_tree()
        enrolled_cli("people", "forget", "Ada", input="y\n")
        assert list_device_names(collector) == ["Ada", "Ada"]
        start_gateway()
        wait_until(lambda: not list_device_names(collector))

        late_collector = broker.collect_messages("late")
        collector.publish_message("marker", "end", qos=1)
        wait_until(lambda: late_collector.list_payloads("marker"))
        assert not [message.topic for message in late_collector.messages if "people" in message.topic]
