"""Rebuild models/landmarks.npy: fit the classic profile's landmark regressors to YuNet's landmarks.

python scripts/train_landmarks.py PHOTOS MODELS

PHOTOS has one subdirectory per person, and MODELS contains the neural networks. Every tenth person is held
out for validation.
"""

import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from facestream.core.geometry import BoundingBox
from facestream.media.discovery import find_media_files, list_media_entries
from facestream.settings.models import Settings
from facestream.vision.alignment import estimate_similarity_transform
from facestream.vision.detection import haar
from facestream.vision.detection.landmarks import fit_regressors, regress_landmarks
from facestream.vision.detection.photo import read_photo
from facestream.vision.detection.primary_face import select_primary_face
from facestream.vision.profile import load_profile

VALIDATION_STRIDE = 10
# Each face yields this many samples. Their initial landmarks are perturbed as much as a detector's or a
# tracker's box may be; the translation is a fraction of the face size.
SAMPLES_PER_FACE = 8
TRANSLATION_SIGMA = 0.08
LOG_SCALE_SIGMA = 0.11
# Faces in LFW are mostly upright, whereas faces in camera frames have in-plane rotation.
ROTATION_SIGMA_RADIANS = 0.12
# A horizontal flip swaps the two eyes, and the two mouth corners.
MIRRORED_LANDMARK_INDICES = [1, 0, 2, 4, 3]


def extract_labeled_window(image, face):
    """Return the grayscale window around `face`, and its (5, 2) landmarks in window coordinates."""
    box_to_image = estimate_similarity_transform(haar.MEAN_LANDMARKS_IN_BOX, face.landmarks)
    side_px = np.hypot(*box_to_image[:, 0])
    x, y = box_to_image @ [0.5, 0.5, 1] - side_px / 2
    window, (scale, *offset_xy) = haar.extract_window(image, BoundingBox(x, y, side_px, side_px))
    return window, (face.landmarks - offset_xy) / scale


def sample_initial_landmarks(rng):
    """Return the (5, 2) initial landmarks after a random similarity transform about the window's center."""
    center_px = haar.WINDOW_SIDE_PX / 2
    scaled_rotation = np.exp(rng.normal(0, LOG_SCALE_SIGMA) + 1j * rng.normal(0, ROTATION_SIGMA_RADIANS))
    complex_points = (haar.get_initial_landmarks() - center_px) @ [1, 1j] * scaled_rotation
    translation_xy = center_px + rng.normal(0, TRANSLATION_SIGMA * haar.WINDOW_FACE_SIZE_PX, 2)
    return np.column_stack([complex_points.real, complex_points.imag]) + translation_xy


def generate_samples(person_directories, detector, rng):
    """Yield (grayscale window, initial landmarks, true landmarks). Every second sample is mirrored."""
    paths = [path for directory in person_directories for path in find_media_files(directory)]
    for path in tqdm(paths, unit="photo", disable=None):
        photo = read_photo(path, detector)
        if not (face := select_primary_face(photo)):
            continue
        window, landmarks = extract_labeled_window(photo.image, face)
        mirrored_landmarks = landmarks[MIRRORED_LANDMARK_INDICES] * [-1, 1] + [haar.WINDOW_SIDE_PX - 1, 0]
        variants = (window, landmarks), (window[:, ::-1].copy(), mirrored_landmarks)
        for sample_index in range(SAMPLES_PER_FACE):
            sample_window, true_landmarks = variants[sample_index % 2]
            yield sample_window, sample_initial_landmarks(rng), true_landmarks


def compute_normalized_error(predicted_landmarks, true_landmarks):
    """Return the mean landmark error as a fraction of the interocular distance."""
    interocular_distance = np.linalg.norm(true_landmarks[1] - true_landmarks[0])
    return np.linalg.norm(predicted_landmarks - true_landmarks, axis=1).mean() / interocular_distance


def main(photos_directory: Path, models_directory: Path) -> None:
    person_directories = list_media_entries(photos_directory)
    detector = load_profile(Settings(models=models_directory)).detector
    rng = np.random.default_rng(0)

    training_directories = [
        directory for index, directory in enumerate(person_directories) if index % VALIDATION_STRIDE
    ]
    training_samples = generate_samples(training_directories, detector, rng)
    windows, initial_landmarks, true_landmarks = zip(*training_samples, strict=True)
    regressors = fit_regressors(windows, np.array(initial_landmarks), np.array(true_landmarks))
    np.save(haar.LANDMARK_REGRESSORS_PATH, regressors)

    validation_samples = generate_samples(person_directories[::VALIDATION_STRIDE], detector, rng)
    errors = [
        compute_normalized_error(regress_landmarks(window, start_landmarks, regressors), expected_landmarks)
        for window, start_landmarks, expected_landmarks in validation_samples
    ]
    median_error, p95_error = np.percentile(errors, [50, 95])
    print(
        "error relative to YuNet's landmarks, in interocular distances:",
        f"median {median_error:.3f}, 95th percentile {p95_error:.3f}",
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
