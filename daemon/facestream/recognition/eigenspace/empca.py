"""Principal component analysis by expectation-maximization (EM-PCA), without a covariance matrix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facestream.core.arrays import FloatArray, IntArray
from facestream.recognition.memmap import split_into_blocks

# An eigenvalue below this fraction of the largest is float32 rounding error.
RANK_TOLERANCE = 1e-7
# 16 MB of float32 per block, which is enough for BLAS to reach its full throughput.
MAX_BLOCK_ELEMENT_COUNT = 1 << 22

type ProgressCallback = Callable[[float], object]
"""Called after each EM iteration with the relative increase in captured variance."""


@dataclass(frozen=True)
class EmPcaParameters:
    oversampling_ratio: float = 0.45
    """Extra basis columns per requested component. Without them, the last components converge slowly."""
    min_oversampling_count: int = 10
    """Minimum number of extra columns, for component counts at which the ratio gives too few."""
    convergence_tolerance: float = 0.012
    """The paper's ε: stop when an iteration increases the captured variance by at most this fraction. On
    face data, less than a tenth of that then remains to be gained."""
    max_iteration_count: int = 50
    """Bounds the run time if the fit does not converge. Face data converges in a few iterations."""


DEFAULT_EMPCA_PARAMETERS = EmPcaParameters()


@dataclass(frozen=True)
class Eigenspace:
    mean: FloatArray
    """(n,)"""
    basis: FloatArray
    """(n, m): orthonormal columns, by descending variance."""
    variances: FloatArray
    """(m,)"""


def fit_empca(
    data: NDArray[Any],
    component_count: int,
    *,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
    parameters: EmPcaParameters = DEFAULT_EMPCA_PARAMETERS,
) -> Eigenspace:
    """Return the leading `component_count` components of (samples, n) `data`, limited by its rank.

    `data` may be a memory map of any numeric dtype: each iteration reads it once, in blocks.
    """
    if data.ndim != 2 or not data.size or component_count < 1:
        raise ValueError(
            f"cannot fit component_count={component_count} to data of shape {data.shape}; "
            "expected at least 1 component and a non-empty 2-d array"
        )
    mean = data.mean(axis=0, dtype=np.float64).astype(np.float32)
    oversampling_count = max(
        parameters.min_oversampling_count, round(component_count * parameters.oversampling_ratio)
    )
    column_count = min(component_count + oversampling_count, *data.shape)
    basis = _initialize_basis(data, mean, column_count, np.random.default_rng(seed))
    captured_scatter = 0.0
    for _ in range(parameters.max_iteration_count):
        basis, scatter = _run_em_iteration(data, mean, basis)
        previous_scatter, captured_scatter = captured_scatter, float(scatter[:component_count].sum())
        relative_gain = 1 - previous_scatter / captured_scatter if captured_scatter else 0.0
        if on_progress:
            on_progress(relative_gain)
        if relative_gain <= parameters.convergence_tolerance:
            break
    variances = scatter[:component_count] / max(len(data) - 1, 1)
    return Eigenspace(mean, np.ascontiguousarray(basis[:, :component_count]), variances.astype(np.float32))


def find_nearest_neighbors(gallery: FloatArray, probes: FloatArray) -> IntArray:
    """PEM-PCA Section 4.3: return the index of the nearest row of `gallery` for each row of `probes`.

    `gallery` is (samples, m) and `probes` is (probes, m). Each block of probes takes one matrix product.
    """
    half_squared_norms = np.vecdot(gallery, gallery) / 2
    blocks = split_into_blocks(probes, max(MAX_BLOCK_ELEMENT_COUNT // len(gallery), 1))
    return np.concatenate([(half_squared_norms - block @ gallery.T).argmin(axis=1) for block in blocks])


def _initialize_basis(
    data: NDArray[Any], mean: FloatArray, column_count: int, rng: np.random.Generator
) -> FloatArray:
    """Return an orthonormal basis of random samples, which are correlated with the leading components.

    Added noise keeps the basis at full rank if some samples are duplicates.
    """
    samples = data[np.sort(rng.choice(len(data), column_count, replace=False))].astype(np.float32) - mean
    noise = rng.random(samples.shape, dtype=np.float32) - 0.5
    return _orthonormalize_columns((samples + noise * (samples.std() or 1)).T)[0]


def _run_em_iteration(
    data: NDArray[Any], mean: FloatArray, basis: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Run one E step and one M step. Return the new (n, k) basis, and the (k,) sums of squares along it.

    E: X = (CᵀC)⁻¹CᵀY, which equals CᵀY because C is orthonormal. M: C = YXᵀ(XXᵀ)⁻¹.
    The final rotation is the PCA of the fitted data CX, whose scatter is FFᵀ for F = YXᵀ(XXᵀ)^-½.
    F spans the same space as C, so orthonormalizing F also rotates, with no further pass over `data`.
    """
    cross_product = np.zeros(basis.shape[::-1], np.float32)  # XYᵀ
    latent_gram = np.zeros((basis.shape[1],) * 2)  # XXᵀ
    for block in _generate_centered_blocks(data, mean):
        latent = block @ basis
        cross_product += latent.T @ block
        latent_float64 = latent.astype(np.float64)
        latent_gram += latent_float64.T @ latent_float64
    whitening_matrix, _ = _compute_whitening_matrix(latent_gram)
    return _orthonormalize_columns(cross_product.T @ whitening_matrix.astype(np.float32))


def _generate_centered_blocks(data: NDArray[Any], mean: FloatArray) -> Iterator[FloatArray]:
    """Yield `data - mean` in float32 blocks. All blocks share one buffer, so each overwrites the last."""
    row_count = max(MAX_BLOCK_ELEMENT_COUNT // data.shape[1], 1)
    buffer = np.empty((min(row_count, len(data)), data.shape[1]), np.float32)
    for block in split_into_blocks(data, row_count):
        yield np.subtract(block, mean, out=buffer[: len(block)], dtype=np.float32)


def _orthonormalize_columns(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the principal axes of the columns of `matrix`, and the sums of squares along them.

    The span equals that of Gram-Schmidt, but takes two matrix products, which BLAS parallelizes.
    """
    matrix_float64 = matrix.astype(np.float64)
    whitening_matrix, scatter = _compute_whitening_matrix(matrix_float64.T @ matrix_float64)
    return matrix @ whitening_matrix.astype(np.float32), scatter


def _compute_whitening_matrix(gram: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return W with Wᵀ·gram·W = I, and the eigenvalues in descending order, excluding the null space."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    indices = np.flatnonzero(eigenvalues > RANK_TOLERANCE * eigenvalues.max(initial=0))[::-1]
    return eigenvectors[:, indices] / np.sqrt(eigenvalues[indices]), eigenvalues[indices]
