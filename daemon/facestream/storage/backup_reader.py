"""Decrypting and verifying a backup. Its plaintext exists only in unlinked files of the state directory."""

import io
import sqlite3
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from facestream.core.errors import SetupError, describe_error
from facestream.storage.archive_ids import ARCHIVE_IDS_NAME, compute_archive_id, parse_archive_ids
from facestream.storage.backup_format import (
    DATABASE_OPENERS,
    KEY_MEMBER_NAME,
    PASSPHRASE_MEMBER_NAMES,
    PAYLOAD_MEMBER_NAME,
    REQUIRED_DATABASE_NAMES,
    FileGroup,
)
from facestream.storage.backup_key import find_secret_key
from facestream.storage.database import Database
from facestream.storage.encryption import (
    AGE_HEADER,
    DamagedCiphertextError,
    Identity,
    WrongKeyError,
    decrypt_file,
    decrypt_with_passphrase,
    parse_identities,
)
from facestream.storage.staging import require_free_space, stage_database

# Far above any key file. It prevents reading a backup that was specified as the key by mistake.
_MAX_KEY_FILE_BYTES = 1 << 20
# The ids of more than 50 years of hourly backups.
_MAX_ARCHIVE_IDS_BYTES = 16 << 20
# `zipfile` limits the output of one read only for these methods.
_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_ENCRYPTION_FLAG = 1
_FORMAT_ERRORS = (
    DamagedCiphertextError,
    EOFError,
    KeyError,
    NotImplementedError,
    ValueError,
    sqlite3.DatabaseError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)


class BackupSecrets(NamedTuple):
    identity_paths: Sequence[Path] = ()
    """Files of secret keys. The default is the generated key, if it is still in the state directory."""
    read_passphrase: Callable[[], str] = str
    """Called only if the backup has a passphrase."""


class OpenBackup(NamedTuple):
    databases: dict[str, Database]
    """Verified private copies by file name, migrated to the current formats."""
    archive: zipfile.ZipFile
    """Each member that belongs to a `FileGroup` is verified."""
    archive_id: str
    earlier_archive_ids: set[str]


@contextmanager
def open_backup(archive_path: Path, state_directory: Path, secrets: BackupSecrets) -> Iterator[OpenBackup]:
    """Yield the contents of `archive_path`, or raise a `SetupError` that says why they are unreadable."""
    with ExitStack() as stack:
        try:
            plaintext_file = stack.enter_context(_open_plaintext(archive_path, state_directory, secrets))
            archive = stack.enter_context(_open_zip(plaintext_file))
            names = archive.namelist()
            total_bytes = sum(member.file_size for member in archive.infolist())
            require_free_space(state_directory, total_bytes, f"the contents of {archive_path}")
            databases = {
                name: stack.enter_context(_extract_database(archive, name, archive_path, state_directory))
                for name in DATABASE_OPENERS
                if name in names or name in REQUIRED_DATABASE_NAMES
            }
            for name in (name for group in FileGroup for name in group.filter_names(names)):
                with archive.open(name) as member:
                    while member.read(io.DEFAULT_BUFFER_SIZE):  # The last read verifies the checksum.
                        pass
            with archive_path.open("rb") as file:
                backup = OpenBackup(databases, archive, compute_archive_id(file), _read_earlier_ids(archive))
        except OSError as error:
            raise SetupError(
                f"cannot restore {archive_path} into {state_directory}: {describe_error(error)}"
            ) from None
        except _FORMAT_ERRORS:
            raise SetupError(f"{archive_path} is not a facestream backup, or is damaged") from None
        yield backup


def _read_earlier_ids(archive: zipfile.ZipFile) -> set[str]:
    with suppress(KeyError), archive.open(ARCHIVE_IDS_NAME) as member:
        return parse_archive_ids(member.read(_MAX_ARCHIVE_IDS_BYTES))
    return set()


def is_intact(connection: sqlite3.Connection) -> bool:
    with suppress(sqlite3.DatabaseError):
        return connection.execute("PRAGMA quick_check").fetchall() == [("ok",)]
    return False


