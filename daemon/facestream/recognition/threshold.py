"""The distribution of impostor scores, and the thresholds derived from it.

Impostor scores are approximately normal after the Fisher transform (arctanh), so thresholds are defined on
that scale, in units of its standard deviation, sigma. The same parameters then apply to every profile.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from facestream.core.arrays import FloatArray, IntArray
from facestream.recognition.calibration import (
    DEFAULT_CALIBRATIONS,
    Calibration,
    SearchFeatures,
    compute_expected_order_statistics,
)
from facestream.recognition.track_template import (
    TrackTemplate,
    compute_similarity_matrix,
)

# Slightly below 1, so that the transform of a score of 1 is finite.
FISHER_INPUT_SCALE = 0.99999


@dataclass(frozen=True)
class ThresholdParameters:
    """Tuning of the thresholds. A value in sigmas is a multiple of `ImpostorDistribution.sigma`."""

    min_gallery_size: int = 50
    """A smaller gallery gets the threshold of this size. Its photos often come from the probe's own camera,
    which raises impostor scores, and it has too few people for the cohort to show that."""
    min_track_gallery_size: int = 500
    """The same for a template of several faces. At a site, look-alikes share a camera too, and a person
    who approaches it soon shows a better face, so the stricter threshold costs little."""
    safety_factor: float = 2.0
    """Factor on the fitted impostor probability. A few rare pairs of people determine the fitted tail, and
    among other people the rate was up to twice as high."""
    track_length_factor: float = 2.0
    """Additional independent trials per unit of ln(effective face count). A track is matched after every
    face, but its mean converges, so its probability of crossing the threshold grows only logarithmically."""
    low_quality_same_track_sigmas: float = 2.5
    """A face of quality 0 that scores lower against its track is a different person."""
    high_quality_same_track_sigmas: float = 5.0
    """The same limit at quality 1, where genuine scores are higher. It is linear in between."""
    reidentification_sigmas: float = 5.75
    """Score from which two faces are one person's. It is high because joining them transfers an identity."""
    confusion_sigmas: float = 5.0
    """Score from which two enrolled people are reported as similar: approximately the match threshold."""
    same_person_sigmas: float = 3.0
    """Score below which two photos are clearly of different people."""
    max_fit_photo_count: int = 3000
    """Photos that `fit` compares pairwise: enough to estimate the tail, at a low quadratic cost."""
    tail_pair_count: int = 10
    """Pairs of people beyond the quantile that fits the tail, so that no mislabeled photo determines it."""
    min_tail_probability: float = 1e-4
    """Lower bound of that quantile's tail probability: a z-score of 3.7."""
    max_tail_probability: float = 0.05
    """Upper bound of that probability, which keeps the quantile in the tail for a small training set."""
    genuine_low_probability: float = 0.01
    """Fraction of genuine pairs below `genuine_low_quantile`, which excludes outliers."""


DEFAULT_THRESHOLD_PARAMETERS = ThresholdParameters()


def apply_fisher_transform(score: FloatArray | float) -> FloatArray:
    return np.arctanh(score * FISHER_INPUT_SCALE)


def _compute_z_score(tail_probability: float) -> float:
    """Return the value that a standard normal variable exceeds with `tail_probability`."""
    return -NormalDist().inv_cdf(tail_probability)


class ScoreAssessment(NamedTuple):
    impostor_probability: float
    """The probability that an impostor's visit reaches the score."""
    threshold: float
    """The similarity at which that probability equals the target FPIR."""


