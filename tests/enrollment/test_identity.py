"""Repeated imports neither duplicate a person nor undo an erasure, a rename, a merge or declined consent."""

import hashlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import cv2
import pytest

from facestream.media.demo_data import compose_frame, get_sample_photo_path
from facestream.storage.gallery import Gallery
from tests.support.faces import create_people_directory, load_face_image
from tests.support.site import Site

ADA_PATH, SECOND_ADA_PATH, BEN_PATH = (get_sample_photo_path(*sample) for sample in [(2, 1), (2, 2), (5, 1)])
CHANGED_IDS = [("00123", "123"), ("E77", "e77"), ("1042", "1042.0")]

DOWNGRADE_TO_FORMAT_1_SQL = """
    DROP TABLE group_members; DROP TABLE list_members; DROP INDEX people_by_left_time;
    ALTER TABLE people DROP COLUMN left_time; DROP INDEX photos_by_quality;
    DROP TABLE former_values; DROP TABLE unverified_portraits; DROP TABLE tombstones;
    DROP TABLE tombstone_keys; DROP INDEX changes_by_target; DROP INDEX photos_by_digest;
    ALTER TABLE photos DROP COLUMN is_primary; ALTER TABLE people DROP COLUMN consent_declined;
    DROP INDEX changes_by_operation; ALTER TABLE changes DROP COLUMN operation;
    ALTER TABLE changes DROP COLUMN actor; ALTER TABLE changes DROP COLUMN details;
    DROP TABLE group_renames;
    PRAGMA user_version = 1;
"""


@pytest.fixture
def site(directory, profile):
    return Site(directory, profile)


@pytest.fixture
def people_directory(site):
    """An imported directory with one photo each of Ada and Ben."""
    path = create_people_directory(site.directory / "people", {"Ada": 2, "Ben": 5}, (1,))
    assert site.enroll_paths(path) == []
    return path


def test_directory_import_skips_a_forgotten_person_without_bring_back(cli, site, people_directory):
    site.forget_person("Ada")
    assert b"Ada" not in site.read_state_bytes()
    assert hashlib.sha256(ADA_PATH.read_bytes()).digest() not in site.read_state_bytes()
    shutil.copy(SECOND_ADA_PATH, people_directory / "Ada")
    create_people_directory(people_directory, {"Cy": 6}, (1,))
    assert "Ada was forgotten" in cli("enroll", people_directory, expected_exit_code=1).stderr
    assert site.list_photo_counts() == [("Ben", 1), ("Cy", 1)]
    assert (
        site.enroll_paths(people_directory, allow_forgotten=True) == site.enroll_paths(people_directory) == []
    )
    assert site.list_photo_counts() == [("Ada", 2), ("Ben", 1), ("Cy", 1)]


@pytest.mark.usefixtures("people_directory")
@pytest.mark.parametrize(
    "lines", [("name,photo", f"A. L.,{ADA_PATH}"), ("id,name,photo", f"9,Ada,{ADA_PATH}")]
)
def test_csv_import_skips_a_forgotten_file(site, lines):
    site.forget_person("Ada")
    (reason,) = site.import_csv(*lines)
    assert "was forgotten" in reason
    assert site.list_photo_counts() == [("Ben", 1)]


@pytest.mark.parametrize(("stored_id", "changed_id"), CHANGED_IDS)
def test_id_changed_by_a_spreadsheet_denotes_the_same_person(site, stored_id, changed_id):
    site.import_csv("id,name,photo", f"{stored_id},Ada,{ADA_PATH}")
    assert site.import_csv("id,name,photo", f"{changed_id},Ada King,{SECOND_ADA_PATH}") == []
    assert site.import_csv("id,name,expires", f"{changed_id},Ada King,2099-01-01") == []
    assert site.list_photo_counts() == [("Ada King", 2)]
    assert site.find_person(stored_id).expires == date(2099, 1, 1)
    site.forget_person(stored_id)
    (reason,) = site.import_csv("id,name,photo", f"{changed_id},Ada,{get_sample_photo_path(2, 3)}")
    assert reason == f"{stored_id} was forgotten; delete the row, or specify --bring-back"


