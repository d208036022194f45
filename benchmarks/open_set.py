"""Run `evaluate openset` at several gallery sizes, on people outside the shipped model's training split.

python -m benchmarks.open_set DATA
python -m benchmarks.open_set DATA --by-sex    # only LFW's FNIR and FPIR, by the groups in DATA/lfw-sex.csv
python -m benchmarks.open_set DATA --plot det.png    # only LFW with one photo each, and its DET plot
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import list_held_out_people
from facestream.evaluation.baselines import load_baseline_profile
from facestream.evaluation.error_rate_text import format_error_rate_table
from facestream.evaluation.error_rates import estimate_error_rates, estimate_group_error_rates
from facestream.evaluation.groups import read_group_assignment
from facestream.evaluation.open_set import OpenSetExperiment, get_directory_names
from facestream.evaluation.open_set_plot import plot_open_set_result
from facestream.evaluation.tradeoff import build_tradeoff_report, format_tradeoff_report
from facestream.settings.models import Settings
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY


class ExperimentConfig(NamedTuple):
    dataset_name: str
    enrollment_photo_count: int
    round_counts_by_gallery_size: dict[int | None, int]
    """The number of random galleries of each size. A size of None enrolls every eligible person."""


EXPERIMENT_CONFIGS = [
    ExperimentConfig("lfw", 1, {None: 1, 100: 5, 10: 10, 1: 20}),
    ExperimentConfig("lfw", 4, {None: 1}),
    ExperimentConfig("faces94", 20, {50: 30, 10: 20, 1: 20}),
]


def list_photos_by_person(dataset_directory):
    """Return the photo paths of each person label, without the training split."""
    person_directories = list_held_out_people(dataset_directory)
    return {label: sorted(directory.iterdir()) for label, directory in enumerate(person_directories)}


def print_result(config, result):
    summary = (
        f"{config.dataset_name}, {config.enrollment_photo_count}, {result.gallery_size}: "
        f"{result.mated_probe_count}, {result.impostor_probe_count}"
    )
    cells = [
        f"{rule} " + " / ".join("-" if rate is None else f"{rate:.3%}" for rate in rates.values())
        for rule, rates in result.compute_rates().items()
    ]
    print(summary, *cells, sep=" | ")
    print("", *format_tradeoff_report(build_tradeoff_report(result)), "", sep="\n    ", flush=True)


def measure_lfw_by_sex(data_directory: Path) -> None:
    """Enroll every eligible held-out person from one photo, and print the error rates by sex."""
    settings = Settings(models=MODELS_DIRECTORY)
    lfw_directory = data_directory / "lfw"
    paths_by_person = list_photos_by_person(lfw_directory)
    assignment = read_group_assignment(
        data_directory / "lfw-sex.csv", get_directory_names(paths_by_person, lfw_directory)
    )
    experiment = OpenSetExperiment(paths_by_person, load_profile(settings), 1, on_progress=lambda: None)
    result = experiment.run([experiment.eligible_labels], settings.strangers_named)
    print(f"{result.gallery_size} enrolled; people with no group: {len(assignment.ungrouped_names)}")
    overall_rates = estimate_error_rates(result.counts_by_label.values())
    rates_by_group = estimate_group_error_rates(result.counts_by_label, assignment.labels_by_group)
    print(*format_error_rate_table(overall_rates, rates_by_group), sep="\n")


def measure_gallery_sizes(data_directory: Path, configs, plot_path=None) -> None:
    """Print the rates for each of `configs`. If `plot_path` is given, write the last DET plot to it."""
    settings = Settings(models=MODELS_DIRECTORY)
    profile, baseline_profile = load_profile(settings), load_baseline_profile(settings)
    print(
        "data set, enrollment photos per person, gallery size: mated probes, impostor probes",
        "| TPIR / misidentification rate / FPIR, by decision rule",
    )
    for config in configs:
        paths_by_person = list_photos_by_person(data_directory / config.dataset_name)
        experiment = OpenSetExperiment(
            paths_by_person, profile, config.enrollment_photo_count, lambda: None, baseline_profile
        )
        rng = np.random.default_rng(0)
        for gallery_size, round_count in config.round_counts_by_gallery_size.items():
            galleries = [
                rng.permutation(experiment.eligible_labels)[:gallery_size].tolist()
                for _ in range(round_count)
            ]
            result = experiment.run(galleries, settings.strangers_named)
            print_result(config, result)
    if plot_path:
        plot_open_set_result(result, plot_path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", metavar="DATA", type=Path)
    mode_group = parser.add_mutually_exclusive_group()
    mode_group.add_argument("--by-sex", action="store_true")
    mode_group.add_argument("--plot", type=Path, dest="plot_path")
    arguments = parser.parse_args()
    if arguments.by_sex:
        measure_lfw_by_sex(arguments.data_directory)
    else:
        configs = [ExperimentConfig("lfw", 1, {None: 1})] if arguments.plot_path else EXPERIMENT_CONFIGS
        measure_gallery_sizes(arguments.data_directory, configs, arguments.plot_path)
