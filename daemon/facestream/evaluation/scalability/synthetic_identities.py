"""Synthetic identities (the paper's virtual faces), blended from real people under equal illuminations."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facestream.core.arrays import FloatArray, IntArray

# The top and bottom of the band that contains the eyes and brows, as fractions of an aligned crop's height.
EYE_BAND_FRACTIONS = (0.1, 0.4)
# Real people per synthetic identity: two for the whole face, and two for the eye band.
SOURCE_COUNT = 4
# Lower bound of the divisor of the eye band's gain, for a black band.
MIN_EYE_BAND_SUM = 1e-6


@dataclass(frozen=True)
class SyntheticDataset:
    real_images: FloatArray
    """(real people, illuminations, height, width), brightness-normalized. A missing image is zero."""
    source_indices: IntArray
    """(people, 4): q, r, q′ and r′. For a real person, all four are that person's index."""
    blend_weights: FloatArray
    """(people, 2): β₁ and β₂."""

    def compute_availability_mask(self) -> NDArray[np.bool]:
        """Return (people, illuminations): whether all four sources have an image under the illumination."""
        return np.logical_and.reduce(self.real_images.max(axis=(2, 3))[self.source_indices] > 0, axis=1)

    def render_images(self, person_indices: IntArray, illumination_indices: IntArray) -> FloatArray:
        """Eqs. 19 to 21: return (images, n), with one image per pair of person and illumination indices."""
        source_indices = self.source_indices[person_indices]
        blend_weights = self.blend_weights[person_indices, :, None, None]
        eye_rows = slice(*(round(fraction * self.real_images.shape[2]) for fraction in EYE_BAND_FRACTIONS))

        def blend_pair(images: FloatArray, pair_index: int) -> FloatArray:
            first, second = (
                images[source_indices[:, 2 * pair_index + offset], illumination_indices]
                for offset in range(2)
            )
            return second + blend_weights[:, pair_index] * (first - second)

        faces, eye_bands = blend_pair(self.real_images, 0), blend_pair(self.real_images[:, :, eye_rows], 1)
        gains = faces[:, eye_rows].sum(axis=(1, 2)) / np.maximum(eye_bands.sum(axis=(1, 2)), MIN_EYE_BAND_SUM)
        faces[:, eye_rows] = gains[:, None, None] * eye_bands
        return faces.reshape(len(faces), -1)


def generate_synthetic_dataset(
    real_images: FloatArray, person_count: int, rng: np.random.Generator
) -> SyntheticDataset:
    """Return `person_count` people: the real ones shuffled, then synthetic ones with distinct sources."""
    real_indices = rng.permutation(len(real_images))[:person_count]
    synthetic_sources = [
        rng.choice(len(real_images), SOURCE_COUNT, replace=False)
        for _ in range(person_count - len(real_indices))
    ]
    source_indices = np.vstack([real_indices[:, None].repeat(SOURCE_COUNT, axis=1), *synthetic_sources])
    return SyntheticDataset(real_images, source_indices, rng.random((person_count, 2), dtype=np.float32))
