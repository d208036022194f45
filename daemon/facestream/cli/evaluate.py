"""The `facestream evaluate` group, and its `scalability` command."""

import json
from pathlib import Path

import click
lazy import msgspec

from facestream.cli.evaluate_liveness import liveness_command
from facestream.core.errors import SetupError
lazy from facestream.evaluation.scalability.aligned_dataset import read_aligned_dataset
lazy from facestream.evaluation.scalability.experiment import ScalabilityExperiment, summarize_experiment
lazy from facestream.evaluation.scalability.report import (
    format_tables,
    plot_selection_rates,
    run_table_experiments,
)

# Enough probes to distinguish 99.9% from 99.7% in under a minute.
DEFAULT_SUMMARY_PROBE_COUNT = 3000
# The tables evaluate 50 methods per probe, so they use fewer.
DEFAULT_TABLE_PROBE_COUNT = 500
PLOT_SUFFIXES = {".png", ".svg", ".pdf"}


@click.group("evaluate", commands=[liveness_command])
def evaluate_group() -> None:
    """Measure recognition accuracy on labeled faces."""


def validate_plot_path(plot_path: Path | None) -> None:
    if plot_path and (plot_path.suffix.lower() not in PLOT_SUFFIXES or not plot_path.parent.is_dir()):
        raise SetupError(
            f"--plot: cannot write {plot_path}; expected a .png, .svg or .pdf file in an existing directory"
        )


def _parse_stems(_context: click.Context, _option: click.Parameter, text: str) -> list[str]:
    stems = [stem.strip() for stem in text.split(",")]
    if not all(stems) or len(set(stems)) < len(stems):
        raise click.BadParameter(f"expected distinct comma-separated stems such as 01,02,03,04, got {text!r}")
    return stems


@evaluate_group.command("scalability")
@click.argument("directory", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--train",
    "enrollment_stems",
    required=True,
    callback=_parse_stems,
    metavar="A,B,C,D",
    help="File stems to enroll.",
)
@click.option(
    "--test",
    "probe_patterns",
    default="*",
    callback=_parse_stems,
    metavar="A,B*",
    help="File stems to use as probes.  [default: all others]",
)
@click.option(
    "--within",
    "max_angle_degrees",
    type=click.FloatRange(0, 180),
    metavar="DEGREES",
    help="Maximum angle of a probe's illumination from the camera axis, for stems like A+035E-20.",
)
@click.option(
    "--people",
    "person_count",
    type=click.IntRange(1),
    default=2197,
    show_default=True,
    help="Gallery size. Synthetic identities are added if DIR has fewer people.",
)
@click.option(
    "--probes",
    "max_probe_count",
    type=click.IntRange(1),
    help="Number of randomly sampled probe images.  "
    f"[default: {DEFAULT_SUMMARY_PROBE_COUNT}; {DEFAULT_TABLE_PROBE_COUNT} for the tables]",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--refine/--no-refine",
    "uses_refinement",
    default=True,
    help="Fit the eigenface to refined images (Eq. 18).",
)
@click.option(
    "--suppress/--no-suppress",
    "uses_noise_suppression",
    default=True,
    help="Suppress noise at enrollment (Eq. 22).",
)
@click.option(
    "--whiten/--no-whiten",
    "uses_whitening",
    default=True,
    help="Regularize Eq. 1 and whiten the templates, for every method. The paper does neither.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the tables.")
@click.option(
    "--plot",
    "plot_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Plot selection rate against rank to a .png, .svg or .pdf file.",
)
def scalability_command(
    directory: Path,
    enrollment_stems: list[str],
    probe_patterns: list[str],
    max_angle_degrees: float | None,
    person_count: int,
    max_probe_count: int | None,
    seed: int,
    uses_refinement: bool,
    uses_noise_suppression: bool,
    uses_whitening: bool,
    as_json: bool,
    plot_path: Path | None,
) -> None:
    """Reproduce the universal eigenface paper's experiment.

    DIR has one subdirectory of aligned crops per person, with one file stem per illumination. As in the
    paper, the eigenface is fitted to DIR itself, including the probes, so the rates overestimate those of a
    deployment.
    """
    validate_plot_path(plot_path)
    experiment = ScalabilityExperiment(
        read_aligned_dataset(directory, enrollment_stems, probe_patterns, max_angle_degrees),
        len(enrollment_stems),
        max_probe_count or (DEFAULT_SUMMARY_PROBE_COUNT if as_json else DEFAULT_TABLE_PROBE_COUNT),
        seed,
        uses_refinement,
        uses_noise_suppression,
        uses_whitening,
    )
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(summarize_experiment(experiment, person_count))))
    if plot_path or not as_json:
        runs = run_table_experiments(experiment, person_count)
        if not as_json:
            click.echo(format_tables(runs))
        if plot_path:
            plot_selection_rates(runs, plot_path)
