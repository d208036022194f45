"""Use cases for backing up and restoring the state directory, and for carrying erasures between machines."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from facestream.application.databases import open_databases
from facestream.core.errors import SetupError
from facestream.core.files import is_existing_path, write_unnamed_then_replace
from facestream.storage import backup
from facestream.storage.backup_format import REQUIRED_DATABASE_NAMES
from facestream.storage.backup_key import find_secret_key
from facestream.storage.backup_reader import BackupSecrets
from facestream.storage.encryption import parse_recipient
from facestream.storage.erasure_list import (
    ErasureList,
    ErasureMatches,
    apply_erasure_list,
    build_erasure_list,
    match_erasure_list,
    read_erasure_list,
)
from facestream.storage.gallery import Gallery
from facestream.storage.records import BackupSummary
from facestream.storage.restore import restore_backup

__all__ = ["BackupSecrets", "find_secret_key", "read_erasure_list", "restore_backup"]

# A backup can be attacked offline, at one scrypt evaluation for each guess.
MIN_PASSPHRASE_LENGTH = 12


def create_backup(
    state_directory: Path,
    archive_path: Path,
    public_keys_by_origin: Mapping[str, str] | None = None,
    passphrase: str | None = None,
) -> BackupSummary:
    """Write a backup to `archive_path`, which may be relative. The service may be running.

    It is encrypted to `passphrase`, or else to the public keys, or else to a key that is generated once.
    """
    if passphrase is not None and len(passphrase) < MIN_PASSPHRASE_LENGTH:
        raise SetupError(f"the passphrase is too short (allowed: {MIN_PASSPHRASE_LENGTH} characters or more)")
    recipients = [parse_recipient(key, origin) for origin, key in (public_keys_by_origin or {}).items()]
    return backup.create_backup(state_directory, archive_path.absolute(), recipients, passphrase)


def has_databases(state_directory: Path) -> bool:
    """Return True if a restore would overwrite a database in `state_directory`."""
    return any((state_directory / name).exists() for name in REQUIRED_DATABASE_NAMES)


def export_erasures(state_directory: Path, output_path: Path) -> int:
    """Write the list of erasures to `output_path`, and return its count of ids.

    An earlier list at `output_path` is replaced only if the new one has all of its ids.
    """
    with Gallery(state_directory, create=False) as gallery:
        if not is_existing_path(gallery.path):
            raise SetupError(f"there is no gallery in {state_directory}")
        erasure_list = build_erasure_list(gallery)
    if output_path.exists():
        _require_replaceable_list(output_path, erasure_list)
    with write_unnamed_then_replace(output_path.absolute()) as file:
        file.write(msgspec.json.encode(erasure_list) + b"\n")
    return len(erasure_list.times_by_id)


def _require_replaceable_list(path: Path, new_list: ErasureList) -> None:
    earlier_list = None
    with suppress(SetupError):
        earlier_list = path.is_file() and read_erasure_list(path)
    if not earlier_list:
        raise SetupError(f"{path} exists and is not an earlier list of erasures; specify another file")
    # A new machine's scheduled export must not destroy the list that it has yet to import.
    if earlier_list.times_by_id.keys() - new_list.times_by_id.keys():
        raise SetupError(
            f"{path} has erasures that this machine lacks; "
            "import it first with `facestream erasures import`, or else specify another file"
        )


def preview_erasures(state_directory: Path, erasure_list: ErasureList) -> ErasureMatches:
    with Gallery(state_directory, create=False) as gallery, gallery.begin_transaction("DEFERRED"):
        return match_erasure_list(gallery, erasure_list)


def import_erasures(state_directory: Path, erasure_list: ErasureList) -> ErasureMatches:
    """Forget the listed people, and keep any later restore from bringing them back."""
    with open_databases(state_directory, create=True) as (gallery, event_store):
        return apply_erasure_list(gallery, event_store, erasure_list)
