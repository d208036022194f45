"""Tables 1 to 3 of the universal eigenface paper, and a plot of the same runs."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
lazy from matplotlib.figure import Figure

from facestream.evaluation.scalability.experiment import (
    ScalabilityExperiment,
    Trial,
    compute_identification_rate,
    compute_rank,
    find_rank,
)
from facestream.recognition.eigenspace.partitions import compute_square_order
from facestream.recognition.eigenspace.weights import (
    compute_nearest_neighbor_weights,
    compute_parallel_weights,
)
from facestream.recognition.ranking import rank_candidates, select_top_indices

SQUARE_ORDERS = (7, 11, 13)
"""The paper's values of p."""
LARGEST_RUN_KEY = (SQUARE_ORDERS[-1], 3)
PARTITION_COUNTS = {"1 partition": 1, "4 partitions": 4, "all partitions": None}
SOLVER_NAMES = ("nearest", *PARTITION_COUNTS)
PARTS_BY_PROJECTION = {"full": slice(1), "partial": slice(None)}
FINAL_METHODS_BY_LABEL = {
    "nearest neighbour": "nearest, partial",
    "no elimination": "all partitions, partial",
    "elimination by 1 partition": "after 1 partition",
    "elimination by all partitions": "after all partitions",
    "elimination as in the service": "service",
}
"""For each row of Table 3, its key in `ExperimentRun.ranks_by_method`."""


@dataclass(frozen=True)
class ExperimentRun:
    person_count: int
    dimension_count: int
    ranks_by_method: dict[str, list[int]]
    """The rank of the correct person for each probe."""

    def compute_percentage(self, method: str, max_rank: int = 1) -> float:
        """Return the percentage of probes for which `method` ranks the correct person within `max_rank`."""
        return 100 * compute_identification_rate(self.ranks_by_method[method], max_rank)

    def format_percentage(self, method: str, max_rank: int = 1) -> str:
        return f"{self.compute_percentage(method, max_rank):.2f}"


type ExperimentRuns = dict[tuple[int, int], ExperimentRun]
"""Keyed by (p, exponent), for a nominal gallery size of p to that power."""


def run_table_experiments(experiment: ScalabilityExperiment, person_count: int) -> ExperimentRuns:
    """Evaluate galleries of p² and p³ people, capped at `person_count`, in a p²-d eigenface.

    The largest run has exactly `person_count` people.
    """
    runs = {}
    with threadpool_limits(1):  # As in a worker: the matrices are small, and idle BLAS threads busy-wait.
        for p in SQUARE_ORDERS:
            eigenface = experiment.fit_eigenface(p * p)
            for exponent in (2, 3):
                is_largest = (p, exponent) == LARGEST_RUN_KEY
                gallery_size = person_count if is_largest else min(p**exponent, person_count)
                trial = experiment.create_trial(eigenface, gallery_size)
                runs[p, exponent] = _run_trial(trial, include_elimination=is_largest)
    return runs


def format_tables(runs: ExperimentRuns) -> str:
    """Return the three tables as Markdown, with columns padded to align in a terminal."""
    key_headers = ["p", "dimensions", "people"]
    recognition_rows = [[*key_headers, "projection", *SOLVER_NAMES]]
    selection_rows = [[*key_headers, "rank", *SOLVER_NAMES]]
    for (p, exponent), run in runs.items():
        key_cells = [str(p), str(run.dimension_count), str(run.person_count)]
        for projection in PARTS_BY_PROJECTION:
            rates = [run.format_percentage(f"{solver}, {projection}") for solver in SOLVER_NAMES]
            recognition_rows.append([*key_cells, projection, *rates])
        if exponent == 3:
            for max_rank in (p, p * p):
                rates = [run.format_percentage(f"{solver}, partial", max_rank) for solver in SOLVER_NAMES]
                selection_rows.append([*key_cells, str(max_rank), *rates])
    largest_run = runs[LARGEST_RUN_KEY]
    final_rows = [["method", "rank 1", "rank 13"]] + [
        [label, largest_run.format_percentage(method), largest_run.format_percentage(method, 13)]
        for label, method in FINAL_METHODS_BY_LABEL.items()
    ]
    person_count = largest_run.person_count
    rows_by_title = {
        "Table 1. Recognition rate (%) for p² and p³ people": recognition_rows,
        "Table 2. Selection rate (%) at ranks p and p², with partial projections": selection_rows,
        f"Table 3. Final recognition and selection rates (%) for {person_count} people": final_rows,
    }
    return "\n\n".join(f"{title}\n\n{_format_markdown_table(rows)}" for title, rows in rows_by_title.items())


def plot_selection_rates(runs: ExperimentRuns, path: Path) -> None:
    """Write the cumulative match characteristic of the largest gallery to `path`."""
    run = runs[LARGEST_RUN_KEY]
    ranks = range(1, min(run.person_count, compute_square_order(run.dimension_count) ** 2) + 1)
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for label, method in FINAL_METHODS_BY_LABEL.items():
        axes.plot(ranks, [run.compute_percentage(method, rank) for rank in ranks], ".-", label=label)
    axes.set(xscale="log", xlabel="rank", ylabel="selection rate (%)", title=f"{run.person_count} people")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path)


def _run_trial(trial: Trial, *, include_elimination: bool) -> ExperimentRun:
    """Rank each probe by every method. `include_elimination` adds the multi-stage methods of Table 3."""
    ranks_by_method = defaultdict(list)
    final_candidate_count = compute_square_order(trial.dimension_count) ** 2
    for person_index, image in trial.generate_probes():
        probe = trial.project_images(image)[0]
        adjusted_points = trial.subspaces.compute_adjusted_points(probe)
        squared_distances = trial.subspaces.compute_squared_distances(probe)
        weights_by_method = {}
        for projection, parts in PARTS_BY_PROJECTION.items():
            weights_by_method[f"nearest, {projection}"] = compute_nearest_neighbor_weights(
                squared_distances[:, parts]
            )
            for solver, partition_count in PARTITION_COUNTS.items():
                weights_by_method[f"{solver}, {projection}"] = compute_parallel_weights(
                    adjusted_points[:, parts], probe[parts], partition_count=partition_count
                )
        for method, weights in weights_by_method.items():
            ranks_by_method[method].append(compute_rank(weights, person_index))
        if include_elimination:
            ranking = rank_candidates(trial.subspaces, probe)
            ranks_by_method["service"].append(find_rank(ranking.person_indices, person_index))
            for solver in ("1 partition", "all partitions"):
                candidates = select_top_indices(
                    weights_by_method[f"{solver}, partial"], final_candidate_count
                )
                order = np.argsort(-compute_parallel_weights(adjusted_points[candidates], probe))
                ranks_by_method[f"after {solver}"].append(find_rank(candidates[order], person_index))
    return ExperimentRun(len(trial.subspaces), trial.dimension_count, ranks_by_method)


def _format_markdown_table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded_rows = [[cell.rjust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]
    padded_rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(row)} |" for row in padded_rows)
