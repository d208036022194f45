"""Making the gallery follow a list, with real photos and databases."""

import json
import subprocess
import sys
from datetime import date
from unittest.mock import Mock

import pytest

from facestream.application import gallery_log, people, person_details
from facestream.application.databases import open_databases
from facestream.core.errors import InputError
from facestream.enrollment import candidates, enroller
from facestream.enrollment.sync_plan import DEFAULT_SYNC_PARAMETERS
from facestream.enrollment.uploaded_path import UploadedPath
from facestream.events import Person
from facestream.media.demo_data import get_sample_photo_path
from facestream.storage.erasure import forget_leavers
from facestream.storage.gallery import Gallery
from tests.support.site import Site
from tests.support.staff_lists import STAFF, SUBJECTS, build_row, read_cached_file, sync_rows, write_list
from tests.support.system import PROJECT_ROOT, wait_until


@pytest.fixture
def site(directory, profile, monkeypatch):
    monkeypatch.setattr(enroller, "read_enrollment_file", read_cached_file)
    return Site(directory, profile)


@pytest.fixture
def staff_site(site):
    assert sync_rows(site, STAFF) == dict.fromkeys(STAFF, "joined")
    return site


def test_next_export_in_another_format_is_the_same_list(staff_site, monkeypatch):
    site = staff_site
    site.enroll_paths(get_sample_photo_path(SUBJECTS["Gil"], 1), name="Gil")
    assert sync_rows(site, ["Fay"], "contractors/staff.csv") == {"Fay": "joined"}
    monkeypatch.setattr(enroller, "read_enrollment_file", candidates.read_enrollment_file)
    monkeypatch.setattr(candidates, "read_photo", read_photo_spy := Mock(wraps=candidates.read_photo))
    rows = [
        "Ada",
        build_row("Ben", 2, department="Sales", expires="2099-01-31"),
        build_row("Cy", name="Cyd"),
        "Ed",
    ]
    expected_changes = {"Ed": "joined", "Ben": "updated", "Cyd": "updated", "Di": "left"}
    stored_people = people.list_people(site.state_directory)
    assert sync_rows(site, rows, "week 2/export.xlsx", is_dry_run=True) == expected_changes
    assert people.list_people(site.state_directory) == stored_people
    read_photo_spy.reset_mock()
    assert sync_rows(site, rows, "week 2/export.xlsx") == expected_changes
    assert (
        read_photo_spy.call_count == 3
    )  # The new photos, and the one that confirms Cy's changed id and name.
    assert site.list_recognized_names() == ["Ada", "Ben", "Cyd", "Ed", "Fay", "Gil"]
    ben = site.find_person("005")
    assert (ben.groups, ben.expires, ben.photo_count) == (("Sales",), date(2099, 1, 31), 2)

    revision = gallery_log.get_gallery_revision(site.state_directory)
    read_photo_spy.reset_mock()
    assert sync_rows(site, rows, "week 3/export.xlsx") == {}
    assert (read_photo_spy.call_count, gallery_log.get_gallery_revision(site.state_directory)) == (
        0,
        revision,
    )
    assert sync_rows(site, [*rows, "Di"]) == {"Di": "returned"}


def test_people_from_a_plain_import_can_leave(site):
    site.enroll_paths(write_list(site, STAFF[:3], "first.csv"))
    site.enroll_paths(write_list(site, ["Di"], "joiners.csv"))
    assert sync_rows(site, ["Ada", "Ben", "Di"]) == {"Cy": "left"}
    assert sync_rows(site, ["Ada", "Ben"]) == {"Di": "left"}
    site.enroll_paths(site.directory / "first.csv")
    assert site.list_recognized_names() == ["Ada", "Ben"]


def test_person_on_two_lists_leaves_with_the_last(staff_site):
    assert sync_rows(staff_site, ["Di", "Ed", "Fay"], "guards.csv") == {"Ed": "joined", "Fay": "joined"}
    assert sync_rows(staff_site, STAFF[:3]) == {}
    assert sync_rows(staff_site, ["Ed", "Fay"], "guards.csv") == {"Di": "left"}


