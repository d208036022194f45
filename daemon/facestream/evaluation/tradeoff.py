"""Comparing decision rules at equal FPIR, and the measured FPIR at other values of `strangers_named`."""

from typing import NamedTuple

from facestream.evaluation.open_set import FACESTREAM_RULE, OpenSetResult

REPORTED_FPIRS = (0.001, 0.01)


class TradeoffReport(NamedTuple):
    """Both mappings are keyed by the values of `REPORTED_FPIRS`. A rate is None if probes are too few."""

    fnirs_by_rule: dict[str, dict[float, float | None]]
    """The FNIR with the rule's threshold moved to give that FPIR on these probes."""
    fpirs_by_target: dict[float, float | None]
    """facestream's FPIR with `strangers_named` set to that value."""


def build_tradeoff_report(result: OpenSetResult) -> TradeoffReport:
    facestream_counts = result.counts_by_rule[FACESTREAM_RULE]
    return TradeoffReport(
        {
            rule_name: {fpir: counts.compute_fnir_at_fpir(fpir) for fpir in REPORTED_FPIRS}
            for rule_name, counts in result.counts_by_rule.items()
        },
        # This rule's score is the negated impostor probability.
        {fpir: facestream_counts.compute_fpir_at_threshold(-fpir) for fpir in REPORTED_FPIRS},
    )


def format_tradeoff_report(report: TradeoffReport) -> list[str]:
    def format_rate(rate: float | None) -> str:
        return "-" if rate is None else f"{rate:.2%}"

    rows = {"FNIR at FPIR": [f"{fpir:.1%}" for fpir in REPORTED_FPIRS]}
    rows |= {name: list(map(format_rate, fnirs.values())) for name, fnirs in report.fnirs_by_rule.items()}
    lines = [f"{name:<16}" + "".join(f"{cell:>9}" for cell in cells) for name, cells in rows.items()]
    if None in report.fnirs_by_rule[FACESTREAM_RULE].values():
        lines.append("-: an FPIR of 1 in N needs at least N impostor probes, and a mated probe")
    return lines + [
        f"Measured FPIR with strangers_named at 1 in {round(1 / target_fpir):,}: {format_rate(fpir)}"
        for target_fpir, fpir in report.fpirs_by_target.items()
    ]
