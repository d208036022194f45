"""History filters through the CLI and the HTTP API: each combination can match, or is an error."""

import csv

import pytest

from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord
from tests.support.visits import store_visits


@pytest.fixture(scope="module")
def service_settings(module_cli):
    """No cameras, so that the history contains only these visits."""
    with Gallery(module_cli.state_directory) as gallery:
        for person_id, name in (("s1", "Sam"), ("s2", "Sam"), ("forgotten", "Eve"), ("merged", "A. L.")):
            gallery.enroll_person(PersonRecord(person_id, name), [], "model")
        visits = [("Ada", "door", 2), ("Ben", "door", 1), (None, "door", 1), ("Ada", "yard", 0)]
        store_visits(module_cli.state_directory, *visits, ("Eve", "door", 0))
        gallery.forget_people(["forgotten"])
        gallery.merge_people("merged", "s1")
    return {}


def test_person_filter_returns_appeared_events_of_their_visits(api, module_cli):
    cli_events = module_cli.read_history("--person", "Ada", "--type", "appeared")
    assert [(event["type"], event["track"]) for event in cli_events] == [
        ("appeared", "t0"),
        ("appeared", "t3"),
    ]
    assert api.search_events(person="ada", type="appeared") == cli_events[::-1]
    assert api.search_events(person="ada", type="appeared", camera="door") == cli_events[:1]


def test_api_resolves_a_name_like_an_id(api):
    events = api.search_events(person="ADA")
    assert [(event["type"], event["track"]) for event in events] == [("left", "t3"), ("left", "t0")]
    assert api.search_events(person=events[0]["person"]["id"]) == events
    rows = csv.DictReader(api.get("history.csv", params={"person": "Ada"}).text.splitlines())
    assert [row["name"] for row in rows] == ["Ada", "Ada"]


@pytest.mark.parametrize("person_id", ["forgotten", "merged"])
def test_id_of_removed_person_matches_nothing(api, person_id):
    assert api.search_events(person=person_id) == api.search_events(person=person_id, type="appeared") == []


@pytest.mark.parametrize(
    ("query", "expected_message"),
    [
        ("person=Eve", "no one is enrolled with the name or id Eve"),
        ("person=Sam", "specify one of their ids: s1, s2"),
        ("person=", "must have 1 to 200 characters"),
        ("camera=", "camera is empty"),
        ("track=", "track is empty"),
        ("person=Ada&status=unknown", "no event with status unknown has a person"),
        ("person=Ada&type=camera", "no event of type camera has a person"),
        ("track=t0&status=offline", "no event of type camera has a track"),
        ("type=appeared&status=known", "has status known; use type identified or left"),
        ("type=identified&status=unusable", "has status unusable; use type left"),
        ("type=left&status=online", "has status online; use type camera"),
        ("since=2027-01-04&until=2027-01-04", "must be earlier than until"),
    ],
)
def test_api_rejects_filters_that_can_never_match(api, query, expected_message):
    for path in ("history", "history.csv"):
        response = api.get(f"{path}?{query}")
        assert response.status_code == 422
        assert expected_message in response.text


def test_cli_rejects_filters_that_can_never_match(module_cli):
    for options, expected_message in [
        (["--type", "camera", "--status", "known"], "use type identified or left"),
        (["--since", "1h", "--until", "2h"], "must be earlier than until"),
    ]:
        assert expected_message in module_cli("history", *options, expected_exit_code=2).stderr
