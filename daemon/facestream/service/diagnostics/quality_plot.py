"""Drawing the histograms of a camera quality report into an image file."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from facestream.application.camera_quality.report import Histogram, QualityReport

_NAMED_COLOR, _UNNAMED_COLOR, _OUT_OF_RANGE_COLOR = "#0b7468", "#97a6ae", "#fbe9d0"


def plot_quality_report(report: QualityReport, title: str, path: Path) -> None:
    figure = Figure(figsize=(12, 6), layout="constrained")
    figure.suptitle(f"{title}: {report.summary}. Each visit counts with its best face.")
    for axes, histogram in zip(figure.subplots(2, 3).T.flat, report.histograms, strict=True):
        _plot_histogram(axes, histogram)
    legend = {"named": _NAMED_COLOR, "not named": _UNNAMED_COLOR, "outside the limits": _OUT_OF_RANGE_COLOR}
    handles = [Patch(color=color, label=label) for label, color in legend.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    figure.savefig(path, dpi=100)


def _plot_histogram(axes: Axes, histogram: Histogram) -> None:
    """Bin `index` spans `index` to `index + 1` on the x axis, whatever its width."""
    bins = histogram.bins
    for index, item in enumerate(bins):
        if not item.is_good:
            axes.axvspan(index, index + 1, color=_OUT_OF_RANGE_COLOR, linewidth=0, zorder=0)
    centers, named_counts = [index + 0.5 for index in range(len(bins))], [item.named_count for item in bins]
    axes.bar(centers, named_counts, color=_NAMED_COLOR)
    axes.bar(centers, [item.unnamed_count for item in bins], bottom=named_counts, color=_UNNAMED_COLOR)
    axes.set_xticks(range(1, len(bins)), [f"{item.min:g}" for item in bins[1:]], fontsize=8)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    max_count = max(item.named_count + item.unnamed_count for item in bins)
    axes.set(title=histogram.title, xlabel=histogram.unit, ylabel="visits")
    axes.set(xlim=(0, len(bins)), ylim=(0, 1.05 * max(max_count, 1)))