def test_partly_overlapping_file_needs_a_list_name(staff_site):
    rows = ["Ada", "Ben", "Ed", "Fay", "Gil"]
    with pytest.raises(InputError, match="2 of the 4 people on the list staff"):
        sync_rows(staff_site, rows, "other.csv")
    assert set(sync_rows(staff_site, rows, "other.csv", list_name="club").values()) == {"joined"}


def test_list_without_ids_follows_renames_and_leavers(site):
    sync_rows(site, STAFF, omitted_column="id")
    person_id = site.find_person("Ada").id
    rows = [build_row("Ada", name="Ada King"), build_row("Ben", photo="missing.jpg"), "Cy"]
    assert sync_rows(site, rows, "new.csv", omitted_column="id") == {"Ada King": "updated", "Di": "left"}
    assert site.find_person("Ada King").id == person_id


@pytest.mark.parametrize(
    "cells",
    [
        {"photo": "missing.jpg"},
        {"photo": get_sample_photo_path(30, 1)},
        {"photo": "https://example.org/di.jpg"},
        {"expires": "01/02/2099"},
        {"id": ""},
        {"id": "1.2E+17"},
        {"id": "typo", "photo": ""},
        {"name": "#REF!"},
        {"name": "Smith, Di", "expires": "2099-01-01"},
        {"department": "#VALUE!"},
    ],
    ids=lambda cells: "-".join(cells),
)
def test_invalid_row_is_reported_and_makes_no_leaver(staff_site, cells):
    plan = staff_site.sync_list(write_list(staff_site, ["Ada", "Ben", build_row("Di", **cells)]))
    assert ([change.person.name for change in plan.changes], len(plan.rejections)) == (["Cy"], 1)
    assert staff_site.list_recognized_names() == ["Ada", "Ben", "Di"]


@pytest.mark.parametrize(
    ("rows", "removed_length", "expected_cause"),
    [
        ([], 0, "no valid rows"),
        (["Ada", "Ben"], 0, "may be incomplete"),
        (["Ada", "Ben", "Cy"], 9, "ends in the middle of line 4"),
        (
            ["Ada", "Ben", "Cy", build_row("Di", id="#N/A", name="#REF!")],
            0,
            "line 5 has no readable id or name",
        ),
    ],
)
def test_incomplete_list_is_refused_unless_allowed(staff_site, rows, removed_length, expected_cause):
    path = write_list(staff_site, rows, "download.csv")
    path.write_text(path.read_text()[: -removed_length or None])
    with pytest.raises(InputError, match=f"{expected_cause}.*--allow-mass-leaving"):
        staff_site.sync_list(path)
    assert staff_site.list_recognized_names() == STAFF
    staff_site.sync_list(path, allow_mass_leaving=True)
    assert staff_site.list_recognized_names() == [row for row in rows if isinstance(row, str)]


@pytest.mark.parametrize(
    ("ending_count", "absent_count", "member_count", "expected"),
    [
        (50, 50, 500, False),
        (51, 0, 500, True),
        (5, 5, 20, False),
        (1, 1, 2, False),
        (1, 1, 1, True),
        (0, 0, 0, False),
    ],
)
def test_implausible_share(ending_count, absent_count, member_count, expected):
    assert DEFAULT_SYNC_PARAMETERS.is_implausible(ending_count, absent_count, member_count) == expected


def test_blank_cells_clear_only_what_the_list_gave(site):
    sync_rows(site, [build_row(key, expires="2099-01-01") for key in STAFF])
    site.edit_person("Ben", expiry_text="2001-01-01", added_groups=["First aid"])
    rows = [build_row(key, department="") for key in ("Ada", "Ben")]
    sync_rows(
        site,
        [*rows, build_row("Cy", department="#N/A", expires="#N/A"), build_row("Di", department="LAB; IT")],
    )
    assert [(person.groups, person.expires) for person in people.list_people(site.state_directory)] == [
        ((), None),
        (("First aid",), date(2001, 1, 1)),
        (("Lab",), date(2099, 1, 1)),
        (("IT", "Lab"), None),
    ]
    with Gallery(site.state_directory) as gallery:
        assert gallery.get_event_person("008") == Person("008", "Di", ("IT", "Lab"))


