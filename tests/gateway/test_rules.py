"""Rules in a running service: the alert stream, the API, the CLI and snapshots."""

import json
import signal

import pytest

from facestream.events import Alert
from facestream.recognition.model_file import load_model
from facestream.service.client import Subscriber
from facestream.settings_file import load_settings
from facestream.storage.history import EventStore
from tests.support.system import wait_until

RELEASED_EVENT_TYPES = {"appeared", "identified", "left", "camera", "tracks", "stats"}


@pytest.fixture(scope="module")
def service_settings(clip):
    return {
        "cameras": {"door": {"source": str(clip), "loop": True, "liveness": False}},
        "time_zone": "Asia/Kolkata",
        "rules": {"ada": {"people": "Ada", "snapshot": True}, "strangers": {"status": "unknown"}},
    }


@pytest.fixture(scope="module")
def event_collector(module_cli):
    """A subscriber to every topic, as the documentation of release 0.2.0 allows."""
    return module_cli.collect_events()


def test_alerts_form_a_stream_that_released_clients_never_see(event_collector, api, module_cli):
    alert_collector = module_cli.collect_events(
        f"ipc://{module_cli.state_directory}/run/alerts.sock", "alert/door/"
    )
    (alert, *_) = alert_collector.wait_for_events("alert", rule="ada")
    assert (alert["person"]["name"], alert["status"], alert["camera"]) == ("Ada", "known", "door")
    event_collector.wait_for_events("left", track=alert["track"])
    assert api.search_events(type="alert", track=alert["track"]) == [alert]
    assert alert in module_cli.read_history("--type", "alert", "--rule", "ada")

    live_events = list(event_collector.events)
    assert {event["type"] for event in live_events} <= RELEASED_EVENT_TYPES
    for events in ([event for event in live_events if "seq" in event], module_cli.read_history()):
        assert {event["type"] for event in events} <= RELEASED_EVENT_TYPES
        assert alert["stream"] not in {event["stream"] for event in events}
        assert [event["seq"] for event in events] == list(range(events[0]["seq"], events[-1]["seq"] + 1))


def test_watch_replays_alerts_and_follows_them_across_a_hub_crash(enrolled_cli, clip):
    cameras = {"door": {"source": str(clip), "loop": True, "liveness": False}}
    enrolled_cli.write_config(cameras=cameras, rules={"known": {}})
    service = enrolled_cli.start_service()
    watch = enrolled_cli.start_process("watch", "--alerts", "--after", "0", "--json")
    wait_until(watch.read_stdout, service.read_log)
    service.list_children("hub")[0].kill()
    alert_count = len(enrolled_cli.read_history("--type", "alert"))
    wait_until(lambda: watch.read_stdout().count("\n") > alert_count, service.read_log)
    enrolled_cli.write_config(cameras=cameras, rules={"known": {}, "reloaded": {}})
    service.send_signal(signal.SIGHUP)
    wait_until(lambda: '"reloaded"' in watch.read_stdout(), service.read_log)
    service.send_interrupt()
    stored_alerts = enrolled_cli.read_history("--type", "alert")
    watched_alerts = [json.loads(line) for line in watch.read_stdout().splitlines()]
    assert watched_alerts == stored_alerts[: len(watched_alerts)]
    known_events = enrolled_cli.read_history("--status", "known")
    names_by_track = {event["track"]: event["person"]["name"] for event in known_events}
    alerted_tracks = [alert["track"] for alert in stored_alerts if alert["rule"] == "known"]
    assert len(set(alerted_tracks) & names_by_track.keys()) == len(alerted_tracks)
    # A person who was in view at the crash has one visit that inherits its alert.
    inheriting_names = [name for track, name in names_by_track.items() if track not in alerted_tracks]
    assert len(set(inheriting_names)) == len(inheriting_names)


def test_subscriber_without_the_alert_socket_replays_alerts(api, module_cli, directory):
    endpoints = {name: f"ipc://{module_cli.state_directory}/run/{name}.sock" for name in ("events", "replay")}
    with Subscriber(load_settings(None, {"state": directory, **endpoints}), alerts=True) as subscriber:
        wait_until(lambda: any(isinstance(item, Alert) for item in subscriber.poll(0.5)))


def test_sse_replays_and_follows_the_alert_stream_only_on_request(api):
    last_seq = api.wait_for_event(type="alert")["seq"]
    with api.collect_sse(after=0) as default, api.collect_sse(after=0, alerts=True, hints=True) as requested:
        wait_until(lambda: len(requested.list_stored_events()) > last_seq)
    alerts = requested.list_stored_events()
    assert [(alert["type"], alert["seq"]) for alert in alerts] == [
        ("alert", index + 1) for index in range(len(alerts))
    ]
    assert requested.list_payloads("alert") == alerts
    assert default.list_stored_events()
    assert default.list_payloads("alert") == []


