"""`facestream evaluate liveness`"""

import sys
from pathlib import Path

import click

from facestream.cli.options import pass_settings
from facestream.cli.output import create_progress_bar, format_count, print_error, print_json, print_line
from facestream.cli.startup import limit_blas_threads
from facestream.core.errors import InputError
lazy from facestream.application.file_batch import identify_files
lazy from facestream.evaluation.error_rate_text import INTERVAL_LABEL, format_interval
lazy from facestream.evaluation.liveness import (
    BONA_FIDE_DIRECTORY_NAME,
    LivenessReport,
    list_presentations,
    list_subject_visits,
    load_liveness_identifier,
    summarize_presentations,
)
lazy from facestream.evaluation.rate_estimate import RateEstimate
lazy from facestream.events import Left
lazy from facestream.settings.models import Settings


@click.command("liveness")
@click.argument("directory", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@pass_settings
def liveness_command(settings: Settings, directory: Path, as_json: bool) -> None:
    """Measure APCER and BPCER (ISO/IEC 30107-3) by attack type.

    DIR has a subdirectory `live`, and one for each attack type, such as `print`; `portraits` is ignored. Each
    photo or video is one presentation. Its name, up to the first underscore, identifies the person.
    """
    limit_blas_threads()
    listings = list_presentations(directory)
    identifier = load_liveness_identifier(settings)
    visits_by_label: dict[str, dict[Path, list[Left]]] = {}
    has_failure = False
    for label, (paths, path_errors, skipped_files) in listings.items():
        for source, message in (*skipped_files.summarize_paths(), *path_errors):
            print_error(source, message)
        has_failure |= bool(path_errors)
        visits_by_label[label] = {}
        for result in create_progress_bar(
            identify_files(identifier, paths, {}), total=len(paths), desc=label
        ):
            try:
                visits_by_label[label][result.path] = list_subject_visits(result.events)
            except InputError as error:
                print_error(result.path, error)
                has_failure = True
    report = summarize_presentations(visits_by_label)
    if as_json:
        print_json(report)
    else:
        _print_report(report)
    sys.exit(1 if has_failure else 0)


def _print_report(report: LivenessReport) -> None:
    print_line(f"BPCER, {BONA_FIDE_DIRECTORY_NAME}: {_format_estimate(report.bpcer, 'called a spoof')}")
    for attack_type, estimate in report.apcer.items():
        print_line(f"APCER, {attack_type}: {_format_estimate(estimate, 'accepted')}")
    for label, file_count in report.no_face.items():
        if file_count:
            print_line(f"Not counted, {label}: {format_count(file_count, 'file')} without a usable face")


def _format_estimate(estimate: RateEstimate, outcome: str) -> str:
    if estimate.rate is None or estimate.interval is None:
        return "no usable file"
    return (
        f"{estimate.rate:.1%} ({estimate.error_count:,} of {estimate.probe_count:,} {outcome}; "
        f"{format_count(estimate.person_count, 'person', 'people')}, "
        f"{INTERVAL_LABEL} {format_interval(estimate.interval, 1)})"
    )