def test_sync_undoes_no_erasure_merge_or_photo_removal(staff_site):
    rows = [*STAFF, build_row("Ben", 2), build_row("Cy", 2, id="x", name="C.")]
    sync_rows(staff_site, rows)
    staff_site.forget_person("Ada")
    staff_site.merge_people("x", "Cy")
    people.remove_photo(
        staff_site.state_directory,
        person_details.get_person(staff_site.state_directory, "005").portrait_ids[0],
    )
    assert sync_rows(staff_site, rows) == {}
    assert staff_site.list_photo_counts() == [("Ben", 1), ("Cy", 2), ("Di", 1)]


@pytest.mark.parametrize("omitted_column", [None, "photo"])
def test_reused_id_ends_its_previous_holder_and_does_not_bring_them_back(staff_site, omitted_column):
    rows = [*STAFF[:3], build_row("Ed", id="008")]
    assert sync_rows(staff_site, rows, omitted_column=omitted_column) == {"Di": "left"}
    assert sync_rows(staff_site, rows, omitted_column=omitted_column) == {}
    assert sync_rows(staff_site, [*STAFF[:3], build_row("Di", name="Ed")]) == {}  # The file is outdated.


@pytest.mark.parametrize(
    ("label", "active_value", "inactive_value"),
    [("Status", "On leave", "T - Terminated"), ("Active", "TRUE", "FALSE"), ("Leaver?", "No", "Yes")],
)
@pytest.mark.parametrize("omitted_column", [None, "id"])
def test_inactive_status_makes_a_leaver(site, label, active_value, inactive_value, omitted_column):
    def sync_statuses(*inactive_keys):
        rows = [
            build_row(key, **{label: inactive_value if key in inactive_keys else active_value})
            for key in (*STAFF, "Ed")
        ]
        rows.append(
            build_row("Ada", expires="2001-01-01", **{label: inactive_value})
        )  # An earlier employment.
        plan = site.sync_list(write_list(site, rows, omitted_column=omitted_column))
        assert (plan.rejections, plan.notices, plan.skipped_count) == ([], [], 1)
        return site.list_recognized_names()

    assert sync_statuses("Ed") == STAFF
    assert sync_statuses("Ed", "Di") == STAFF[:3]
    assert sync_statuses("Ed") == STAFF


def test_plain_import_applies_an_inactive_status(staff_site):
    rows = [build_row("Di", status="Inactive"), build_row("Ed", status="Inactive")]
    assert staff_site.enroll_paths(write_list(staff_site, rows)) == [
        "Ed has an inactive status, and is not enrolled"
    ]
    assert staff_site.list_recognized_names() == STAFF[:3]


@pytest.mark.parametrize(("label", "value"), [("Status", "F"), ("Active", "")])
def test_unknown_status_is_reported_and_ends_no_one(staff_site, label, value):
    rows = [build_row(key, **{label: value if key == "Di" else "Active"}) for key in STAFF]
    plan = staff_site.sync_list(write_list(staff_site, rows))
    assert (plan.changes, f"read as active: {value!r};" in plan.notices[0].message) == ([], True)


def test_first_sync_names_the_unlisted_and_ends_the_inactive(site):
    for row in map(build_row, (*STAFF, "Ed")):  # As in a gallery of release 0.2.0, no one is on a list.
        site.enroll_paths(row["photo"], name=row["name"], person_id=row["id"])
    path = write_list(site, [*STAFF[:3], build_row("Di", status="Terminated")])
    assert [notice.message for notice in site.sync_list(path).notices] == [
        "Ed (009) is on no synced list, and stays recognized"
    ]
    assert site.list_recognized_names() == [*STAFF[:3], "Ed"]
    assert [person.name for person in people.list_people(site.state_directory, is_unlisted=True)] == ["Ed"]
    plan = site.sync_list(path)
    assert (plan.notices, plan.unlisted_count) == ([], 1)


