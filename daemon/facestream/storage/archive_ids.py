"""The ids of the backups that an installation has written or restored.

Without the secret key, they are the only way to tell an earlier backup from another encrypted file. Each
backup contains the ids of those before it, which orders two backups without a clock.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from facestream.core.files import ensure_private_file

ARCHIVE_IDS_NAME = "backup/archive-ids"
# An encrypted backup has a random key share or salt within this prefix.
_HASHED_PREFIX_BYTES = 256
_ID_LENGTH = 32


def compute_archive_id(file: IO[bytes]) -> str:
    file.flush()
    return hashlib.sha256(os.pread(file.fileno(), _HASHED_PREFIX_BYTES, 0)).hexdigest()[:_ID_LENGTH]


def parse_archive_ids(content: bytes) -> set[str]:
    return set(re.findall(rf"\b[0-9a-f]{{{_ID_LENGTH}}}\b", content.decode("latin-1")))


def read_archive_ids(state_directory: Path) -> set[str]:
    with suppress(FileNotFoundError):
        return parse_archive_ids((state_directory / ARCHIVE_IDS_NAME).read_bytes())
    return set()


def add_archive_ids(state_directory: Path, archive_ids: Iterable[str]) -> None:
    """Append to the list, which unlike a replacement usually succeeds on a full disk."""
    new_ids = sorted(set(archive_ids) - read_archive_ids(state_directory))
    with ensure_private_file(state_directory / ARCHIVE_IDS_NAME).open("a") as file:
        # The leading newline ends a line that a failed write has left incomplete.
        file.writelines(f"\n{archive_id}" for archive_id in new_ids)
        file.flush()
        os.fsync(file.fileno())
