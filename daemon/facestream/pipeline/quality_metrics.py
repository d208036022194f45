"""The metrics and outcomes of the camera quality report, and the names of their counters."""

import bisect
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple


class VisitOutcome(StrEnum):
    """`NAMED`, or why a visit has no name. Each reason but `NO_MATCH` is also a problem with advice."""

    NAMED = auto()
    NO_MATCH = auto()
    """The face was clear, and resembled no one. It does not count against the camera."""
    TOO_SMALL = auto()
    TURNED_AWAY = auto()
    STEEP_ANGLE = auto()
    BLURRED = auto()
    TOO_DARK = auto()
    OVEREXPOSED = auto()
    CUT_OFF = auto()
    UNCLEAR = auto()
    """The face had a low quality that no metric explains, or no sample was matched."""
    LIVENESS = auto()
    AMBIGUOUS = auto()
    NEAR_MATCH = auto()


@dataclass(frozen=True)
class QualityLimitParameters:
    """The limits for a visit's best face, in the units of `vision.quality.QualityParameters`.

    Each is near the middle of its ramp there, where one flaw halves the quality, unless it says otherwise.
    """

    min_width_px: float = 48
    max_yaw: float = 0.5
    max_pitch: float = 0.2
    min_sharpness: float = 0.4
    min_contrast: float = 10
    max_saturated_fraction: float = 0.1
    """Below its ramp: where the best faces are clipped this much, others are no longer detected."""
    min_visible_fraction: float = 0.87
    sharpness_per_px: float = 0.0046
    """The sharpness that a face below `min_width_px` loses per pixel, because it is upscaled."""
    max_near_match_probability: float = 0.05
    """The share of impostors that reach the score of a near match."""


DEFAULT_LIMITS = QualityLimitParameters()


class Metric(NamedTuple):
    field_name: str
    """Of `FaceMeasurements`."""
    title: str
    unit: str
    edges: tuple[float, ...]
    """The values between its bins. The first and the last bin are unbounded."""
    min_good: float | None = None
    max_good: float | None = None

    def get_bin_index(self, value: float) -> int:
        return bisect.bisect_right(self.edges, value)

    def get_counter_name(self, bin_index: int, *, is_named: bool) -> str:
        """The name holds the bin's lower edge, so that stored counts keep their meaning if bins are added."""
        lower_edge = f"{self.edges[bin_index - 1]:g}" if bin_index else "min"
        return f"{self.field_name}/{lower_edge}/{'named' if is_named else 'unnamed'}"


WIDTH_METRIC = Metric(
    "width_px",
    "Face size",
    "width in pixels",
    (24, 32, 40, 48, 60, 72, 96, 128, 192),
    min_good=DEFAULT_LIMITS.min_width_px,
)
METRICS = (
    WIDTH_METRIC,
    Metric(
        "sharpness",
        "Blur",
        "sharpness; lower is more blurred",
        (0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.7),
        min_good=DEFAULT_LIMITS.min_sharpness,
    ),
    Metric(
        "yaw",
        "Pose: sideways",
        "0 is frontal, 1 is in profile",
        (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
        max_good=DEFAULT_LIMITS.max_yaw,
    ),
    Metric(
        "pitch",
        "Pose: vertical",
        "seen from below (negative) or above",
        (-0.3, -0.2, -0.1, -0.05, 0, 0.05, 0.1, 0.2, 0.3),
        min_good=-DEFAULT_LIMITS.max_pitch,
        max_good=DEFAULT_LIMITS.max_pitch,
    ),
    Metric(
        "contrast",
        "Exposure: contrast",
        "grey levels; lower is darker",
        (4, 6, 8, 10, 15, 20, 30, 40, 60),
        min_good=DEFAULT_LIMITS.min_contrast,
    ),
    Metric(
        "saturated_fraction",
        "Exposure: clipping",
        "share of the face that is pure white",
        (0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7),
        max_good=DEFAULT_LIMITS.max_saturated_fraction,
    ),
)


def get_outcome_counter_name(outcome: VisitOutcome) -> str:
    return f"outcome/{outcome}"


def get_problem_counter_name(problem: VisitOutcome) -> str:
    """It counts the visits with `problem`, including those that were named despite it."""
    return f"problem/{problem}"
