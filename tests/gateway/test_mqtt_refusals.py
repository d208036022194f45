"""A broker that refuses a topic, or MQTT 5."""

import socket

import pytest

from facestream.gateway.outputs.mqtt import MqttSink
from facestream.gateway.outputs.sink import DeliveryError
from facestream.settings.outputs import Mqtt
from tests.gateway.mqtt_broker import USERNAME, MqttBroker
from tests.gateway.test_mqtt import CAMERA_TOPIC, build_identified_event
from tests.support.system import wait_until

CONNACK_ACCEPTED, CONNACK_UNSUPPORTED_VERSION = b"\x20\x02\x00\x00", b"\x20\x02\x00\x01"
SOCKET_TIMEOUT_S = 60


def test_event_that_the_access_list_forbids_is_not_delivered_until_it_is_allowed(tmp_path):
    acl_path, event = tmp_path / "acl", build_identified_event()
    acl_path.write_text(f"user {USERNAME}\ntopic readwrite facestream/status\n")
    with MqttBroker(tmp_path) as broker:
        with (tmp_path / "mosquitto.conf").open("a") as config_file:
            config_file.write(f"acl_file {acl_path}\n")
        broker.start()
        sink = broker.start_sink()
        wait_until(lambda: not sink.error)
        with pytest.raises(DeliveryError, match=f"refused the event on {CAMERA_TOPIC}/identified: Not auth"):
            sink.send_event(event)
        broker.stop()
        wait_until(lambda: sink.error)
        acl_path.write_text(f"user {USERNAME}\ntopic readwrite #\n")
        broker.start()
        collector = broker.collect_messages()
        wait_until(lambda: not sink.error)
        sink.send_event(event)
        wait_until(lambda: collector.list_payloads(f"{CAMERA_TOPIC}/identified"))


def test_broker_without_mqtt_5_is_connected_with_3_1_1():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(SOCKET_TIMEOUT_S)
        sink = MqttSink(Mqtt(host="127.0.0.1", port=server.getsockname()[1]))
        sink.start()
        try:
            with server.accept()[0] as connection:
                assert b"MQTT\x05" in connection.recv(4096)
                connection.sendall(CONNACK_UNSUPPORTED_VERSION)
            with server.accept()[0] as connection:
                assert b"MQTT\x04" in connection.recv(4096)
                connection.sendall(CONNACK_ACCEPTED)
                wait_until(lambda: not sink.error)
        finally:
            sink.close()
