"""Erasing and merging events in short transactions, between which the hub stores events."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import pairwise
from unittest.mock import Mock, patch

import pytest
from hypothesis import given, strategies

from facestream import events
from facestream.application import people
from facestream.events import Appeared, Identified, Left, Person, timestamp
from facestream.service.hub.metrics import Metrics
from facestream.service.hub.publisher import Publisher
from facestream.storage import history
from facestream.storage.event_query import EventQuery
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.records import PersonRecord
from tests.support.system import wait_until
from tests.support.visits import get_placeholder_person, store_visits

VISIT_COUNT = 5000
MAX_EVENTS_PER_TRANSACTION = 500


def build_track_event(track_id, person_id=None, event_class=Identified):
    fields = {"time": timestamp(time.time()), "camera": "door", "track": track_id, "box": (0, 0, 1, 1)}
    if event_class is Appeared:
        return Appeared(**fields)
    status, person = ("known", Person(person_id, person_id)) if person_id else ("unknown", None)
    return event_class(**fields, status=status, person=person, score=0.5)


def read_rows(event_store):
    return event_store.connection.execute("SELECT track, person FROM events ORDER BY seq").fetchall()


def create_publisher(event_store):
    """Return a `Publisher`, and the list to which it appends each broadcast event."""
    published_events = []

    def send_frame(frame, flags=0):
        if not flags:  # The topic is sent with SNDMORE.
            published_events.append(events.decode(frame))

    socket = Mock(send=send_frame)
    return Publisher(socket, socket, event_store, get_placeholder_person, Metrics()), published_events


@pytest.mark.parametrize("operation", ["forget", "merge"])
def test_events_are_stored_while_a_long_history_is_rewritten(tmp_path, operation):
    with Gallery(tmp_path) as gallery:
        for name in ("Ada", "Ben"):
            gallery.enroll_person(PersonRecord(name, name), [], "model")
    store_visits(tmp_path, *[("Ada", "door", 0)] * VISIT_COUNT)
    remaining_counts = set()
    with EventStore(tmp_path) as event_store, ThreadPoolExecutor(1) as executor:
        publisher, published_events = create_publisher(event_store)
        event_store.set_busy_timeout(60)
        if operation == "forget":
            future = executor.submit(people.forget_people, tmp_path, ["Ada"])
        else:
            future = executor.submit(people.merge_people, tmp_path, "Ada", "Ben")
        while not wait([future], timeout=0.002).done:
            with event_store.begin_transaction() as connection:
                publisher.publish_events([(build_track_event("live", "Ben"), None)])
                statement = "SELECT count(*) FROM events WHERE person = 'Ada'"
                remaining_counts.add(connection.execute(statement).fetchone()[0])
        future.result()
        rows = read_rows(event_store)
    assert remaining_counts - {0, VISIT_COUNT}, "no event was stored between two batches"
    assert all(event.seq for event in published_events)
    assert rows.count(("live", "Ben")) == len(published_events)
    assert len(rows) - len(published_events) == (0 if operation == "forget" else 2 * VISIT_COUNT)
    assert "Ada" not in {person_id for _, person_id in rows}


@pytest.mark.parametrize("operation", ["forget", "merge"])
def test_transaction_size_is_bounded_even_within_one_track(tmp_path, operation):
    with EventStore(tmp_path) as event_store:
        event_store.append_events([build_track_event("t", person_id) for person_id in ("p", None) * 1200])
        change_counts = [event_store.connection.total_changes]
        event_store.connection.set_trace_callback(
            lambda statement: (
                statement == "COMMIT" and change_counts.append(event_store.connection.total_changes)
            )
        )
        if operation == "forget":
            event_store.forget_people(["p"])
        else:
            event_store.merge_people("p", "q")
        assert read_rows(event_store) == ([] if operation == "forget" else [("t", "q"), ("t", None)] * 1200)
    assert max(end - start for start, end in pairwise(change_counts)) <= MAX_EVENTS_PER_TRANSACTION


@given(
    rows=strategies.lists(
        strategies.tuples(strategies.sampled_from("abcd"), strategies.sampled_from(["p", "q", "r", None])),
        max_size=16,
    ),
    batch_size=strategies.integers(1, 4),
    completed_batch_count=strategies.integers(0, 4),
    operation=strategies.sampled_from(["forget", "merge"]),
)
def test_interrupted_operation_resumes_with_the_same_result(
    tmp_path_factory, rows, batch_size, completed_batch_count, operation
):
    corrections = {row for row in rows if row[0] in "ab" and row[1]}
    if operation == "forget":
        erased_tracks = {track_id for track_id, person_id in rows if person_id in ("p", "q")}
        expected_rows = [row for row in rows if row[0] not in erased_tracks]
        expected_corrections = corrections.intersection(expected_rows)
    else:
        expected_rows = [(track_id, "q" if person_id == "p" else person_id) for track_id, person_id in rows]
        expected_corrections = {row for row in expected_rows if row[0] in "ab" and row[1]}

    def run_operation(sleep_effect):
        with patch.object(time, "sleep", side_effect=sleep_effect), suppress(KeyboardInterrupt):
            if operation == "forget":
                event_store.forget_people(["p", "q"])
            else:
                event_store.merge_people("p", "q")

    with (
        EventStore(tmp_path_factory.getbasetemp() / "absent", create=False) as event_store,
        patch.object(history, "WRITE_BATCH_SIZE", batch_size),
    ):
        event_store.append_events([build_track_event(*row) for row in rows])
        for track_id, person_id in corrections:
            event_store.record_correction(track_id, person_id, "now")
        run_operation([None] * completed_batch_count + [KeyboardInterrupt])
        for event in event_store.search_events(EventQuery(), get_placeholder_person):
            assert bool(event.corrected) == any(event.track == track_id for track_id, _ in corrections)
        run_operation(None)
        assert read_rows(event_store) == expected_rows
        stored_corrections = event_store.connection.execute("SELECT track, person FROM corrections")
        assert set(stored_corrections) == expected_corrections


def test_hub_applies_removals_from_before_and_after_its_start(cli):
    # Only the gallery changes, so the history is as if the hub had stored these events after the command.
    with Gallery(cli.state_directory) as gallery, EventStore(cli.state_directory) as event_store:
        for name in "abcde":
            gallery.enroll_person(PersonRecord(name, name), [], "model")
        gallery.forget_people(["a", "e"])
        gallery.enroll_person(PersonRecord("e", "New enrollment"), [], "model")
        gallery.merge_people("b", "c")
        event_store.append_events([build_track_event(name, name) for name in "abcde"])
        cli.start_process("hub")
        wait_until(lambda: read_rows(event_store) == [("b", "c"), ("c", "c"), ("d", "d"), ("e", "e")])
        gallery.merge_people("c", "d")
        gallery.forget_people(["d"])
        wait_until(lambda: read_rows(event_store) == [("e", "e")])


def test_unstored_left_event_is_stored_after_the_next_successful_write(tmp_path):
    with EventStore(tmp_path) as event_store:
        publisher, published_events = create_publisher(event_store)
        publisher.publish_events([(build_track_event(name, None, Appeared), None) for name in "ab"])
        with patch.object(
            event_store, "append_events", side_effect=sqlite3.OperationalError("disk I/O error")
        ):
            publisher.publish_events([(build_track_event("a", None, Left), None)])
        publisher.publish_events([(build_track_event("b", "p"), None)])
        assert [(event.type, event.track, event.seq) for event in published_events[2:]] == [
            ("left", "a", None),
            ("identified", "b", 3),
            ("left", "a", 4),
        ]
        assert event_store.list_open_track_events(get_placeholder_person) == [published_events[3]]
