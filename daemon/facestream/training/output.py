"""The files that training writes: the model, and an image of its eigenfaces."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import PIL.Image

from facestream.core.errors import SetupError
from facestream.recognition.model_file import RecognitionModel, save_model
from facestream.settings.models import Settings
from facestream.training.dataset import TrainingSet
from facestream.training.visualization import render_eigenfaces
from facestream.vision.embedding.specification import load_specification


def get_manifest_calibration_path(settings: Settings) -> Path:
    """Return the model file that the user's manifest names. A shipped model file is never overwritten."""
    if not settings.embedder or (specification := load_specification(settings.embedder)).is_shipped:
        raise SetupError(
            "the shipped embedders are already calibrated; specify --out to fit another model file, "
            "or set `embedder` to your own manifest file"
        )
    return specification.calibration_path


def validate_output_paths(model_path: Path, image_path: Path | None) -> None:
    """Raise `SetupError` unless the paths differ and their directories are writable."""
    if image_path and image_path.resolve() == model_path.resolve():
        raise SetupError(f"--out and --picture are both {model_path}; use the suffix .npz for --out")
    for path in filter(None, (model_path, image_path)):
        if not os.access(path.parent, os.W_OK):
            raise SetupError(f"cannot write {path}: its directory is missing or read-only")


def save_training_outputs(
    model: RecognitionModel, training_set: TrainingSet, model_path: Path, image_path: Path | None
) -> None:
    save_model(model, model_path)
    if image_path:
        image = render_eigenfaces(
            model.projector, training_set.original_faces.embeddings, training_set.thumbnails
        )
        PIL.Image.fromarray(image).save(image_path, "PNG")


@contextmanager
def convert_write_errors() -> Iterator[None]:
    """Raise an `OSError` from an output file or a temporary file as a `SetupError`."""
    try:
        yield
    except OSError as error:
        raise SetupError(f"cannot write {error.filename or 'to the disk'}: {error.strerror}") from None
