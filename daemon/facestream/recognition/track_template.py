"""The aggregate template of a track's faces, which has a fixed size and is independent of the gallery."""

from dataclasses import dataclass

import numpy as np

from facestream.core.arrays import FloatArray, normalize_l2

# Above any sum that a track of several years can reach, and far below float32 overflow.
MAX_ACCUMULATOR_VALUE = 1e15


@dataclass(frozen=True)
class TrackTemplate:
    """Sums over a track's faces. A face's weight is its quality squared, so high-quality faces dominate."""

    template_sum: FloatArray
    """(parts, dimensions): the weighted sum of the faces' templates."""
    quality_sum: float
    """The weighted sum of the faces' qualities."""
    weight_sum: float
    squared_weight_sum: float
    face_count: int
    latest_template: FloatArray
    """(parts, dimensions): the most recent face, kept because illumination and pose drift along a track."""
    yaw_sum: float = 0.0
    """The weighted sum of the faces' yaws."""

    @classmethod
    def from_face(cls, template: FloatArray, quality: float, yaw: float = 0.0) -> TrackTemplate:
        """Create the aggregate of one face from its (parts, dimensions) `template`."""
        weight = quality**2
        return cls(
            template * np.float32(weight), quality * weight, weight, weight**2, 1, template, yaw * weight
        )

    def __add__(self, other: TrackTemplate) -> TrackTemplate:
        """Merge with `other`, whose faces are the more recent."""
        return TrackTemplate(
            self.template_sum + other.template_sum,
            self.quality_sum + other.quality_sum,
            self.weight_sum + other.weight_sum,
            self.squared_weight_sum + other.squared_weight_sum,
            self.face_count + other.face_count,
            other.latest_template,
            self.yaw_sum + other.yaw_sum,
        )

    def is_valid_for_shape(self, expected_shape: tuple[int, ...]) -> bool:
        """Return True if both arrays are float32 of `expected_shape` and all sums are within bounds.

        This validates an instance received from another process.
        """
        sums = self.quality_sum, self.weight_sum, self.squared_weight_sum, self.face_count
        return (
            all(1 / MAX_ACCUMULATOR_VALUE < value < MAX_ACCUMULATOR_VALUE for value in sums)
            and 0 <= self.yaw_sum < MAX_ACCUMULATOR_VALUE
            and all(
                array.shape == expected_shape
                and array.dtype == np.float32
                and np.abs(array).max() < MAX_ACCUMULATOR_VALUE
                for array in (self.template_sum, self.latest_template)
            )
        )

    def compute_max_similarity(self, template: FloatArray) -> float:
        """Return the similarity of `template` to `probe` or to `latest_template`, whichever is higher."""
        return float(compute_similarity(np.array([self.probe, self.latest_template]), template).max())

    @property
    def probe(self) -> FloatArray:
        """(parts, dimensions): the weighted mean template."""
        return self.template_sum / np.float32(self.weight_sum)

    @property
    def quality(self) -> float:
        """The weighted mean quality."""
        return self.quality_sum / self.weight_sum

    @property
    def yaw(self) -> float:
        """The weighted mean yaw."""
        return self.yaw_sum / self.weight_sum

    @property
    def effective_face_count(self) -> float:
        """Kish's effective sample size: the equivalent number of equally weighted faces."""
        return max(self.weight_sum**2 / self.squared_weight_sum, 1.0) if self.face_count > 1 else 1.0


def compute_similarity(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the cosine similarity of (..., parts, dimensions) templates, averaged over the parts."""
    return np.vecdot(normalize_l2(first), normalize_l2(second)).mean(axis=-1)


def compute_similarity_matrix(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the (a, b) similarities of (a, parts, dimensions) and (b, parts, dimensions) templates."""
    part_count, dimension_count = first.shape[1:]
    return (
        normalize_l2(first).reshape(-1, part_count * dimension_count)
        @ normalize_l2(second).reshape(-1, part_count * dimension_count).T
        / part_count
    )
