"""A bar chart of the CPU time of facestream and the baselines."""

import math

from matplotlib.figure import Figure

COLORS_BY_PROGRAM = {"OpenCV loop": "#b8bec6", "facestream": "#1f6feb", "decoding": "#e3e6ea"}
COLUMN_COUNT = 2


def save_cpu_chart(cpu_ms_by_workload, output_path):
    """Write one subplot per workload. `cpu_ms_by_workload` is {workload: {program: CPU milliseconds}}."""
    row_count = math.ceil(len(cpu_ms_by_workload) / COLUMN_COUNT)
    figure = Figure((8, 0.5 + 1.15 * row_count), layout="constrained")
    figure.suptitle("CPU milliseconds per frame or photo; lower is better", fontsize=11)
    for index, (workload, cpu_ms_by_program) in enumerate(cpu_ms_by_workload.items()):
        axes = figure.add_subplot(row_count, COLUMN_COUNT, index + 1)
        programs = [program for program in COLORS_BY_PROGRAM if program in cpu_ms_by_program]
        bars = axes.barh(
            programs,
            [cpu_ms_by_program[program] for program in programs],
            color=[COLORS_BY_PROGRAM[program] for program in programs],
        )
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=9)
        axes.set_title(workload, fontsize=10, loc="left")
        max_cpu_ms = max(cpu_ms_by_program.values())
        axes.set(xticks=[], xlim=(0, 1.15 * max_cpu_ms), ylim=(len(programs) - 0.5, -0.5))
        axes.tick_params(length=0, labelsize=9)
        axes.spines[:].set_visible(False)
    figure.savefig(output_path, dpi=110)
