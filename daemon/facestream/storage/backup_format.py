"""The members of a backup, which is a ZIP archive inside an age file.

pyrage encrypts to a passphrase only in memory. A passphrase therefore protects a one-time key, and the backup
is an uncompressed ZIP archive of `PASSPHRASE_MEMBER_NAMES`, which `age --decrypt --identity` reads.
"""

import re
import secrets
import zipfile
from contextlib import suppress
from enum import Enum
from pathlib import Path

from facestream.core.files import is_existing_path, lock_file, write_atomically
from facestream.storage.backup_key import PUBLIC_KEY_NAME
from facestream.storage.encryption import AGE_HEADER, PASSPHRASE_HEADER
from facestream.storage.person_tables import STATE_DATABASES

PASSPHRASE_MEMBER_NAMES = KEY_MEMBER_NAME, PAYLOAD_MEMBER_NAME = ("key.age", "backup.zip.age")
# A backup of release 0.2.0 has only these members, and is not encrypted.
REQUIRED_DATABASE_NAMES = ("history.db", "gallery.db")
DATABASE_OPENERS = {entry.name: entry.open_database for entry in STATE_DATABASES if entry.open_database}
# A random id that a state directory shares with its backups, and with the directories restored from them.
INSTALLATION_ID_NAME = "backup/installation-id"


class FileGroup(Enum):
    """The files of a backup other than databases. A value matches paths relative to the state directory."""

    TOKENS = r"tokens/(admin|viewer)"
    CURVE_KEYS = r"keys/(secret|hub|allowed/\w[\w.-]*)\.key"
    CERTIFICATE = r"tls/(certificate|key)\.pem"
    MODELS = r"([^./\0][^/\0]{0,200}/)?[^./\0][^/\0]{0,200}\.npz"
    BACKUP_KEY = re.escape(PUBLIC_KEY_NAME)
    INSTALLATION_ID = re.escape(INSTALLATION_ID_NAME)

    def filter_names(self, names: list[str]) -> list[str]:
        return [name for name in names if re.fullmatch(self.value, name)]


def list_state_files(state_directory: Path) -> list[str]:
    """Return the sorted relative paths of the files in `state_directory` that belong to a `FileGroup`."""
    names = [
        str(path.relative_to(state_directory))
        for pattern in ("*", "*/*", "keys/allowed/*")
        for path in state_directory.glob(pattern)
    ]
    return sorted(
        name
        for group in FileGroup
        for name in group.filter_names(names)
        if (state_directory / name).is_file()
    )


def ensure_installation_id(state_directory: Path) -> None:
    path = state_directory / INSTALLATION_ID_NAME
    with lock_file(path.with_name("lock")):
        if not is_existing_path(path):
            write_atomically(path, secrets.token_hex(16).encode())


def is_backup_file(path: Path) -> bool:
    """Return True if `path` can be a backup. Without a key, any file encrypted to a public key can be one."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if (header := file.read(len(PASSPHRASE_HEADER))).startswith(AGE_HEADER):
            return header != PASSPHRASE_HEADER
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
            names = tuple(archive.namelist())
            return names == PASSPHRASE_MEMBER_NAMES or names[:2] == REQUIRED_DATABASE_NAMES
    return False
