"""The landmark error metric that the detector tests share."""

import numpy as np


def compute_normalized_error(actual_landmarks, expected_landmarks):
    """Return the mean distance between two (5, 2) landmark sets, in interocular distances."""
    interocular_distance = np.linalg.norm(expected_landmarks[1] - expected_landmarks[0])
    return np.linalg.norm(actual_landmarks - expected_landmarks, axis=1).mean() / interocular_distance