def test_different_people_may_have_equivalent_ids(site):
    assert site.import_csv("id,name,photo", f"007,Ada,{ADA_PATH}", f"7,Ben,{BEN_PATH}") == []
    assert (site.find_person("007").name, site.find_person("7").name) == ("Ada", "Ben")


@pytest.mark.parametrize("is_ben_enrolled_first", [True, False])
def test_group_photo_of_a_forgotten_person_still_enrolls_another(site, is_ben_enrolled_first):
    path = create_people_directory(site.directory / "people", {"Ada": 2, "Ben": 5}, (1,))
    frame = compose_frame([(load_face_image(subject), x, 180) for subject, x in [(5, 110), (2, 530)]])
    for name in ("Ada", "Ben"):
        cv2.imwrite(str(path / name / "group.png"), frame)
    for name in ("Ada", "Ben") if is_ben_enrolled_first else ("Ada",):
        assert site.enroll_paths(path / name, name=name) == []
    with Gallery(site.state_directory) as gallery, gallery.begin_transaction() as connection:
        connection.execute("UPDATE photos SET is_primary = 1")  # As the migration from format 1 does.
    site.forget_person("Ada")
    assert set(site.enroll_paths(path)) == {"Ada was forgotten; delete their files, or specify --bring-back"}
    assert site.list_photo_counts() == [("Ben", 2)]


def test_directory_import_keeps_a_rename_and_adds_new_photos(site, people_directory):
    site.rename_person("Ada", "Ada King")
    site.rename_person("Ben", "Ada")
    shutil.copy(SECOND_ADA_PATH, people_directory / "Ada")
    assert site.enroll_paths(people_directory) == []
    assert site.list_photo_counts() == [("Ada", 1), ("Ada King", 2)]


def test_directory_import_keeps_a_merge_and_its_erasure(site, people_directory):
    site.enroll_paths(create_people_directory(people_directory, {"A. L.": 2}, (2,)))
    site.merge_people("A. L.", "Ada")
    assert site.enroll_paths(people_directory) == []
    assert site.list_photo_counts() == [("Ada", 2), ("Ben", 1)]
    site.forget_person("Ada")
    assert len(site.enroll_paths(people_directory)) == 2
    assert site.list_photo_counts() == [("Ben", 1)]


@pytest.mark.usefixtures("people_directory")
def test_enrolled_file_under_a_new_id_updates_only_a_person_with_the_same_name(site):
    header = "id,name,photo,expires"
    (reason,) = site.import_csv(header, f"1,Ada,{ADA_PATH},2001-01-01", f"2,Cy,{BEN_PATH},2001-01-01")
    assert "already enrolled as Ben" in reason
    assert site.list_recognized_names() == ["Ben"]
    assert "specify a new expiry date" in site.import_csv(header, f"3,Ada,{ADA_PATH},")[0]
    assert site.list_photo_counts() == [("Ada", 1), ("Ben", 1)]


def test_concurrent_imports_create_no_duplicate(site, monkeypatch):
    barrier, enroll_person = threading.Barrier(2), Gallery.enroll_person

    def wait_then_enroll_person(*arguments):
        """Delay the write until the other import is about to write too, unless a lock prevents that."""
        try:
            barrier.wait(timeout=1)
        except threading.BrokenBarrierError:
            barrier.abort()
        enroll_person(*arguments)

    monkeypatch.setattr(Gallery, "enroll_person", wait_then_enroll_person)
    path = create_people_directory(site.directory / "people", {"Ada": 2, "Ben": 5}, (1,))
    with ThreadPoolExecutor(2) as executor:
        assert list(executor.map(site.enroll_paths, [path, path])) == [[], []]
    assert site.list_photo_counts() == [("Ada", 1), ("Ben", 1)]


def test_declined_consent_prevents_enrollment(site):
    reasons = site.import_csv("name,photo,consent", f"Ada,{ADA_PATH},FALSE", f"Ben,{BEN_PATH},Yes")
    reasons += site.enroll_paths(ADA_PATH, name="Ada", consent="No")
    assert reasons == ["Ada has declined consent, and is not enrolled"] * 2
    assert site.list_photo_counts() == [("Ben", 1)]


