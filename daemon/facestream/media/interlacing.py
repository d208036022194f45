"""Detecting combing: the alternating rows that motion causes between the two fields of an interlaced frame.

The stream's interlace flag is only a hint. Recorders omit it, and camcorders set it on progressive frames.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facestream.core.arrays import ImageArray

# A sample is one column of this many adjacent rows.
_SAMPLE_ROW_COUNT = 8
# Two partitions of those rows: by field, and a control that noise separates as often, but combing does not.
_ROW_PARTITIONS = np.array([[[0, 2, 4, 6], [1, 3, 5, 7]], [[0, 3, 4, 7], [1, 2, 5, 6]]])


@dataclass(frozen=True)
class CombingParameters:
    grid_size_hw: tuple[int, int] = (48, 64)
    """The approximate number of samples down and across a frame, so that the cost is constant."""
    min_gap_gray_levels: int = 4
    """A sample is combed if all rows of one field are brighter than all of the other by more than this."""
    control_weight: float = 3
    """The number of combed samples that each sample of the control partition cancels."""
    min_combed_fraction: float = 0.003
    """The fraction of combed samples that indicates combing. Progressive video stays below a third of it."""
    min_flagged_combed_fraction: float = 0.0005
    """The same for a frame that is flagged as interlaced."""
    max_streak_length: int = 3
    """A sample whose same field is brighter in more consecutive checks shows stationary stripes."""
    initial_frame_count: int = 30
    """An unflagged stream is presumed progressive after this many frames, until combing is first seen."""
    progressive_check_interval: int = 5
    """One frame in this many is checked while a stream is presumed progressive."""


DEFAULT_COMBING_PARAMETERS = CombingParameters()


class CombingDetector:
    """Pass it the analyzed frames of one stream, in order."""

    def __init__(self, parameters: CombingParameters = DEFAULT_COMBING_PARAMETERS) -> None:
        self._parameters = parameters
        self._frame_count = 0
        self._has_seen_combing = False
        self._streak_lengths = np.zeros((2, 0), np.int64)
        """By field and sample: the number of consecutive checks in which that field was the brighter one."""

    def detect_combing(self, plane: ImageArray, *, is_flagged: bool) -> bool:
        """Return True if the fields of `plane`, which is luma or BGR, differ enough to impair recognition."""
        parameters = self._parameters
        self._frame_count += 1
        is_presumed_progressive = (
            not (is_flagged or self._has_seen_combing) and self._frame_count > parameters.initial_frame_count
        )
        if is_presumed_progressive and self._frame_count % parameters.progressive_check_interval:
            return False
        if len(plane) < _SAMPLE_ROW_COUNT:
            return False
        field_gaps, control_gaps = _measure_gaps(plane, parameters.grid_size_hw)
        if self._streak_lengths.shape != field_gaps.shape:
            self._streak_lengths = np.zeros(field_gaps.shape, np.int64)
        self._streak_lengths = (self._streak_lengths + 1) * (field_gaps > 0)
        is_moving = self._streak_lengths <= parameters.max_streak_length
        combed_count = np.count_nonzero((field_gaps > parameters.min_gap_gray_levels) & is_moving)
        control_count = np.count_nonzero(control_gaps > parameters.min_gap_gray_levels)
        fraction = parameters.min_flagged_combed_fraction if is_flagged else parameters.min_combed_fraction
        control_weight = 1 if is_flagged else parameters.control_weight
        is_combed = bool(combed_count - control_weight * control_count > fraction * field_gaps.shape[1])
        self._has_seen_combing |= is_combed
        return is_combed


def _measure_gaps(plane: ImageArray, grid_size_hw: tuple[int, int]) -> NDArray[np.int16]:
    """Return, by partition, row group and sample, the group's minimum minus the other group's maximum."""
    step_y, step_x = (max(side // count, 1) for side, count in zip(plane.shape, grid_size_hw, strict=False))
    stop = len(plane) - _SAMPLE_ROW_COUNT + 1
    rows = np.array([plane[index : stop + index : step_y, ::step_x] for index in range(_SAMPLE_ROW_COUNT)])
    groups = rows.reshape(_SAMPLE_ROW_COUNT, -1)[_ROW_PARTITIONS]
    return np.subtract(groups.min(axis=2), groups.max(axis=2)[:, ::-1], dtype=np.int16)
