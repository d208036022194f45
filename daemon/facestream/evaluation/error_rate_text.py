"""Formatting error rates and their confidence intervals as text."""

from collections.abc import Mapping

from facestream.evaluation.error_rates import ErrorRates
from facestream.evaluation.rate_estimate import CONFIDENCE_LEVEL, DEFAULT_ESTIMATE_PARAMETERS, RateEstimate

INTERVAL_LABEL = f"{CONFIDENCE_LEVEL:.0%} interval"


def format_interval(interval: tuple[float, float], decimal_count: int) -> str:
    return " to ".join(f"{bound:.{decimal_count}%}" for bound in interval)


def format_error_rate_table(overall_rates: ErrorRates, rates_by_group: Mapping[str, ErrorRates]) -> list[str]:
    """Return the lines of a table with the FNIR rows and then the FPIR rows."""
    named_rates = [("overall", overall_rates), *rates_by_group.items()]
    rows = [
        ("", "group", "rate", INTERVAL_LABEL, "errors", "probes", "people", ""),
        *(("FNIR", group, *_format_cells(rates.fnir, 1)) for group, rates in named_rates),
        *(("FPIR", group, *_format_cells(rates.fpir, 3)) for group, rates in named_rates),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            f"{cell:{alignment}{width}}"
            for cell, alignment, width in zip(row, "<<>>>>><", widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def _format_cells(estimate: RateEstimate, decimal_count: int) -> tuple[str, ...]:
    min_person_count = DEFAULT_ESTIMATE_PARAMETERS.min_person_count
    return (
        "-" if estimate.rate is None else f"{estimate.rate:.{decimal_count}%}",
        "-" if estimate.interval is None else format_interval(estimate.interval, decimal_count),
        *(f"{count:,}" for count in (estimate.error_count, estimate.probe_count, estimate.person_count)),
        "" if estimate.has_enough_data else f"too little data: under {min_person_count} people",
    )