def test_correctly_skipped_rows_are_not_refusals(staff_site):
    staff_site.forget_person("Di")
    rows = [*STAFF, build_row("Ed", expires="2001-01-01", photo="gone.jpg"), build_row("Fay", consent="No")]
    plan = staff_site.sync_list(write_list(staff_site, rows))
    assert (plan.changes, plan.rejections, plan.skipped_count) == ([], [], 3)
    assert "008 was forgotten" in plan.notices[0].message


@pytest.mark.parametrize(
    "cells",
    [
        {"expires": "03/04/2020"},
        {"expires": "2020-04-03", "department": "#REF!"},
        {"expires": "2020-04-03", "photo": "https://example.org/di.jpg"},
    ],
    ids=["ambiguous date", "invalid group", "invalid photo"],
)
def test_past_date_applies_despite_a_defect_in_its_row(staff_site, cells):
    assert sync_rows(staff_site, [*STAFF[:3], build_row("Di", **cells)]) == {"Di": "updated"}
    assert staff_site.find_person("Di").expires == date(2020, 4, 3)


def test_each_list_changes_only_its_own_groups(staff_site):
    guard_rows = [build_row(key, department="Vault") for key in ("Di", "Ed", "Fay")]
    sync_rows(staff_site, guard_rows, "guards.csv")
    revision = gallery_log.get_gallery_revision(staff_site.state_directory)
    assert sync_rows(staff_site, STAFF) == sync_rows(staff_site, guard_rows, "guards.csv") == {}
    assert gallery_log.get_gallery_revision(staff_site.state_directory) == revision
    assert staff_site.find_person("Di").groups == ("Lab", "Vault")
    plan = staff_site.sync_list(write_list(staff_site, guard_rows[1:], "guards.csv"))
    assert [change.description for change in plan.changes] == ["removed from Vault"]
    assert "still on staff" in plan.notices[0].message


def test_leaver_who_returns_on_another_list_loses_the_groups_of_the_first(staff_site):
    sync_rows(staff_site, STAFF[:3])
    sync_rows(staff_site, ["Di", "Ed", "Fay"], "guests.csv", omitted_column="department")
    assert staff_site.find_person("Di").groups == ()
    assert sync_rows(staff_site, ["Ed", "Fay"], "guests.csv", omitted_column="department") == {"Di": "left"}


def test_list_moves_a_merged_person_between_groups(staff_site):
    staff_site.enroll_paths(get_sample_photo_path(SUBJECTS["Di"], 2), name="Diana")
    staff_site.merge_people("Di", "Diana")
    sync_rows(staff_site, [*STAFF[:3], build_row("Di", department="Sales")])
    assert staff_site.find_person("Diana").groups == ("Sales",)


def test_past_date_of_a_merged_id_ends_the_merged_person(staff_site):
    staff_site.enroll_paths(get_sample_photo_path(SUBJECTS["Di"], 2), name="Di", person_id="manual")
    staff_site.merge_people("008", "manual")
    assert sync_rows(staff_site, [*STAFF[:3], build_row("Di", expires="2001-01-01")]) == {"Di": "left"}


def test_blank_group_column_is_refused_unless_allowed(site):
    sync_rows(site, SUBJECTS)
    rows = [build_row(key, department="") for key in SUBJECTS]
    with pytest.raises(InputError, match="7 of the 7 people on the list staff would lose all their groups"):
        sync_rows(site, rows)
    assert sync_rows(site, rows, allow_mass_leaving=True) == dict.fromkeys(SUBJECTS, "updated")


def test_long_list_does_not_replace_a_short_list_that_it_mostly_contains(site):
    sync_rows(site, ["Ada", "Ben", "Gil"], "lab.csv")
    rows = [*STAFF, "Ed", "Fay", build_row("Gil", id="x", name="Hal", photo=get_sample_photo_path(12, 1))]
    with pytest.raises(InputError, match="2 of the 3 people on the list lab"):
        sync_rows(site, rows)


def test_group_limit_covers_all_rows_of_a_person(staff_site):
    rows = [*STAFF[:3], *(build_row("Di", department=f"g{index}") for index in range(101))]
    plan = staff_site.sync_list(write_list(staff_site, rows))
    assert (plan.changes, "at most 100 groups" in plan.rejections[0].reason) == ([], True)