def _open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(file)
    for member in archive.infolist():
        if member.compress_type not in _COMPRESSION_METHODS or member.flag_bits & _ZIP_ENCRYPTION_FLAG:
            raise zipfile.BadZipFile
    return archive


@contextmanager
def _open_plaintext(archive_path: Path, state_directory: Path, secrets: BackupSecrets) -> Iterator[IO[bytes]]:
    """Yield the ZIP archive of the databases: a decrypted copy, or `archive_path` if it is not encrypted."""
    with ExitStack() as stack:
        source: IO[bytes] = stack.enter_context(archive_path.open("rb"))
        is_age_file = source.read(len(AGE_HEADER)) == AGE_HEADER
        source.seek(0)
        if is_age_file:
            ciphertext_bytes = archive_path.stat().st_size
            identities = _load_identities(state_directory, secrets.identity_paths)
        elif tuple((container := _open_zip(source)).namelist()) == PASSPHRASE_MEMBER_NAMES:
            ciphertext_bytes = container.getinfo(PAYLOAD_MEMBER_NAME).file_size
            identities = _decrypt_key_member(container, archive_path, secrets.read_passphrase())
            source = stack.enter_context(container.open(PAYLOAD_MEMBER_NAME))
        else:
            yield source
            return
        require_free_space(state_directory, ciphertext_bytes, f"a decrypted copy of {archive_path}")
        plaintext_file = stack.enter_context(tempfile.TemporaryFile(dir=state_directory))
        try:
            decrypt_file(source, plaintext_file, identities)
        except WrongKeyError:
            problem = "none of the keys decrypts it" if secrets.identity_paths else "its key is not here"
            raise SetupError(
                f"{archive_path} is encrypted, and {problem}; specify its secret key with --identity FILE"
            ) from None
        yield plaintext_file


def _load_identities(state_directory: Path, identity_paths: Sequence[Path]) -> list[Identity]:
    identities = []
    for path in identity_paths or filter(None, [find_secret_key(state_directory)]):
        with path.open("rb") as file:
            identities += parse_identities(file.read(_MAX_KEY_FILE_BYTES), path)
    return identities


def _decrypt_key_member(container: zipfile.ZipFile, archive_path: Path, passphrase: str) -> list[Identity]:
    with container.open(KEY_MEMBER_NAME) as member:
        try:
            key = decrypt_with_passphrase(member.read(_MAX_KEY_FILE_BYTES), passphrase)
        except WrongKeyError:
            raise SetupError(f"the passphrase does not decrypt {archive_path}") from None
    return parse_identities(key, archive_path)


@contextmanager
def _extract_database(
    archive: zipfile.ZipFile, name: str, archive_path: Path, state_directory: Path
) -> Iterator[Database]:
    """Yield a copy of the member `name`. Raise `sqlite3.DatabaseError` if it is corrupt or foreign."""
    open_database = DATABASE_OPENERS[name]
    with archive.open(name) as member, stage_database(state_directory, member) as (connection, _):
        # SQLite reads an empty file as version 0.
        if not (version := connection.execute("PRAGMA user_version").fetchone()[0]):
            raise sqlite3.DatabaseError
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as empty_connection:
            open_database(archive_path, connection=empty_connection)
            expected_objects = _list_schema_objects(empty_connection)
            is_newer = version > empty_connection.execute("PRAGMA user_version").fetchone()[0]
        # A migration could execute a foreign trigger. Opening a newer format raises a specific error.
        foreign_objects = _list_schema_objects(connection) - expected_objects
        has_foreign_trigger = any(kind == "trigger" for kind, _ in foreign_objects)
        if not is_intact(connection) or (has_foreign_trigger and not is_newer):
            raise sqlite3.DatabaseError
        database = open_database(archive_path, connection=connection)
        if not _list_schema_objects(connection) >= expected_objects:
            raise sqlite3.DatabaseError
        yield database


def _list_schema_objects(connection: sqlite3.Connection) -> set[tuple[str, str]]:
    """Return the type of each object with its name or, for a trigger, its definition without whitespace."""
    rows = connection.execute("SELECT type, iif(type = 'trigger', sql, name) FROM sqlite_schema")
    return {(kind, "".join(text.split())) for kind, text in rows}
