"""The report commands, on a stored history and without a service."""

import csv
import json
import time
import zipfile
from datetime import date, datetime

import pytest
from python_calamine import CalamineWorkbook

from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord
from tests.support.visits import store_visit

FORMULA_NAME = "=1+1"
PAST_TIME_S = datetime.fromisoformat("2026-06-01T23:30+05:45").timestamp()


@pytest.fixture
def site_cli(cli):
    cli.write_config(time_zone="Asia/Kathmandu")
    with Gallery(cli.state_directory) as gallery:
        gallery.enroll_person(PersonRecord("007", FORMULA_NAME, groups=("https://lab.example",)), [], "model")
        gallery.enroll_person(PersonRecord("z", "Zoë Ng"), [], "model")
    return cli


def test_attendance_exports_local_times_and_keeps_text_as_text(site_cli):
    store_visit(site_cli.state_directory, FORMULA_NAME, "door", PAST_TIME_S, PAST_TIME_S + 3600)
    store_visit(site_cli.state_directory, "Zoë Ng", "door", PAST_TIME_S, PAST_TIME_S + 60)
    arguments = ("attendance", "--from", "2026-06-01", "--to", "2026-06-02")
    rows = csv.DictReader(site_cli(*arguments, "--csv").stdout.splitlines())
    assert [(row["name"], row["first_seen"], row["last_seen"]) for row in rows] == [
        ("'=1+1", "2026-06-01 23:30:00", "2026-06-01 23:59:59"),
        ("Zoë Ng", "2026-06-01 23:30:00", "2026-06-01 23:31:00"),
        ("'=1+1", "2026-06-02 00:00:00", "2026-06-02 00:30:00"),
    ]
    path = site_cli.directory / "attendance.xlsx"
    site_cli(*arguments, "--group", "https://lab.example", "--xlsx", path)
    _, first_row, _ = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    assert first_row[:5] == [
        date(2026, 6, 1),
        "007",
        FORMULA_NAME,
        "https://lab.example",
        datetime(2026, 6, 1, 23, 30),
    ]
    with zipfile.ZipFile(path) as archive:
        worksheet_xml = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in worksheet_xml
    assert b"hyperlink" not in worksheet_xml
    assert "23:31:00  door  with =1+1" in site_cli("timeline", "Zoë Ng", "--date", "2026-06-01").stdout
    assert site_cli("visits", "--date", "2026-06-01").stdout.split()[-4:] == ["23:00", "2", "0", "##"]


def test_track_left_open_by_a_crash_is_not_in_view(site_cli):
    store_visit(site_cli.state_directory, "Zoë Ng", "door", PAST_TIME_S)
    assert "No one was seen" in site_cli("attendance").stderr
    assert "23:30:00 to 23:30:00  Zoë Ng (z)\n" in site_cli("attendance", "--to", "2026-06-01").stdout


def test_presence_omits_only_people_who_passed_an_exit_camera(site_cli):
    reset = time.strftime("%H:%M", time.gmtime(time.time() - 3600))
    for name, camera, age_s in (
        (FORMULA_NAME, "door", 90),
        ("Zoë Ng", "door", 60),
        (FORMULA_NAME, "yard", 30),
    ):
        store_visit(site_cli.state_directory, name, camera, time.time() - age_s, time.time() - age_s + 5)
    site_cli.write_config(time_zone="UTC", presence={"reset": reset})
    output = site_cli("presence").stdout
    assert "what the cameras saw" in output
    assert "No camera is marked" in output
    assert "Seen, with no entry recorded (2)" in output
    site_cli.write_config(
        time_zone="UTC", presence={"reset": reset, "entry": "door", "exit": ["yard", "gtae"]}
    )
    report = json.loads(site_cli("presence", "--json").stdout)
    assert [(row["person"]["id"], row["status"]) for row in report["rows"]] == [("z", "in")]
    assert "gtae, which does not exist" in report["notices"][-1]
    assert "Left (1)\n[ ] =1+1" in site_cli("presence", "--all").stdout


def test_invalid_arguments_and_settings_are_rejected(site_cli):
    for options, expected_exit_code, expected_message in [
        ("--from 2026-06-02 --to 2026-06-01", 1, "must not be later than"),
        ("--from 2020-01-01", 1, "the limit is 366"),
        ("--to 9999-12-31", 1, "is not between"),
        ("--group Lba", 1, "no one is in the group Lba"),
        ("--to 1/6/2026", 2, "is not a date"),
    ]:
        result = site_cli("attendance", *options.split(), expected_exit_code=expected_exit_code)
        assert expected_message in result.stderr
    for presence, expected_message in [
        ({"entry": "door", "exit": "door"}, "both entry and exit"),
        ({"reset": "24:00"}, "is not a time of day"),
    ]:
        site_cli.write_config(presence=presence)
        assert expected_message in site_cli("presence", expected_exit_code=2).stderr
