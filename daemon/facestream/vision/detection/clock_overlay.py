"""Locating the clock that a camera draws on its picture, whose digits would otherwise count as motion."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from facestream.vision.detection.motion import CellMask


@dataclass(frozen=True)
class ClockParameters:
    band_ratio: float = 0.12
    """The distance from the frame's edge, as a fraction of the frame, within which cameras draw a clock."""
    max_change_fraction: float = 0.005
    """The changed fraction of all cells up to which a change can be a clock's digits."""
    min_interval_s: float = 0.8
    """The time between changes that count separately. A clock changes once a second."""
    min_score: float = 3.5
    """The number of such changes, with decay, after which a cell belongs to a clock."""
    decay_s: float = 60.0
    """The time constant of that decay. It spans several keyframes at the longest supported interval."""
    margin_ratio: float = 0.06
    """The horizontal padding of a clock, as a fraction of the frame. It covers the digits of the minutes."""
    max_fraction: float = 0.04
    """If more cells than this appear to be a clock, none is excluded."""


DEFAULT_CLOCK_PARAMETERS = ClockParameters()


class ClockLocator:
    """A clock is a small area near an edge that changes repeatedly while the rest of the frame does not."""

    def __init__(
        self, grid_shape: tuple[int, ...], parameters: ClockParameters = DEFAULT_CLOCK_PARAMETERS
    ) -> None:
        self._parameters = parameters
        self._band_mask = np.ones(grid_shape, bool)
        band_height, band_width = (math.ceil(count * parameters.band_ratio) for count in grid_shape)
        self._band_mask[band_height:-band_height, band_width:-band_width] = False
        self._scores = np.zeros(grid_shape, np.float32)
        self._score_timestamp = -math.inf

    def record_change(self, changed_mask: CellMask, timestamp: float) -> None:
        parameters = self._parameters
        if (
            timestamp - self._score_timestamp >= parameters.min_interval_s
            and 0 < changed_mask.mean() <= parameters.max_change_fraction
            and self._band_mask[changed_mask].all()
        ):
            self._scores *= self._compute_decay(timestamp)
            self._scores += cv2.dilate(changed_mask.view(np.uint8), np.ones((3, 3), np.uint8))
            self._score_timestamp = timestamp

    def compute_mask(self, timestamp: float) -> CellMask:
        """Return the cells that belong to a clock at `timestamp`."""
        parameters = self._parameters
        is_digit = self._scores * self._compute_decay(timestamp) >= parameters.min_score
        margin = round(parameters.margin_ratio * is_digit.shape[1])
        mask = self._band_mask & (
            cv2.dilate(is_digit.view(np.uint8), np.ones((3, 2 * margin + 1), np.uint8)) > 0
        )
        return mask if mask.mean() <= parameters.max_fraction else np.zeros_like(mask)

    def _compute_decay(self, timestamp: float) -> float:
        return math.exp(-max(timestamp - self._score_timestamp, 0) / self._parameters.decay_s)
