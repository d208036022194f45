"""Detection of abrupt changes in a tracked face's appearance, which may indicate an identity switch."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.media.image import PlanarImage
from facestream.vision.alignment import REFERENCE_LANDMARKS, estimate_similarity_transform


@dataclass(frozen=True)
class AppearanceChangeParameters:
    """The distance between the aligned thumbnails of consecutive frames is 1 - correlation.

    It is low for a seated person and high for a walking one, so the threshold for an identity switch is
    relative to the track's moving average: min(ratio * average + `threshold_offset`, `max_threshold`).
    """

    unknown_ratio: float = 2.0
    """The ratio for an unidentified track, on which a false positive costs one unnecessary sample."""
    known_ratio: float = 0.75
    """The ratio for an identified track. It is lower, as a false negative would misidentify a person."""
    threshold_offset: float = 0.07
    """Distance that keeps the threshold above image noise when the average is near zero."""
    max_threshold: float = 0.6
    """Distance that one face does not reach between frames, however much it moves."""
    max_stationary_distance: float = 0.04
    """Distance at the previous landmarks up to which the pixels are unchanged, and only landmarks moved."""
    max_jitter_ratio: float = 0.5
    """The largest such landmark shift, relative to the landmarks' extent. An adjacent face is farther."""
    initial_mean_distance: float = 0.1
    """The moving average of a new track. Its weight decays within a few frames."""
    smoothing_factor: float = 0.5
    """Weight of the latest distance in the moving average, which must adapt when a person starts to move."""
    thumbnail_side_px: int = 24
    """Side of the thumbnail. It is small because one is computed for every track in every frame."""
    region_origin_px: tuple[int, int] = (26, 40)
    """Top-left corner of the thumbnail's region in the aligned crop: above the eyes."""
    region_side_px: int = 60
    """Side of that region, which extends to the lips and contains no background."""

    @cached_property
    def thumbnail_landmarks(self) -> FloatArray:
        """The (5, 2) reference landmarks in thumbnail pixels."""
        return (REFERENCE_LANDMARKS - self.region_origin_px) * self.thumbnail_side_px / self.region_side_px


DEFAULT_APPEARANCE_CHANGE_PARAMETERS = AppearanceChangeParameters()


class AppearanceChangeDetector:
    """Compares consecutive thumbnails of one track, which costs far less than an embedding."""

    def __init__(self, parameters: AppearanceChangeParameters = DEFAULT_APPEARANCE_CHANGE_PARAMETERS) -> None:
        self._parameters = parameters
        self._thumbnail: ImageArray | None = None
        self._landmarks: FloatArray = np.zeros((5, 2))
        self._mean_distance = parameters.initial_mean_distance

    def detect_change(self, image: PlanarImage, landmarks: FloatArray, *, is_known: bool) -> bool:
        """Return True if the face at `landmarks` differs from the face of the previous call."""
        parameters, thumbnail = self._parameters, self._extract_thumbnail(image, landmarks)
        previous_thumbnail, self._thumbnail = self._thumbnail, thumbnail
        previous_landmarks, self._landmarks = self._landmarks, landmarks
        if previous_thumbnail is None:
            return False
        distance = _compute_distance(previous_thumbnail, thumbnail)
        ratio = parameters.known_ratio if is_known else parameters.unknown_ratio
        threshold = min(ratio * self._mean_distance + parameters.threshold_offset, parameters.max_threshold)
        if distance > threshold and self._is_within_jitter(previous_landmarks, landmarks):
            stationary_thumbnail = self._extract_thumbnail(image, previous_landmarks)
            stationary_distance = _compute_distance(previous_thumbnail, stationary_thumbnail)
            if stationary_distance <= parameters.max_stationary_distance:
                distance = stationary_distance
        smoothing_factor = parameters.smoothing_factor
        self._mean_distance = (1 - smoothing_factor) * self._mean_distance + smoothing_factor * distance
        return distance > threshold

    def _extract_thumbnail(self, image: PlanarImage, landmarks: FloatArray) -> ImageArray:
        transform = estimate_similarity_transform(landmarks, self._parameters.thumbnail_landmarks)
        side_px = self._parameters.thumbnail_side_px
        return image.warp_luma(transform, (side_px, side_px))[..., 1]

    def _is_within_jitter(self, previous_landmarks: FloatArray, landmarks: FloatArray) -> bool:
        max_shift_px = self._parameters.max_jitter_ratio * np.ptp(previous_landmarks, axis=0).max()
        return bool(np.abs(landmarks - previous_landmarks).max() <= max_shift_px)


def _compute_distance(previous_thumbnail: ImageArray, thumbnail: ImageArray) -> float:
    """Return 1 - the maximum correlation over offsets of up to one pixel, which allow for landmark error."""
    correlations = cv2.matchTemplate(previous_thumbnail, thumbnail[1:-1, 1:-1], cv2.TM_CCOEFF_NORMED)
    return 1 - float(correlations.max())
