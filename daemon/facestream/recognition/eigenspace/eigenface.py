"""The universal eigenface: a pixel eigenspace, with full and partial projections of a face."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isqrt

import numpy as np

from facestream.core.arrays import FloatArray, IntArray, normalize_l2
from facestream.recognition.eigenspace.empca import ProgressCallback, fit_empca
from facestream.recognition.eigenspace.subspaces import DEFAULT_SUBSPACE_PARAMETERS, compute_principal_axes
from facestream.recognition.memmap import split_into_blocks, spool_to_memmap

# Lower bound of the divisor α in Eq. 1, which is about 1 for a normalized face and 0 for a black part.
MIN_ALPHA = 1e-3
# Lower bound of the divisor in brightness normalization, for a black image.
MIN_MEAN_BRIGHTNESS = 1e-6
# Relative cutoffs of the pseudo-inverses. They exclude the directions in which a part has almost none of the
# eigenface's energy (Eq. 1), and those in which a person's basis is degenerate (Eq. 18).
PROJECTION_RANK_TOLERANCE = 1e-9
REFINEMENT_RANK_TOLERANCE = 1e-5
# Floors on the whitened variances, so that whitening does not amplify rounding error or divide by zero.
MIN_RELATIVE_VARIANCE = 1e-6
VARIANCE_EPSILON = 1e-30


@dataclass(frozen=True)
class EigenfaceParameters:
    dimension_count: int = 169
    """13², as in the paper. The square of a prime fills the orthogonal partitions."""
    part_grid_shape: tuple[int, int] = (3, 2)
    """Rows and columns of parts, giving one for each eye, each cheek, and each half of the mouth."""
    outlier_sigmas: float = 3
    """Eq. 22 replaces a pixel whose residual exceeds this many standard deviations: the three-sigma rule."""
    anchor_image_count: int = 4
    """Images per person that define the subspace of Eq. 18, as in the paper."""
    total_covariance_weight: float = 0.1
    """Weight of the total covariance, which is added to the within-person covariance before whitening. It
    is small so that most between-person variance is preserved."""
    projection_ridge: float = 0.0
    """Ridge on s in Eq. 1, as a multiple of the mean diagonal of (PΦ̃)ᵀPΦ̃. A model file does not store it,
    so the classic profile uses 0; its within-person whitening attenuates the same poorly conditioned axes."""
    whitening_ridge: float = 0.0
    """Added to each variance before whitening, as a multiple of the mean variance. Without it, whitening
    restores the axes that `projection_ridge` attenuates."""


DEFAULT_EIGENFACE_PARAMETERS = EigenfaceParameters()


@dataclass(frozen=True)
class Eigenface:
    """The classic profile's `TemplateProjector`. An embedding is a flattened image of n pixels."""

    basis: FloatArray
    """(n, dimensions + 1): [Φ v̄], with each column scaled to a mean square of about 1."""
    part_labels: IntArray
    """(height, width): the part that each pixel belongs to, numbered from 1."""
    centers: FloatArray
    """(parts, dimensions): the mean projection."""
    whitening_matrices: FloatArray
    """(parts, dimensions, dimensions): applied to the centered projections."""
    parameters: EigenfaceParameters = DEFAULT_EIGENFACE_PARAMETERS

    @classmethod
    def fit(
        cls,
        embeddings: FloatArray,
        person_labels: IntArray,
        on_progress: ProgressCallback | None = None,
        parameters: EigenfaceParameters = DEFAULT_EIGENFACE_PARAMETERS,
    ) -> Eigenface:
        """Fit to (faces, n) square images with (faces,) labels, using refinement (Eq. 18) and whitening."""
        order = np.argsort(person_labels, kind="stable")
        rows_by_person = np.split(order, np.flatnonzero(np.diff(person_labels[order])) + 1)
        anchor_count = parameters.anchor_image_count
        refined_images = spool_to_memmap(
            refine_images(images, images[:: max(len(images) // anchor_count, 1)][:anchor_count])
            for images in (embeddings[rows] for rows in rows_by_person)
        )
        side_px = isqrt(embeddings.shape[1])
        eigenface = fit_eigenface(refined_images, (side_px, side_px), parameters, on_progress=on_progress)
        return eigenface.fit_whitening(embeddings, person_labels)

    @property
    def template_shape(self) -> tuple[int, ...]:
        return self.centers.shape

    def project_embeddings(self, embeddings: FloatArray, *, is_enrollment: bool = False) -> FloatArray:
        """Return the (faces, parts, dimensions) projections, whitened and L2-normalized per part."""
        centered = self.compute_projections(embeddings, is_enrollment=is_enrollment) - self.centers
        return normalize_l2((centered.swapaxes(0, 1) @ self.whitening_matrices).swapaxes(0, 1))

    def compute_projections(self, images: FloatArray, *, is_enrollment: bool = False) -> FloatArray:
        """Eq. 1: return s for (faces, n) `images` as (faces, parts, dimensions). Part 0 is the whole face.

        `is_enrollment` enables noise suppression (Eq. 22).
        """
        images = normalize_brightness(images)
        if is_enrollment:
            images = self.suppress_noise(images)
        scaled_projections = np.stack(
            [images[:, pixel_indices] @ inverse for pixel_indices, inverse in self._pseudo_inverses], axis=1
        )
        return scaled_projections[..., :-1] / np.maximum(scaled_projections[..., -1:], MIN_ALPHA)

    def suppress_noise(self, images: FloatArray) -> FloatArray:
        """Eq. 22: return (faces, n) `images` with shadows and highlights replaced by their reconstruction.

        Each pixel is compared with the reconstruction of its part. That of the whole face has larger
        residuals, and would remove discriminative detail as noise.
        """
        reconstructions = np.empty_like(images)
        for pixel_indices, inverse in self._pseudo_inverses[1:]:
            reconstructions[:, pixel_indices] = (
                images[:, pixel_indices] @ inverse @ self.basis[pixel_indices].T
            )
        residuals = np.abs(images - reconstructions)
        is_outlier = residuals > self.parameters.outlier_sigmas * residuals.std(axis=1, keepdims=True)
        return normalize_brightness(np.where(is_outlier, reconstructions, images))

    def fit_whitening(self, images: FloatArray, person_labels: IntArray | None = None) -> Eigenface:
        """Return a copy whose centers and whitening matrices are fitted to (faces, n) `images`.

        Without whitening, the highest-variance axes (illumination and pose) dominate every distance, and a
        partial projection amplifies noise along its poorly conditioned axes. With `person_labels`, mainly
        the within-person covariance is whitened, which preserves the between-person variance.
        """
        projections = np.concatenate([self.compute_projections(block) for block in split_into_blocks(images)])
        centers = projections.mean(axis=0)
        covariance = _compute_scatter_matrices(projections - centers) / len(projections)
        if person_labels is not None:
            within_covariance = _compute_within_person_covariance(projections, person_labels)
            covariance = within_covariance + self.parameters.total_covariance_weight * covariance
        variances, axes = np.linalg.eigh(covariance)
        variances += self.parameters.whitening_ridge * variances.mean(axis=1, keepdims=True)
        variances = np.maximum(variances, MIN_RELATIVE_VARIANCE * variances.mean() + VARIANCE_EPSILON)
        whitening_matrices = (axes / np.sqrt(variances[:, None]) @ axes.mT).astype(np.float32)
        return replace(self, centers=centers, whitening_matrices=whitening_matrices)

    @cached_property
    def _pseudo_inverses(self) -> list[tuple[slice | IntArray, FloatArray]]:
        """For the whole face and then each part: its pixel indices, and the transpose of (PΦ̃)⁺."""
        regions: list[slice | IntArray] = [slice(None)]
        regions += [np.flatnonzero(self.part_labels == label) for label in np.unique(self.part_labels)]
        inverses = []
        for pixel_indices in regions:
            part_basis = self.basis[pixel_indices].astype(np.float64)
            gram = part_basis.T @ part_basis
            axis_indices = np.arange(len(gram) - 1)  # Excludes α, so s is invariant to the part's brightness.
            gram[axis_indices, axis_indices] += self.parameters.projection_ridge * gram.diagonal().mean()
            inverse = part_basis @ np.linalg.pinv(gram, PROJECTION_RANK_TOLERANCE, hermitian=True)
            inverses.append((pixel_indices, inverse.astype(np.float32)))
        return inverses


def normalize_brightness(images: FloatArray) -> FloatArray:
    """Section 2.1: return V / 1ᵀV for (..., n) `images`, multiplied by n so that the mean pixel is 1."""
    images = np.asarray(images, np.float32)
    return images / np.maximum(images.mean(axis=-1, keepdims=True), MIN_MEAN_BRIGHTNESS)


def refine_images(images: FloatArray, anchor_images: FloatArray) -> FloatArray:
    """Eq. 18: project one person's (faces, n) `images` onto the 2-d eigenface of (anchors, n) images."""
    mean, axes = compute_principal_axes(
        normalize_brightness(anchor_images), DEFAULT_SUBSPACE_PARAMETERS.max_axis_count
    )
    person_basis = np.vstack([axes, mean])
    return normalize_brightness(
        images @ np.linalg.pinv(person_basis, REFINEMENT_RANK_TOLERANCE) @ person_basis
    )


def fit_eigenface(
    images: FloatArray,
    image_shape: tuple[int, ...],
    parameters: EigenfaceParameters = DEFAULT_EIGENFACE_PARAMETERS,
    *,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
) -> Eigenface:
    """Section 2.1: fit an eigenface, with identity whitening, to (faces, n) `images`.

    `images` is the output of `normalize_brightness` or `refine_images`; `image_shape` is (height, width).
    """
    eigenspace = fit_empca(images, parameters.dimension_count, seed=seed, on_progress=on_progress)
    basis = np.column_stack([eigenspace.basis * np.float32(images.shape[1] ** 0.5), eigenspace.mean])
    grid_rows, grid_columns = (
        np.arange(length_px) * cell_count // length_px
        for length_px, cell_count in zip(image_shape, parameters.part_grid_shape, strict=True)
    )
    part_labels = (1 + grid_rows[:, None] * parameters.part_grid_shape[1] + grid_columns).astype(np.uint8)
    part_count, dimension_count = 1 + len(np.unique(part_labels)), len(eigenspace.variances)
    centers = np.zeros((part_count, dimension_count), np.float32)
    identity_matrices = np.stack([np.eye(dimension_count, dtype=np.float32)] * part_count)
    return Eigenface(basis, part_labels, centers, identity_matrices, parameters)


def _compute_within_person_covariance(projections: FloatArray, person_labels: IntArray) -> FloatArray:
    """Return the pooled (parts, dimensions, dimensions) covariance of (faces, parts, dimensions) values."""
    _, person_indices, face_counts = np.unique(person_labels, return_inverse=True, return_counts=True)
    person_means = np.zeros((len(face_counts), *projections.shape[1:]), np.float32)
    np.add.at(
        person_means, person_indices, projections / face_counts[person_indices, None, None].astype(np.float32)
    )
    degrees_of_freedom = max(len(projections) - len(face_counts), 1)
    return _compute_scatter_matrices(projections - person_means[person_indices]) / degrees_of_freedom


def _compute_scatter_matrices(points: FloatArray) -> FloatArray:
    """Return the (parts, dimensions, dimensions) sums of outer products of (faces, parts, dimensions)."""
    points_by_part = (points[:, part_index].astype(np.float64) for part_index in range(points.shape[1]))
    return np.stack([part_points.T @ part_points for part_points in points_by_part])
