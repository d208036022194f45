"""Projection of embeddings to templates: the interface, and the neural profile's PCA implementation."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from facestream.core.arrays import FloatArray, IntArray, normalize_l2
from facestream.recognition.eigenspace.empca import ProgressCallback, fit_empca


@dataclass(frozen=True)
class PcaParameters:
    dimension_count: int = 121
    """11², the largest square of a prime within SFace's 128 dimensions, fills the orthogonal partitions."""


DEFAULT_PCA_PARAMETERS = PcaParameters()


class TemplateProjector(Protocol):
    """A profile's universal eigenspace. All processing after the projection is the same for every profile."""

    @property
    def basis(self) -> FloatArray:
        """(n, columns), where n is the length of an embedding."""

    @property
    def template_shape(self) -> tuple[int, ...]:
        """(parts, dimensions). Part 0 is the whole face."""

    def project_embeddings(self, embeddings: FloatArray, *, is_enrollment: bool = False) -> FloatArray:
        """Return the mean-centered float32 (faces, parts, dimensions) templates of (faces, n) `embeddings`.

        `is_enrollment` enables any preprocessing that applies only to gallery templates.
        """


@dataclass(frozen=True)
class PcaProjector:
    """Projects L2-normalized embeddings onto their principal components. A template has one part."""

    mean: FloatArray
    """(n,)"""
    basis: FloatArray
    """(n, dimensions)"""

    @classmethod
    def fit(
        cls,
        embeddings: FloatArray,
        person_labels: IntArray,
        on_progress: ProgressCallback | None = None,
        parameters: PcaParameters = DEFAULT_PCA_PARAMETERS,
    ) -> PcaProjector:
        """Fit to (faces, n) `embeddings`. PCA is unsupervised, so `person_labels` is unused."""
        eigenspace = fit_empca(normalize_l2(embeddings), parameters.dimension_count, on_progress=on_progress)
        return cls(eigenspace.mean, eigenspace.basis)

    @property
    def template_shape(self) -> tuple[int, ...]:
        return 1, self.basis.shape[1]

    def project_embeddings(self, embeddings: FloatArray, *, is_enrollment: bool = False) -> FloatArray:
        return _convert_to_templates((normalize_l2(embeddings) - self.mean) @ self.basis)

    def project_partial_embeddings(self, last_columns: FloatArray) -> FloatArray:
        """Return the templates of unit embeddings whose other columns are unknown, and taken as the mean."""
        columns = slice(-last_columns.shape[1], None)
        return _convert_to_templates((last_columns - self.mean[columns]) @ self.basis[columns])


def _convert_to_templates(projections: FloatArray) -> FloatArray:
    return normalize_l2(projections)[:, None].astype(np.float32)
