"""An error rate with a confidence interval whose sampling unit is the person, not the probe."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from scipy.special import betaincinv

from facestream.evaluation.metrics import compute_rate

CONFIDENCE_LEVEL = 0.95


@dataclass(frozen=True)
class EstimateParameters:
    min_person_count: int = 30
    """People from which an estimate has enough data. With fewer, even no error allows a rate of over 11%."""


DEFAULT_ESTIMATE_PARAMETERS = EstimateParameters()


class PersonErrors(NamedTuple):
    """One person's totals over all their probes and all rounds."""

    error_count: int
    probe_count: int


# The encoded field names are keys of `evaluate openset --json`.
class RateEstimate(msgspec.Struct, frozen=True):
    rate: float | None
    """None without probes, as is `interval`."""
    interval: tuple[float, float] | None
    """The lower and upper bound at `CONFIDENCE_LEVEL`."""
    error_count: int = msgspec.field(name="errors")
    probe_count: int = msgspec.field(name="probes")
    person_count: int = msgspec.field(name="people")
    """People with at least one probe."""
    has_enough_data: bool = msgspec.field(name="enough_data")


def estimate_rate(
    errors_per_person: Iterable[PersonErrors], parameters: EstimateParameters = DEFAULT_ESTIMATE_PARAMETERS
) -> RateEstimate:
    """Return the pooled error rate, with a Clopper-Pearson interval on the effective number of people.

    The sample size is Kish's (Σm)² / Σm², where m is a person's probe count. It treats one person's probes as
    fully correlated, so repeating them does not narrow the interval, which is conservative if they are not.
    The correlation is not estimated, because a sample with few errors or none does not determine it.
    """
    people = [person for person in errors_per_person if person.probe_count]
    error_count = sum(person.error_count for person in people)
    probe_count = sum(person.probe_count for person in people)
    rate, interval = compute_rate(error_count, probe_count), None
    if rate is not None:
        sample_size = probe_count**2 / sum(person.probe_count**2 for person in people)
        interval = _compute_clopper_pearson_interval(rate, sample_size)
    has_enough_data = len(people) >= parameters.min_person_count
    return RateEstimate(rate, interval, error_count, probe_count, len(people), has_enough_data)


def _compute_clopper_pearson_interval(rate: float, sample_size: float) -> tuple[float, float]:
    """The bounds are beta quantiles, which are also defined for fractional counts."""
    tail_probability = (1 - CONFIDENCE_LEVEL) / 2
    error_count, success_count = rate * sample_size, (1 - rate) * sample_size
    return (
        float(betaincinv(error_count, success_count + 1, tail_probability)) if rate > 0 else 0.0,
        float(betaincinv(error_count + 1, success_count, 1 - tail_probability)) if rate < 1 else 1.0,
    )
