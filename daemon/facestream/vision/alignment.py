"""Similarity transforms that map a face's landmarks to reference positions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from facestream.core.arrays import FloatArray

CROP_SIDE_PX = 112
"""The side of the square crop in which `REFERENCE_LANDMARKS` are defined."""

REFERENCE_LANDMARKS = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
"""(5, 2): the landmark positions in the crops on which SFace was trained."""


def estimate_similarity_transform(
    landmarks: FloatArray, target_landmarks: FloatArray = REFERENCE_LANDMARKS
) -> FloatArray:
    """Return the (2, 3) least-squares similarity transform from (n, 2) `landmarks` to `target_landmarks`."""
    # On complex numbers this is a linear regression. For five points, plain Python is faster than NumPy.
    sources, targets = (
        [complex(x, y) for x, y in points.tolist()] for points in (landmarks, target_landmarks)
    )
    source_mean, target_mean = sum(sources) / len(sources), sum(targets) / len(targets)
    sum_of_squares = max(sum(abs(source - source_mean) ** 2 for source in sources), 1e-9)
    sum_of_products = sum(
        (source - source_mean).conjugate() * target for source, target in zip(sources, targets, strict=True)
    )
    slope = sum_of_products / sum_of_squares  # Its modulus is the scale, and its argument the rotation.
    translation = target_mean - slope * source_mean
    return np.array([[slope.real, -slope.imag, translation.real], [slope.imag, slope.real, translation.imag]])


def transform_points(points: FloatArray, matrix: NDArray[Any]) -> FloatArray:
    """Apply the (2, 3) affine `matrix` to (n, 2) `points`."""
    return points @ matrix[:, :2].T + matrix[:, 2]
