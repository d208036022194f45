import tracemalloc

import numpy as np
import pytest

from facestream.recognition.eigenspace import empca
from facestream.recognition.eigenspace.empca import (
    DEFAULT_EMPCA_PARAMETERS,
    find_nearest_neighbors,
    fit_empca,
)


def generate_samples(sample_count, dimension_count, rank):
    rng = np.random.default_rng(1)
    latent = rng.normal(size=(sample_count, rank)) / np.arange(1, rank + 1)
    return latent @ rng.normal(size=(rank, dimension_count)) + 5


def test_fit_matches_exact_pca():
    data = generate_samples(400, 150, 100)
    relative_gains = []
    eigenspace = fit_empca(data, 20, on_progress=relative_gains.append)
    exact_variances = np.linalg.svd(data - data.mean(axis=0), compute_uv=False)[:20] ** 2 / 399
    np.testing.assert_allclose(eigenspace.basis.T @ eigenspace.basis, np.eye(20), atol=1e-4)
    np.testing.assert_allclose(eigenspace.variances, exact_variances, rtol=0.03)
    assert (data @ eigenspace.basis).var(axis=0, ddof=1).sum() >= 0.999 * exact_variances.sum()
    assert relative_gains[-1] <= DEFAULT_EMPCA_PARAMETERS.convergence_tolerance < relative_gains[-2]


@pytest.mark.parametrize(
    ("data", "expected_rank"),
    [
        (generate_samples(200, 60, 7), 7),
        (generate_samples(5, 60, 40), 4),
        (generate_samples(200, 6, 40), 6),
        (np.repeat(generate_samples(12, 60, 40), [500] + [1] * 11, axis=0), 11),
        (np.ones((9, 60)), 0),
        (generate_samples(1, 60, 40), 0),
    ],
)
def test_component_count_is_limited_by_data_rank(data, expected_rank):
    eigenspace = fit_empca(data, 25)
    assert eigenspace.basis.shape == (data.shape[1], expected_rank)
    reconstruction = (data - eigenspace.mean) @ eigenspace.basis @ eigenspace.basis.T + eigenspace.mean
    np.testing.assert_allclose(reconstruction, data, atol=1e-2)


def test_memory_map_is_processed_in_blocks(tmp_path, monkeypatch):
    data = np.memmap(tmp_path / "faces", np.uint8, "w+", shape=(20_000, 200))
    data[:] = np.clip(generate_samples(20_000, 200, 30) * 20, 0, 255)
    expected = fit_empca(np.array(data), 5)
    monkeypatch.setattr(empca, "MAX_BLOCK_ELEMENT_COUNT", 30_000)
    tracemalloc.start()
    actual = fit_empca(data, 5)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < data.nbytes / 4
    np.testing.assert_allclose(actual.variances, expected.variances, rtol=1e-3)


def test_nearest_neighbors_match_brute_force_search(monkeypatch):
    monkeypatch.setattr(empca, "MAX_BLOCK_ELEMENT_COUNT", 100)
    gallery, probes = np.split(generate_samples(50, 8, 8), [30])
    expected = np.linalg.norm(probes[:, None] - gallery, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(find_nearest_neighbors(gallery, probes), expected)
