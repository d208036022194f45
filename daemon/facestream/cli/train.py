"""`facestream train`"""

import sys
from pathlib import Path

import click

from facestream.cli.options import pass_settings
from facestream.cli.output import create_progress_bar, format_count, print_error, print_line
lazy from facestream.media.skipped_files import SkippedFiles, SkipReason
lazy from facestream.settings.models import Settings
lazy from facestream.training.dataset import list_labeled_photos, load_training_profile, read_training_set
lazy from facestream.training.fitting import fit_model
lazy from facestream.training.output import convert_write_errors, save_training_outputs, validate_output_paths

OUTPUT_FILE_TYPE = click.Path(dir_okay=False, writable=True, path_type=Path)
dataset_argument = click.argument(
    "directory", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)


@click.command("train")
@dataset_argument
@click.option(
    "--out",
    "model_path",
    type=OUTPUT_FILE_TYPE,
    default="eigenspace.npz",
    show_default=True,
    help="The model file to write.",
)
@click.option(
    "--picture",
    "image_path",
    type=OUTPUT_FILE_TYPE,
    help="The PNG image of the eigenfaces to write.  [default: beside --out]",
)
@pass_settings
def train_command(settings: Settings, directory: Path, model_path: Path, image_path: Path | None) -> None:
    """Fit a site-specific universal eigenspace and its impostor distribution.

    DIR has one subdirectory of photos for each of at least 30 people. Use the result with --eigenspace, or
    `eigenspace:` in the configuration; no re-enrollment is required.
    """
    image_path = image_path or model_path.with_suffix(".png")
    has_read_errors = train_model_file(settings, directory, model_path, image_path)
    print_line(f"{image_path}: the average face, then the strongest eigenfaces")
    print_line(
        f"To use it: facestream --profile {settings.profile} --eigenspace {model_path} run", to_stderr=True
    )
    sys.exit(1 if has_read_errors else 0)


def train_model_file(settings: Settings, directory: Path, model_path: Path, image_path: Path | None) -> bool:
    """Fit and save a model, printing the progress. Return True if any photo could not be read."""
    validate_output_paths(model_path, image_path)
    skipped_files = SkippedFiles()
    try:
        photos = list_labeled_photos(directory, skipped_files)
    finally:  # The skipped files also explain a directory without photos.
        _print_skipped_files(skipped_files)
    profile = load_training_profile(settings)
    with convert_write_errors():
        with create_progress_bar(total=len(photos), desc="Reading", unit="photo") as progress_bar:
            training_set = read_training_set(photos, profile, progress_bar.update)
        for path, message in training_set.read_errors:
            print_error(path, message)
        unusable_files = SkippedFiles()
        for path in training_set.unusable_paths:
            unusable_files.add_path(path, SkipReason.NO_USABLE_FACE)
        _print_skipped_files(unusable_files)
        print_line(
            f"Found a usable face in {training_set.face_count:,} of {format_count(len(photos), 'photo')}.",
            to_stderr=True,
        )
        with create_progress_bar(desc="EM-PCA", unit="step") as progress_bar:
            model = fit_model(
                profile.specification,
                training_set.original_faces,
                training_set.degraded_faces,
                lambda _relative_gain: progress_bar.update(),
            )
        save_training_outputs(model, training_set, model_path, image_path)
    print_line(
        f"{model_path}: {model.profile}, {model.template_shape[-1]} dimensions, "
        f"from {training_set.person_count:,} people"
    )
    return bool(training_set.read_errors)


def _print_skipped_files(skipped_files: SkippedFiles) -> None:
    for source, message in skipped_files.summarize_paths():
        print_error(source, message)
