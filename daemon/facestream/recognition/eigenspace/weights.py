"""The biased weight equations of all subspaces, solved together as blocks of one matrix.

With the probe as origin, let E contain the unit vectors toward each person's adjusted point, and b the
inverse distances (Eq. 6). The system of subspace j (Eqs. 8 and 11) then has the solution

    x = (EⱼᵀEⱼ + ρI)⁻¹ Eⱼᵀb,    w = b ∘ (b - Eⱼx) / (bᵀb - bᵀEⱼx).

Every EⱼᵀEⱼ is a block of EᵀE, and w is linear in x, so the solver makes two passes over the people in total,
not one per system. At ρ = 0 this is Eq. 9. For ρ > 0, w minimizes |B⁻¹w|² + |residual|² / ρ with Σw = 1.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from facestream.core.arrays import FloatArray, IntArray
from facestream.recognition.eigenspace.partitions import build_orthogonal_partitions, compute_square_order

# Keeps the inverse of a zero distance finite.
MIN_SQUARED_DISTANCE = 1e-12


@dataclass(frozen=True)
class WeightParameters:
    ridge: float = 1.0
    """ρ as a multiple of the mean diagonal of EᵀE. Without it, a small gallery's weights fit noise exactly.

    It may be 0 only if there are more people than axes in a subspace."""


DEFAULT_WEIGHT_PARAMETERS = WeightParameters()


def compute_nearest_neighbor_weights(squared_distances: FloatArray) -> FloatArray:
    """Eq. 10, the 0-d case: return (people,) weights, averaged over (people, parts) `squared_distances`."""
    inverses = 1 / np.maximum(squared_distances, MIN_SQUARED_DISTANCE)
    return inverses @ (1 / (inverses.sum(axis=0) * inverses.shape[1]))


def compute_parallel_weights(
    adjusted_points: FloatArray,
    probe: FloatArray,
    *,
    partition_count: int | None = None,
    parameters: WeightParameters = DEFAULT_WEIGHT_PARAMETERS,
) -> FloatArray:
    """Eqs. 15 to 17: return (people,) weights that sum to 1, averaged over parts, partitions and subspaces.

    `adjusted_points` is (people, parts, dimensions), and `probe` is (parts, dimensions). If
    `partition_count` is None, all p + 1 partitions are used.
    """
    person_count, part_count, dimension_count = adjusted_points.shape
    system_count, block_indices, multiplier_indices = _build_system_indices(
        dimension_count, part_count, partition_count
    )
    cell_count = compute_square_order(dimension_count) ** 2

    augmented = np.zeros((part_count, person_count, cell_count + 1), adjusted_points.dtype)
    np.subtract(adjusted_points.swapaxes(0, 1), probe[:, None], out=augmented[..., :dimension_count])
    bias = 1 / np.sqrt(np.maximum(np.vecdot(augmented, augmented), MIN_SQUARED_DISTANCE))
    augmented[..., cell_count] = 1
    augmented *= bias[..., None]  # The result is [E b].

    gram = augmented.mT @ augmented
    diagonal = gram.reshape(part_count, -1)[:, :: cell_count + 2]
    diagonal[:, :dimension_count] += parameters.ridge * person_count / dimension_count
    diagonal[:, dimension_count:cell_count] = 1  # Padding cells, whose unknowns then solve to 0.

    multipliers = _solve_last_inverse_column(gram.take(block_indices))
    flat_sums = np.bincount(multiplier_indices, multipliers.ravel())
    multiplier_sums = flat_sums.astype(adjusted_points.dtype).reshape(part_count, -1, 1)
    return np.vecdot(bias.T, (augmented @ multiplier_sums)[..., 0].T) / system_count


@cache
def _build_system_indices(
    dimension_count: int, part_count: int, partition_count: int | None
) -> tuple[int, IntArray, IntArray]:
    """Return the number of systems, and two index arrays.

    The first, (p + 1, p + 1, systems), gathers the systems' matrices from the flattened Gram matrices. The
    second, flattened from (p + 1, systems), gives the bin in which each multiplier is summed.
    """
    p = compute_square_order(dimension_count)
    gram_size = p * p + 1
    subspace_axes = build_orthogonal_partitions(dimension_count)[:partition_count].reshape(-1, p)
    columns = np.tile(np.vstack([subspace_axes.T, np.full(len(subspace_axes), gram_size - 1)]), part_count)
    rows = columns + np.repeat(np.arange(part_count) * gram_size, len(subspace_axes))
    return rows.shape[1], np.ascontiguousarray(rows[:, None] * gram_size + columns), rows.ravel()


def _solve_last_inverse_column(matrices: FloatArray) -> FloatArray:
    """Return the (n, systems) λ in Gλ = (0, ..., 0, 1) for positive definite (n, n, systems) `matrices`.

    The factorization G = UᵀDU is vectorized over the systems, because LAPACK's overhead per call is several
    times the arithmetic of a system this small. `matrices` is overwritten with DU.
    """
    size = len(matrices)
    negated_upper = np.empty_like(matrices)  # -U, so that both loops only add.
    for k in range(size - 1):
        np.divide(matrices[k, k + 1 :], -matrices[k, k], out=negated_upper[k, k + 1 :])
        row = matrices[k + 1, k + 1 :]
        row += np.einsum("is,ijs->js", negated_upper[: k + 1, k + 1], matrices[: k + 1, k + 1 :])
    solution = np.empty_like(matrices[0])
    solution[-1] = 1 / matrices[-1, -1]
    for k in reversed(range(size - 1)):
        np.einsum("js,js->s", negated_upper[k, k + 1 :], solution[k + 1 :], out=solution[k])
    return solution
