import numpy as np
import pytest

from facestream.evaluation.rate_estimate import PersonErrors, RateEstimate, estimate_rate


def create_single_probe_people(error_count, person_count):
    return [PersonErrors(int(index < error_count), 1) for index in range(person_count)]


# The exact intervals in Newcombe, "Two-sided confidence intervals for the single proportion", 1998.
@pytest.mark.parametrize(
    ("error_count", "person_count", "expected_interval"),
    [
        (81, 263, (0.2527, 0.3676)),
        (15, 148, (0.0578, 0.1617)),
        (0, 20, (0, 0.1684)),
        (1, 29, (0.0009, 0.1776)),
    ],
)
def test_interval_with_one_probe_per_person_is_clopper_pearson(error_count, person_count, expected_interval):
    estimate = estimate_rate(create_single_probe_people(error_count, person_count))
    assert estimate.rate == error_count / person_count
    assert estimate.interval == pytest.approx(expected_interval, abs=5e-5)


@pytest.mark.parametrize(
    ("probe_counts", "sample_size"), [([2], 1), ([5] * 40, 40), ([1, 3], 1.6), ([0, 0, 4, 4], 2)]
)
def test_interval_without_errors_or_successes_has_closed_form(probe_counts, sample_size):
    bound = 0.025 ** (1 / sample_size)
    without_errors = estimate_rate(PersonErrors(0, count) for count in probe_counts)
    without_successes = estimate_rate(PersonErrors(count, count) for count in probe_counts)
    assert without_errors.interval == pytest.approx((0, 1 - bound))
    assert without_successes.interval == pytest.approx((bound, 1))


def test_repeated_probes_do_not_narrow_interval():
    people = [PersonErrors(1, 4), PersonErrors(0, 2), PersonErrors(3, 3), PersonErrors(0, 1)]
    repeated_people = [PersonErrors(10 * errors, 10 * probes) for errors, probes in people]
    assert estimate_rate(repeated_people).interval == pytest.approx(estimate_rate(people).interval)


@pytest.mark.parametrize("true_rate", [0.02, 0.15])
@pytest.mark.parametrize("correlation", [0.05, 0.5, 0.99])
def test_interval_covers_true_rate_with_correlated_probes(true_rate, correlation):
    rng = np.random.default_rng(0)
    shape = trial_count, _ = 500, 80
    # In a beta-binomial model, the correlation of one person's probes is 1 / (1 + concentration).
    concentration = 1 / correlation - 1
    person_rates = rng.beta(true_rate * concentration, (1 - true_rate) * concentration, shape)
    probe_counts = rng.integers(1, 20, shape)
    error_counts = rng.binomial(probe_counts, person_rates)
    intervals = [
        estimate_rate(map(PersonErrors, errors, probes, strict=True)).interval
        for errors, probes in zip(error_counts.tolist(), probe_counts.tolist(), strict=True)
    ]
    assert sum(lower <= true_rate <= upper for lower, upper in intervals) >= 0.95 * trial_count
    assert np.mean([upper - lower for lower, upper in intervals]) < 0.2


def test_enough_data_counts_people_with_probes():
    people = [PersonErrors(0, 100)] * 29 + [PersonErrors(0, 0)] * 100
    assert not estimate_rate(people).has_enough_data
    assert estimate_rate([*people, PersonErrors(0, 1)]).has_enough_data


def test_estimate_without_probes_has_no_rate():
    assert estimate_rate([PersonErrors(0, 0)]) == RateEstimate(None, None, 0, 0, 0, has_enough_data=False)
