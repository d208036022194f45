import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.vision.alignment import REFERENCE_LANDMARKS, estimate_similarity_transform


@given(st.floats(-3, 3), st.floats(0.1, 10), st.floats(-2000, 2000), st.floats(-2000, 2000))
def test_estimated_transform_inverts_any_rotation_scale_and_translation(angle, scale, x, y):
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    landmarks = REFERENCE_LANDMARKS @ (scale * rotation).T + (x, y)
    matrix = estimate_similarity_transform(landmarks)
    assert landmarks @ matrix[:, :2].T + matrix[:, 2] == pytest.approx(REFERENCE_LANDMARKS, abs=1e-6)
