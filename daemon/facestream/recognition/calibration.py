"""The fitted distribution of an impostor's best score in a gallery, given the conditions of the search.

Scores are z-scores: `ImpostorDistribution` standardizes them, so the same features suit every profile. The
score that `ANCHOR_PROBABILITY` of impostors exceed is linear in the search's features, and the tail above it
is exponential. `training/calibration_fit.py` fits both.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

from facestream.recognition.track_template import TrackTemplate

# Part of the model file's format, since the fitted weights depend on these three values.
ANCHOR_PROBABILITY = 0.01
NEIGHBOR_COUNT = 8
"""The runner-up and the next candidates: the cohort against which the top score is normalized."""
NEIGHBOR_TOLERANCE_SIGMAS = 0.25
"""The sampling error of that cohort's mean score. A smaller excess is noise."""


class SearchFeatures(NamedTuple):
    """The conditions of one search."""

    intercept: float
    expected_top_score: float
    """The expected maximum of one standard normal score per enrolled person."""
    neighbor_excess: float
    """By how much the cohort outscores that of a random gallery, as when everyone shares a camera."""
    probe_degradation: float
    """1 minus the probe's quality."""
    probe_yaw: float
    log_face_count: float
    """The logarithm of the probe's effective number of faces."""
    entry_axis_norm: float
    """The square root of the candidate's axis count. Each axis fits a random component of the probe."""
    entry_degradation: float
    """1 minus the mean quality of the candidate's photos."""
    joint_degradation: float
    """The product of the probe's and the candidate's degradations, because poor faces look alike."""


def compute_search_features(
    neighbor_scores: Sequence[float],
    gallery_size: int,
    probe: TrackTemplate,
    entry_quality: float,
    entry_axis_count: int,
) -> SearchFeatures:
    """`neighbor_scores` are the z-scores of the candidates other than the top one, in descending order."""
    expected_top_score, *expected_scores = compute_expected_order_statistics(gallery_size)
    excess_sum = sum(
        score - expected for score, expected in zip(neighbor_scores, expected_scores, strict=False)
    )
    return SearchFeatures(
        intercept=1.0,
        expected_top_score=expected_top_score,
        neighbor_excess=max(excess_sum / NEIGHBOR_COUNT - NEIGHBOR_TOLERANCE_SIGMAS, 0.0),
        probe_degradation=1 - probe.quality,
        probe_yaw=probe.yaw,
        log_face_count=math.log(probe.effective_face_count),
        entry_axis_norm=math.sqrt(entry_axis_count),
        entry_degradation=1 - entry_quality,
        joint_degradation=(1 - probe.quality) * (1 - entry_quality),
    )


@lru_cache(maxsize=1024)
def compute_expected_order_statistics(sample_size: int) -> tuple[float, ...]:
    """Return the expected largest values of `sample_size` standard normal variables, by Blom's formula."""
    ranks = range(1, min(sample_size, 1 + NEIGHBOR_COUNT) + 1)
    return tuple(-NormalDist().inv_cdf((rank - 0.375) / (sample_size + 0.25)) for rank in ranks)


@dataclass(frozen=True)
class Calibration:
    weights: tuple[float, ...]
    """One per field of `SearchFeatures`."""
    tail_scale: float
    """The increase of the z-score over which the impostor probability falls by a factor of e."""

    def compute_impostor_probability(self, z_score: float, features: SearchFeatures) -> float:
        """Return the probability that an impostor's best score reaches `z_score`."""
        exponent = (math.sumprod(self.weights, features) - z_score) / self.tail_scale
        return math.exp(min(math.log(ANCHOR_PROBABILITY) + exponent, 0.0))

    def compute_threshold(self, impostor_probability: float, features: SearchFeatures) -> float:
        """The inverse of `compute_impostor_probability`."""
        anchor_score = math.sumprod(self.weights, features)
        return anchor_score + self.tail_scale * math.log(ANCHOR_PROBABILITY / impostor_probability)


DEFAULT_CALIBRATIONS = {
    "neural": Calibration(
        SearchFeatures(1.9, 0.67, 1.6, -0.1, 0.0, 0.05, 0.15, -0.05, 0.45), tail_scale=0.29
    ),
    "classic": Calibration(SearchFeatures(1.8, 0.68, 1.8, 0.05, 0.05, 0.15, 0.3, 0.2, 0.8), tail_scale=0.5),
}
"""By profile: about the shipped fit. It is the prior of every fit, and applies to format 1 model files."""
