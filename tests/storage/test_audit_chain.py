"""The audit log's hash chain: tampering, concurrent and killed writers, and retention."""

import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from facestream.core.errors import FacestreamError
from facestream.events import timestamp
from facestream.storage.audit_log import AuditLog, is_plain_id
from facestream.storage.audit_verification import BrokenChainError, verify_chain
from facestream.storage.gallery import generate_person_id
from tests.support.audit import START_TIME, create_entry, list_chain_records
from tests.support.system import PROJECT_ROOT, wait_until

# Prints the index of each entry after its commit.
WRITER_SOURCE = """
import itertools, pathlib, sys, time
from facestream.storage.audit_log import AuditLog
from tests.support.audit import create_entry

audit_log = AuditLog(pathlib.Path(sys.argv[1]))
audit_log.defer_flushes()
for index in itertools.count():
    audit_log.append_entries([create_entry(actor=sys.argv[2], target=str(index))])
    print(index, flush=True)
    time.sleep(0.001)
"""


@pytest.fixture
def audit_log(directory):
    """Has ten records, one second apart."""
    with AuditLog(directory) as audit_log:
        audit_log.append_entries(map(create_entry, range(10)))
        yield audit_log


def execute_without_triggers(audit_log, statement):
    audit_log.connection.executescript(
        f"DROP TRIGGER records_update; DROP TRIGGER records_delete; {statement}"
    )


@pytest.mark.parametrize("statement", ["UPDATE records SET actor = 'x'", "DELETE FROM records"])
def test_records_cannot_be_updated_or_deleted(audit_log, statement):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        audit_log.connection.execute(statement)


@pytest.mark.parametrize("column", [*create_entry()._fields, "hash"])
def test_altered_column_is_detected(audit_log, column):
    execute_without_triggers(audit_log, f"UPDATE records SET {column} = '7' WHERE seq = 4")
    with pytest.raises(BrokenChainError, match="record 4 does not match its hash"):
        verify_chain(audit_log)


@pytest.mark.parametrize(
    ("statement", "expected_message"),
    [
        ("DELETE FROM records WHERE seq = 4", "expected record 4, but found record 5"),
        ("DELETE FROM records WHERE seq < 4", "expected record 1, but found record 4"),
        ("DELETE FROM records WHERE seq = 9; UPDATE records SET seq = 9 WHERE seq = 10", "record 9 does not"),
        ("UPDATE records SET action = 'audit.expired' WHERE seq = 4", "record 4 has invalid details"),
    ],
)
def test_removed_record_is_detected(audit_log, statement, expected_message):
    execute_without_triggers(audit_log, statement)
    with pytest.raises(BrokenChainError, match=expected_message):
        verify_chain(audit_log)


@pytest.mark.parametrize("statement", ["DELETE FROM blocks", "UPDATE blocks SET max_time = min_time"])
def test_records_that_are_hidden_from_a_search_by_time_are_detected(audit_log, statement):
    audit_log.connection.execute(statement)
    assert list_chain_records(audit_log, since=create_entry(5).time) == []
    with pytest.raises(BrokenChainError, match="missing from the index of times"):
        verify_chain(audit_log)


def test_truncation_and_rewriting_are_detected_only_with_an_anchor(audit_log):
    anchor = audit_log.head
    assert verify_chain(audit_log, [anchor]) == (10, anchor)
    execute_without_triggers(audit_log, "DELETE FROM records WHERE seq > 7")
    assert verify_chain(audit_log).record_count == 7
    with pytest.raises(BrokenChainError, match="ends at record 7"):
        verify_chain(audit_log, [anchor])
    audit_log.append_entries([create_entry(actor="other")] * 5)
    assert verify_chain(audit_log).record_count == 12
    with pytest.raises(BrokenChainError, match="record 10 does not match the anchor"):
        verify_chain(audit_log, [anchor])


def test_chain_verifies_after_each_retention_batch(audit_log):
    old_anchor, cutoff_time = audit_log.head, timestamp(START_TIME + 7)
    for expected_count in (3, 3, 1, 0):
        assert audit_log.delete_expired_records(cutoff_time, 3) == expected_count
        verify_chain(audit_log, [old_anchor])
    assert [record.seq for record in list_chain_records(audit_log, action="person")] == [8, 9, 10]
    assert audit_log.delete_expired_records("9999", 100) == 6
    assert verify_chain(audit_log).record_count == 1
    with pytest.raises(FacestreamError, match="the records up to 13 are deleted"):
        verify_chain(audit_log, [old_anchor])


def test_deletion_beyond_retention_is_detected(audit_log):
    audit_log.delete_expired_records(timestamp(START_TIME + 3), 100)
    execute_without_triggers(audit_log, "DELETE FROM records WHERE seq = 4")
    with pytest.raises(BrokenChainError, match="expected record 4"):
        verify_chain(audit_log)


def test_records_from_a_wrong_clock_neither_block_retention_nor_take_others_along(audit_log):
    now = time.time()
    times = (now + 1e9, START_TIME, now, 0)
    audit_log.append_entries(create_entry(time=timestamp(record_time)) for record_time in times)
    assert audit_log.delete_expired_records(timestamp(now - 3600), 100) == 12


def test_concurrent_writers_that_are_killed_leave_one_chain_with_every_commit(directory):
    output_paths = {actor: directory / f"{actor}.out" for actor in ("a", "b", "c")}
    with ExitStack() as stack:
        for actor, path in output_paths.items():
            command = [sys.executable, "-c", WRITER_SOURCE, directory, actor]
            output_file = stack.enter_context(path.open("w"))
            process = stack.enter_context(subprocess.Popen(command, stdout=output_file, cwd=PROJECT_ROOT))
            stack.callback(process.kill)
        wait_until(lambda: all(len(path.read_text().split()) > 100 for path in output_paths.values()))
    with AuditLog(directory) as audit_log:
        audit_log.append_entries([create_entry()])
        verify_chain(audit_log)
        for actor, path in output_paths.items():
            indices = [int(record.target) for record in list_chain_records(audit_log, actors=(actor,))]
            assert indices == list(range(len(indices)))
            assert len(indices) - len(path.read_text().split()) in (0, 1)


@pytest.mark.parametrize(
    "target_id", ["Ada", "ada.lovelace", "ada@example.org", "ada1815", "李1", "token:ada"]
)
def test_id_that_may_be_a_name_is_hashed_with_the_key_of_its_log(audit_log, tmp_path, target_id):
    with AuditLog(tmp_path) as other_log:
        assert (
            len({target_id, audit_log.encode_target_id(target_id), other_log.encode_target_id(target_id)})
            == 3
        )


def test_numbers_and_generated_ids_are_plain():
    visit_id = "019a7c1e-52b0-7c3d-8e4f-0123456789ab"
    assert all(map(is_plain_id, ["007", "E-1042", f"1{generate_person_id()[1:]}", visit_id, "token:admin"]))
