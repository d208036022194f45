import numpy as np

from facestream.recognition.eigenspace.reference_solver import (
    compute_inverse_distances,
    compute_reference_weights,
    solve_fundamental_weights,
)
from facestream.recognition.eigenspace.weights import WeightParameters, compute_parallel_weights


def test_overdetermined_system_recovers_convex_combination():
    points = np.random.default_rng(0).normal(size=(3, 20))
    expected_weights = [0.7, 0.3, 0]
    probe = expected_weights @ points
    for bias in (1.0, compute_inverse_distances(points, probe)):
        np.testing.assert_allclose(
            solve_fundamental_weights(points, probe, bias), expected_weights, atol=1e-9
        )


def test_underdetermined_system_is_solved_exactly_and_bias_favors_nearest_point():
    points = np.random.default_rng(0).normal(size=(40, 5))
    probe = points[7] + 0.02
    unbiased_weights = solve_fundamental_weights(points, probe)
    biased_weights = solve_fundamental_weights(points, probe, compute_inverse_distances(points, probe))
    for weights in (unbiased_weights, biased_weights):
        np.testing.assert_allclose([*weights @ points, weights.sum()], [*probe, 1])
    assert unbiased_weights[7] < 0.5
    assert biased_weights[7] > 0.9


def test_reference_solver_matches_parallel_solver_without_ridge():
    points = np.random.default_rng(0).normal(size=(31, 2, 20))
    probe, adjusted_points = points[0], points[1:]
    np.testing.assert_allclose(
        compute_reference_weights(adjusted_points, probe),
        compute_parallel_weights(adjusted_points, probe, parameters=WeightParameters(ridge=0)),
    )
