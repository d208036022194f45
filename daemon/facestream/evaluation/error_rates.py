"""The FNIR and FPIR of an open-set experiment with confidence intervals, overall and by group."""

from collections.abc import Collection, Mapping

import msgspec

from facestream.evaluation.metrics import OutcomeCounts
from facestream.evaluation.rate_estimate import PersonErrors, RateEstimate, estimate_rate


# The field names are keys of `evaluate openset --json`.
class ErrorRates(msgspec.Struct, frozen=True):
    fnir: RateEstimate
    fpir: RateEstimate


def estimate_error_rates(counts_per_person: Collection[OutcomeCounts]) -> ErrorRates:
    return ErrorRates(
        fnir=estimate_rate(
            PersonErrors(counts.mated_probe_count - counts.true_positive_count, counts.mated_probe_count)
            for counts in counts_per_person
        ),
        fpir=estimate_rate(
            PersonErrors(counts.false_positive_count, counts.impostor_probe_count)
            for counts in counts_per_person
        ),
    )


def estimate_group_error_rates(
    counts_by_label: Mapping[int, OutcomeCounts], labels_by_group: Mapping[str, list[int]]
) -> dict[str, ErrorRates]:
    """Return the rates of each group's probes, which were matched against the whole gallery."""
    return {
        group: estimate_error_rates([counts_by_label[label] for label in labels])
        for group, labels in labels_by_group.items()
    }
