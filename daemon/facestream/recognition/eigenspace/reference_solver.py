"""The weight equations as published, with one pseudo-inverse per system: the fast solver's baseline."""

import numpy as np

from facestream.core.arrays import FloatArray
from facestream.recognition.eigenspace.partitions import build_orthogonal_partitions
from facestream.recognition.eigenspace.weights import MIN_SQUARED_DISTANCE


def solve_fundamental_weights(
    points: FloatArray, probe: FloatArray, bias: FloatArray | float = 1.0
) -> FloatArray:
    """Eq. 4 for (people, axes) `points` and an (axes,) `probe`; Eq. 9 if `bias` is B's (people,) diagonal.

    Return the (people,) least-squares solution if the system is overdetermined, and the minimum-norm
    solution if it is underdetermined.
    """
    system = np.vstack([points.T, np.ones(len(points))])
    return bias * (np.linalg.pinv(system * bias) @ np.append(probe, 1))


def compute_inverse_distances(points: FloatArray, probe: FloatArray) -> FloatArray:
    """Eqs. 6 and 7: return B's (people,) diagonal for (people, axes) `points` and an (axes,) `probe`."""
    return 1 / np.sqrt(np.maximum(((points - probe) ** 2).sum(axis=1), MIN_SQUARED_DISTANCE))


def compute_reference_weights(adjusted_points: FloatArray, probe: FloatArray) -> FloatArray:
    """Eq. 17 with no ridge: return (people,) weights for (people, parts, dimensions) `adjusted_points`."""
    dimension_count = probe.shape[1]
    subspace_axes = [
        cells[cells < dimension_count]
        for cells in np.concatenate(build_orthogonal_partitions(dimension_count))
    ]
    weights = []
    for points, probe_part in zip(adjusted_points.swapaxes(0, 1), probe, strict=True):
        bias = compute_inverse_distances(points, probe_part)
        weights += [
            solve_fundamental_weights(points[:, axes], probe_part[axes], bias) for axes in subspace_axes
        ]
    return np.mean(weights, axis=0)
