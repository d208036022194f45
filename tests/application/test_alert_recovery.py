"""Alerts after an interruption, a failed delivery or an edit of a rule, on real databases."""

import time

import pytest

from facestream.application import alerts, rules
from facestream.events import Left
from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord
from tests.support.rules import build_decision
from tests.support.simulated_hub import SimulatedHub

DOOR_RULES = {"door": {"outputs": ["relay", "phone"]}}


@pytest.fixture
def state_directory(tmp_path):
    with Gallery(tmp_path) as gallery:
        for person_id, name in (("a1", "Ada"), ("b1", "Ben")):
            gallery.enroll_person(PersonRecord(person_id, name), [], "model")
    return tmp_path


def stop_camera(hub, track_id):
    """Publish what the hub does when it stops cleanly while Ada is in view."""
    hub.publish_camera_status("offline")
    hub.publish_events(build_decision(time.time(), hub.gallery.get_event_person("a1"), Left, track=track_id))


def drop_latest_alert(hub, reasons_by_output):
    alert = hub.search_events(event_type="alert")[-1]
    for output, reason in reasons_by_output.items():
        hub.event_store.alerts.record_drop(alert, output, reason)


@pytest.mark.parametrize("is_crash", [True, False])
def test_person_in_view_across_restarts_has_one_alert(state_directory, is_crash):
    for track_id in ("first", "second"):
        with SimulatedHub(state_directory, rules=DOOR_RULES) as hub:
            hub.publish_camera_status("online")
            hub.publish_visit(track_id, "a1", is_open=True)
            hub.publish_visit(f"passerby {track_id}", "b1")
            if not is_crash:
                stop_camera(hub, track_id)
    with SimulatedHub(state_directory, rules=DOOR_RULES) as hub:
        hub.publish_camera_status("online")
        hub.publish_visit("third", "a1")
        hub.publish_visit("next arrival", "a1")
        assert hub.list_alerted_tracks() == ["first", "passerby first", "passerby second", "next arrival"]


def test_person_in_view_across_a_camera_outage_has_one_alert(state_directory):
    with SimulatedHub(state_directory, rules=DOOR_RULES) as hub:
        hub.publish_visit("before", "a1", is_open=True)
        stop_camera(hub, "before")
        hub.publish_camera_status("online")
        hub.publish_visit("after", "a1")
        assert hub.list_alerted_tracks() == ["before"]


@pytest.mark.parametrize(
    ("alert_age_s", "online_age_s", "reasons_by_output"),
    [(7200, 0, {}), (60, 30, {}), (0, 0, {"relay": "expired"})],
    ids=["long_outage", "later_arrival", "undelivered"],
)
def test_visit_after_a_restart_inherits_only_a_recent_delivered_alert(
    state_directory, alert_age_s, online_age_s, reasons_by_output
):
    with SimulatedHub(state_directory, rules=DOOR_RULES) as hub:
        hub.publish_visit("before", "a1", is_open=True, age_s=alert_age_s)
        drop_latest_alert(hub, reasons_by_output)
    with SimulatedHub(state_directory, rules=DOOR_RULES) as hub:
        hub.publish_camera_status("online", online_age_s)
        hub.publish_visit("after", "a1")
        assert hub.list_alerted_tracks() == ["before", "after"]


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize(
    ("reasons_by_output", "expected_tracks"),
    [
        ({"relay": "expired", "mqtt": "expired"}, ["first", "second"]),
        ({"relay": "rejected", "mqtt": "expired"}, ["first", "second"]),
        ({"relay": "unconfirmed", "mqtt": "expired"}, ["first"]),
        ({"mqtt": "expired"}, ["first"]),
    ],
)
def test_cooldown_applies_only_if_an_output_may_have_acted(
    state_directory, is_restarted, reasons_by_output, expected_tracks
):
    settings = {"rules": {"door": {"outputs": ["relay", "mqtt", "phone"], "cooldown": "1h"}}}
    with SimulatedHub(state_directory, **settings) as hub:
        hub.publish_visit("first", "a1", age_s=60)
        drop_latest_alert(hub, reasons_by_output)
        if is_restarted:
            hub = hub.enter_context(SimulatedHub(state_directory, **settings))
        hub.publish_visit("second", "a1")
        hub.publish_visit("third", "a1")
        assert hub.list_alerted_tracks() == expected_tracks


@pytest.mark.parametrize("person_id", [None, "a1"])
def test_rule_saved_during_a_visit_waits_for_the_first_picture(state_directory, monkeypatch, person_id):
    save_time = time.time()
    monkeypatch.setattr(time, "time", lambda: save_time)
    with SimulatedHub(state_directory, snapshots={"strangers": True}) as hub:
        hub.publish_visit("t", None, jpeg=None, is_open=True, age_s=60)
        rule = {"status": "known" if person_id else "unknown", "picture": True}
        rules.save_rule(hub.settings, "new", rule)
        hub.apply_gallery_changes()
        hub.publish_events(build_decision(save_time, person_id and hub.gallery.get_event_person(person_id)))
        assert hub.list_alerted_tracks() == []
        hub.add_picture("t", b"picture")
        monkeypatch.setattr(time, "time", lambda: save_time + 3)
        hub.publish_events()
        assert hub.list_alerted_tracks() == ["t"]
        assert alerts.get_snapshot_jpeg(state_directory, "t") == b"picture"
