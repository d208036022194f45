"""Backing up the state directory's databases, keys and models to one encrypted file."""

import io
import logging
import sqlite3
import zipfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO

from facestream.core.errors import SetupError, describe_error
from facestream.core.files import delete_temporary_files, is_existing_path, write_unnamed_then_replace
from facestream.storage.archive_ids import (
    ARCHIVE_IDS_NAME,
    add_archive_ids,
    compute_archive_id,
    read_archive_ids,
)
from facestream.storage.audit_log import FILE_NAME as AUDIT_LOG_NAME
from facestream.storage.backup_format import (
    DATABASE_OPENERS,
    KEY_MEMBER_NAME,
    PAYLOAD_MEMBER_NAME,
    REQUIRED_DATABASE_NAMES,
    ensure_installation_id,
    is_backup_file,
    list_state_files,
)
from facestream.storage.backup_key import ensure_generated_recipient
from facestream.storage.database import Database
from facestream.storage.database_snapshot import CorruptDatabaseError, create_snapshot, open_intact_database
from facestream.storage.encryption import (
    Recipient,
    encrypt_chunks,
    encrypt_with_passphrase,
    generate_key_pair,
    parse_recipient,
)
from facestream.storage.records import BackupSummary
from facestream.storage.staging import delete_staging_directories

logger = logging.getLogger(__name__)

_CHUNK_BYTES = 1 << 20
# The tables whose row counts form a `BackupSummary`, in the order of its fields.
_SUMMARY_TABLES = {"gallery.db": "people", "history.db": "events"}


def summarize_state(state_directory: Path) -> BackupSummary:
    """Count the people and the events in `state_directory`, without creating any database."""
    row_counts = []
    for name, table in _SUMMARY_TABLES.items():
        with DATABASE_OPENERS[name](state_directory, create=False) as database:
            row_counts.append(_count_rows(database, table))
    return BackupSummary(*row_counts)


def _count_rows(database: Database, table: str) -> int:
    return database.connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def create_backup(
    state_directory: Path, archive_path: Path, recipients: Sequence[Recipient], passphrase: str | None
) -> BackupSummary:
    """Write a consistent snapshot of each database to `archive_path`, without blocking the service.

    It is encrypted to `passphrase`, or else to `recipients`, or else to the generated key.
    """
    if is_replacement := archive_path.exists():
        _require_replaceable_file(archive_path, state_directory)
    if not is_existing_path(state_directory / "gallery.db"):
        raise SetupError(f"there is no gallery in {state_directory} to back up")
    with suppress(OSError):  # In a shared directory, they may belong to another user.
        delete_temporary_files(archive_path)
        delete_staging_directories(archive_path.parent)
    with suppress(SetupError):  # A full or read-only disk must not prevent a backup.
        ensure_installation_id(state_directory)
    row_counts: dict[str, int] = {}
    with (
        write_unnamed_then_replace(archive_path) as file,
        closing(_generate_zip_chunks(state_directory, row_counts, is_replacement)) as chunks,
    ):
        if passphrase is None:
            encrypt_chunks(chunks, file, recipients or [ensure_generated_recipient(state_directory)])
        else:
            _write_passphrase_backup(chunks, file, passphrase)
        archive_id = compute_archive_id(file)
        try:
            add_archive_ids(state_directory, [archive_id])
        except (OSError, SetupError) as error:
            logger.warning(
                "warning: cannot record the backup (%s), so the next one needs another file name",
                describe_error(error),
            )
    return BackupSummary(*(row_counts[name] for name in _SUMMARY_TABLES))


def _require_replaceable_file(path: Path, state_directory: Path) -> None:
    """Raise `SetupError` unless `path` is an unencrypted backup, or one of this installation."""
    if not is_backup_file(path):
        raise SetupError(f"{path} exists and is not an earlier backup; specify another file")
    with path.open("rb") as file:
        if compute_archive_id(file) in read_archive_ids(state_directory):
            return
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
            if "gallery.db" in archive.namelist():
                return
    # A new machine's scheduled backup must not destroy the one that it has yet to restore.
    raise SetupError(
        f"{path} exists and is not an earlier backup of this installation; "
        "restore it first with `facestream restore`, or else specify another file"
    )


def _write_passphrase_backup(chunks: Iterable[bytes], file: IO[bytes], passphrase: str) -> None:
    secret_key, public_key = generate_key_pair()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(KEY_MEMBER_NAME, encrypt_with_passphrase(f"{secret_key}\n".encode(), passphrase))
        with archive.open(PAYLOAD_MEMBER_NAME, "w", force_zip64=True) as member:
            encrypt_chunks(chunks, member, [parse_recipient(public_key, "the one-time key")])


class _ChunkBuffer(io.BytesIO):
    """Collects the output of a `ZipFile`, which writes sequentially if it cannot seek."""

    def seek(self, *_: int) -> int:
        raise io.UnsupportedOperation

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def pop_bytes(self) -> bytes:
        content = self.getvalue()
        self.truncate(super().seek(0))
        return content


def _generate_zip_chunks(
    state_directory: Path, row_counts: dict[str, int], is_replacement: bool
) -> Generator[bytes]:
    """Yield the plaintext archive, and store the row count of each of `_SUMMARY_TABLES` in `row_counts`."""
    buffer = _ChunkBuffer()
    try:
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, file in _open_members(state_directory, row_counts, is_replacement):
                with archive.open(name, "w", force_zip64=True) as member:
                    while chunk := file.read(_CHUNK_BYTES):
                        member.write(chunk)
                        yield buffer.pop_bytes()
    except (OSError, sqlite3.Error) as error:  # The caller attributes an `OSError` to the destination.
        raise SetupError(f"cannot copy the files in {state_directory}: {describe_error(error)}") from None
    yield buffer.pop_bytes()


def _open_members(
    state_directory: Path, row_counts: dict[str, int], is_replacement: bool
) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the name and the content of each member. A file is valid until the next one is requested."""
    for name in DATABASE_OPENERS:
        if name not in REQUIRED_DATABASE_NAMES and not is_existing_path(state_directory / name):
            continue
        try:
            with ExitStack() as stack:
                with open_intact_database(state_directory, name) as database:
                    if name in _SUMMARY_TABLES:
                        row_counts[name] = _count_rows(database, _SUMMARY_TABLES[name])
                    snapshot_file = stack.enter_context(create_snapshot(database))
                yield name, snapshot_file
        except CorruptDatabaseError as error:
            if name != AUDIT_LOG_NAME:
                raise SetupError(f"{error}, so no backup was written; restore an earlier one") from None
            if is_replacement:  # The earlier backup may have the only intact copy.
                raise SetupError(f"{error}; specify a new file for a backup without it") from None
            logger.warning("warning: %s, so the backup has no audit log", error)
    for name in (*list_state_files(state_directory), ARCHIVE_IDS_NAME):
        if is_existing_path(path := state_directory / name):
            with path.open("rb") as file:
                yield name, file