def test_name_without_an_uploaded_photo_does_not_match_a_manually_enrolled_namesake(site):
    site.enroll_paths(get_sample_photo_path(SUBJECTS["Ada"], 1), name="Ada")
    root = UploadedPath.create_root({"staff.csv": b"name,photo,groups\nAda,ada.jpg,Vault"})
    assert site.sync_list(root / "staff.csv").changes == []


def test_merging_a_leaver_keeps_a_manually_enrolled_person_recognized(staff_site):
    sync_rows(staff_site, STAFF[:3])
    staff_site.enroll_paths(get_sample_photo_path(SUBJECTS["Di"], 2), name="Diana")
    staff_site.merge_people("Di", "Diana")
    assert sync_rows(staff_site, STAFF[:3]) == {}
    assert "Diana" in staff_site.list_recognized_names()
    assert staff_site.find_person("Diana").groups == ()


def test_restore_keeps_groups_lists_and_later_leavers(staff_site):
    archive_path = staff_site.create_backup()
    sync_rows(staff_site, STAFF[:3])
    staff_site.restore_backup(archive_path)
    assert (staff_site.list_recognized_names(), staff_site.find_person("Ada").groups) == (STAFF[:3], ("Lab",))
    assert sync_rows(staff_site, STAFF[1:], "other.csv") == {"Ada": "left", "Di": "returned"}


def test_leaver_is_erased_with_their_group_only_after_the_cutoff(site):
    sync_rows(site, [*STAFF[:3], build_row("Di", name="Dinah Leaver", department="Closed Office")])
    sync_rows(site, STAFF[:3])
    with open_databases(site.state_directory) as databases:
        assert forget_leavers(*databases, site.find_person("008").left_time) == 0
        assert b"closed office" in site.read_state_bytes()
        assert forget_leavers(*databases, "2999") == 1
    state_bytes = site.read_state_bytes().lower()
    assert (b"closed office" in state_bytes, b"dinah leaver" in state_bytes) == (False, False)


def test_kill_at_any_write_leaves_the_old_or_the_new_gallery(staff_site):
    rows = ["Ada", build_row("Ben", 2, department="IT"), "Cy", "Ed"]
    arguments = [staff_site.state_directory, write_list(staff_site, rows)]
    command = [sys.executable, "-m", "tests.support.sync_interruption", *arguments]
    *killed_results, completed_result = json.loads(subprocess.check_output(command, cwd=PROJECT_ROOT))
    assert (len(killed_results) > 20, all(killed_results), completed_result) == (True, True, False)
    assert (staff_site.list_recognized_names(), sync_rows(staff_site, rows)) == (
        ["Ada", "Ben", "Cy", "Ed"],
        {},
    )


def test_command_confirms_the_plan_and_the_service_applies_the_retention(staff_site, cli):
    path = write_list(staff_site, STAFF[:1])
    assert "--allow-mass-leaving" in cli("enroll", path, "--sync", "--yes", expected_exit_code=1).stderr
    write_list(staff_site, STAFF[:3])
    assert "left      Di (008)" in cli("enroll", path, "--sync", input="n\n", expected_exit_code=1).stdout
    assert staff_site.list_recognized_names() == STAFF
    cli("enroll", path, "--sync", input="y\n")
    assert [person["name"] for person in cli.list_people() if person["left"]] == ["Di"]
    cli.write_config(leaver_retention_days=0)
    cli.start_service()
    wait_until(lambda: len(staff_site.list_photo_counts()) == 3, "the erasure of the leaver")


def test_command_applies_the_retention_without_a_service(staff_site, cli):
    sync_rows(staff_site, STAFF[:3])
    sync_rows(staff_site, STAFF[:2])
    cli.write_config(leaver_retention_days=0)
    path = write_list(staff_site, [*STAFF[:3], build_row("Ed", expires="2001-01-01")])
    assert "leaver_retention_days: Di (008)" in cli("enroll", path, "--sync", "--yes").stdout
    assert [name for name, _ in staff_site.list_photo_counts()] == STAFF[:3]
