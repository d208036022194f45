"""MQTT arrivals during a network stall, and camera states after the output restarts."""

import signal
import threading
import time
from pathlib import Path

import pytest

from facestream.events import timestamp
from facestream.media.demo_data import compose_frame, write_clip
from tests.gateway.mqtt_broker import MqttBroker
from tests.gateway.test_mqtt import CAMERA_TOPIC, build_identified_event
from tests.support.faces import ENROLLED_SUBJECTS, load_face_image
from tests.support.network import VirtualNetwork
from tests.support.system import wait_until

TCP_SYN_SENT = "02"


def count_unacknowledged_bytes():
    """Return the size of the TCP send queues in this thread's network namespace, including closed sockets."""
    rows = [line.split() for line in Path("/proc/thread-self/net/tcp").read_text().splitlines()[1:]]
    return sum(int(row[4].partition(":")[0], 16) for row in rows if row[3] != TCP_SYN_SENT)


def publish_arrival(sink, track_id):
    """Pass `sink` an `identified` event with the current time, and return that time."""
    event_time = timestamp(time.time())
    sink.handle_live_event(build_identified_event(event_time=event_time, track_id=track_id))
    return event_time


@pytest.mark.parametrize("is_sink_replaced", [False, True])
def test_arrival_sent_during_a_network_stall_is_discarded(directory, is_sink_replaced):
    with VirtualNetwork() as network:
        (broker_address, _), (gateway_address, _) = network.add_host(), network.add_host()
        with network.enter_host(broker_address):
            broker = network.enter_context(MqttBroker(directory, "0.0.0.0"))
            broker.start()
            collector = broker.collect_messages()

        def list_arrivals():
            return collector.list_json_payloads(f"{CAMERA_TOPIC}/arrival")

        with network.enter_host(gateway_address):
            sink = broker.start_sink(host=broker_address)
            wait_until(lambda: not sink.error)
            expected_times = {"before": publish_arrival(sink, "before")}
            wait_until(list_arrivals)
            network.set_connected(broker_address, False)
            publish_arrival(sink, "stalled")
            wait_until(count_unacknowledged_bytes)
            if is_sink_replaced:
                sink.close()
            wait_until(lambda: sink.error and not count_unacknowledged_bytes(), "an empty send queue")
            network.set_connected(broker_address, True)
            if is_sink_replaced:
                sink = broker.start_sink(host=broker_address)
            wait_until(lambda: not sink.error)
            expected_times["after"] = publish_arrival(sink, "after")
            wait_until(lambda: list_arrivals()[-1]["track"] == "after")
        assert {arrival["track"]: arrival.get("time") for arrival in list_arrivals()} == expected_times


def test_state_names_a_person_who_was_in_view_before_a_gateway_restart_or_reload(enrolled_cli):
    frame = compose_frame([(load_face_image(ENROLLED_SUBJECTS["Ada"]), 320, 180)])
    clip_path = write_clip(enrolled_cli.directory / "stationary.mp4", [frame] * 30)
    cameras = {"door": {"source": str(clip_path), "loop": True}}
    with MqttBroker(enrolled_cli.directory) as broker:
        broker.start()
        collector = broker.collect_messages()

        def wait_for_first_state(prefix):
            return wait_until(lambda: collector.list_json_payloads(f"{prefix}/door/state"))[0]

        enrolled_cli.write_config(cameras=cameras, mqtt=broker.mqtt_settings)
        service = enrolled_cli.start_service()
        wait_until(lambda: collector.list_payloads("facestream/door/arrival"))

        enrolled_cli.write_config(cameras=cameras, mqtt=broker.mqtt_settings | {"prefix": "reloaded"})
        service.send_signal(signal.SIGHUP)
        assert wait_for_first_state("reloaded")["summary"] == "Ada"

        service.list_children("gateway")[0].kill()
        wait_until(lambda: collector.list_payloads("reloaded/status")[-1] == "offline")
        collector.messages.clear()
        assert wait_for_first_state("reloaded")["summary"] == "Ada"
        assert collector.list_payloads("reloaded/door/arrival") == []


def test_tls_connection_is_reset_only_if_the_broker_does_not_read_an_arrival(directory, caplog):
    with MqttBroker(directory) as broker:
        port, ca_path = broker.add_tls_listener()
        broker.start()
        sink = broker.start_sink(port=port, ca_file=ca_path)
        wait_until(lambda: not sink.error)
        publish_arrival(sink, "read")
        wait_until(lambda: not any(isinstance(thread, threading.Timer) for thread in threading.enumerate()))
        assert "reset" not in caplog.text
        broker.send_signal(signal.SIGSTOP)
        publish_arrival(sink, "unread")
        wait_until(lambda: "so the connection was reset" in caplog.text)
        broker.send_signal(signal.SIGCONT)
        wait_until(lambda: not sink.error)
