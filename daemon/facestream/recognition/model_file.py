"""A recognition model (a template projector and its impostor distribution), and its .npz file format."""

import hashlib
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facestream.core.errors import SetupError
from facestream.core.files import SHIPPED_MODELS_DIRECTORY
from facestream.recognition.calibration import DEFAULT_CALIBRATIONS, Calibration, SearchFeatures
from facestream.recognition.eigenspace.eigenface import Eigenface
from facestream.recognition.projection import PcaProjector, TemplateProjector
from facestream.recognition.threshold import ImpostorDistribution

FORMAT_VERSION = 2
FORMAT_1_EMBEDDER_IDS = {"neural": "e2932a6c22ea", "classic": "local-contrast"}
"""Format 1 records no embedder id, because each profile had one embedder. The neural one is SFace."""
PROJECTOR_CLASSES: dict[str, type[PcaProjector | Eigenface]] = {"neural": PcaProjector, "classic": Eigenface}
"""The `TemplateProjector` implementation of each profile."""

# For each profile, the projector's field for each .npz key. The model id depends on the order.
_PROJECTOR_FIELDS = {
    "neural": {"mean": "mean", "basis": "basis"},
    "classic": {
        "basis": "basis",
        "parts": "part_labels",
        "centres": "centers",
        "scales": "whitening_matrices",
    },
}
_IMPOSTOR_DISTRIBUTION_KEY = "strangers"
_CALIBRATION_KEY = "calibration"


@dataclass(frozen=True)
class RecognitionModel:
    profile: str
    projector: TemplateProjector
    impostor_distribution: ImpostorDistribution
    embedder_id: str
    """Identifies the weights and preprocessing whose embeddings the model was fitted to."""

    @cached_property
    def id(self) -> str:
        """PROFILE-PROJECTOR_HASH[-EMBEDDER_ID]. Only templates with equal model ids are comparable.

        A format 1 embedder is omitted, which keeps the templates of existing galleries valid.
        """
        digest = hashlib.sha256(b"".join(array.tobytes() for array in _get_projector_arrays(self).values()))
        suffix = "" if self.embedder_id == FORMAT_1_EMBEDDER_IDS[self.profile] else f"-{self.embedder_id}"
        return f"{self.profile}-{digest.hexdigest()[:12]}{suffix}"

    @property
    def template_shape(self) -> tuple[int, ...]:
        """(parts, dimensions)"""
        return self.projector.template_shape


class EmbedderKey(NamedTuple):
    profile: str
    embedder_id: str
    """Empty for a format 1 embedder."""


def parse_model_id(model_id: str) -> EmbedderKey:
    """Return the parts of a `RecognitionModel.id` that identify its embedder."""
    profile, _, remainder = model_id.partition("-")
    return EmbedderKey(profile, remainder.partition("-")[2])


def save_model(model: RecognitionModel, path: Path) -> None:
    contents = {
        "format": FORMAT_VERSION,
        "profile": model.profile,
        "embedder_id": model.embedder_id,
        **_get_numeric_arrays(model),
    }
    with path.open("wb") as file:  # Given a path, NumPy would append ".npz" to any other suffix.
        np.savez_compressed(file, **contents)


def load_model(profile: str, path: Path | None = None) -> RecognitionModel:
    """Load the model for `profile` from `path`, or the shipped one if `path` is None."""
    path = path or SHIPPED_MODELS_DIRECTORY / f"{profile}.npz"
    try:
        with np.load(path) as file:
            arrays = dict(file)
        if (version := arrays.pop("format")) > FORMAT_VERSION:
            raise SetupError(
                f"{path} was written by a newer facestream "
                f"(format version {version}, expected {FORMAT_VERSION}); upgrade this installation"
            )
        if (file_profile := str(arrays.pop("profile"))) != profile:
            raise SetupError(
                f"{path} was trained for the {file_profile} profile, but the profile is {profile}"
            )
        embedder_id = FORMAT_1_EMBEDDER_IDS[profile] if version == 1 else str(arrays.pop("embedder_id"))
        mean, sigma, tail_factor, genuine_low_quantile = arrays.pop(_IMPOSTOR_DISTRIBUTION_KEY).tolist()
        calibration = DEFAULT_CALIBRATIONS[profile]
        if version > 1:
            *weights, tail_scale = arrays.pop(_CALIBRATION_KEY).tolist()
            calibration = Calibration(SearchFeatures(*weights), tail_scale)
        fields = {_PROJECTOR_FIELDS[profile][key]: array for key, array in arrays.items()}
        model = RecognitionModel(
            profile,
            PROJECTOR_CLASSES[profile](**fields),
            ImpostorDistribution(mean, sigma, tail_factor, genuine_low_quantile, calibration),
            embedder_id,
        )
        if invalid_key := _find_invalid_key(model):
            raise SetupError(f"{path} has an invalid value in `{invalid_key}`; fit the model again")
        return model
    except OSError as error:
        raise SetupError(f"cannot read the eigenspace {path}: {error.strerror}") from None
    except ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error:
        raise SetupError(f"{path} is not an eigenspace file; `facestream train` writes one") from None


def _find_invalid_key(model: RecognitionModel) -> str | None:
    """Return the first .npz key with a non-finite value or a non-positive scale, or None.

    A negative scale or an infinite weight would lower the threshold until impostors match.
    """
    distribution, calibration = model.impostor_distribution, model.impostor_distribution.calibration
    if not (distribution.sigma > 0 and distribution.tail_factor > 0):
        return _IMPOSTOR_DISTRIBUTION_KEY
    if not calibration.tail_scale > 0:
        return _CALIBRATION_KEY
    return next(
        (key for key, array in _get_numeric_arrays(model).items() if not np.isfinite(array).all()), None
    )


def _get_numeric_arrays(model: RecognitionModel) -> dict[str, Any]:
    """Return the fitted values by .npz key."""
    distribution = model.impostor_distribution
    return {
        _IMPOSTOR_DISTRIBUTION_KEY: (
            distribution.mean,
            distribution.sigma,
            distribution.tail_factor,
            distribution.genuine_low_quantile,
        ),
        _CALIBRATION_KEY: (*distribution.calibration.weights, distribution.calibration.tail_scale),
        **_get_projector_arrays(model),
    }


def _get_projector_arrays(model: RecognitionModel) -> dict[str, Any]:
    """Return the projector's arrays by .npz key."""
    return {key: getattr(model.projector, field) for key, field in _PROJECTOR_FIELDS[model.profile].items()}
