"""What a restore does with accounts, keys and the audit log: it neither revives nor rewinds them."""

import shutil
import sqlite3
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from facestream.core.errors import SetupError
from facestream.core.files import is_existing_path, write_unnamed_then_replace
from facestream.storage.accounts import AccountStore
from facestream.storage.archive_ids import add_archive_ids
from facestream.storage.audit_log import EXPIRY_ACTION, AuditLog
from facestream.storage.audit_records import ENTRY_COLUMNS, AuditEntry
from facestream.storage.backup_format import INSTALLATION_ID_NAME, FileGroup, list_state_files
from facestream.storage.backup_reader import OpenBackup, is_intact
from facestream.storage.database import Database
from facestream.storage.gallery import Gallery
from facestream.storage.standby import record_restored_credentials, supersedes_credentials

_ACCOUNTS_LABEL = "accounts and tokens"
_CREDENTIAL_LABELS = {
    FileGroup.TOKENS: _ACCOUNTS_LABEL,
    FileGroup.CURVE_KEYS: "CURVE keys",
    FileGroup.CERTIFICATE: "TLS certificate",
}


class AccessPlan(NamedTuple):
    is_new_machine: bool
    file_groups: list[FileGroup]
    """The credentials that the backup's files replace."""
    databases: list[Database]
    """The backup's databases that replace the machine's."""
    restored_labels: list[str]
    kept_labels: list[str]


def plan_access_restore(backup: OpenBackup, state_directory: Path, *, is_forced: bool) -> AccessPlan:
    """Select the backup's credentials that nothing on this machine supersedes, or all if `is_forced`.

    The first start of the service generates tokens, a key and a certificate. On a new machine, those yield.
    A standby machine takes the credentials of a later backup, and with them its revocations.
    """
    is_new_machine = _is_new_machine(backup.archive, state_directory)
    is_standby = supersedes_credentials(backup, state_directory)
    has_accounts = _read_account_usage(state_directory)
    # The directory of allowed keys remains after the last revocation.
    has_peers = any(is_existing_path(state_directory / "keys" / name) for name in ("allowed", "hub.key"))
    is_replaceable = {
        FileGroup.TOKENS: is_standby or (is_new_machine and not has_accounts),
        FileGroup.CURVE_KEYS: is_standby or (is_new_machine and not has_peers),
        FileGroup.CERTIFICATE: is_new_machine,
    }
    groups = [group for group in _CREDENTIAL_LABELS if group.filter_names(backup.archive.namelist())]
    restored_groups = [group for group in groups if is_forced or is_replaceable[group]]
    is_restored_by_label = {_CREDENTIAL_LABELS[group]: group in restored_groups for group in groups}
    databases: list[Database] = []
    if isinstance(account_store := backup.databases.get("accounts.db"), AccountStore):
        is_restored = is_forced or is_replaceable[FileGroup.TOKENS] or has_accounts is None
        is_restored_by_label[_ACCOUNTS_LABEL] = is_restored
        if is_restored:
            account_store.delete_sessions(None)
            databases.append(account_store)
    return AccessPlan(
        is_new_machine,
        restored_groups,
        databases,
        [label for label, is_restored in is_restored_by_label.items() if is_restored],
        [label for label, is_restored in is_restored_by_label.items() if not is_restored],
    )


def _is_new_machine(archive: zipfile.ZipFile, state_directory: Path) -> bool:
    """Return True if no one is enrolled here, and this installation has neither made nor restored it."""
    with suppress(SetupError, sqlite3.Error), Gallery(state_directory, create=False) as gallery:
        if gallery.count_people():
            return False
    with suppress(KeyError, FileNotFoundError), archive.open(INSTALLATION_ID_NAME) as member:
        current_id = (state_directory / INSTALLATION_ID_NAME).read_bytes()
        return member.read(len(current_id) + 1) != current_id
    return True


def _read_account_usage(state_directory: Path) -> bool | None:
    """Return whether the machine has accounts of its own, or None if it has no readable `accounts.db`."""
    with suppress(SetupError, sqlite3.Error), AccountStore(state_directory, create=False) as store:
        if store.path.exists() and is_intact(store.connection):
            return store.is_in_use()
    return None


def restore_files(archive: zipfile.ZipFile, state_directory: Path, replaced_groups: list[FileGroup]) -> None:
    """Replace the files of `replaced_groups`, and add any model or backup key that is missing."""
    for group in (*replaced_groups, FileGroup.MODELS, FileGroup.BACKUP_KEY):
        names = group.filter_names(archive.namelist())
        for name in names:
            if group in replaced_groups or not is_existing_path(state_directory / name):
                _extract_file(archive, name, state_directory)
        if group in replaced_groups:
            for name in set(group.filter_names(list_state_files(state_directory))) - set(names):
                (state_directory / name).unlink()


def record_restore(backup: OpenBackup, state_directory: Path, plan: AccessPlan) -> None:
    """Make the machine part of the backup's installation, for later backups and restores."""
    if plan.restored_labels and set(plan.kept_labels) <= {_CREDENTIAL_LABELS[FileGroup.CERTIFICATE]}:
        record_restored_credentials(backup, state_directory)
    add_archive_ids(state_directory, [backup.archive_id, *backup.earlier_archive_ids])
    if INSTALLATION_ID_NAME in backup.archive.namelist():
        _extract_file(backup.archive, INSTALLATION_ID_NAME, state_directory)


def _extract_file(archive: zipfile.ZipFile, name: str, state_directory: Path) -> None:
    with archive.open(name) as member, write_unnamed_then_replace(state_directory / name) as file:
        shutil.copyfileobj(member, file)


def merge_audit_logs(backup_log: AuditLog, state_directory: Path, *, is_new_machine: bool) -> bool:
    """Add the records of one log to the other. Return True if `backup_log` must replace the machine's.

    The machine's chain continues if it is the backup's or is in use. Otherwise the backup's continues.
    """
    # The `backup` command was running, and must not be recorded as interrupted.
    backup_log.connection.execute("DELETE FROM operations")
    try:
        current_log = AuditLog(state_directory, create=False)
    except SetupError:
        return True
    with current_log:
        if not is_intact(current_log.connection):
            return True
        if _read_id_key(current_log) == _read_id_key(backup_log):
            statement = "SELECT 1 FROM records WHERE seq = ? AND lower(hex(hash)) = ?"
            if not current_log.connection.execute(statement, backup_log.head).fetchall():
                # Earlier records have expired here.
                _append_missing_records(backup_log, current_log, current_log.oldest_record_time or "")
            return False
        if current_log.has_records and not is_new_machine:
            _append_missing_records(backup_log, current_log, "")
            return False
        _append_missing_records(current_log, backup_log, "")
        return True


def _read_id_key(audit_log: AuditLog) -> list[tuple[bytes]]:
    return audit_log.connection.execute("SELECT id_key FROM chain").fetchall()


def _append_missing_records(source: AuditLog, target: AuditLog, start_time: str) -> None:
    # An expiry record refers to a position in its own chain.
    rows = source.connection.execute(
        f"SELECT {ENTRY_COLUMNS} FROM records WHERE time >= ? AND action != ? ORDER BY seq",
        (start_time, EXPIRY_ACTION),
    )
    condition = " AND ".join(f"{column} IS ?" for column in AuditEntry._fields)
    statement = f"SELECT 1 FROM records INDEXED BY records_by_time WHERE {condition} AND +seq <= ?"
    last_seq = target.head.seq
    target.append_entries(
        AuditEntry._make(row)
        for row in rows
        if not target.connection.execute(statement, (*row, last_seq)).fetchall()
    )
