"""A directory run accounts on stderr for every file that it skips."""

import json
import shutil

import pytest

from facestream.enrollment.directory_import import build_named_request, build_requests
from facestream.media.demo_data import get_sample_photo_path
from facestream.media.discovery import find_media_files, is_video
from tests.support.faces import ENROLLED_SUBJECTS

UNSUPPORTED = "skipped: not a supported photo or video suffix"


@pytest.fixture
def people_directory(directory):
    """A directory with one photo, 30 sidecar files, an unsupported photo, a hidden one and metadata."""
    person_directory = directory / "people/Ada"
    person_directory.mkdir(parents=True)
    shutil.copy(get_sample_photo_path(ENROLLED_SUBJECTS["Ada"], 1), person_directory / "1.pgm")
    sidecar_names = [f"{index:02}.json" for index in range(30)]
    for name in (*sidecar_names, "raw.cr2", ".old.jpg", "._1.pgm", ".DS_Store", "Thumbs.db"):
        (person_directory / name).touch()
    return person_directory.parent


def build_expected_lines(people_directory):
    listed_names = ["raw.cr2", *(f"{index:02}.json" for index in range(9))]
    return [
        *(f"{people_directory}/Ada/{name}: {UNSUPPORTED}" for name in listed_names),
        f"21 more files (21 .json): {UNSUPPORTED}",
        f"{people_directory}/Ada/.old.jpg: skipped: hidden",
        "3 files: skipped: operating-system metadata",
    ]


def list_notice_lines(items):
    return [f"{item.source}: {item.message}" for item in items if hasattr(item, "message")]


def test_identify_reports_skipped_files_on_stderr_only(cli, people_directory):
    result = cli("identify", "--json", people_directory)
    assert [json.loads(line)["type"] for line in result.stdout.splitlines()] == ["left"]
    assert result.stderr.splitlines() == build_expected_lines(people_directory)


def test_enroll_reports_the_skipped_files_of_a_csv_photo_directory(cli, people_directory):
    csv_path = people_directory / "staff.csv"
    csv_path.write_text("name,photo,Location\nAda,Ada,HR\n")
    result = cli("enroll", csv_path)
    assert "added 1 photo" in result.stdout
    assert result.stderr.splitlines() == [
        f"{csv_path}: unused columns: Location",
        *build_expected_lines(people_directory),
    ]


def test_every_directory_layout_reports_skipped_files(people_directory):
    for items in (
        build_requests([people_directory]),
        build_requests([people_directory / "Ada"]),
        build_named_request("Ada", None, [people_directory]),
    ):
        assert list_notice_lines(items) == build_expected_lines(people_directory)


def test_directory_without_media_reports_its_files_and_link_cycles(directory):
    (directory / "Ada").mkdir()
    (directory / "Ada/export.xyz").touch()
    (directory / "Ada/loop").symlink_to(directory / "Ada")
    assert list_notice_lines(build_requests([directory])) == [
        f"{directory}/Ada/export.xyz: {UNSUPPORTED}",
        f"{directory}/Ada/loop: skipped: a link to a directory that contains it",
    ]


def test_train_reports_videos_unlabeled_photos_and_photos_without_a_face(cli, people_directory):
    (people_directory / "Ada/clip.dav").touch()
    (people_directory / "group.jpg").touch()
    (people_directory / "Ada/blank.pgm").write_bytes(b"P5 64 64 255 " + bytes(64 * 64))
    result = cli("train", people_directory, "--out", cli.directory / "model.npz", expected_exit_code=2)
    assert set(result.stderr.splitlines()) >= {
        *build_expected_lines(people_directory),
        f"{people_directory}/Ada/clip.dav: skipped: a video, where only photos are used",
        f"{people_directory}/group.jpg: skipped: not in a person's subdirectory",
        f"{people_directory}/Ada/blank.pgm: skipped: no usable face",
    }


@pytest.mark.parametrize(
    "suffix", [".dav", ".DAV", ".264", ".265", ".h264", ".avc", ".hevc", ".m2ts", ".asf"]
)
def test_recorder_export_is_listed_as_a_video(directory, suffix):
    (directory / f"ch01{suffix}").touch()
    assert list(map(is_video, find_media_files(directory))) == [True]
