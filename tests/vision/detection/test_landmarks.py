import numpy as np
from threadpoolctl import threadpool_limits

from facestream.vision.detection.landmarks import fit_regressors, regress_landmarks
from tests.support.faces import load_face_image

EXAMPLE_COUNT = 100


def test_trained_regressors_correct_a_translation():
    grayscale = load_face_image(5)[..., 0].copy()
    true_landmarks = np.array([[28.0, 52], [62, 52], [45, 70], [32, 88], [58, 88]])
    initial_landmarks = true_landmarks + np.random.default_rng(0).normal(0, 3, (EXAMPLE_COUNT, 1, 2))
    with threadpool_limits(1):  # BLAS threads busy-wait, which is slow on a loaded machine.
        regressors = fit_regressors(
            [grayscale] * EXAMPLE_COUNT, initial_landmarks, np.array([true_landmarks] * EXAMPLE_COUNT)
        )
    actual_landmarks = regress_landmarks(grayscale, true_landmarks + np.array([3, -2]), regressors)
    np.testing.assert_allclose(actual_landmarks, true_landmarks, atol=0.5)
