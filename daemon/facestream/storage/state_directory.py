"""The state directory's exclusive lock and its reserve of disk space."""

import os
import shutil
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from facestream.core.errors import SetupError
from facestream.core.files import ensure_private_file, lock_file

# The free space that one start of the service needs.
STARTUP_SPACE_BYTES = 256 << 10
# Enough for 16 starts on a disk that stays full.
DISK_RESERVE_BYTES = 16 * STARTUP_SPACE_BYTES


def maintain_disk_reserve(state_directory: Path) -> None:
    """Allocate the reserve file or, on a full disk, release `STARTUP_SPACE_BYTES` of it.

    SQLite needs free space even to read a database.
    """
    with suppress(OSError, SetupError), ensure_private_file(state_directory / "reserve").open("r+b") as file:
        free_bytes = shutil.disk_usage(state_directory).free
        reserved_bytes = os.fstat(file.fileno()).st_size
        if free_bytes < STARTUP_SPACE_BYTES:
            file.truncate(max(reserved_bytes - STARTUP_SPACE_BYTES, 0))
        elif free_bytes > DISK_RESERVE_BYTES + STARTUP_SPACE_BYTES:
            os.posix_fallocate(file.fileno(), 0, DISK_RESERVE_BYTES)


def lock_state_directory(
    state_directory: Path, advice: str = "stop it, or specify another --state"
) -> AbstractContextManager[None]:
    """Return the lock that the hub holds while it runs.

    If another process holds the lock, entering it raises a `SetupError` that ends with `advice`.
    """
    conflict_message = f"facestream is already running on {state_directory}; {advice}"
    return lock_file(state_directory / "hub.lock", conflict_message)
