"""Alerts for an output that acts: never stale, never twice, and never replaced by the event stream."""

import socket
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import pytest

from facestream.gateway.outputs.sink import AlertDroppedError, DeliveryError
from facestream.gateway.outputs.webhook import WebhookSink
from facestream.settings.outputs import Webhook
from facestream.storage.history import EventStore
from facestream.storage.site import SiteStore
from tests.gateway.alert_outputs import build_alert
from tests.gateway.clients import ApiClient
from tests.gateway.mqtt_broker import MqttBroker
from tests.gateway.test_mqtt_recovery import count_unacknowledged_bytes
from tests.gateway.webhook_receiver import WebhookReceiver
from tests.support.network import VirtualNetwork
from tests.support.system import find_free_port, wait_until


def test_named_webhook_receives_only_its_alerts_even_after_its_rule_is_deleted(outputs, http_receiver):
    webhooks = {
        name: {"url": f"{http_receiver.url}/{name}", "secret": "x"} for name in ("relay", "edited", "log")
    }
    webhooks["unsigned"] = {"url": f"{http_receiver.url}/unsigned"}
    outputs.apply_settings(webhooks=webhooks, rules={"lab": {"outputs": "relay"}})
    outputs.publish_event("first")
    outputs.wait_for_empty_backlog()
    with SiteStore(outputs.state_directory) as site_store:  # As when a rule is saved through the API.
        site_store.add_named_outputs(["edited"])
    outputs.apply_settings(webhooks=webhooks)
    outputs.publish_event("after the deletion")
    outputs.publish_alert("for relay")
    outputs.publish_alert("for edited", outputs=("edited",))
    outputs.wait_for_empty_backlog()
    outputs.close()
    outputs.apply_settings(webhooks=webhooks)
    outputs.publish_event("after the restart")
    outputs.wait_for_empty_backlog()

    def list_labels(name):
        return [event.get("track", event["camera"]) for event in http_receiver.list_events(f"/{name}")]

    assert list_labels("relay") == ["for relay"]
    assert list_labels("edited") == ["first", "for edited"]
    assert list_labels("log") == ["first", "after the deletion", "after the restart"]
    assert list_labels("unsigned") == []


@pytest.mark.parametrize(
    ("alert_fields", "expected_reason"),
    [
        ({"age_s": 3, "max_age": 3}, "expired"),
        ({"age_s": -3600}, "expired"),
        ({"liveness": "uncertain", "actionable": False}, "not_live"),
        ({"actionable": False}, "invalid_rule"),
        ({"camera": "yard"}, "filtered"),
    ],
)
def test_unsafe_alert_is_dropped_and_recorded(outputs, http_receiver, caplog, alert_fields, expected_reason):
    outputs.apply_settings(webhooks={"relay": {"url": f"{http_receiver.url}/relay", "cameras": "door"}})
    unsafe_alert = outputs.publish_alert("unsafe", **alert_fields)
    outputs.publish_alert("safe")
    outputs.wait_for_empty_backlog()
    assert http_receiver.list_tracks("/relay") == ["safe"]
    assert outputs.get_drop_counts() == {("webhook relay", expected_reason): 1}
    assert outputs.list_stored_drops(unsafe_alert) == [("relay", expected_reason)]
    assert f"({expected_reason})" in caplog.text
    assert "Ada" not in caplog.text


@pytest.mark.parametrize(
    ("path", "max_age", "expected_reason"),
    [("/error", 60, "rejected"), ("/disconnect", 60, "unconfirmed"), ("/unresponsive", 3, "unconfirmed")],
)
def test_request_that_may_have_arrived_is_not_retried(outputs, http_receiver, path, max_age, expected_reason):
    http_receiver.status_code = 503
    outputs.apply_settings(webhooks={"relay": {"url": http_receiver.url + path}})
    outputs.publish_alert("visit", max_age=max_age)
    outputs.wait_for_empty_backlog()
    assert http_receiver.requested_paths == [path]
    assert outputs.get_drop_counts() == {("webhook relay", expected_reason): 1}
    assert outputs.wait_for_error()


def test_refused_connection_is_retried_within_max_age(outputs):
    port = find_free_port()
    outputs.apply_settings(webhooks={"relay": {"url": f"http://127.0.0.1:{port}/relay"}})
    outputs.publish_alert("visit")
    assert outputs.wait_for_error() == "cannot reach the receiver: Connection refused"
    with closing(WebhookReceiver(port)) as receiver:
        outputs.wait_for_empty_backlog()
    assert receiver.list_tracks("/relay") == ["visit"]
    wait_until(lambda: outputs.manager.list_statuses()[0].error is None)


def test_alert_is_not_repeated_if_its_cursor_was_not_saved(outputs, http_receiver):
    webhooks = {"relay": {"url": f"{http_receiver.url}/relay"}}
    outputs.apply_settings(webhooks=webhooks)
    outputs.publish_alert("before")
    outputs.wait_for_empty_backlog()
    outputs.close()
    with closing(sqlite3.connect(outputs.state_directory / "cursors.db", autocommit=True)) as connection:
        connection.execute("UPDATE cursors SET seq = 0")
    outputs.apply_settings(webhooks=webhooks)
    outputs.publish_alert("after")
    outputs.wait_for_empty_backlog()
    assert http_receiver.list_tracks("/relay") == ["before", "after"]
    assert outputs.get_drop_counts() == {("webhook relay", "restarted"): 1}


