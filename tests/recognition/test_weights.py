import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.recognition.eigenspace.partitions import build_orthogonal_partitions
from facestream.recognition.eigenspace.weights import (
    WeightParameters,
    compute_nearest_neighbor_weights,
    compute_parallel_weights,
)

PROPERTY_SETTINGS = settings(max_examples=30, derandomize=True, deadline=None)
PROBLEM_STRATEGIES = {
    "seed": st.integers(0, 2**32 - 1),
    "part_count": st.integers(1, 3),
    "dimension_count": st.sampled_from([1, 2, 4, 9, 20, 25, 49, 113]),
    "partition_count": st.sampled_from([1, 2, None]),
}


def generate_points_and_probe(seed, person_count, part_count, dimension_count):
    rng = np.random.default_rng(seed)
    template_shape = part_count, dimension_count
    return rng.normal(size=(person_count, *template_shape)), rng.normal(size=template_shape)


def average_solutions(solve_system, adjusted_points, probe, partition_count):
    """Eq. 17: average the results of `solve_system` over all parts, partitions and subspaces."""
    dimension_count = probe.shape[1]
    weights = []
    for points, probe_part in zip(adjusted_points.swapaxes(0, 1), probe, strict=True):
        distances = np.linalg.norm(points - probe_part, axis=1)
        for partition in build_orthogonal_partitions(dimension_count)[:partition_count]:
            for cells in partition:
                axes = cells[cells < dimension_count]
                weights.append(solve_system(points[:, axes].T, probe_part[axes], distances))
    return np.mean(weights, axis=0)


def solve_equation_9(points, probe, distances):
    bias = np.diag(1 / distances)
    return bias @ np.linalg.pinv(np.vstack([points, np.ones(len(distances))]) @ bias) @ np.append(probe, 1)


@PROPERTY_SETTINGS
@given(person_count=st.integers(16, 60), **PROBLEM_STRATEGIES)
def test_weights_without_ridge_match_equation_9(
    seed, person_count, part_count, dimension_count, partition_count
):
    adjusted_points, probe = generate_points_and_probe(seed, person_count, part_count, dimension_count)
    actual = compute_parallel_weights(
        adjusted_points, probe, partition_count=partition_count, parameters=WeightParameters(ridge=0)
    )
    expected = average_solutions(solve_equation_9, adjusted_points, probe, partition_count)
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@PROPERTY_SETTINGS
@given(
    person_count=st.one_of(st.integers(1, 4), st.integers(1, 60)),
    ridge=st.sampled_from([0.1, 1.0]),
    **PROBLEM_STRATEGIES,
)
def test_weights_with_ridge_minimize_regularized_cost(
    seed, person_count, ridge, part_count, dimension_count, partition_count
):
    def minimize_cost(points, probe_part, distances):
        residuals = points - probe_part[:, None]
        cost_matrix = np.diag(distances**2) + residuals.T @ residuals / (
            ridge * person_count / dimension_count
        )
        weights = np.linalg.solve(cost_matrix, np.ones(person_count))
        return weights / weights.sum()

    adjusted_points, probe = generate_points_and_probe(seed, person_count, part_count, dimension_count)
    expected = average_solutions(minimize_cost, adjusted_points, probe, partition_count)
    for dtype, tolerance in ((np.float64, 1e-9), (np.float32, 1e-3)):
        actual = compute_parallel_weights(
            adjusted_points.astype(dtype),
            probe.astype(dtype),
            partition_count=partition_count,
            parameters=WeightParameters(ridge=ridge),
        )
        np.testing.assert_allclose(actual, expected, atol=tolerance)


def test_nearest_neighbor_weights_match_equation_9_with_no_axes():
    distances = np.array([3.0, 0.5, 2.0])
    expected = solve_equation_9(np.zeros((0, 3)), np.zeros(0), distances)
    np.testing.assert_allclose(compute_nearest_neighbor_weights(distances[:, None] ** 2), expected)


@pytest.mark.parametrize("person_count", [1, 2, 40])
def test_point_equal_to_probe_has_weight_1(person_count):
    adjusted_points = generate_points_and_probe(0, person_count, 2, 25)[0].astype(np.float32)
    assert compute_parallel_weights(adjusted_points, adjusted_points[0])[0] == pytest.approx(1, abs=1e-4)
