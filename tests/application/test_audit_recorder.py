"""Recording operations whose process is killed, or whose log cannot be written."""

import shutil
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from facestream.application import audit_recorder
from facestream.application.audit_recorder import AuditRecorder, AuditUnavailableError, complete_open_records
from facestream.core.audit_context import AuditKind, Operation, activate_operation
from facestream.storage.audit_log import AuditLog
from facestream.storage.audit_verification import verify_chain
from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord
from facestream.storage.write_lock import lock_database
from tests.support.audit import list_all_records

KILLED_CHANGE_SOURCE = """
import os, pathlib, signal, sys
from facestream.application.audit_recorder import AuditRecorder
from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord

state_directory = pathlib.Path(sys.argv[1])
with AuditRecorder(state_directory).record_system_change("people.imported"):
    Gallery(state_directory).update_person(PersonRecord("1", "Ada"))
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def recorder(directory):
    with closing(AuditRecorder(directory)) as recorder:
        yield recorder


def summarize_records(state_directory):
    complete_open_records(state_directory)
    with AuditLog(state_directory) as audit_log:
        verify_chain(audit_log)
        return [(record.action, record.outcome, record.target) for record in list_all_records(audit_log)]


def record_view(recorder):
    recorder.end_operation(Operation("token:viewer", "people.listed"), AuditKind.VIEW, "succeeded")


def test_changes_of_a_killed_process_are_recorded_once(directory):
    process = subprocess.run([sys.executable, "-c", KILLED_CHANGE_SOURCE, directory], check=False)
    assert process.returncode == -signal.SIGKILL
    expected_records = [("people.imported", "interrupted", None), ("person.enrolled", "succeeded", "1")]
    assert summarize_records(directory) == summarize_records(directory) == expected_records


def test_concurrent_operations_keep_their_own_changes_and_are_not_taken_for_interrupted(directory, recorder):
    operations = {person_id: Operation(f"os:{person_id}", "person.enrolled") for person_id in "12"}
    with Gallery(directory) as gallery:
        for person_id, operation in operations.items():
            recorder.begin_operation(operation, AuditKind.CHANGE)
            with activate_operation(operation):
                gallery.update_person(PersonRecord(person_id, "Ada"))
    assert summarize_records(directory) == [("person.enrolled", "running", None)] * 2
    for operation in reversed(operations.values()):
        recorder.end_operation(operation, AuditKind.CHANGE, "succeeded")
    with AuditLog(directory) as audit_log:
        records = list_all_records(audit_log)
    assert [(record.actor, record.target) for record in records] == [("os:2", "2"), ("os:1", "1")]


def test_unwritable_log_refuses_changes_and_exports_and_later_counts_the_lost_views(
    directory, recorder, monkeypatch, caplog
):
    monkeypatch.setattr(audit_recorder, "LOCK_TIMEOUT_S", 0)
    change = Operation("os:0", "rule.saved")
    recorder.begin_operation(change, AuditKind.CHANGE)
    with lock_database(directory / "audit.db", 0):
        for kind in (AuditKind.CHANGE, AuditKind.EXPORT):
            with pytest.raises(AuditUnavailableError, match=r"nothing was done.*database is locked"):
                recorder.begin_operation(Operation("os:0", "history.exported"), kind)
        recorder.end_operation(change, AuditKind.CHANGE, "succeeded")
        record_view(recorder)
        record_view(recorder)
    assert "not recorded: rule.saved by os:0, succeeded" in caplog.text
    record_view(recorder)
    assert summarize_records(directory) == [
        ("audit.records_lost", "failed", None),
        ("people.listed", "succeeded", None),
        ("rule.saved", "interrupted", None),
    ]
    with AuditLog(directory) as audit_log:
        assert list_all_records(audit_log)[0].occurrence_count == 2


def test_log_that_was_moved_away_is_replaced(directory, recorder, tmp_path):
    record_view(recorder)
    for path in directory.glob("audit.db*"):
        shutil.move(path, tmp_path)
    record_view(recorder)
    assert (
        summarize_records(directory) == summarize_records(tmp_path) == [("people.listed", "succeeded", None)]
    )


def test_corrupt_gallery_does_not_block_other_changes(directory, recorder):
    (directory / "gallery.db").write_text("corrupt" * 1000)
    with recorder.record_system_change("token.revoked"):
        pass
    assert summarize_records(directory)[-1] == ("token.revoked", "succeeded", None)
