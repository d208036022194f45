"""Recognizing a standby machine: one whose credentials are still those that a restore gave it."""

import hashlib
import sqlite3
from contextlib import suppress
from pathlib import Path

from facestream.core.errors import SetupError
from facestream.core.files import write_atomically
from facestream.storage.accounts import AccountStore
from facestream.storage.archive_ids import read_archive_ids
from facestream.storage.backup_format import FileGroup, list_state_files
from facestream.storage.backup_reader import OpenBackup

_RECORD_NAME = "backup/restored-credentials"


def record_restored_credentials(backup: OpenBackup, state_directory: Path) -> None:
    """Record that the current credentials are those of `backup`."""
    record = f"{backup.archive_id} {_compute_credential_digest(state_directory)}\n"
    write_atomically(state_directory / _RECORD_NAME, record.encode())


def supersedes_credentials(backup: OpenBackup, state_directory: Path) -> bool:
    """Return True if the credentials came from a backup before `backup`, and have not changed since."""
    with suppress(FileNotFoundError, ValueError, SetupError, sqlite3.Error):
        archive_id, digest = (state_directory / _RECORD_NAME).read_text().split()
        return (
            archive_id in backup.earlier_archive_ids
            and backup.archive_id not in read_archive_ids(state_directory)
            and digest == _compute_credential_digest(state_directory)
        )
    return False


def _compute_credential_digest(state_directory: Path) -> str:
    with AccountStore(state_directory, create=False) as store:
        accounts = sorted(
            (account.id, account.role, account.secret_hash, account.is_disabled)
            for account in store.list_accounts()
        )
    key_names = FileGroup.CURVE_KEYS.filter_names(list_state_files(state_directory))
    keys = [(name, (state_directory / name).read_bytes()) for name in key_names]
    return hashlib.sha256(repr((accounts, keys)).encode()).hexdigest()
