import json
import shutil
import sqlite3
from contextlib import closing

import av
import cv2

from facestream.media.demo_data import FRAME_RATE, compose_frame, get_sample_photo_path, write_clip
from tests.support.events import list_names
from tests.support.faces import (
    ENROLLED_SUBJECTS,
    IMPOSTOR_SUBJECT,
    create_people_directory,
    get_carphone_path,
    load_face_image,
)
from tests.support.system import read_directory_bytes

ADA_PROBE_PATH = get_sample_photo_path(ENROLLED_SUBJECTS["Ada"], 10)


def execute_gallery_sql(cli, sql):
    with closing(sqlite3.connect(cli.state_directory / "gallery.db")) as connection, connection:
        return connection.execute(sql).fetchall()


def test_person_enrolled_from_a_video_is_identified_in_one_of_its_frames(cli):
    assert "added 5 photos" in cli("enroll", "--name", "Driver", get_carphone_path()).stdout
    frame_path = cli.directory / "frame.png"
    with av.open(str(get_carphone_path())) as container:
        list(container.decode(video=0))[63].to_image().save(frame_path)
    assert list_names(cli.identify_files(frame_path)) == ["Driver"]


def test_csv_import_enrolls_valid_rows_and_reports_rejected_photos(cli, directory):
    shutil.copy(get_sample_photo_path(2, 1), directory / "ada.pgm")
    cv2.imwrite(str(directory / "blank.png"), compose_frame([]))
    csv_path = directory / "staff.csv"
    csv_path.write_text(
        "id;name;photo;consent\ne1;=Ada;ada.pgm;form 7\ne2;Ben;blank.png;\ne3;Cy;missing.jpg;"
    )
    result = cli("enroll", csv_path, "--expires", "31 Dec 2099", expected_exit_code=1)
    assert result.stderr == (
        f"{directory}/blank.png: no face found\n{directory}/missing.jpg: no such file or directory\n"
    )
    expected_details = {"id": "e1", "name": "=Ada", "consent": "form 7", "expires": "2099-12-31"}
    assert cli.list_people() == [
        expected_details
        | {"photos": 1, "least_score": 0.0, "consent_declined": False, "groups": [], "left": None}
    ]


def test_duplicate_person_is_merged_renamed_and_logged(enrolled_cli):
    # Lossless copies of Ada's photos have new digests but equal templates, so the two records always tie.
    # With different photos, whether one record leads by enough depends on the CPU's inference precision.
    photo_paths = [enrolled_cli.directory / f"{photo_number}.png" for photo_number in (1, 2, 3)]
    for photo_number, path in enumerate(photo_paths, 1):
        cv2.imwrite(str(path), load_face_image(ENROLLED_SUBJECTS["Ada"], photo_number))
    enrolled_cli("enroll", "--name", "A. Again", "--id", "duplicate", *photo_paths)
    (event,) = enrolled_cli.identify_files("--explain", ADA_PROBE_PATH)
    assert list_names([event]) == ["unknown"]
    assert event["explanation"]["why"] == "two enrolled people fit about equally"
    (pair,) = json.loads(enrolled_cli("evaluate", "gallery", "--json").stdout)["pairs"]
    assert ({pair["first"]["name"], pair["second"]["name"]}, pair["duplicate"]) == ({"Ada", "A. Again"}, True)

    enrolled_cli("people", "merge", "duplicate", "ada", input="n\n", expected_exit_code=1)
    enrolled_cli("people", "merge", "duplicate", "ada", "--yes")
    enrolled_cli("people", "rename", "Ada", "Ada/L.")
    photo_counts = [(person["name"], person["photos"]) for person in enrolled_cli.list_people()]
    assert photo_counts == [("Ada/L.", 6), ("Ben", 3), ("Zoë Ng", 3)]
    assert list_names(enrolled_cli.identify_files(ADA_PROBE_PATH)) == ["Ada/L."]
    change_log = enrolled_cli("people", "log").stdout
    assert [line.split()[1] for line in change_log.splitlines()[-3:]] == ["enrolled", "merged", "renamed"]
    assert "Ada" not in change_log
    result = enrolled_cli("people", "forget", "Nobody", "--yes", expected_exit_code=1)
    assert "no one is enrolled with" in result.stderr


def test_merge_keeps_the_earlier_expiry_unless_an_option_overrides_it(enrolled_cli):
    execute_gallery_sql(enrolled_cli, "UPDATE people SET expires = '2020-01-01' WHERE name = 'Ada'")
    assert "`--expires never`" in enrolled_cli("people", "merge", "Ada", "Ben", "--yes").stderr
    assert [person["expires"] for person in enrolled_cli.list_people()] == ["2020-01-01", None]
    enrolled_cli("people", "merge", "Ben", "Zoë Ng", "--expires", "never", "--yes")
    assert [person["expires"] for person in enrolled_cli.list_people()] == [None]


def test_expired_person_is_not_identified_and_can_be_erased(enrolled_cli):
    execute_gallery_sql(enrolled_cli, "UPDATE people SET expires = '2020-01-01' WHERE name = 'Ada'")
    assert list_names(enrolled_cli.identify_files(ADA_PROBE_PATH)) == ["unknown"]
    assert "expired" in enrolled_cli("people", "list").stdout
    enrolled_cli("people", "forget", "--expired", "--yes")
    assert [person["name"] for person in enrolled_cli.list_people()] == ["Ben", "Zoë Ng"]


