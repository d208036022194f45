import numpy as np
import pytest

from facestream.recognition.eigenspace.subspaces import fit_person_subspaces


@pytest.mark.parametrize("part_count", [1, 3])
def test_adjusted_points_match_equation_2_for_any_photo_count(part_count):
    rng = np.random.default_rng(0)
    templates_by_person = [
        rng.normal(size=(photo_count, part_count, 9)) for photo_count in (4, 1, 2, 3, 12, 4)
    ]
    probe = rng.normal(size=(part_count, 9)).astype(np.float32)
    subspaces = fit_person_subspaces(templates_by_person)
    adjusted_points = subspaces.compute_adjusted_points(probe)
    for person_index, part_index in np.ndindex(len(templates_by_person), part_count):
        points = templates_by_person[person_index][:, part_index]
        mean = points.mean(axis=0)
        eta = np.linalg.svd(points - mean)[2][: min(2, len(points) - 1)].T
        expected = eta @ eta.T @ (probe[part_index] - mean) + mean
        np.testing.assert_allclose(adjusted_points[person_index, part_index], expected, atol=1e-4)
    np.testing.assert_allclose(
        subspaces.compute_squared_distances(probe), ((adjusted_points - probe) ** 2).sum(2), atol=1e-4
    )


def test_duplicate_templates_add_no_axes():
    first_template, second_template, probe = (
        np.random.default_rng(0).normal(size=(3, 1, 121)).astype(np.float32)
    )
    actual = fit_person_subspaces(
        [
            np.array([first_template] * 3),
            np.array([first_template, second_template, first_template, second_template, first_template]),
        ]
    )
    expected = fit_person_subspaces([np.array([first_template]), np.array([first_template, second_template])])
    np.testing.assert_allclose(
        actual.compute_adjusted_points(probe), expected.compute_adjusted_points(probe), atol=1e-4
    )


def test_person_without_templates_raises_value_error():
    with pytest.raises(ValueError, match=r"templates_by_person\[1\] is empty"):
        fit_person_subspaces([np.ones((1, 1, 4)), np.ones((0, 1, 4))])
