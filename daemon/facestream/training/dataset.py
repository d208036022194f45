"""Reading a dataset with one subdirectory per person into the embeddings that a model is fitted to."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facestream.core.arrays import FloatArray, IntArray
from facestream.core.concurrency import map_in_threads
from facestream.core.errors import InputError, SetupError
from facestream.media.discovery import find_media_files, is_video, list_media_entries
from facestream.media.image import PlanarImage
from facestream.media.skipped_files import SkippedFiles, SkipReason
from facestream.recognition.memmap import RowSpool
from facestream.settings.models import Settings
from facestream.training.degradation import generate_degraded_faces
from facestream.vision.detection.photo import read_photo
from facestream.vision.detection.primary_face import select_primary_face
from facestream.vision.face_extraction import FaceExtraction
from facestream.vision.profile import Profile, load_uncalibrated_profile

THUMBNAIL_SIDE_PX = 56


class LabeledPhoto(NamedTuple):
    person_label: int
    path: Path


@dataclass(frozen=True)
class LabeledFaces:
    embeddings: FloatArray
    """(faces, n), memory-mapped."""
    qualities: FloatArray
    """(faces,)"""
    yaws: FloatArray
    """(faces,)"""
    person_labels: IntArray
    """(faces,): integers from 0, which are consecutive among the original faces."""


@dataclass(frozen=True)
class TrainingSet:
    original_faces: LabeledFaces
    """One face per usable photo."""
    degraded_faces: LabeledFaces
    """Copies of those as a poor camera would show them."""
    thumbnails: FloatArray
    """(original faces, THUMBNAIL_SIDE_PX²), memory-mapped: the aligned faces in grayscale."""
    read_errors: list[tuple[Path, str]]
    """The path and error message of each photo that could not be read."""
    unusable_paths: list[Path]
    """The photos in which the primary face is absent or unusable."""

    @property
    def face_count(self) -> int:
        return len(self.original_faces.person_labels)

    @property
    def person_count(self) -> int:
        return len(np.unique(self.original_faces.person_labels))


def load_training_profile(settings: Settings) -> Profile:
    """Load the profile without reading a model file, which may be the file that training will create."""
    return load_uncalibrated_profile(settings.model_copy(update={"eigenspace": None}))


def list_labeled_photos(directory: Path, skipped_files: SkippedFiles | None = None) -> list[LabeledPhoto]:
    """Return the photos in each subdirectory of `directory`, labeled with the subdirectory's index.

    Every other file is added to `skipped_files`.
    """
    skipped_files = skipped_files or SkippedFiles()
    person_directories, photos = [], []
    for path in list_media_entries(directory, skipped_files):
        if path.is_dir():
            person_directories.append(path)
        else:
            skipped_files.add_path(path, SkipReason.OUTSIDE_PERSON_DIRECTORY)
    for person_label, person_directory in enumerate(person_directories):
        for path in find_media_files(person_directory, skipped_files):
            if is_video(path):
                skipped_files.add_path(path, SkipReason.VIDEO)
            else:
                photos.append(LabeledPhoto(person_label, path))
    if not photos:
        raise SetupError(f"{directory}: no photos found; expected one subdirectory of photos per person")
    return photos


def read_training_set(
    photos: Sequence[LabeledPhoto], profile: Profile, on_progress: Callable[[], object] | None = None
) -> TrainingSet:
    """Embed the primary face of each photo and its degraded copies. Skip photos with no usable face.

    `on_progress` is called once per photo.
    """
    read_errors, unusable_paths = [], []
    original_labels, degraded_labels = [], []
    with RowSpool() as thumbnails, RowSpool() as original_rows, RowSpool() as degraded_rows:
        results = map_in_threads(lambda photo: _extract_rows(photo.path, profile), photos)
        for photo, result in zip(photos, results, strict=True):
            if on_progress:
                on_progress()
            if isinstance(result, InputError):
                read_errors.append((photo.path, str(result)))
            elif result is None:
                unusable_paths.append(photo.path)
            else:
                thumbnail, rows = result
                thumbnails.append_rows(thumbnail)
                original_rows.append_rows(rows[0])
                degraded_rows.append_rows(rows[1:])
                original_labels.append(photo.person_label)
                degraded_labels += [photo.person_label] * (len(rows) - 1)
        unique_labels = np.unique(original_labels)
        return TrainingSet(
            _split_rows(original_rows.map_rows(), np.searchsorted(unique_labels, original_labels)),
            _split_rows(degraded_rows.map_rows(), np.searchsorted(unique_labels, degraded_labels)),
            thumbnails.map_rows(),
            read_errors,
            unusable_paths,
        )


def _extract_rows(path: Path, profile: Profile) -> tuple[FloatArray, FloatArray] | InputError | None:
    """Return the read error, None if no face is usable, or the thumbnail and the faces' rows.

    A row is a face's quality, yaw and embedding. The original face is first, then its degraded copies.
    """
    try:
        photo = read_photo(path, profile.detector)
    except InputError as error:
        return error
    if not (detection := select_primary_face(photo)):
        return None
    face = FaceExtraction(profile, photo.image, detection)
    if not face.quality.is_usable:
        return None
    thumbnail = PlanarImage((face.crop,)).resize_to_grayscale((THUMBNAIL_SIDE_PX, THUMBNAIL_SIDE_PX))
    # The seed depends only on the face, so that the fit is reproducible with any thread order.
    rng = np.random.default_rng(zlib.crc32(thumbnail.tobytes()))
    faces = face, *generate_degraded_faces(profile, face, rng)
    rows = [np.append((face.quality.value, face.quality.yaw), face.embedding) for face in faces]
    return thumbnail.ravel().astype(np.float32), np.array(rows)


def _split_rows(rows: FloatArray, person_labels: IntArray) -> LabeledFaces:
    qualities, yaws, embeddings = np.hsplit(rows, [1, 2])
    return LabeledFaces(embeddings, qualities.ravel(), yaws.ravel(), person_labels)