@pytest.mark.parametrize(
    "lines", [("id,name,consent", "1,Ada,No"), ("name,photo,consent", "Ada,gone.jpg,No")]
)
def test_declined_consent_suspends_recognition_until_it_is_given_again(site, lines):
    site.enroll_paths(ADA_PATH, name="Ada", person_id="1", expires="2099-01-01")
    assert site.import_csv(*lines) == []
    site.enroll_paths(SECOND_ADA_PATH, name="Ada")
    assert (site.list_recognized_names(), site.list_photo_counts()) == ([], [("Ada", 1)])
    assert site.import_csv("id,name,consent", "1,Ada,Yes") == []
    assert (site.list_recognized_names(), site.find_person("1").expires) == (["Ada"], date(2099, 1, 1))


@pytest.mark.parametrize("refusal", [("consent", "No"), ("opt out", "Yes")])
@pytest.mark.parametrize("is_restored", [False, True])
def test_outdated_consent_note_does_not_end_a_refusal(site, refusal, is_restored):
    site.enroll_paths(ADA_PATH, name="Ada", person_id="1")
    archive_path = site.create_backup()
    for column, cell in [("consent", "Yes"), ("consent", "form 2"), refusal]:
        assert site.import_csv(f"id,name,{column}", f"1,Ada,{cell}") == []
    if is_restored:
        site.restore_backup(archive_path)
    reasons = site.import_csv("id,name,consent,expires", "1,Ada,YES,2099-01-01")
    reasons += site.enroll_paths(SECOND_ADA_PATH, name="Ada", consent="form 2")
    assert ["declined consent after the note" in reason for reason in reasons] == [True, True]
    assert (site.list_recognized_names(), site.list_photo_counts()) == ([], [("Ada", 1)])
    assert site.find_person("1").expires == date(2099, 1, 1)
    assert site.import_csv("id,name,consent", "1,Ada,form 3") == []
    assert site.list_recognized_names() == ["Ada"]


def test_outdated_consent_note_does_not_end_a_merged_refusal_without_bring_back(site):
    site.import_csv("id,name,photo,consent", f"1,Ada,{ADA_PATH},Yes", f"2,A. L.,{SECOND_ADA_PATH},")
    site.import_csv("id,name,consent", "2,A. L.,No")
    site.merge_people("2", "1")
    for allow_forgotten, expected_names in [(False, []), (True, ["Ada"])]:
        site.import_csv("id,name,consent", "1,Ada,Yes", allow_forgotten=allow_forgotten)
        assert site.list_recognized_names() == expected_names


@pytest.mark.usefixtures("people_directory")
def test_row_with_the_photo_of_a_renamed_person_needs_their_former_name(site):
    site.rename_person("Ada", "Ada King")
    (reason,) = site.import_csv("name,photo,expires", f"Cy,{ADA_PATH},2001-01-01")
    assert "already enrolled as Ada King" in reason
    assert site.list_recognized_names() == ["Ada King", "Ben"]
    assert site.import_csv("name,photo,expires", f"Ada,{ADA_PATH},2001-01-01") == []
    assert site.list_recognized_names() == ["Ben"]


def test_rename_in_a_format_1_gallery_is_kept(site, people_directory):
    site.rename_person("Ada", "Ada King")
    with Gallery(site.state_directory) as gallery:
        gallery.connection.executescript(DOWNGRADE_TO_FORMAT_1_SQL)
    assert site.enroll_paths(people_directory) == []
    assert site.list_photo_counts() == [("Ada King", 1), ("Ben", 1)]


def test_declined_consent_of_a_merged_id_overrides_a_later_row(site):
    rows = [f"2,A. L.,{SECOND_ADA_PATH}", f"1,Ada,{ADA_PATH}"]
    site.import_csv("id,name,photo", *rows)
    site.merge_people("2", "1")
    site.import_csv("id,name,photo,consent", f"{rows[0]},No", f"{rows[1]},Yes")
    assert site.list_recognized_names() == []


def test_list_of_ids_and_names_renames_but_list_with_expiry_dates_does_not(site):
    site.enroll_paths(ADA_PATH, name="Ada", person_id="1")
    assert site.import_csv("id,name", "1,Ada King") == []
    assert "1 is enrolled as Ada King" in site.import_csv("id,name,expires", "1,Ben,2001-01-01")[0]
    assert site.enroll_paths(ADA_PATH, name="Ada") == []
    assert site.list_recognized_names() == ["Ada King"]
