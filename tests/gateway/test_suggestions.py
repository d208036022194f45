"""Suggested photos and the quality report in a running service, with a live face in view."""

import signal

import pytest

from facestream.storage.quality_counts import QualityStore
from tests.gateway.clients import ApiClient, read_state_bytes
from tests.support.live_visits import create_visit_camera, enroll_visitor, wait_for_suggestions
from tests.support.system import wait_until


@pytest.fixture(scope="module")
def service_settings(module_cli):
    return {"cameras": {"door": create_visit_camera(module_cli.directory / "visit.mp4")}}


@pytest.fixture
def person(api):
    """The gateway has handled every earlier erasure, so none removes a suggestion during the test."""
    with api.collect_sse(hints=True, stats=True) as collector:
        wait_until(lambda: collector.messages)
        person = enroll_visitor(api, "Driver")
        revision = api.request_json("people")["revision"]
        wait_until(lambda: {"revision": revision} in collector.list_payloads("gallery"))
    yield person
    api.delete(f"people/{person['id']}")


def wait_for_named_visit(api, person):
    """Wait for the end of a visit that starts after this call."""
    last_seq = api.wait_for_event()["seq"]

    def is_ended():
        appeared = {item["track"] for item in api.search_events(type="appeared") if item["seq"] > last_seq}
        return any(item["track"] in appeared for item in api.search_events(type="left", person=person["id"]))

    wait_until(is_ended, "a named visit")


def count_photos(api, person):
    return api.request_json(f"people/{person['id']}")["photos"]


def test_photo_is_enrolled_only_on_approval(api, person, module_cli, service):
    (suggestion,) = wait_for_suggestions(api)
    path = f"suggestions/{suggestion['id']}"
    assert (suggestion["person"]["id"], suggestion["camera"]) == (person["id"], "door")
    assert api.search_events(track=suggestion["track"])[0]["liveness"] == "live"
    jpeg = api.get(path).content
    assert jpeg.startswith(b"\xff\xd8")
    assert jpeg[-300:] not in read_state_bytes(module_cli)
    with ApiClient(module_cli, service, "viewer") as viewer:
        responses = [viewer.get("suggestions"), viewer.get(path), viewer.post(f"{path}/approval")]
        assert {response.status_code for response in [*responses, viewer.delete(path)]} == {403}
    assert count_photos(api, person) == 1

    assert api.request_json(f"{path}/approval", "POST")["photos"] == 2
    assert api.post(f"{path}/approval").status_code == 404
    assert count_photos(api, person) == 2


def test_dismissal_adds_nothing_and_is_remembered(api, person):
    (suggestion,) = wait_for_suggestions(api)
    assert api.delete(f"suggestions/{suggestion['id']}").status_code == 204
    wait_for_named_visit(api, person)
    assert api.request_json("suggestions") == {"enabled": True, "suggestions": []}
    assert count_photos(api, person) == 1


@pytest.mark.parametrize("change", ["forget", "correct"])
def test_withdrawn_identification_cannot_be_approved(api, person, change):
    (suggestion,) = wait_for_suggestions(api)
    if change == "forget":
        api.request_json(f"people/{person['id']}", "DELETE")
    else:
        api.request_json("corrections", "POST", json={"track": suggestion["track"], "person": person["id"]})
    path = f"suggestions/{suggestion['id']}"
    assert (api.post(f"{path}/approval").status_code, api.get(path).status_code) == (404, 404)
    photo_counts = [
        item["photos"] for item in api.request_json("people", params={"name": "Driver"})["people"]
    ]
    assert photo_counts == ([] if change == "forget" else [1])


def test_setting_takes_effect_on_reload(api, person, module_cli, service, service_settings):
    wait_for_suggestions(api)
    module_cli.write_config(**service_settings, suggest_photos=False)
    service.send_signal(signal.SIGHUP)
    wait_until(lambda: not api.request_json("suggestions")["enabled"])
    wait_for_named_visit(api, person)
    assert api.request_json("suggestions")["suggestions"] == []
    module_cli.write_config(**service_settings)
    service.send_signal(signal.SIGHUP)
    wait_for_suggestions(api)


def test_quality_report_counts_visits_without_identifying_them(api, person, module_cli):
    def get_report_with_name():
        report = api.request_json("cameras/door/quality")
        return report["named"] and report

    report = wait_until(get_report_with_name)
    assert report["named"] + sum(reason["visits"] for reason in report["reasons"]) == report["visits"]
    size_bins = report["histograms"][0]["bins"]
    assert sum(item["named"] for item in size_bins if item["good"]) == report["named"]
    with QualityStore(module_cli.state_directory) as store:
        database_dump = "".join(store.connection.iterdump())
    assert "outcome/named" in database_dump
    for identifier in (person["id"], person["name"], api.wait_for_event(type="left")["track"]):
        assert identifier not in database_dump


@pytest.mark.parametrize(
    ("path", "expected_status"),
    [("cameras/attic/quality", 404), ("cameras/door/quality?days=0", 422), ("cameras/a%20b!/quality", 422)],
)
def test_invalid_report_request_is_refused(api, path, expected_status):
    assert api.get(path).status_code == expected_status
