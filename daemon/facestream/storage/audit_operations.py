"""The write-ahead part of the audit log: an operation is stored before it starts, and chained when it ends.

Each running operation holds a shared lock on one file. If an exclusive lock can be acquired, every row of
`operations` therefore belongs to a process that was killed, or that could not write its outcome.
"""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO

from facestream.core.errors import SetupError
from facestream.core.files import ensure_private_file, get_inode
from facestream.events import timestamp
from facestream.storage.audit_log import AuditLog
from facestream.storage.audit_records import ENTRY_COLUMNS, ENTRY_PLACEHOLDERS, AuditEntry, encode_json
from facestream.storage.gallery import Gallery
from facestream.storage.records import GalleryLogEntry


def begin_operation(audit_log: AuditLog, operation_id: int, entry: AuditEntry) -> IO[bytes]:
    """Store `entry` as running, and return the lock file, which the caller closes after the operation."""
    recover_operations(audit_log)
    lock_file = _open_lock_file(audit_log)
    try:
        fcntl.flock(lock_file, fcntl.LOCK_SH)
        with audit_log.begin_transaction() as connection:
            connection.execute(
                f"INSERT INTO operations VALUES (?, {ENTRY_PLACEHOLDERS})", (operation_id, *entry)
            )
    except BaseException:
        lock_file.close()
        raise
    return lock_file


@contextmanager
def end_operation(audit_log: AuditLog, operation_id: int) -> Iterator[None]:
    """Run the block, which appends the operation's records, in the transaction that deletes its row."""
    with audit_log.begin_transaction() as connection:
        yield
        connection.execute("DELETE FROM operations WHERE id = ?", (operation_id,))


def recover_operations(audit_log: AuditLog) -> None:
    """Record each abandoned operation as interrupted, with the gallery changes that it committed."""
    statement = f"SELECT id, {ENTRY_COLUMNS} FROM operations ORDER BY time"
    if not audit_log.connection.execute(statement).fetchall():
        return
    with audit_log.begin_transaction() as connection, closing(ChangeReader(audit_log)) as change_reader:
        with _open_lock_file(audit_log) as lock_file:
            try:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
        # The write lock keeps new operations out of the table.
        for operation_id, *values in connection.execute(statement).fetchall():
            entry = AuditEntry._make(values)._replace(outcome="interrupted")
            with end_operation(audit_log, operation_id):
                audit_log.append_entries([entry, *change_reader.list_entries(operation_id, entry)])


class ChangeReader:
    """Reads the gallery changes of operations. It keeps its connection, because opening one is slow."""

    def __init__(self, audit_log: AuditLog) -> None:
        self._audit_log = audit_log
        self._gallery: Gallery | None = None
        self._inode = 0

    def close(self) -> None:
        if self._gallery:
            self._gallery.close()
            self._gallery = None

    def list_entries(self, operation_id: int, origin: AuditEntry) -> list[AuditEntry]:
        """Return the entries of the operation's changes, with the actor and the source of `origin`."""
        try:
            changes = self._open_gallery().list_operation_changes(operation_id)
        except sqlite3.Error, SetupError:  # A corrupt gallery must not block the revocation of a token.
            self.close()
            return [origin._replace(action="audit.gallery_unreadable", outcome="failed")]
        return [entry for change in changes for entry in _convert_change(self._audit_log, change, origin)]

    def _open_gallery(self) -> Gallery:
        state_directory = self._audit_log.path.parent
        inode = get_inode(state_directory / "gallery.db")
        if self._gallery is None or inode != self._inode:
            self.close()
            self._gallery, self._inode = Gallery(state_directory, create=False), inode
        return self._gallery


def _convert_change(audit_log: AuditLog, change: GalleryLogEntry, origin: AuditEntry) -> Iterator[AuditEntry]:
    person_id = audit_log.encode_target_id(change.person_id)
    entry = AuditEntry(
        timestamp(change.time), origin.actor, "", "person", person_id, origin.source, "succeeded"
    )
    if change.merged_into_id:
        target_id = audit_log.encode_target_id(change.merged_into_id)
        yield entry._replace(action="person.merged", details=encode_json({"into": target_id}))
        yield entry._replace(action="person.merge_received", target=target_id)
        return
    for name in change.details or (change.action,):
        yield entry._replace(action=f"person.{name}")


def _open_lock_file(audit_log: AuditLog) -> IO[bytes]:
    return ensure_private_file(audit_log.path.with_name("audit-operations.lock")).open("r+b")
