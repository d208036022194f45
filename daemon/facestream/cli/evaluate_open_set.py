"""`facestream evaluate openset` and `facestream evaluate gallery`"""

from pathlib import Path

import click

from facestream.cli.evaluate import validate_plot_path
from facestream.cli.gallery_audit_output import print_audit_report
from facestream.cli.options import pass_settings
from facestream.cli.output import create_progress_bar, format_count, print_error, print_json, print_line
from facestream.cli.startup import limit_blas_threads
from facestream.core.errors import SetupError
lazy from facestream.evaluation.baselines import load_baseline_profile
lazy from facestream.evaluation.error_rate_text import format_error_rate_table
lazy from facestream.evaluation.error_rates import estimate_error_rates, estimate_group_error_rates
lazy from facestream.evaluation.gallery_audit import audit_state_directory
lazy from facestream.evaluation.groups import GroupAssignment, read_group_assignment
lazy from facestream.evaluation.open_set import (
    OpenSetExperiment,
    OpenSetResult,
    get_directory_names,
    group_paths_by_person,
)
lazy from facestream.evaluation.open_set_plot import plot_open_set_result
lazy from facestream.evaluation.tradeoff import build_tradeoff_report, format_tradeoff_report
lazy from facestream.media.skipped_files import SkippedFiles
lazy from facestream.settings.models import Settings
lazy from facestream.training.dataset import list_labeled_photos
lazy from facestream.vision.profile import load_profile

MAX_LISTED_NAME_COUNT = 5

_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


@click.command("openset")
@click.argument("directory", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--photos",
    "enrollment_photo_count",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="Number of enrollment photos per person.",
)
@click.option(
    "--people", "gallery_size", type=click.IntRange(1), help="Enroll a random sample of this many people."
)
@click.option(
    "--rounds",
    "round_count",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    help="With --people: the number of samples.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--groups",
    "groups_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Report FNIR and FPIR by group, from a CSV file with the columns person (a subdirectory) and group.",
)
@click.option(
    "--plot",
    "plot_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Plot FNIR against FPIR (the DET curves) to a .png, .svg or .pdf file.",
)
@_json_option
@pass_settings
def open_set_command(
    settings: Settings,
    directory: Path,
    enrollment_photo_count: int,
    gallery_size: int | None,
    round_count: int,
    seed: int,
    groups_path: Path | None,
    plot_path: Path | None,
    as_json: bool,
) -> None:
    """Measure the identification rates of enrolled people and of impostors.

    DIR has one subdirectory of photos per person, who must be the central face in each. A person with more
    than --photos photos is enrolled from the first ones, and the rest are probes; all other people are
    impostors. The site's gallery is not used, and the groups are not stored.
    """
    limit_blas_threads()
    validate_plot_path(plot_path)
    skipped_files = SkippedFiles()
    try:
        photos = list_labeled_photos(directory, skipped_files)
    finally:
        for source, message in skipped_files.summarize_paths():
            print_error(source, message)
    paths_by_person = group_paths_by_person(photos)
    assignment = None
    if groups_path:
        assignment = read_group_assignment(groups_path, get_directory_names(paths_by_person, directory))
        _print_group_warnings(assignment, groups_path)
    profile, baseline_profile = load_profile(settings), None
    try:
        baseline_profile = load_baseline_profile(settings)
    except SetupError as error:
        print_error("no comparison with other systems' rules", error)
    with create_progress_bar(
        total=len(photos) * (2 if baseline_profile else 1), unit="photo"
    ) as progress_bar:
        experiment = OpenSetExperiment(
            paths_by_person, profile, enrollment_photo_count, progress_bar.update, baseline_profile
        )
    galleries = experiment.sample_galleries(gallery_size, round_count, seed)
    result = experiment.run(galleries, settings.strangers_named)
    overall_rates = estimate_error_rates(result.counts_by_label.values())
    rates_by_group = estimate_group_error_rates(
        result.counts_by_label, assignment.labels_by_group if assignment else {}
    )
    tradeoff_report = build_tradeoff_report(result)
    if as_json:
        report = {
            "people": result.gallery_size,
            "refused": result.failed_enrollment_count,
            "probes": result.mated_probe_count,
            "strangers": result.impostor_probe_count,
            "rules": result.compute_rates(),
            "overall": overall_rates,
            "fnir_at_fpir": tradeoff_report.fnirs_by_rule,
            "fpir_at_strangers_named": tradeoff_report.fpirs_by_target,
        }
        if assignment:
            report |= {
                "groups": rates_by_group,
                "people_without_group": assignment.ungrouped_names,
                "rows_without_directory": [
                    {"line": row.line_number, "person": row.directory_name}
                    for row in assignment.unmatched_rows
                ],
            }
        print_json(report)
    else:
        _print_open_set_result(result)
        for line in ("", *format_tradeoff_report(tradeoff_report), ""):
            print_line(line)
        print_line("facestream's error rates (FNIR: enrolled people missed; FPIR: strangers named)")
        for line in format_error_rate_table(overall_rates, rates_by_group):
            print_line(line)
    if plot_path:
        plot_open_set_result(result, plot_path)


@click.command("gallery")
@_json_option
@pass_settings
def gallery_command(settings: Settings, as_json: bool) -> None:
    """Audit the gallery: expected miss rate (FNIR), weak enrollments, similar pairs and duplicates."""
    limit_blas_threads()
    report = audit_state_directory(settings.state, load_profile(settings), settings.strangers_named)
    if as_json:
        print_json(report)
    else:
        print_audit_report(report)


def _print_group_warnings(assignment: GroupAssignment, groups_path: Path) -> None:
    if names := assignment.ungrouped_names:
        subject = format_count(len(names), "person", "people")
        print_error(groups_path, f"{subject} with no group, counted only in overall: {_format_names(names)}")
    if rows := assignment.unmatched_rows:
        subject = format_count(len(rows), "row")
        names = [f"{row.directory_name or 'no name'} (line {row.line_number})" for row in rows]
        print_error(groups_path, f"{subject} with no directory of photos, ignored: {_format_names(names)}")


def _format_names(names: list[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_NAME_COUNT
    suffix = f" and {omitted_count:,} more (--json lists all)" if omitted_count > 0 else ""
    return ", ".join(names[:MAX_LISTED_NAME_COUNT]) + suffix


def _print_open_set_result(result: OpenSetResult) -> None:
    print_line(
        f"{result.gallery_size:,} enrolled; {result.mated_probe_count:,} mated probes, "
        f"{result.impostor_probe_count:,} impostor probes"
    )
    print_line(f"{'rule':<16}{'named':>9}{'wrong name':>12}{'strangers named':>17}")
    for rule_name, counts in result.counts_by_rule.items():
        tpir, misidentification_rate, fpir = (
            "-" if rate is None else f"{rate:.2%}"
            for rate in (counts.tpir, counts.misidentification_rate, counts.fpir)
        )
        print_line(f"{rule_name:<16}{tpir:>9}{misidentification_rate:>12}{fpir:>17}")
    if failure_count := result.failed_enrollment_count:
        print_line(f"People whose photos enrolment refused, and who count as missed: {failure_count}")
