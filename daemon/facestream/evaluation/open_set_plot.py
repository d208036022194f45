"""The detection error tradeoff (DET) plot of an open-set experiment."""

from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from facestream.evaluation.open_set import OpenSetResult

LINE_STYLES = ("-", "--", ":")


def plot_open_set_result(result: OpenSetResult, path: Path) -> None:
    """Write each rule's curve of FNIR against FPIR to `path`, with a marker at its operating point."""
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    # A logarithmic axis cannot show 0, so a rate of 0 is drawn as half of one error.
    min_fpir, min_fnir = (
        0.5 / max(probe_count, 1) for probe_count in (result.impostor_probe_count, result.mated_probe_count)
    )
    # With one photo per person, the baseline rules share a curve, so each needs its own line style.
    for (rule_name, counts), line_style in zip(result.counts_by_rule.items(), cycle(LINE_STYLES)):
        fpirs, fnirs = counts.compute_det_curve()
        (line,) = axes.step(
            np.maximum(fpirs, min_fpir),
            np.maximum(fnirs, min_fnir),
            line_style,
            where="post",
            label=rule_name,
        )
        operating_point = max(counts.fpir or 0, min_fpir), max(counts.fnir or 0, min_fnir)
        axes.plot(*operating_point, "o", color=line.get_color())
    axes.set(
        xscale="log",
        yscale="log",
        xlabel="False positive identification rate (FPIR)",
        ylabel="False negative identification rate (FNIR)",
        title=f"{result.gallery_size:,} people enrolled; markers show each rule's threshold",
    )
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3, which="both")
    axes.legend(loc="best")
    figure.savefig(path, dpi=130)
