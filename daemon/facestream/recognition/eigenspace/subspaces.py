"""Per-person affine subspaces of the universal eigenspace (Section 2.1), and photometric adjustment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facestream.core.arrays import FloatArray, IntArray, normalize_l2
from facestream.recognition.memmap import split_into_blocks

# An eigenvalue below this fraction of the mean's squared norm is rounding error from duplicate points.
ENERGY_TOLERANCE = 1e-8
# The Gram matrix is rounded too, so an eigenvalue below this fraction of the largest is also rounding error.
EIGENVALUE_TOLERANCE = 1e-5


@dataclass(frozen=True)
class SubspaceParameters:
    max_axis_count: int = 2
    """Axes per person and part, as in the paper. With more, a person with many photos also fits impostors."""
    sketch_dimension_count: int = 64
    """Half the size of a neural template, and enough to rank the correct person within the top 1%."""


DEFAULT_SUBSPACE_PARAMETERS = SubspaceParameters()


@dataclass(frozen=True)
class PersonSubspaces:
    """Every field is a float32 array with the person on axis 0."""

    affine_bases: FloatArray
    """(people, parts, 1 + axes, dimensions): the subspace's minimum-norm point, then its axes η.

    An axis is zero if the person has too few photos to define it."""
    squared_offsets: FloatArray
    """(people, parts): the squared norm of the minimum-norm point."""
    sketches: FloatArray
    """(people, sketch dimensions): the leading components of the mean of part 0, L2-normalized."""

    def __len__(self) -> int:
        return len(self.affine_bases)

    def select_people(self, indices: IntArray | Sequence[int] | slice) -> PersonSubspaces:
        """Return the people at `indices`, in that order. A slice returns views."""
        selection = indices if isinstance(indices, slice) else np.asarray(indices, np.intp)
        return PersonSubspaces(
            self.affine_bases[selection], self.squared_offsets[selection], self.sketches[selection]
        )

    def count_axes(self, person_index: int) -> int:
        """Return the number of nonzero axes in part 0 of the person at `person_index`."""
        return int(self.affine_bases[person_index, 0, 1:].any(axis=-1).sum())

    def compute_adjusted_points(self, probe: FloatArray) -> FloatArray:
        """Eq. 2: project a (parts, dimensions) `probe` onto each subspace, as (people, parts, dimensions)."""
        coefficients = self._compute_dot_products(probe)
        coefficients[..., 0] = 1
        return (coefficients[:, :, None] @ self.affine_bases)[:, :, 0]

    def compute_squared_distances(self, probe: FloatArray) -> FloatArray:
        """Eq. 7 squared: return (people, parts) distances to `probe`, without forming the adjusted points."""
        products = self._compute_dot_products(probe)
        squared_distances = self.squared_offsets + np.vecdot(probe, probe) - 2 * products[..., 0]
        for axis in range(1, products.shape[-1]):
            squared_distances -= products[..., axis] ** 2
        return squared_distances

    def _compute_dot_products(self, probe: FloatArray) -> FloatArray:
        """Return the (people, parts, 1 + axes) dot products of `probe` with the rows of `affine_bases`."""
        person_count, part_count, row_count, dimension_count = self.affine_bases.shape
        if part_count == 1:  # One matrix-vector product is faster than one dot product per row.
            products = self.affine_bases.reshape(-1, dimension_count) @ probe[0]
            return products.reshape(person_count, 1, row_count)
        return np.vecdot(self.affine_bases, probe[:, None])


def fit_person_subspaces(
    templates_by_person: Sequence[FloatArray], parameters: SubspaceParameters = DEFAULT_SUBSPACE_PARAMETERS
) -> PersonSubspaces:
    """Fit one subspace per person and part to each person's (photos, parts, dimensions) templates."""
    person_count = len(templates_by_person)
    part_count, dimension_count = templates_by_person[0].shape[1:] if person_count else (1, 1)
    sketch_length = min(dimension_count, parameters.sketch_dimension_count)
    bases = np.zeros((person_count, part_count, 1 + parameters.max_axis_count, dimension_count), np.float32)
    sketches = np.zeros((person_count, sketch_length), np.float32)
    photo_counts = np.array([len(templates) for templates in templates_by_person])
    if not photo_counts.all():
        raise ValueError(f"templates_by_person[{photo_counts.argmin()}] is empty, expected at least 1 photo")
    for photo_count in np.unique(photo_counts):
        for batch in split_into_blocks(np.flatnonzero(photo_counts == photo_count)):
            points = np.array([templates_by_person[index] for index in batch], np.float32).swapaxes(1, 2)
            mean, axes = compute_principal_axes(points, parameters.max_axis_count)
            bases[batch, :, 0] = mean - (np.vecdot(axes, mean[:, :, None])[:, :, None] @ axes)[:, :, 0]
            bases[batch, :, 1 : 1 + axes.shape[2]] = axes
            sketches[batch] = normalize_l2(mean[:, 0, :sketch_length])
    return PersonSubspaces(bases, np.vecdot(bases[:, :, 0], bases[:, :, 0]), sketches)


def compute_principal_axes(points: FloatArray, max_axis_count: int) -> tuple[FloatArray, FloatArray]:
    """Return the (..., n) mean and (..., axes, n) unit principal axes of (..., photos, n) `points`.

    The axes are computed from the Gram matrix. An axis whose variance is only rounding error is zero.
    """
    mean = points.mean(axis=-2)
    centered = points - mean[..., None, :]
    axis_count = min(max_axis_count, points.shape[-2] - 1)
    if not axis_count:
        return mean, centered[..., :0, :]
    eigenvalues, eigenvectors = np.linalg.eigh(centered @ centered.mT)
    largest_first = slice(None, -axis_count - 1, -1)
    eigenvalues, eigenvectors = eigenvalues[..., largest_first], eigenvectors[..., largest_first]
    is_significant = eigenvalues > (
        ENERGY_TOLERANCE * np.vecdot(mean, mean)[..., None] + EIGENVALUE_TOLERANCE * eigenvalues[..., :1]
    )
    scales = is_significant / np.sqrt(np.where(is_significant, eigenvalues, 1))
    return mean, (eigenvectors * scales[..., None, :]).mT @ centered
