"""The event store's indexed search, with a linear scan as the oracle."""

import random

import pytest
from hypothesis import example, given, strategies

from facestream.events import Appeared, Identified, Left, Person, timestamp
from facestream.storage.event_query import EventQuery, build_search_sql
from facestream.storage.history import EventStore
from tests.support.visits import get_placeholder_person

VISIT_COUNT = 700


def build_visit_events(track_id, unix_time, camera="door", person_id=None):
    fields = {"time": timestamp(unix_time), "camera": camera, "track": track_id, "box": (0, 0, 1, 1)}
    status, person = ("known", Person(person_id, person_id)) if person_id else ("unknown", None)
    return [Appeared(**fields), Left(**fields, status=status, person=person, score=0.5)]


@pytest.fixture(scope="module")
def populated_store(tmp_path_factory):
    """An event store and its events: more than one read batch, with non-monotonic times (a clock change)."""
    rng, events = random.Random(1), []
    for index in range(VISIT_COUNT):
        unix_time = 10 * index + rng.randrange(2000)
        events += build_visit_events(str(index), unix_time, rng.choice("abc"), rng.choice(["p", "q", None]))
    with EventStore(tmp_path_factory.mktemp("history")) as event_store:
        stored_events = event_store.append_events(events)
        assert len(stored_events) == 2 * VISIT_COUNT
        yield event_store, stored_events


def create_optional_strategy(*values):
    return strategies.none() | strategies.sampled_from(values)


TIME_STRATEGY = create_optional_strategy(*map(timestamp, range(0, 10_000, 450)))
SEQ_STRATEGY = create_optional_strategy(0, 17, 900, 5000)
QUERY_STRATEGY = strategies.builds(
    EventQuery,
    person_id=create_optional_strategy("p"),
    camera=create_optional_strategy("a", "b", "z"),
    status=create_optional_strategy("known", "unknown"),
    event_type=create_optional_strategy("appeared", "left"),
    since=TIME_STRATEGY,
    until=TIME_STRATEGY,
    after_seq=SEQ_STRATEGY,
    before_seq=SEQ_STRATEGY,
)


def matches_query(event, query, last_events_by_track):
    decision_event = last_events_by_track[event.track] if query.event_type == "appeared" else event
    person = getattr(decision_event, "person", None)
    return (
        query.person_id in (None, person and person.id)
        and query.camera in (None, event.camera)
        and query.status in (None, getattr(event, "status", None))
        and query.event_type in (None, event.type)
        and (query.since or "") <= event.time < (query.until or "9")
        and (query.after_seq or 0) < event.seq < (10**6 if query.before_seq is None else query.before_seq)
    )


@given(
    query=QUERY_STRATEGY, newest_first=strategies.booleans(), limit=strategies.sampled_from([-1, 1, 30, 600])
)
@example(query=EventQuery(), newest_first=True, limit=-1)
@example(query=EventQuery("p", "a", "known", "left", after_seq=17), newest_first=False, limit=30)
@example(query=EventQuery("p", event_type="appeared"), newest_first=False, limit=-1)
@example(query=EventQuery("p", event_type="appeared", before_seq=900), newest_first=True, limit=30)
def test_indexed_search_equals_a_linear_scan(populated_store, query, newest_first, limit):
    event_store, stored_events = populated_store
    ordered_events = reversed(stored_events) if newest_first else stored_events
    last_events_by_track = {event.track: event for event in stored_events}
    expected_events = [event for event in ordered_events if matches_query(event, query, last_events_by_track)]
    actual_events = list(
        event_store.search_events(query, get_placeholder_person, newest_first=newest_first, limit=limit)
    )
    assert actual_events == (expected_events if limit < 0 else expected_events[:limit])


def test_appeared_search_follows_the_latest_uncorrected_decision(directory):
    with EventStore(directory) as event_store:
        for track_id, person_ids in {
            "open": "p",
            "changed": "pq",
            "restored": "pqp",
            "corrected": "p",
        }.items():
            fields = {"time": timestamp(0), "camera": "door", "track": track_id, "box": (0, 0, 1, 1)}
            decisions = [
                Identified(**fields, status="known", person=Person(person_id, person_id), score=0.5)
                for person_id in person_ids
            ]
            event_store.append_events([Appeared(**fields), *decisions])
        event_store.record_correction("corrected", "p", timestamp(1))
        for person_id, expected_tracks in (("p", ["open", "restored"]), ("q", ["changed"])):
            events = event_store.search_events(
                EventQuery(person_id, event_type="appeared"), get_placeholder_person
            )
            assert [event.track for event in events] == expected_tracks


@pytest.mark.parametrize("filters", [{}, {"camera": "a"}, {"track_id": "7"}, {"since": timestamp(450)}])
def test_appeared_search_by_person_uses_only_track_and_person_indexes(populated_store, filters):
    event_store, _ = populated_store
    query = EventQuery("p", event_type="appeared", after_seq=0, before_seq=5000, **filters)
    statement = f"EXPLAIN QUERY PLAN {build_search_sql(query, newest_first=True)}"
    plan = [row[-1] for row in event_store.connection.execute(statement, vars(query) | {"limit": 50})]
    assert not [step for step in plan if step.startswith("SCAN")]
    assert any("events_by_person (person=?" in step for step in plan)
    assert any("events_by_track (track=?" in step for step in plan)


def test_suspended_search_does_not_block_wal_truncation(populated_store):
    event_store, _ = populated_store
    results = event_store.search_events(EventQuery(), get_placeholder_person)
    next(results)
    with EventStore(event_store.path.parent) as second_store:
        second_store.set_busy_timeout(0)
        assert second_store.truncate_wal()


def test_correction_survives_a_merge_and_is_deleted_with_its_events(directory):
    with EventStore(directory) as event_store:

        def read_corrected_tracks():
            return event_store.connection.execute("SELECT track FROM corrections").fetchall()

        correction_time = timestamp(6000)
        for track_id, unix_time in (("old", 0), ("recent", 5000)):
            event_store.append_events(build_visit_events(track_id, unix_time, person_id="p"))
            event_store.record_correction(track_id, "p", correction_time)
        event_store.merge_people("p", "q")
        merged_events = event_store.search_events(
            EventQuery(person_id="q", status="corrected"), get_placeholder_person
        )
        assert [event.corrected for event in merged_events] == [correction_time] * 2
        event_store.delete_expired_events(timestamp(1000), 100)
        assert read_corrected_tracks() == [("recent",)]
        event_store.forget_people(["q"])
        assert read_corrected_tracks() == []
