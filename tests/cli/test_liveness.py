"""The liveness check with default settings, in `identify`, `evaluate liveness` and the service."""

import json
from pathlib import Path

import cv2
import pytest

from facestream.media.demo_data import write_clip
from tests.support.command import CommandRunner
from tests.support.presentations import hold_up_print, load_live_frames
from tests.support.system import wait_until


class DefaultCommandRunner(CommandRunner):
    checks_liveness = True


@pytest.fixture(scope="module")
def presentations(tmp_path_factory):
    """A directory with a video and a photo in each of `live` and `print`, and a video in `poster`."""
    directory = tmp_path_factory.mktemp("presentations")
    live_frames = load_live_frames(20)
    frames_by_label = {
        "live": live_frames,
        "print": [hold_up_print(live_frames[0], offset_px) for offset_px in range(0, 40, 2)],
        "poster": live_frames[:1] * 60,
    }
    for label, frames in frames_by_label.items():
        (directory / label).mkdir()
        write_clip(directory / label / "driver_1.mp4", frames)
        if label != "poster":
            cv2.imwrite(str(directory / label / "driver_2.png"), frames[0])
    return directory


@pytest.fixture(scope="module")
def driver_cli(tmp_path_factory, presentations):
    with DefaultCommandRunner(tmp_path_factory.mktemp("fs")) as runner:
        runner("enroll", "--name", "Driver", presentations / "live" / "driver_2.png")
        yield runner


def summarize_decisions(events):
    """Return the set of (name, liveness) in the decisions of each source, by its label and suffix."""
    decisions = {}
    for event in events:
        if event["type"] != "appeared":
            path = Path(event["source"])
            name = event["person"] and event["person"]["name"]
            decisions.setdefault(path.parent.name + path.suffix, set()).add((name, event["liveness"]))
    return decisions


def test_videos_are_checked_by_default_and_photos_are_not(driver_cli, presentations):
    assert summarize_decisions(driver_cli.identify_files(presentations)) == {
        "live.mp4": {("Driver", "live")},
        "print.mp4": {(None, "spoof")},
        "poster.mp4": {(None, "spoof")},
        "live.png": {("Driver", "unchecked")},
        "print.png": {("Driver", "unchecked")},
    }


def test_no_liveness_option_names_a_print(driver_cli, presentations):
    events = driver_cli.identify_files("--no-liveness", presentations / "print" / "driver_1.mp4")
    assert summarize_decisions(events) == {"print.mp4": {("Driver", "unchecked")}}


def test_liveness_option_checks_photos_and_explains_a_spoof_without_the_name(driver_cli, presentations):
    paths = [presentations / label / "driver_2.png" for label in ("live", "print")]
    stdout = driver_cli("identify", "--liveness", "--explain", *paths).stdout
    live_text, print_text = stdout.split(str(paths[1]))
    assert "known  Driver" in live_text
    assert "liveness live" in live_text
    assert "unknown: spoof" in print_text
    assert "liveness spoof, score 0.0" in print_text
    assert "Driver" not in print_text


def test_classic_profile_says_that_it_is_unchecked(cli, presentations):
    photo_path = presentations / "live" / "driver_2.png"
    assert "liveness: unchecked" in cli("identify", "--profile", "classic", "--liveness", photo_path).stderr
    result = cli("evaluate", "liveness", "--profile", "classic", presentations, expected_exit_code=2)
    assert "the classic profile has none" in result.stderr


def test_evaluation_reports_error_rates_by_attack_type(cli, presentations):
    data_directory = cli.directory / "data"
    # `screen` holds live faces, so they are attacks that are accepted.
    for label, source_label in (
        ("live", "live"),
        ("print", "print"),
        ("screen", "live"),
        ("portraits", "live"),
    ):
        (data_directory / label).mkdir(parents=True)
        (presentations / source_label / "driver_2.png").copy_into(data_directory / label)
    (data_directory / "print" / "damaged.jpg").write_text("text")
    result = cli("evaluate", "liveness", "--json", data_directory, expected_exit_code=1)
    report = json.loads(result.stdout)
    assert report["bpcer"]["rate"] == 0
    assert {label: estimate["rate"] for label, estimate in report["apcer"].items()} == {
        "print": 0,
        "screen": 1,
    }
    assert "damaged.jpg" in result.stderr
    stdout = cli("evaluate", "liveness", data_directory, expected_exit_code=1).stdout
    assert "APCER, screen: 100.0% (1 of 1 accepted; 1 person, 95% interval" in stdout


def test_evaluation_requires_a_live_directory(cli, presentations):
    stderr = cli("evaluate", "liveness", presentations / "print", expected_exit_code=2).stderr
    assert "must have one subdirectory named `live`" in stderr


def test_service_names_a_print_only_on_a_camera_that_does_not_check(driver_cli, presentations, directory):
    cameras = {
        label: {"source": str(presentations / label / "driver_1.mp4"), "loop": True}
        for label in ("live", "print")
    }
    with DefaultCommandRunner(directory) as cli:
        driver_cli.state_directory.copy(cli.state_directory)
        cli.write_config(cameras=cameras | {"unchecked": cameras["print"] | {"liveness": False}})
        collector = cli.collect_events()
        cli.start_service()

        def list_decisions():
            return {
                (event["camera"], track["person"] and track["person"]["name"], track["liveness"])
                for event in collector.filter_events("tracks")
                for track in event["tracks"]
                if track["status"]
            }

        expected_decisions = {
            ("live", "Driver", "live"),
            ("print", None, "spoof"),
            ("unchecked", "Driver", "unchecked"),
        }
        wait_until(lambda: list_decisions() >= expected_decisions)
        assert not any(name for camera, name, _ in list_decisions() if camera == "print")