def test_first_alert_after_a_restore_reaches_a_running_output(outputs, http_receiver):
    outputs.apply_settings(webhooks={"relay": {"url": f"{http_receiver.url}/relay"}})
    outputs.publish_alert("before")
    outputs.wait_for_empty_backlog()
    with EventStore(outputs.state_directory) as event_store:
        event_store.alerts.start_new_stream()
    outputs.publish_alert("after")
    outputs.wait_for_empty_backlog()
    assert http_receiver.list_tracks("/relay") == ["before", "after"]


def test_time_to_connect_counts_toward_max_age(http_receiver, monkeypatch):
    timeout_s, resolve_address = 0.2, socket.getaddrinfo

    def resolve_address_slowly(*arguments):
        time.sleep(timeout_s)
        return resolve_address(*arguments)

    sink = WebhookSink("relay", Webhook(url=f"{http_receiver.url}/relay"))
    monkeypatch.setattr(socket, "getaddrinfo", resolve_address_slowly)
    with pytest.raises(DeliveryError, match="timed out"):
        sink.send_command(build_alert(track="late"), timeout_s)
    sink.send_command(build_alert(track="on time"), 60)
    assert http_receiver.list_tracks("/relay") == ["on time"]


def test_kernel_does_not_retransmit_a_request_after_max_age(monkeypatch):
    with VirtualNetwork() as network:
        (relay_address, _), (gateway_address, _) = network.add_host(), network.add_host()
        with network.enter_host(relay_address):
            receiver = network.enter_context(closing(WebhookReceiver(0, relay_address)))
        create_connection = socket.create_connection

        def connect_and_stall(*arguments, **options):
            connection = create_connection(*arguments, **options)
            network.set_connected(relay_address, False)
            return connection

        with network.enter_host(gateway_address):
            sink = WebhookSink("relay", Webhook(url=f"{receiver.url}/relay"))
            with monkeypatch.context() as patch:
                patch.setattr(socket, "create_connection", connect_and_stall)
                with pytest.raises(AlertDroppedError, match="did not respond"):
                    sink.send_command(build_alert(track="stalled"), 3)
            assert count_unacknowledged_bytes() == 0
            network.set_connected(relay_address, True)
            sink.send_command(build_alert(track="after"), 60)
        assert receiver.list_tracks("/relay") == ["after"]


def test_mqtt_alert_expires_and_is_neither_retained_nor_queued(outputs):
    with MqttBroker(outputs.state_directory.parent) as broker:
        outputs.apply_settings(mqtt=broker.mqtt_settings)
        outputs.publish_alert("during the outage", outputs=("mqtt",), max_age=0.5)
        outputs.wait_for_empty_backlog()
        broker.start()
        collector = broker.collect_messages()
        outputs.publish_alert("not live", outputs=("mqtt",), actionable=False, liveness="uncertain")
        outputs.publish_alert("for another output")
        alert = outputs.publish_alert("live", outputs=("mqtt",))
        (payload,) = wait_until(lambda: collector.list_json_payloads("facestream/door/alert"))
        outputs.wait_for_empty_backlog()
        assert (payload["track"], payload["liveness"], payload["person"]["name"]) == ("live", "live", "Ada")
        lifetime = datetime.fromisoformat(payload["expires"]) - datetime.fromisoformat(payload["time"])
        assert lifetime.total_seconds() == alert.max_age
        assert outputs.get_drop_counts() == {("mqtt", "expired"): 1, ("mqtt", "not_live"): 1}
        assert {message.qos for message in collector.messages if message.topic.endswith("/alert")} == {0}
        late_collector = broker.collect_messages("late")
        collector.publish_message("marker", "sent after the retained messages")
        wait_until(lambda: late_collector.list_payloads("marker"))
        assert late_collector.list_payloads("facestream/door/alert") == []


def test_rule_saved_and_deleted_through_the_api_leaves_its_relay_silent(enrolled_cli, clip, http_receiver):
    webhooks = {name: {"url": f"{http_receiver.url}/{name}", "secret": "x"} for name in ("relay", "log")}
    cameras = {"door": {"source": str(clip), "loop": True, "liveness": False}}
    enrolled_cli.write_config(cameras=cameras, webhooks=webhooks)
    service = enrolled_cli.start_service()

    def list_event_seqs(path):
        return [event["seq"] for event in http_receiver.list_events(path) if event["type"] != "alert"]

    with ApiClient(enrolled_cli, service) as api:
        wait_until(lambda: list_event_seqs("/relay"))
        api.request_json("rules/lab", "PUT", json={"outputs": ["relay"], "max_age": 60})
        last_seq_before_rule = api.search_events()[0]["seq"]
        wait_until(lambda: any(event["type"] == "alert" for event in http_receiver.list_events("/relay")))
        api.request_json("rules/lab", "DELETE")
        last_seq_before_deletion = api.search_events()[0]["seq"]
        wait_until(lambda: max(list_event_seqs("/log")) > last_seq_before_deletion + 2)
    assert max(list_event_seqs("/relay")) <= last_seq_before_rule
    assert "alert" not in {event["type"] for event in http_receiver.list_events("/log")}
