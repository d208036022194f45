"""Private files and directories, atomic replacement, and file locks."""

import fcntl
import glob
import os
import secrets
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from facestream.core.errors import SetupError, describe_error

SHIPPED_MODELS_DIRECTORY = Path(__file__).parents[1] / "models"
"""The model files that are installed with the package."""


def is_existing_path(path: Path) -> bool:
    """Like `Path.exists`, but raise `PermissionError` instead of reporting an inaccessible path as absent."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def get_inode(path: Path) -> int:
    """Return a number that changes if the file is replaced, or 0 if it does not exist."""
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return 0


def ensure_private_directory(path: Path) -> Path:
    """Create `path` and its missing parents with mode 0700, and return `path`."""
    try:
        if not path.is_dir():
            ensure_private_directory(path.parent)
            path.mkdir(mode=0o700, exist_ok=True)
            _inherit_parent_owner(path)
    except OSError as error:
        raise SetupError(f"cannot create the directory {path}: {describe_error(error)}") from None
    return path


def ensure_private_file(path: Path) -> Path:
    """Create `path` as an empty file with mode 0600 unless it exists, and return `path`."""
    ensure_private_directory(path.parent)
    try:
        path.touch(mode=0o600, exist_ok=False)
        _inherit_parent_owner(path)
    except FileExistsError:
        pass
    except OSError as error:
        raise SetupError(f"cannot create {path}: {describe_error(error)}") from None
    return path


def _inherit_parent_owner(path: Path) -> None:
    """When running as root, give `path` its parent's owner, so that the service user can access it."""
    if os.geteuid() == 0 and (parent_stat := path.parent.stat()).st_uid != 0:
        os.chown(path, parent_stat.st_uid, parent_stat.st_gid, follow_symlinks=False)


def fsync_path(path: Path) -> None:
    """Flush the contents of a file, or the entries of a directory, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a private temporary file, which is flushed and renamed to `path` if the block succeeds."""
    temporary_path = ensure_private_file(path.with_name(f".{path.name}.{secrets.token_hex(4)}"))
    try:
        yield temporary_path
        fsync_path(temporary_path)
        temporary_path.replace(path)
        with suppress(OSError):  # Some network file systems cannot fsync a directory.
            fsync_path(path.parent)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {describe_error(error)}") from None
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with a private file that contains `content`."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


@contextmanager
def write_unnamed_then_replace(path: Path) -> Iterator[IO[bytes]]:
    """Yield a private file that has no name, and that atomically becomes `path` if the block succeeds.

    Unlike with `replace_atomically`, a process that is killed inside the block leaves no data behind.
    """
    try:
        with _open_unnamed_file(ensure_private_directory(path.parent)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            with defer_termination(), replace_atomically(path) as temporary_path:
                try:
                    temporary_path.unlink()
                    os.link(f"/proc/self/fd/{file.fileno()}", temporary_path, follow_symlinks=True)
                    _inherit_parent_owner(temporary_path)
                except OSError:  # The file system does not support `O_TMPFILE`.
                    file.seek(0)
                    with ensure_private_file(temporary_path).open("r+b") as target:
                        shutil.copyfileobj(file, target)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {describe_error(error)}") from None


def _open_unnamed_file(directory: Path) -> IO[bytes]:
    try:  # `TemporaryFile` adds `O_EXCL`, with which the file can never be linked.
        return os.fdopen(os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o600), "r+b")
    except OSError:
        return tempfile.TemporaryFile(dir=directory)


def delete_temporary_files(path: Path) -> None:
    """Delete the files that `replace_atomically(path)` left because its process was killed."""
    for temporary_path in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}"):
        temporary_path.unlink(missing_ok=True)


@contextmanager
def defer_termination() -> Iterator[None]:
    """Block SIGHUP, SIGINT and SIGTERM in the calling thread until the block exits."""
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGINT, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


@contextmanager
def lock_file(path: Path, conflict_message: str | None = None) -> Iterator[None]:
    """Hold an exclusive `flock` on `path`, which the kernel releases however the process exits.

    If another process holds the lock, block; or, given `conflict_message`, raise it as a `SetupError`.
    """
    with ensure_private_file(path).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if conflict_message else 0))
        except BlockingIOError:
            raise SetupError(conflict_message) from None
        yield
