"""Calibrating an embedder, then enrolling and identifying with it."""

import pytest

from facestream.media.demo_data import get_sample_photo_path
from tests.support.events import list_names
from tests.support.faces import ENROLLED_SUBJECTS, IMPOSTOR_SUBJECT, create_people_directory
from tests.support.onnx_embedder import write_manifest, write_network


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    subjects_by_name = {f"p{subject}": subject for subject in range(8, 41) if subject != IMPOSTOR_SUBJECT}
    return create_people_directory(tmp_path_factory.mktemp("dataset"), subjects_by_name)


def enroll_and_identify(cli, probe_photo_number):
    """Enroll photos 1 to 3, and return the names in the probe photo of each subject and of the impostor."""
    cli("enroll", create_people_directory(cli.directory / "people", ENROLLED_SUBJECTS))
    subjects = (*ENROLLED_SUBJECTS.values(), IMPOSTOR_SUBJECT)
    probe_paths = [get_sample_photo_path(subject, probe_photo_number) for subject in subjects]
    return list_names(cli.identify_files(*probe_paths))


@pytest.mark.parametrize("embedder_name", ["sface", "intel-0095"])
def test_shipped_embedder_identifies_with_a_new_calibration(cli, dataset, embedder_name):
    model_path = cli.directory / "site.npz"
    assert (
        "from 32 people" in cli("calibrate", dataset, "--embedder", embedder_name, "--out", model_path).stdout
    )
    cli.write_config(eigenspace=str(model_path))
    assert enroll_and_identify(cli, 10) == [*ENROLLED_SUBJECTS, "unknown"]


def test_generated_network_identifies_after_calibration(cli, dataset):
    network_path = write_network(cli.directory / "net.onnx")
    manifest_path = write_manifest(cli.directory / "net.yaml", network_path)
    cli.write_config(embedder=manifest_path.name)
    photo_path = get_sample_photo_path(1, 1)
    assert "`facestream calibrate DIR` fits it" in cli("identify", photo_path, expected_exit_code=2).stderr

    assert cli("calibrate", dataset).stdout.startswith(f"{cli.directory / 'calibration.npz'}: neural")
    # The network only compares pixels, so it recognizes an enrolled photo but not a new one.
    assert enroll_and_identify(cli, 1) == [*ENROLLED_SUBJECTS, "unknown"]

    write_manifest(manifest_path, network_path, preprocessing={"channel_order": "BGR"})
    assert "other weights or preprocessing" in cli("identify", photo_path, expected_exit_code=2).stderr


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ((), "specify --out"),
        (("--embedder", "sface"), "specify --out"),
        (("--profile", "classic"), "use `facestream train`"),
    ],
)
def test_shipped_model_files_are_not_overwritten(cli, dataset, options, expected_message):
    assert expected_message in cli("calibrate", dataset, *options, expected_exit_code=2).stderr
