"""Fitting a `Calibration` to simulated impostor searches, by quantile regression and peaks over threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from facestream.core.arrays import FloatArray
from facestream.recognition.calibration import (
    ANCHOR_PROBABILITY,
    Calibration,
    SearchFeatures,
)
from facestream.training.search_simulation import ImpostorSearch

# A poor face on one side alone blurs the resemblance of look-alikes, so these may lower the threshold.
SIGNED_FEATURE_NAMES = frozenset({"probe_degradation", "probe_yaw", "entry_degradation"})


@dataclass(frozen=True)
class CalibrationFitParameters:
    weight_prior_strength: float = 0.5
    """The ridge towards the prior, times the number of people. A few dozen people cannot show
    how scores grow with the gallery, so their fit mostly shifts the prior."""
    tail_prior_person_count: int = 100
    """The weight of the prior's `tail_scale`, in people."""
    smoothing_sigmas: float = 0.02
    """The width over which the pinball loss is made differentiable."""


DEFAULT_CALIBRATION_FIT_PARAMETERS = CalibrationFitParameters()


def fit_calibration(
    searches: Sequence[ImpostorSearch],
    person_count: int,
    prior: Calibration,
    parameters: CalibrationFitParameters = DEFAULT_CALIBRATION_FIT_PARAMETERS,
) -> Calibration:
    """Fit to `searches`, which were simulated among `person_count` people."""
    if not searches:
        return prior
    scores = np.array([search.top_score for search in searches])
    features = np.array([search.features for search in searches])
    prior_weights, smoothing = np.array(prior.weights), parameters.smoothing_sigmas
    ridge = parameters.weight_prior_strength / person_count

    def compute_loss_and_gradient(weights: FloatArray) -> tuple[float, FloatArray]:
        residuals, offsets = scores - features @ weights, weights - prior_weights
        losses = smoothing * np.logaddexp(0, residuals / smoothing) - ANCHOR_PROBABILITY * residuals
        slopes = expit(residuals / smoothing) - ANCHOR_PROBABILITY
        return losses.mean() + ridge * offsets @ offsets, 2 * ridge * offsets - slopes @ features / len(
            scores
        )

    bounds = [(None if name in SIGNED_FEATURE_NAMES else 0, None) for name in SearchFeatures._fields]
    weights = minimize(compute_loss_and_gradient, prior_weights, jac=True, bounds=bounds, tol=1e-12).x
    residuals = scores - features @ weights
    # The mean excess is the maximum likelihood estimate of an exponential distribution's scale.
    tail_scales = [prior.tail_scale]
    tail_weights = [parameters.tail_prior_person_count]
    if (excesses := residuals[residuals > 0]).size:
        tail_scales.append(excesses.mean())
        tail_weights.append(person_count)
    return Calibration(tuple(weights.tolist()), float(np.average(tail_scales, weights=tail_weights)))
