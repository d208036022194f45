"""End-to-end tests of the classic profile and of `facestream train`."""

import re

import cv2
import pytest

from facestream.application.demo import PROBE_SUBJECTS
from facestream.media.demo_data import generate_walk_through_frames, get_sample_photo_path, write_clip
from tests.support.events import list_names
from tests.support.faces import ENROLLED_SUBJECTS, IMPOSTOR_SUBJECT, create_people_directory
from tests.support.system import find_free_port, wait_until


@pytest.fixture
def classic_cli(cli):
    """A `CommandRunner` with the classic profile, for which the neural models are absent and unreachable."""
    cli.environment |= {
        "FACESTREAM_PROFILE": "classic",
        "FACESTREAM_MODELS": str(cli.directory / "none"),
        "HF_ENDPOINT": f"http://127.0.0.1:{find_free_port()}",
        "HF_HUB_OFFLINE": "1",
    }
    return cli


def list_probe_paths():
    """Return one photo of each enrolled subject, followed by one of the impostor."""
    return [get_sample_photo_path(subject, 1) for subject in (*ENROLLED_SUBJECTS.values(), IMPOSTOR_SUBJECT)]


def test_classic_profile_identifies_enrolled_people_and_rejects_impostor_in_video(classic_cli):
    people_directory = create_people_directory(
        classic_cli.directory / "people", ENROLLED_SUBJECTS, range(1, 10)
    )
    classic_cli("enroll", people_directory)
    subjects = ENROLLED_SUBJECTS["Ada"], IMPOSTOR_SUBJECT, ENROLLED_SUBJECTS["Zoë Ng"]
    frames = generate_walk_through_frames([get_sample_photo_path(subject, 10) for subject in subjects])
    clip_path = write_clip(classic_cli.directory / "door.mp4", frames)
    assert list_names(classic_cli.identify_files(clip_path)) == ["Ada", "unknown", "Zoë Ng"]


def test_profile_change_preserves_enrollments(enrolled_cli):
    events = enrolled_cli.identify_files("--profile", "classic", *list_probe_paths())
    assert list_names(events) == [*ENROLLED_SUBJECTS, "unknown"]


def test_demo_falls_back_to_classic_profile(classic_cli):
    del classic_cli.environment["FACESTREAM_PROFILE"]
    demo = classic_cli.start_process("demo")
    demo.wait_for_log("runs the classic profile")
    first_match = wait_until(
        lambda: re.search(r"known  Subject (\d+) ", demo.read_stdout()), demo.read_stdout
    )
    assert int(first_match[1]) == PROBE_SUBJECTS[0]


@pytest.mark.parametrize("profile_name", ["neural", "classic"])
def test_trained_model_identifies_previously_enrolled_people(enrolled_cli, profile_name):
    subjects_by_name = {f"p{subject}": subject for subject in range(8, 41) if subject != IMPOSTOR_SUBJECT}
    dataset = create_people_directory(enrolled_cli.directory / "dataset", subjects_by_name)
    (dataset / "p8" / "corrupt.jpg").write_text("not a photo")
    model_path = enrolled_cli.directory / "site.npz"
    result = enrolled_cli(
        "train", dataset, "--profile", profile_name, "--out", model_path, expected_exit_code=1
    )
    assert "corrupt.jpg: not a photo" in result.stderr
    assert "from 32 people" in result.stdout
    assert cv2.imread(model_path.with_suffix(".png")).std() > 10
    events = enrolled_cli.identify_files(
        "--profile", profile_name, "--eigenspace", model_path, *list_probe_paths()
    )
    assert list_names(events) == [*ENROLLED_SUBJECTS, "unknown"]


def test_train_rejects_invalid_dataset_and_output_path(classic_cli):
    def run_failing_train(directory, output_path):
        return classic_cli("train", directory, "--out", output_path, expected_exit_code=2).stderr

    dataset = create_people_directory(classic_cli.directory / "dataset", ENROLLED_SUBJECTS)
    model_path = classic_cli.directory / "site.npz"
    assert "at least 30 people, and found 3" in run_failing_train(dataset, model_path)
    assert "one subdirectory of photos per person" in run_failing_train(dataset / "Ada", model_path)
    assert "directory is missing" in run_failing_train(dataset, model_path / "x.npz")
    assert not model_path.exists()
