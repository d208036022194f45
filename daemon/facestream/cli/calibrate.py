"""`facestream calibrate`"""

import sys
from pathlib import Path

import click

from facestream.cli.options import pass_settings
from facestream.cli.output import print_line
from facestream.cli.train import OUTPUT_FILE_TYPE, dataset_argument, train_model_file
from facestream.core.errors import SetupError
lazy from facestream.settings.models import Settings
lazy from facestream.training.output import get_manifest_calibration_path


@click.command("calibrate")
@dataset_argument
@click.option(
    "--out",
    "model_path",
    type=OUTPUT_FILE_TYPE,
    help="The model file to write.  [default: `calibration` in the embedder's manifest]",
)
@pass_settings
def calibrate_command(settings: Settings, directory: Path, model_path: Path | None) -> None:
    """Fit the eigenspace and the calibration of the configured embedder.

    DIR has one subdirectory of photos for each of at least 30 people. Enrolled people need no re-enrollment.
    """
    if settings.profile != "neural":
        raise SetupError(f"the {settings.profile} profile has no embedder network; use `facestream train`")
    has_read_errors = train_model_file(
        settings, directory, model_path or get_manifest_calibration_path(settings), None
    )
    if model_path:
        print_line(f"To use it, set `eigenspace: {model_path.absolute()}`", to_stderr=True)
    sys.exit(1 if has_read_errors else 0)
