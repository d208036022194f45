"""`facestream identify`"""

import sys
from pathlib import Path

import click

from facestream.cli.options import PATH_TYPE, pass_settings
from facestream.cli.output import create_progress_bar, format_decision, print_error, print_line
from facestream.cli.service_options import NO_LIVENESS_VARIABLE, is_liveness_disabled
from facestream.cli.startup import limit_blas_threads
from facestream.core.errors import InputError
lazy from facestream.application.file_batch import FileResult, identify_files, prepare_annotation_paths
lazy from facestream.application.identification import load_file_identifier
lazy from facestream.application.media_files import list_media_files
lazy from facestream.events import Explanation, Left, Liveness, encode
lazy from facestream.media.discovery import is_video
lazy from facestream.settings.models import Settings

# HH:MM:SS.s in an ISO 8601 timestamp. An event's time of day is its offset in the video.
_VIDEO_OFFSET_SLICE = slice(11, 21)


@click.command("identify")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH_TYPE)
@click.option("--json", "as_json", is_flag=True, help="Print every event, as JSON Lines.")
@click.option("--explain", is_flag=True, help="Print each face's quality, candidates, threshold and reason.")
@click.option(
    "--annotate",
    "output_path",
    metavar="OUT",
    type=PATH_TYPE,
    help="Write a copy with boxes and names to this file, or to this directory for several inputs.",
)
@click.option(
    "--liveness/--no-liveness",
    "checks_liveness",
    default=None,
    help=f"Name no print or screen.  [default: in videos only, unless {NO_LIVENESS_VARIABLE}=1]",
)
@pass_settings
def identify_command(
    settings: Settings,
    paths: tuple[Path, ...],
    as_json: bool,
    explain: bool,
    output_path: Path | None,
    checks_liveness: bool | None,
) -> None:
    """Identify the faces in photos, videos and directories of them. No events are stored."""
    limit_blas_threads()
    media_paths, path_errors, skipped_files = list_media_files(paths)
    for source, message in (*skipped_files.summarize_paths(), *path_errors):
        print_error(source, message)
    has_failure = bool(path_errors)
    annotation_paths = prepare_annotation_paths(media_paths, output_path)
    if checks_liveness is None and is_liveness_disabled():
        checks_liveness = False
    identifier = load_file_identifier(settings, explain=explain, checks_liveness=checks_liveness)
    has_unchecked_video = checks_liveness is None and any(map(is_video, media_paths))
    if (checks_liveness or has_unchecked_video) and not identifier.profile.supports_liveness:
        print_error("liveness", "unchecked, because the classic profile has no liveness check")
    results = identify_files(identifier, media_paths, annotation_paths)
    file_count = len(media_paths)
    for result in create_progress_bar(results, total=file_count, unit="file", disable=file_count < 2 or None):
        try:
            if as_json:
                for event in result.events:
                    click.echo(encode(event))
            else:
                _print_decisions(result, explain)
        except InputError as error:
            print_error(result.path, error)
            has_failure = True
    sys.exit(1 if has_failure else 0)


def _print_decisions(result: FileResult, explain: bool) -> None:
    """Print one line for each face in a photo, or for each visit in a video."""
    has_faces = False
    for event in result.events:
        if not isinstance(event, Left):
            continue
        has_faces = True
        if result.is_video:
            position = f"until {event.time[_VIDEO_OFFSET_SLICE]}"
        else:
            position = "at {}, {} ({}×{})".format(*event.box)
        print_line(f"{event.source}  {position}  {format_decision(event)}")
        if explain and event.explanation:
            _print_explanation(event.explanation, event.liveness)
    if not has_faces and not result.is_video:
        print_error(result.path, "no face found")


def _print_explanation(explanation: Explanation, liveness: Liveness) -> None:
    threshold_suffix = f", threshold {explanation.threshold:.3f}" if explanation.threshold is not None else ""
    print_line(
        f"    {explanation.why}: quality {explanation.quality:.2f}, "
        f"faces {explanation.faces}{threshold_suffix}"
    )
    if isinstance(explanation.liveness_score, float):
        print_line(f"    liveness {liveness}, score {explanation.liveness_score:.2f}")
    for candidate in explanation.candidates or ():
        print_line(
            f"    score {candidate.score:6.3f}  weight {candidate.weight:6.3f}  {candidate.person.name}"
        )
