"""Landmark localization without a neural network, by the supervised descent method.

Each stage aligns the face by the current landmark estimate, computes its HOG descriptor, and predicts a new
estimate by linear regression.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.vision.alignment import (
    CROP_SIDE_PX,
    REFERENCE_LANDMARKS,
    estimate_similarity_transform,
    transform_points,
)

# The regressors' input geometry. The patch is large enough to locate an eye within one pixel of the
# eigenface's crop, and spans the eyebrows to the chin.
PATCH_SIDE_PX = 48
HOG_CELL_SIDE_PX = 6
HOG_BIN_COUNT = 9
_PATCH_LANDMARKS = (REFERENCE_LANDMARKS - (8, 20)) * PATCH_SIDE_PX / (CROP_SIDE_PX - 16)
_HOG = cv2.HOGDescriptor(
    (PATCH_SIDE_PX,) * 2,
    (2 * HOG_CELL_SIDE_PX,) * 2,
    (HOG_CELL_SIDE_PX,) * 2,
    (HOG_CELL_SIDE_PX,) * 2,
    HOG_BIN_COUNT,
)


@dataclass(frozen=True)
class LandmarkTrainingParameters:
    stage_count: int = 5
    """The number of regressors. Each costs one HOG descriptor per detection."""
    ridge_per_example: float = 0.002
    """The L2 regularization per training example, which keeps a stage from overfitting."""


DEFAULT_LANDMARK_TRAINING_PARAMETERS = LandmarkTrainingParameters()


def regress_landmarks(grayscale: ImageArray, landmarks: FloatArray, regressors: FloatArray) -> FloatArray:
    """Return the (5, 2) estimate `landmarks` improved by the (stages, HOG length + 1, 10) `regressors`."""
    for regressor in regressors:
        matrix, descriptor = _compute_patch_descriptor(grayscale, landmarks)
        landmarks = _convert_offsets_to_landmarks(matrix, descriptor @ regressor)
    return landmarks


def fit_regressors(
    grayscale_images: Sequence[ImageArray],
    initial_landmarks: FloatArray,
    true_landmarks: FloatArray,
    parameters: LandmarkTrainingParameters = DEFAULT_LANDMARK_TRAINING_PARAMETERS,
) -> FloatArray:
    """Return regressors from `initial_landmarks` to `true_landmarks`, both (images, 5, 2)."""
    regressors, landmarks = [], initial_landmarks
    for _ in range(parameters.stage_count):
        patches = map(_compute_patch_descriptor, grayscale_images, landmarks, strict=True)
        matrices, descriptors = map(np.array, zip(*patches, strict=True))
        true_offsets = true_landmarks @ matrices[:, :, :2].mT + matrices[:, None, :, 2] - _PATCH_LANDMARKS
        ridge = parameters.ridge_per_example * len(descriptors)
        normal_matrix = descriptors.T @ descriptors + ridge * np.eye(descriptors.shape[1])
        regressor = np.linalg.solve(
            normal_matrix, descriptors.T @ true_offsets.reshape(-1, 10).astype(np.float32)
        )
        regressors.append(regressor)
        predicted_offsets = descriptors @ regressor.astype(np.float32)
        landmarks = np.array(
            list(map(_convert_offsets_to_landmarks, matrices, predicted_offsets, strict=True))
        )
    return np.array(regressors, np.float32)


def _compute_patch_descriptor(grayscale: ImageArray, landmarks: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the (2, 3) image-to-patch matrix, and the patch's HOG descriptor followed by a bias term."""
    matrix = estimate_similarity_transform(landmarks, _PATCH_LANDMARKS)
    patch = cv2.warpAffine(grayscale, matrix, (PATCH_SIDE_PX, PATCH_SIDE_PX), borderMode=cv2.BORDER_REPLICATE)
    return matrix, np.append(_HOG.compute(patch), np.float32(1))


def _convert_offsets_to_landmarks(matrix: FloatArray, offsets: FloatArray) -> FloatArray:
    """Convert (10,) `offsets` from the patch's reference positions to (5, 2) image coordinates."""
    return transform_points(_PATCH_LANDMARKS + offsets.reshape(5, 2), cv2.invertAffineTransform(matrix))
