"""A disk cache of networks compiled for the CPU, which load several times faster than they compile.

OpenVINO's own cache is keyed by the graph, so the graph would still have to be read and quantized. A cache
file is the SHA-256 of the compiled network followed by that network, so a damaged file is never parsed.
"""

import hashlib
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from facestream.core.errors import SetupError
from facestream.core.files import write_unnamed_then_replace
from facestream.inference import openvino_backend
from facestream.inference.openvino_backend import OpenVinoSession

logger = logging.getLogger(__name__)

CACHE_DIRECTORY_NAME = ".compiled"
# Enough for several embedders, or for several CPU types that share a models directory.
MAX_CACHE_FILE_COUNT = 8
_DIGEST_BYTES = 32


def load_cached_session(
    models_directory: Path,
    network_id: str,
    source_paths: Iterable[Path],
    create_session: Callable[[], OpenVinoSession],
) -> OpenVinoSession:
    """Return the cached result of `create_session`; or call it, and cache the result if that is possible.

    `network_id` and the contents of `source_paths` must determine the graph that it compiles.
    """
    key = hashlib.sha256(f"{network_id} {openvino_backend.describe_cpu_runtime()}".encode())
    for source_path in (*source_paths, Path(openvino_backend.__file__)):
        key.update(source_path.read_bytes())
    path = models_directory / CACHE_DIRECTORY_NAME / key.hexdigest()[:32]
    with suppress(OSError, RuntimeError):
        with path.open("rb") as file:
            digest, compiled_network = file.read(_DIGEST_BYTES), file.read()
        if hashlib.sha256(compiled_network).digest() == digest:
            return OpenVinoSession.from_bytes(compiled_network)
    session = create_session()
    try:
        _store_session(session, path)
    except (OSError, SetupError) as error:
        logger.debug("cannot cache the compiled network: %s", error)
    return session


def _store_session(session: OpenVinoSession, path: Path) -> None:
    with write_unnamed_then_replace(path) as file:
        compiled_network = session.to_bytes()
        file.writelines([hashlib.sha256(compiled_network).digest(), compiled_network])
    cache_paths = sorted(path.parent.iterdir(), key=lambda cache_path: cache_path.stat().st_mtime)
    for outdated_path in cache_paths[:-MAX_CACHE_FILE_COUNT]:
        outdated_path.unlink()
