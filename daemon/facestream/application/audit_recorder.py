"""Recording operations in the audit log, and the policy for a log that cannot be written."""

import logging
import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from facestream.core.audit_context import SYSTEM_ACTOR, AuditKind, Operation, Outcome, activate_operation
from facestream.core.errors import FacestreamError, SetupError, describe_error
from facestream.core.files import get_inode
from facestream.events import timestamp
from facestream.storage.audit_counters import append_or_count_entry, seal_counters
from facestream.storage.audit_log import FILE_NAME, AuditLog
from facestream.storage.audit_operations import (
    ChangeReader,
    begin_operation,
    end_operation,
    recover_operations,
)
from facestream.storage.audit_records import AuditEntry, encode_json

logger = logging.getLogger(__name__)

# Longer than the transaction that records an import of 100,000 people.
LOCK_TIMEOUT_S = 10.0
# After a failure, errors are logged this rarely, and views do not wait for the lock.
FAILURE_INTERVAL_S = 60.0
_WRITE_ERRORS = (sqlite3.Error, OSError, SetupError)


class AuditUnavailableError(SetupError):
    """An operation that must be recorded was not started."""


class AuditRecorder:
    """Writes to the audit log on one connection, which only one thread may use."""

    def __init__(self, state_directory: Path) -> None:
        self._state_directory = state_directory
        self._audit_log: AuditLog | None = None
        self._change_reader: ChangeReader
        self._inode = 0
        self._lock_files: dict[int, IO[bytes]] = {}
        self._lost_count, self._failure_time = 0, -math.inf

    def close(self) -> None:
        if self._audit_log:
            self._change_reader.close()
            self._audit_log.close()
            self._audit_log = None

    def begin_operation(self, operation: Operation, kind: AuditKind) -> None:
        """Store `operation` as running. If that fails, raise `AuditUnavailableError` unless it is a view."""
        try:
            audit_log = self._open_log(kind)
            entry = _create_entry(audit_log, operation, "running")
            self._lock_files[operation.id] = begin_operation(audit_log, operation.id, entry)
        except _WRITE_ERRORS as error:
            self.close()
            if kind.is_mandatory:
                raise AuditUnavailableError(
                    f"nothing was done, because the audit log {self._state_directory / FILE_NAME} "
                    f"cannot be written: {describe_error(error)}"
                ) from None

    def flush_log(self) -> None:
        """Make the operations that have begun survive a power failure."""
        try:
            if self._audit_log:
                self._audit_log.flush_commits()
        except OSError as error:
            logger.error("cannot flush the audit log: %s", describe_error(error))

    def end_operation(self, operation: Operation, kind: AuditKind, outcome: Outcome, count: int = 1) -> None:
        """Record `operation`, which need not have begun, as `count` occurrences. A failure is only logged."""
        is_change = kind is AuditKind.CHANGE and (outcome != "refused" or operation.id in self._lock_files)
        try:
            audit_log = self._open_log(kind if is_change else AuditKind.VIEW)
            entry = _create_entry(audit_log, operation, outcome)._replace(occurrence_count=count)
            changes = self._change_reader.list_entries(operation.id, entry) if is_change else []
            with end_operation(audit_log, operation.id):
                self._append_loss_record(audit_log, entry.time)
                audit_log.append_entries(changes)
                if not is_change or outcome != "succeeded":
                    append_or_count_entry(audit_log, entry)
                elif not entry.action.startswith("person."):
                    audit_log.append_entries([entry])
                elif not changes:  # Otherwise they describe the operation, and more precisely.
                    audit_log.append_entries([entry._replace(outcome="unchanged")])
            self._lost_count, self._failure_time = 0, -math.inf
        except _WRITE_ERRORS as error:
            self._handle_failure(operation, outcome, error)
        finally:
            self.abandon_operation(operation)

    def abandon_operation(self, operation: Operation) -> None:
        """Release `operation`. Unless it has ended, a later writer records it as interrupted."""
        if lock_file := self._lock_files.pop(operation.id, None):
            lock_file.close()

    def _open_log(self, kind: AuditKind) -> AuditLog:
        path = self._state_directory / FILE_NAME
        if self._audit_log and get_inode(path) != self._inode:  # The file was moved or deleted.
            self.close()
        if self._audit_log is None:
            self._audit_log = AuditLog(self._state_directory)
            self._change_reader = ChangeReader(self._audit_log)
            self._audit_log.defer_flushes()
            self._inode = get_inode(path)
        is_failing = time.monotonic() - self._failure_time < FAILURE_INTERVAL_S
        self._audit_log.set_busy_timeout(0 if is_failing and not kind.is_mandatory else LOCK_TIMEOUT_S)
        return self._audit_log

    def _append_loss_record(self, audit_log: AuditLog, current_time: str) -> None:
        if self._lost_count:
            entry = AuditEntry(current_time, SYSTEM_ACTOR, "audit.records_lost", None, None, None, "failed")
            append_or_count_entry(audit_log, entry._replace(occurrence_count=self._lost_count))

    def _handle_failure(self, operation: Operation, outcome: Outcome, error: Exception) -> None:
        self.close()
        self._lost_count += operation.id not in self._lock_files
        # A failed operation reports an error of its own, which usually has the same cause.
        if outcome != "failed" and time.monotonic() - self._failure_time >= FAILURE_INTERVAL_S:
            self._failure_time = time.monotonic()
            logger.error(
                "cannot write the audit log (%s); not recorded: %s by %s, %s",
                describe_error(error),
                operation.action,
                operation.actor,
                outcome,
            )

    @contextmanager
    def record_system_change(self, action: str) -> Iterator[None]:
        """Run the block as a change by the service itself, or raise `AuditUnavailableError`."""
        operation = Operation(SYSTEM_ACTOR, action)
        outcome: Outcome = "failed"
        self.begin_operation(operation, AuditKind.CHANGE)
        self.flush_log()
        try:
            with activate_operation(operation):
                yield
            outcome = "succeeded"
        finally:
            self.end_operation(operation, AuditKind.CHANGE, outcome)

    def record_expiry(self, action: str, erased_count: int) -> None:
        """Record that retention has erased `erased_count` items. It must go on if the disk is full."""
        if erased_count:
            self.end_operation(Operation(SYSTEM_ACTOR, action), AuditKind.VIEW, "succeeded", erased_count)


def complete_open_records(state_directory: Path) -> None:
    """Add abandoned operations and the counters of past hours to the chain, if the log can be written."""
    with suppress(FacestreamError, *_WRITE_ERRORS), AuditLog(state_directory, create=False) as log:
        recover_operations(log)
        seal_counters(log, timestamp(time.time()))


def _create_entry(audit_log: AuditLog, operation: Operation, outcome: Outcome) -> AuditEntry:
    return AuditEntry(
        timestamp(time.time()),
        operation.actor,
        operation.action,
        operation.target_type,
        operation.target_id and audit_log.encode_target_id(operation.target_id),
        operation.source,
        outcome,
        encode_json(operation.details),
    )
