"""From a camera's counters to its quality report. Encoded field names are part of the API."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import msgspec

from facestream.application.camera_quality import advice
from facestream.pipeline.quality_metrics import (
    DEFAULT_LIMITS,
    METRICS,
    WIDTH_METRIC,
    Metric,
    VisitOutcome,
    get_outcome_counter_name,
    get_problem_counter_name,
)

type Verdict = Literal["good", "marginal", "poor", "too_few_visits"]


@dataclass(frozen=True)
class ReportParameters:
    max_problem_fraction: float = 0.4
    """The share of visits with a problem from which there is advice. A good camera has some too, from people
    who pass in the background or turn back."""
    min_advice_fraction: float = 0.25
    """The share of visits from which a problem gets advice even if it is not the most frequent one."""
    min_advice_count: int = 2
    """The same as a number of visits, so that a single one in a short test adds no advice."""
    min_visit_count: int = 5
    """With fewer visits, one person's behavior would determine the verdict."""
    target_width_px: float = 72
    """The face width from which size no longer lowers the quality."""


DEFAULT_REPORT_PARAMETERS = ReportParameters()


class Reason(msgspec.Struct, frozen=True):
    code: VisitOutcome
    label: str
    visit_count: int = msgspec.field(name="visits")


class Advice(Reason, frozen=True):
    """Its visits include those that were named despite the problem."""

    text: str


class HistogramBin(msgspec.Struct, frozen=True):
    """The visits whose best face has a value from `min` to below `max`. None is unbounded."""

    min: float | None
    max: float | None
    is_good: bool = msgspec.field(name="good")
    named_count: int = msgspec.field(name="named")
    unnamed_count: int = msgspec.field(name="unnamed")


class Histogram(msgspec.Struct, frozen=True):
    metric: str
    title: str
    unit: str
    bins: list[HistogramBin]


class QualityReport(msgspec.Struct, frozen=True):
    verdict: Verdict
    """`poor` if problems cost many names, and `marginal` if they are frequent but have not."""
    summary: str
    visit_count: int = msgspec.field(name="visits")
    named_count: int = msgspec.field(name="named")
    reasons: list[Reason]
    """Why the other visits have no name, most frequent first."""
    advice: list[Advice]
    notes: list[str]
    histograms: list[Histogram]


def build_report(
    counts: Counter[str], parameters: ReportParameters = DEFAULT_REPORT_PARAMETERS
) -> QualityReport:
    outcome_counts = +Counter(
        {outcome: counts[get_outcome_counter_name(outcome)] for outcome in VisitOutcome}
    )
    visit_count, named_count = outcome_counts.total(), outcome_counts.pop(VisitOutcome.NAMED, 0)
    no_match_count = outcome_counts[VisitOutcome.NO_MATCH]
    advice_list = _list_advice(counts, visit_count, parameters)
    verdict: Verdict = "marginal" if advice_list else "good"
    if visit_count < parameters.min_visit_count:
        verdict = "too_few_visits"
    elif outcome_counts.total() - no_match_count >= parameters.max_problem_fraction * visit_count:
        verdict = "poor"
    notes = {
        advice.NO_VISITS_NOTE: not visit_count,
        advice.UNDETECTED_NOTE: verdict == "marginal",
        advice.NO_MATCH_NOTE: no_match_count > named_count,
    }
    return QualityReport(
        verdict,
        f"{named_count:,} of {visit_count:,} {'visit' if visit_count == 1 else 'visits'} named "
        f"({named_count / visit_count:.0%})"
        if visit_count
        else "no visits",
        visit_count,
        named_count,
        [Reason(code, advice.OUTCOME_LABELS[code], count) for code, count in outcome_counts.most_common()],
        advice_list,
        [note for note, is_relevant in notes.items() if is_relevant],
        [_build_histogram(metric, counts) for metric in METRICS],
    )


def _list_advice(counts: Counter[str], visit_count: int, parameters: ReportParameters) -> list[Advice]:
    problem_counts = +Counter({code: counts[get_problem_counter_name(code)] for code in VisitOutcome})
    if not problem_counts or problem_counts.total() < parameters.max_problem_fraction * visit_count:
        return []
    min_count = max(parameters.min_advice_fraction * visit_count, parameters.min_advice_count)
    min_count = min(min_count, max(problem_counts.values()))
    width_px, target_width_px = _estimate_small_face_width_px(counts), parameters.target_width_px
    values = {
        "width_px": width_px,
        "target_width_px": target_width_px,
        "zoom_factor": target_width_px / width_px,
    }
    return [
        Advice(code, advice.OUTCOME_LABELS[code], count, advice.ADVICE_TEMPLATES[code].format(**values))
        for code, count in problem_counts.most_common()
        if count >= min_count
    ]


def _estimate_small_face_width_px(counts: Counter[str]) -> float:
    """Return the mean width of the faces below the limit, from the centers of their bins."""
    weights = Counter[float]()
    for width_bin in _build_histogram(WIDTH_METRIC, counts).bins:
        if width_bin.max and not width_bin.is_good:
            center_px = ((width_bin.min or width_bin.max) + width_bin.max) / 2
            weights[center_px] = width_bin.named_count + width_bin.unnamed_count
    if not weights.total():
        return DEFAULT_LIMITS.min_width_px
    return sum(center_px * count for center_px, count in weights.items()) / weights.total()


def _build_histogram(metric: Metric, counts: Counter[str]) -> Histogram:
    bins = []
    for index, (lower, upper) in enumerate(zip((None, *metric.edges), (*metric.edges, None), strict=True)):
        is_good = (metric.min_good is None or (lower is not None and lower >= metric.min_good)) and (
            metric.max_good is None or (upper is not None and upper <= metric.max_good)
        )
        named_count, unnamed_count = (
            counts[metric.get_counter_name(index, is_named=is_named)] for is_named in (True, False)
        )
        bins.append(HistogramBin(lower, upper, is_good, named_count, unnamed_count))
    return Histogram(metric.field_name, metric.title, metric.unit, bins)