@dataclass(frozen=True)
class ImpostorDistribution:
    """Statistics of Fisher-transformed similarity scores. Thresholds are returned as similarities."""

    mean: float
    sigma: float
    tail_factor: float
    """The ratio of the measured upper-tail deviation to that of a normal distribution. At least 1."""
    genuine_low_quantile: float
    """The transformed score that, by default, 99% of genuine pairs exceed."""
    calibration: Calibration = DEFAULT_CALIBRATIONS["neural"]
    parameters: ThresholdParameters = DEFAULT_THRESHOLD_PARAMETERS

    @classmethod
    def fit(
        cls,
        templates: FloatArray,
        person_labels: IntArray,
        parameters: ThresholdParameters = DEFAULT_THRESHOLD_PARAMETERS,
    ) -> ImpostorDistribution:
        """Fit to (photos, parts, dimensions) `templates` of people who are not in the projector's fit.

        The result has the default calibration.
        """
        indices = np.random.default_rng(0).permutation(len(person_labels))[: parameters.max_fit_photo_count]
        templates, person_labels = templates[indices], person_labels[indices]
        rows, columns = np.triu_indices(len(person_labels), 1)
        scores = apply_fisher_transform(compute_similarity_matrix(templates, templates)[rows, columns])
        is_genuine = person_labels[rows] == person_labels[columns]
        impostor_scores = scores[~is_genuine]
        mean, sigma = float(impostor_scores.mean()), float(impostor_scores.std())

        tail_probability = 2 * parameters.tail_pair_count / len(np.unique(person_labels)) ** 2
        tail_probability = min(
            max(tail_probability, parameters.min_tail_probability), parameters.max_tail_probability
        )
        tail_deviation = float(np.quantile(impostor_scores, 1 - tail_probability)) - mean
        tail_factor = tail_deviation / (sigma * _compute_z_score(tail_probability))

        genuine_low_quantile = mean
        if is_genuine.any():
            genuine_low_quantile = float(np.quantile(scores[is_genuine], parameters.genuine_low_probability))
        return cls(mean, sigma, max(tail_factor, 1.0), genuine_low_quantile, parameters=parameters)

    def standardize_scores(self, scores: FloatArray) -> FloatArray:
        """Return similarities as the z-scores that `calibration` is defined on."""
        return (apply_fisher_transform(scores) - self.mean) / (self.sigma * self.tail_factor)

    def assess_score(self, score: float, features: SearchFeatures, target_fpir: float) -> ScoreAssessment:
        """Apply the calibration to the top candidate's similarity `score` in a search with `features`."""
        parameters, calibration = self.parameters, self.calibration
        min_size = (
            parameters.min_track_gallery_size if features.log_face_count else parameters.min_gallery_size
        )
        min_top_score = compute_expected_order_statistics(min_size)[0]
        features = features._replace(expected_top_score=max(features.expected_top_score, min_top_score))
        factor = parameters.safety_factor * (1 + parameters.track_length_factor * features.log_face_count)
        z_score = float(self.standardize_scores(np.array(score)))
        threshold_z_score = calibration.compute_threshold(target_fpir / factor, features)
        return ScoreAssessment(
            min(factor * calibration.compute_impostor_probability(z_score, features), 1.0),
            self._convert_to_similarity(threshold_z_score * self.tail_factor),
        )

    def compute_margin_sigmas(self, higher_score: float, lower_score: float) -> float:
        """Return the difference between two similarities on the Fisher scale, in sigmas."""
        return float(apply_fisher_transform(higher_score) - apply_fisher_transform(lower_score)) / self.sigma

    def is_same_track(self, track_template: TrackTemplate, face_template: TrackTemplate) -> bool:
        """Return True if `face_template` is consistent with the track's mean or latest template."""
        score = track_template.compute_max_similarity(face_template.probe)
        return score >= self.compute_consistency_threshold(min(track_template.quality, face_template.quality))

    def confirms_track(self, track_template: TrackTemplate, partial_template: FloatArray) -> bool:
        """Return True if a template from only one of the embedder's networks shows the track's face.

        Its threshold is above all those of `is_same_track`, although it lacks half of the evidence.
        """
        return track_template.compute_max_similarity(partial_template) >= self.reidentification_threshold

    def compute_consistency_threshold(self, quality: float) -> float:
        """Return the similarity below which a face of `quality` is evidence of a different person."""
        min_sigmas = self.parameters.low_quality_same_track_sigmas
        max_sigmas = self.parameters.high_quality_same_track_sigmas
        return self._convert_to_similarity(min_sigmas + (max_sigmas - min_sigmas) * quality)

    @property
    def reidentification_threshold(self) -> float:
        """The similarity that is sufficient by itself to attribute two faces to one person."""
        return self._convert_to_similarity(self.parameters.reidentification_sigmas)

    @property
    def confusion_threshold(self) -> float:
        """The similarity from which two enrolled people can make each other's matches ambiguous."""
        return self._convert_to_similarity(self.parameters.confusion_sigmas)

    @property
    def same_person_threshold(self) -> float:
        """The minimum similarity at which two photos are accepted as being of one person."""
        return min(
            self._convert_to_similarity(self.parameters.same_person_sigmas),
            math.tanh(self.genuine_low_quantile),
        )

    def _convert_to_similarity(self, sigmas: float) -> float:
        """Return the similarity that is `sigmas` above the impostor mean."""
        return math.tanh(self.mean + sigmas * self.sigma)
