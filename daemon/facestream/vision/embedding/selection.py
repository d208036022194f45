"""Selecting a site's embedder and recognition model. It loads no inference runtime, so the hub can use it.

Without an `embedder` or `eigenspace` setting, the selection depends on which files can be obtained. A service
that starts on the fallback holds a lock, so that every process on its state directory makes the same
selection until it stops, even if the default's files appear meanwhile.
"""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from facestream.core.errors import SetupError
from facestream.core.files import lock_file
from facestream.inference.download import (
    ModelsUnavailableError,
    clear_download_failure,
    ensure_network,
    has_network_files,
)
from facestream.recognition.model_file import RecognitionModel, load_model
from facestream.settings.embedder import DEFAULT_EMBEDDER_NAME, FALLBACK_EMBEDDER_NAME, SHIPPED_EMBEDDER_NAMES
from facestream.settings.models import Settings
from facestream.vision.embedding.specification import EmbedderSpecification, load_specification

logger = logging.getLogger(__name__)

FALLBACK_LOCK_NAME = "fallback-embedder.lock"


class EmbedderSelection(NamedTuple):
    specification: EmbedderSpecification
    fallback_warning: str | None = None
    """Set if the fallback replaces the default embedder."""


def is_selection_automatic(settings: Settings) -> bool:
    return settings.profile == "neural" and not settings.embedder and not settings.eigenspace


def select_embedder(settings: Settings) -> EmbedderSelection:
    """Return the neural profile's embedder. An automatic selection downloads the missing files."""
    if settings.embedder:
        return EmbedderSelection(load_specification(settings.embedder))
    if settings.eigenspace:
        return EmbedderSelection(_find_embedder_of_model_file(settings.eigenspace))
    default, fallback = load_specification(DEFAULT_EMBEDDER_NAME), load_specification(FALLBACK_EMBEDDER_NAME)
    has_fallback_files = all(has_network_files(entry, settings.models) for entry in fallback.networks)
    try:
        _download_missing_files(default, settings.models, is_optional=has_fallback_files)
    except ModelsUnavailableError as error:
        try:
            _download_missing_files(fallback, settings.models, is_optional=False)
        except ModelsUnavailableError:
            raise error from None  # The operator must obtain the default's files, not the fallback's.
        missing_names = [
            file.filename
            for entry in default.networks
            for file in entry.files
            if not (settings.models / file.filename).exists()
        ]
        reason = f"{error.cause}; to upgrade, copy {', '.join(missing_names)} into {settings.models}"
    else:
        if not is_fallback_locked(settings.state):
            return EmbedderSelection(default)
        reason = "the running service started without its files; restart the service to upgrade"
    warning = f"using the embedder {fallback.reference}, which names fewer people than {default.reference}"
    return EmbedderSelection(fallback, f"{warning}: {reason}")


def load_embedder_model(specification: EmbedderSpecification, path: Path | None = None) -> RecognitionModel:
    """Load the model file at `path` (default: the manifest's), which must be fitted to the embedder."""
    command = f"`facestream calibrate DIR{f' --out {path}' if path else ''}`"
    if not path and not specification.calibration_path.exists():
        raise SetupError(
            f"the calibration {specification.calibration_path} of the embedder {specification.reference} "
            f"does not exist; {command} fits it"
        )
    path = path or specification.calibration_path
    model = load_model("neural", path)
    if model.embedder_id != specification.embedder_id:
        raise SetupError(
            f"{path} was fitted to other weights or preprocessing (embedder id {model.embedder_id}) than "
            f"those of {specification.reference} ({specification.embedder_id}); refit it with {command}"
        )
    return model


@contextmanager
def hold_service_model(settings: Settings) -> Iterator[RecognitionModel]:
    """Yield the model of a starting service, and keep other processes on it until the block exits."""
    if settings.profile == "classic":
        yield load_model("classic", settings.eigenspace)
        return
    is_locked = is_fallback_locked(settings.state)  # By the supervisor, if this process is its hub.
    if not is_locked:
        clear_download_failure(settings.models)
    selection = select_embedder(settings)
    needs_lock = selection.fallback_warning and not is_locked
    if needs_lock:
        logger.warning("warning: %s", selection.fallback_warning)
    with lock_file(settings.state / FALLBACK_LOCK_NAME) if needs_lock else nullcontext():
        yield load_embedder_model(selection.specification, settings.eigenspace)


def is_fallback_locked(state_directory: Path) -> bool:
    """Return True if a service that uses the fallback embedder is running on `state_directory`."""
    try:
        with (state_directory / FALLBACK_LOCK_NAME).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _download_missing_files(
    specification: EmbedderSpecification, models_directory: Path, *, is_optional: bool
) -> None:
    for entry in specification.networks:
        if not has_network_files(entry, models_directory):
            ensure_network(entry, models_directory, is_optional=is_optional)


def _find_embedder_of_model_file(path: Path) -> EmbedderSpecification:
    embedder_id = load_model("neural", path).embedder_id
    for specification in map(load_specification, SHIPPED_EMBEDDER_NAMES):
        if specification.embedder_id == embedder_id:
            return specification
    raise SetupError(
        f"{path} was fitted to an embedder that is not shipped (embedder id {embedder_id}); "
        "set `embedder` to its manifest file"
    )