def test_all_people_are_identified_after_a_profile_change(cli):
    cli("--profile", "classic", "enroll", create_people_directory(cli.directory / "staff", ENROLLED_SUBJECTS))
    probe_paths = [get_sample_photo_path(subject, 10) for subject in ENROLLED_SUBJECTS.values()]
    assert list_names(cli.identify_files(*probe_paths)) == list(ENROLLED_SUBJECTS)


def test_gallery_with_a_newer_schema_version_is_rejected(enrolled_cli):
    execute_gallery_sql(enrolled_cli, "PRAGMA user_version = 99")
    assert "only a newer facestream" in enrolled_cli("people", "list", expected_exit_code=2).stderr


def test_gallery_changes_apply_to_a_live_track_and_erasure_removes_all_stored_bytes(enrolled_cli):
    frame = compose_frame([(load_face_image(IMPOSTOR_SUBJECT), 320, 180)])
    clip_path = write_clip(enrolled_cli.directory / "static.mp4", [frame] * 4 * FRAME_RATE)
    enrolled_cli.write_config(cameras={"desk": {"source": str(clip_path), "loop": True}})
    collector = enrolled_cli.collect_events()
    enrolled_cli.start_service()
    collector.wait_for_events("identified", status="unknown")
    photo_path = get_sample_photo_path(IMPOSTOR_SUBJECT, 8)
    enrolled_cli("enroll", "--name", "Quentin Xylander", "--consent", "signed on form Q77", photo_path)
    collector.wait_for_events("identified", name="Quentin Xylander")
    enrolled_cli("people", "rename", "Quentin Xylander", "Quentin Zylander")
    ((portrait, template),) = execute_gallery_sql(
        enrolled_cli,
        "SELECT portrait, packed FROM photos JOIN coordinates ON photo = id ORDER BY id DESC LIMIT 1",
    )
    fragments = [b"ylander", b"form Q77", portrait[2000:2032], portrait[-300:-268], template[40:72]]

    def find_stored_fragments():
        stored_bytes = read_directory_bytes(enrolled_cli.state_directory)
        return [fragment for fragment in fragments if fragment in stored_bytes]

    assert find_stored_fragments() == fragments
    assert "known  Quentin" in enrolled_cli("history").stdout
    start_index = collector.get_next_index()
    enrolled_cli("people", "forget", "Quentin Zylander", "--yes")
    assert find_stored_fragments() == []
    collector.wait_for_events("identified", status="unknown", start_index=start_index)
    assert "known  Quentin" not in enrolled_cli("history").stdout
    assert find_stored_fragments() == []


def test_reimporting_a_large_csv_file_prints_only_the_changes(cli):
    rows = [f"{subject},Person {subject},{get_sample_photo_path(subject, 2)}," for subject in range(2, 24)]
    csv_path = cli.directory / "staff.csv"
    csv_path.write_text("\n".join(["id,name,photo,expires", *rows]))
    assert "22 people enrolled or updated" in cli("enroll", csv_path).stderr
    csv_path.write_text(csv_path.read_text() + "2099-01-01")
    result = cli("enroll", csv_path)
    assert result.stdout == "Person 23 (23): last day 2099-01-01\n"
    assert result.stderr == "1 person enrolled or updated; 21 unchanged; 0 refused\n"


def test_record_is_edited_and_one_photo_is_removed(enrolled_cli):
    cli = enrolled_cli
    cli(
        "people",
        "edit",
        "Ada",
        "--group",
        "Lab",
        "--group",
        "IT",
        "--expires",
        "2099-01-01",
        "--consent",
        "form",
    )
    result = cli("people", "edit", "Ada", "--name", "ben", "--remove-group", "lab", "--add-group", "Night")
    assert "renamed from Ada, added to Night, removed from Lab" in result.stdout
    assert "also the name of" in result.stderr
    (person,) = json.loads(cli("people", "list", "--json", "--group", "it").stdout)
    assert (person["groups"], person["expires"], person["consent"]) == (["IT", "Night"], "2099-01-01", "form")
    photo_id, *other_ids = json.loads(cli("people", "show", person["id"], "--json").stdout)["portraits"]
    cli("people", "remove-photo", "Zoë Ng", photo_id, "--yes", expected_exit_code=1)
    cli("people", "remove-photo", person["id"], photo_id, "--yes")
    assert json.loads(cli("people", "show", person["id"], "--json").stdout)["portraits"] == other_ids


def test_leaver_date_is_in_the_site_time_zone(enrolled_cli):
    execute_gallery_sql(
        enrolled_cli, "UPDATE people SET left_time = '2027-01-07T11:00:00Z' WHERE name = 'Ada'"
    )
    for time_zone, expected_date in {"Pacific/Kiritimati": "2027-01-08", "Etc/GMT+12": "2027-01-06"}.items():
        enrolled_cli.write_config(time_zone=time_zone)
        assert f"Ada  (left {expected_date})" in enrolled_cli("people", "list").stdout
