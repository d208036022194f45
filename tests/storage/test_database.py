"""The write-ahead log's behavior in a long-running service: concurrency, size and residual data."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

import pytest

from facestream.service.hub.retention import RetentionPolicy
from facestream.storage.erasure import forget_people
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.records import PersonRecord
from tests.support.system import wait_until
from tests.support.visits import store_visits

PERSON = PersonRecord("4f1c9a07be52", "Ada")


@contextmanager
def hold_read_transaction(state_directory):
    with closing(sqlite3.connect(state_directory / "history.db")) as connection:
        connection.execute("BEGIN")
        connection.execute("SELECT count(*) FROM events").fetchall()
        yield


@pytest.fixture
def gallery(tmp_path):
    with Gallery(tmp_path) as gallery:
        gallery.enroll_person(PERSON, [], "model")
        yield gallery


@pytest.fixture
def event_store(tmp_path):
    with EventStore(tmp_path) as event_store:
        yield event_store


def test_erasure_does_not_block_writers_while_waiting_for_reader(tmp_path, gallery, event_store):
    store_visits(tmp_path, (PERSON.name, "door", 0))

    def erase_person():
        with Gallery(tmp_path) as thread_gallery, EventStore(tmp_path) as thread_event_store:
            forget_people(thread_gallery, thread_event_store, [PERSON.id])

    event_store.set_busy_timeout(2)
    with ThreadPoolExecutor(1) as executor:
        with hold_read_transaction(tmp_path):
            erasure_future = executor.submit(erase_person)
            wait_until(lambda: gallery.count_people() == 0)
            wait([erasure_future], timeout=0.5)  # Lets the erasure reach the log truncation.
            event_store.record_correction("track", "person", "now")
            assert not erasure_future.done()
        erasure_future.result()
    assert event_store.connection.execute("SELECT track FROM corrections").fetchall() == [("track",)]


@pytest.mark.usefixtures("event_store")  # Closing the last connection would delete the log.
def test_wal_is_truncated_after_long_read_transaction(tmp_path):
    wal_path = tmp_path / "history.db-wal"
    with hold_read_transaction(tmp_path):
        store_visits(tmp_path, *[(None, "door" * 250, 0)] * 4000)
    assert wal_path.stat().st_size > 16 << 20
    for _ in range(2):
        store_visits(tmp_path, (None, "door", 0))
    assert wal_path.stat().st_size <= 8 << 20


@pytest.mark.usefixtures("gallery")
def test_expired_events_are_removed_from_file_without_further_writes(tmp_path, event_store):
    store_visits(tmp_path, (PERSON.name, "door", 31))
    event_store.truncate_wal()
    assert PERSON.id.encode() in event_store.path.read_bytes()
    RetentionPolicy().erase_expired_batch(event_store, 30)
    assert PERSON.id.encode() not in event_store.path.read_bytes()
