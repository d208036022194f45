import numpy as np
import pytest

from facestream.recognition.eigenspace.subspaces import fit_person_subspaces
from facestream.recognition.eigenspace.weights import compute_parallel_weights
from facestream.recognition.ranking import DEFAULT_RANKING_PARAMETERS, rank_candidates


def test_empty_gallery_gives_empty_ranking():
    ranking = rank_candidates(fit_person_subspaces([]), np.ones((7, 169)))
    assert (ranking.person_indices.size, ranking.weights.size) == (0, 0)
    assert ranking.adjusted_points.shape == (0, 7, 169)


@pytest.mark.parametrize(
    ("person_count", "part_count", "dimension_count"),
    [
        (1, 1, 121),
        (2, 7, 169),
        (15, 7, 113),
        (200, 3, 9),
        (500, 1, 121),
        (DEFAULT_RANKING_PARAMETERS.sketch_gallery_size + 1, 1, 121),
    ],
)
def test_elimination_preserves_top_candidate_of_full_solve(person_count, part_count, dimension_count):
    rng = np.random.default_rng(0)
    template_shape = part_count, dimension_count
    identities = rng.normal(size=(person_count, *template_shape))
    subspaces = fit_person_subspaces(
        [identity + 0.3 * rng.normal(size=(3, *template_shape)) for identity in identities]
    )
    for person_index in rng.integers(person_count, size=5):
        probe = (identities[person_index] + 0.3 * rng.normal(size=template_shape)).astype(np.float32)
        ranking = rank_candidates(subspaces, probe)
        adjusted_points = subspaces.compute_adjusted_points(probe)
        assert (
            ranking.person_indices[0]
            == compute_parallel_weights(adjusted_points, probe).argmax()
            == person_index
        )
        assert ranking.weights.sum() == pytest.approx(1, abs=1e-3)
        assert (np.diff(ranking.weights) <= 0).all()
        np.testing.assert_allclose(
            ranking.adjusted_points, adjusted_points[ranking.person_indices], atol=1e-4
        )
