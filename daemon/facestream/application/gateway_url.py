"""The running gateway's URL, which differs from the configured one after `--http` or an unapplied change."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from facestream.core.errors import SetupError
from facestream.core.files import ensure_private_file

logger = logging.getLogger(__name__)

_FILE_NAME = "gateway.url"


@contextmanager
def record_gateway_url(state_directory: Path, url: str) -> Iterator[None]:
    """Store `url`, under a shared lock that marks it as valid until the block or the process exits."""
    with ExitStack() as stack:
        try:
            path = ensure_private_file(state_directory / _FILE_NAME)
            path.write_text(url)
            fcntl.flock(stack.enter_context(path.open("rb")), fcntl.LOCK_SH)
        except (OSError, SetupError) as error:  # The gateway must also start on a full disk.
            logger.warning("cannot record the URL %s for `facestream token --link`: %s", url, error)
        yield


def find_gateway_url(state_directory: Path) -> str | None:
    """Return the URL of the gateway that runs on `state_directory`, or None if none is running."""
    with suppress(FileNotFoundError), (state_directory / _FILE_NAME).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read() or None
    return None