def test_hub_records_the_embedder_of_its_scores(api, module_cli):
    seq = api.wait_for_event(type="identified")["seq"]
    with EventStore(module_cli.state_directory) as event_store:
        assert event_store.embedders.get_embedder_id(seq) == load_model("neural").embedder_id


def test_only_the_requested_visits_have_a_snapshot(api):
    api.wait_for_event(type="left", person="Ben")
    stranger_track = api.wait_for_event(type="alert", rule="strangers")["track"]
    wait_until(lambda: api.request_json("history", params={"type": "left"})["snapshots"])
    page = api.request_json("history", params={"type": "left", "limit": 1000})
    names = {
        (event["person"] or {}).get("name") for event in page["events"] if event["track"] in page["snapshots"]
    }
    assert names == {"Ada"}
    assert api.get(f"snapshots/{page['snapshots'][0]}").content.startswith(b"\xff\xd8")
    assert api.get(f"snapshots/{stranger_track}").status_code == 404


def test_rule_from_the_api_takes_effect_and_its_alert_can_be_acknowledged(api, module_cli, service):
    with api.collect_sse(hints=True) as sse:
        wait_until(lambda: sse.list_payloads("start"))
        rule = api.request_json(
            "rules/ben", "PUT", json={"people": "Ben", "cameras": "door", "cooldown": "1h"}
        )
        (alert,) = wait_until(
            lambda: [alert for alert in sse.list_payloads("alert") if alert["rule"] == "ben"]
        )
        with EventStore(module_cli.state_directory) as event_store:
            dropped_alert = Alert(**{key: value for key, value in alert.items() if key != "type"})
            event_store.alerts.record_drop(dropped_alert, "relay", "expired")
        details = api.request_json(f"alerts/{alert['seq']}/acknowledgement", "POST")
        api.request_json(
            "corrections", "POST", json={"track": alert["track"], "person": alert["person"]["id"]}
        )
        for hint in ("rules", "drop", "acknowledgement", "correction", "gallery"):
            wait_until(lambda hint=hint: sse.list_payloads(hint), hint)
    assert [(drop["output"], drop["reason"]) for drop in details["drops"]] == [("relay", "expired")]
    (acknowledged,) = api.request_json("alerts", params={"acknowledged": True})["alerts"]
    assert (acknowledged["alert"]["seq"], acknowledged["acknowledged"]) == (
        alert["seq"],
        details["acknowledged"],
    )
    assert service.get_metric('alerts_total{rule="ben"}') >= 1
    api.request_json("rules/ben", "DELETE", params={"revision": rule["revision"]})
    assert [(rule["name"], rule["source"]) for rule in api.request_json("rules")["rules"]] == [
        ("ada", "yaml"),
        ("strangers", "yaml"),
    ]


@pytest.mark.parametrize(
    ("method", "path", "body", "expected_status", "expected_message"),
    [
        ("PUT", "rules/ada", {}, 409, "read-only"),
        ("DELETE", "rules/ada", None, 409, "read-only"),
        ("DELETE", "rules/absent", None, 404, "no rule named absent"),
        ("PUT", "rules/new", {"cameras": "dor"}, 422, "did you mean door?"),
        ("PUT", "rules/new", {"outputs": "relay"}, 422, "relay is not an output"),
        ("PUT", "rules/new", {"shedule": "Mon"}, 422, "did you mean schedule?"),
        ("PUT", "rules/<b>", {}, 422, "is not a rule name"),
        ("POST", "alerts/999999/acknowledgement", None, 404, "no alert"),
        ("GET", "history?rule=ada", None, 422, "use type alert"),
        ("GET", "alerts?since=2027-01-05&until=2027-01-04", None, 422, "must be earlier than until"),
    ],
)
def test_invalid_request_names_its_cause(api, method, path, body, expected_status, expected_message):
    response = api.request(method, path, json=body)
    assert (response.status_code, expected_message in response.text) == (expected_status, True), response.text


def test_cli_replays_a_rule_on_the_history(api, module_cli):
    track_id = api.wait_for_event(type="alert", rule="ada")["track"]
    result = module_cli("rules", "test", "ada", "--since", "1 hour")
    assert f"track {track_id}  rule ada  known  Ada" in result.stdout
    assert f"ada: {len(result.stdout.splitlines())} alert" in result.stderr
    assert "did you mean ada?" in module_cli("rules", "test", "adda", expected_exit_code=1).stderr
    assert " is Ada" in module_cli("rules", "list").stdout
    assert api.request_json("session")["time_zone"] == "Asia/Kolkata"
