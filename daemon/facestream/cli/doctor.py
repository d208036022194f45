"""`facestream doctor`"""

import sys
from pathlib import Path

import click

from facestream.cli.options import PATH_TYPE, add_global_options, get_global_options
from facestream.cli.output import print_line
from facestream.cli.service_options import camera_option, parse_camera_sources
from facestream.cli.startup import limit_blas_threads
lazy from facestream.service.diagnostics.checks import run_checks


@click.command("doctor")
@camera_option
@click.option(
    "--seconds",
    "duration_s",
    type=click.FloatRange(1, 600),
    default=5,
    help="The test duration per camera.  [default: 5]",
)
@click.option(
    "--snapshots",
    "snapshot_directory",
    metavar="DIR",
    type=PATH_TYPE,
    help="Save one frame per camera, with its detections, regions and line.",
)
@add_global_options
def doctor_command(
    camera_sources: tuple[str, ...], duration_s: float, snapshot_directory: Path | None
) -> None:
    """Check the configuration, state, models and cameras, and estimate this host's camera capacity."""
    limit_blas_threads()
    global_options = get_global_options()
    settings = global_options.load_settings(cameras=parse_camera_sources(camera_sources))
    has_failure = False
    for result in run_checks(settings, global_options.find_config_file(), duration_s, snapshot_directory):
        print_line(f"{result.level:<4}  {result.subject}: {result.message}")
        has_failure |= result.level == "FAIL"
    sys.exit(1 if has_failure else 0)
