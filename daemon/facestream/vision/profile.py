"""A profile: a compatible set of detector, aligner, embedder, liveness classifier and recognition model."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import cv2

from facestream.recognition.model_file import RecognitionModel, load_model
from facestream.settings.models import Settings
from facestream.vision.detection.types import FaceDetector
from facestream.vision.embedding.types import FaceAligner, FaceEmbedder
lazy from facestream.inference.download import ModelsUnavailableError, ensure_network
lazy from facestream.inference.manifest import MANIFEST
lazy from facestream.inference.openvino_backend import require_device
lazy from facestream.vision.detection.haar import HaarDetector
lazy from facestream.vision.detection.yunet import YuNetDetector
lazy from facestream.vision.embedding.local_contrast import LocalContrastAligner, LocalContrastEmbedder
lazy from facestream.vision.embedding.neural import ArcFaceAligner, create_embedder
lazy from facestream.vision.embedding.selection import load_embedder_model, select_embedder
lazy from facestream.vision.embedding.specification import EmbedderSpecification
lazy from facestream.vision.liveness.minifasnet import MiniFasNetClassifier

logger = logging.getLogger(__name__)

LIVENESS_NETWORK_NAMES = ("minifasnet-v2", "minifasnet-v1se")

# Each camera or photo has a dedicated thread, so OpenCV's thread pool would only add contention.
cv2.setNumThreads(1)


@dataclass(frozen=True)
class ProfileComponents:
    """What the threads of a `Profile` share."""

    load_model: Callable[[], RecognitionModel]
    create_detector: Callable[[], FaceDetector]
    create_aligner: Callable[[], FaceAligner]
    create_embedder: Callable[[], FaceEmbedder]
    specification: EmbedderSpecification | None = None
    """None for the classic profile."""
    create_liveness_classifier: Callable[[], MiniFasNetClassifier] | None = None
    """None for the classic profile, and if the networks cannot be downloaded."""
    warnings: tuple[str, ...] = ()
    """One message for each function that is reduced because its files cannot be downloaded."""

    @cached_property
    def model(self) -> RecognitionModel:
        return self.load_model()


class Profile(threading.local):
    """Thread-safe: each thread has its own networks, and `model` is shared."""

    def __init__(self, components: ProfileComponents) -> None:
        self._components = components
        self.specification, self.warnings = components.specification, components.warnings
        self.detector = components.create_detector()
        self.aligner = components.create_aligner()
        self.embedder = components.create_embedder()
        create_classifier = components.create_liveness_classifier
        self.liveness_classifier = create_classifier() if create_classifier else None

    @property
    def supports_liveness(self) -> bool:
        """False for the classic profile. If only `liveness_classifier` is missing, visits are `uncertain`."""
        return self.specification is not None

    @property
    def model(self) -> RecognitionModel:
        return self._components.model


def load_profile(settings: Settings) -> Profile:
    """Return the profile that `settings` selects, downloading its networks if they are missing."""
    profile = load_uncalibrated_profile(settings)
    logger.debug("using the model %s", profile.model.id)  # This loads and validates the model file.
    return profile


def load_uncalibrated_profile(settings: Settings) -> Profile:
    """Like `load_profile`, but the model file is read only on first use, so it need not exist."""
    if settings.profile == "classic":
        load_classic_model = partial(load_model, "classic", settings.eigenspace)
        return Profile(
            ProfileComponents(load_classic_model, HaarDetector, LocalContrastAligner, LocalContrastEmbedder)
        )
    require_device(settings.device)
    specification, fallback_warning = select_embedder(settings)
    detector_path, *embedder_paths = (
        ensure_network(entry, settings.models) for entry in specification.networks
    )
    liveness_paths, liveness_warning = _ensure_liveness_networks(settings.models)
    warnings = tuple(filter(None, (fallback_warning, liveness_warning)))
    for warning in warnings:
        logger.warning("warning: %s", warning)
    return Profile(
        ProfileComponents(
            partial(load_embedder_model, specification, settings.eigenspace),
            partial(YuNetDetector, detector_path, settings.device),
            ArcFaceAligner,
            partial(create_embedder, specification.entries, embedder_paths, settings.device),
            specification=specification,
            create_liveness_classifier=(
                partial(MiniFasNetClassifier, liveness_paths, settings.device) if liveness_paths else None
            ),
            warnings=warnings,
        )
    )


def _ensure_liveness_networks(models_directory: Path) -> tuple[list[Path], str | None]:
    """Return the paths of the liveness networks and None; or, if one is unavailable, none and a warning."""
    entries = [MANIFEST.networks[name] for name in LIVENESS_NETWORK_NAMES]
    try:
        return [ensure_network(entry, models_directory, is_optional=True) for entry in entries], None
    except ModelsUnavailableError as error:
        filenames = ", ".join(entry.files[0].filename for entry in entries)
        return [], (
            f"liveness is `uncertain`, so a printed photo or a screen can be named: {error.cause}; "
            f"to enable it, copy {filenames} into {models_directory} and restart the service"
        )
