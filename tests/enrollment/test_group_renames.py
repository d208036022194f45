"""A rule's excluded group, after a list has renamed or emptied it."""

import pytest

from facestream.application import rules
from facestream.enrollment import enroller
from tests.support.simulated_hub import SimulatedHub
from tests.support.site import Site
from tests.support.staff_lists import STAFF, build_row, read_cached_file, sync_rows, write_list


def apply_list(site, groups_cells, is_synced):
    """Apply a list in which each of `STAFF` has one of the space-separated `groups_cells`."""
    rows = [build_row(name, department=cell) for name, cell in zip(STAFF, groups_cells.split(), strict=True)]
    if is_synced:
        sync_rows(site, rows)
    else:
        site.enroll_paths(write_list(site, rows))


@pytest.mark.parametrize("is_synced", [True, False])
@pytest.mark.parametrize(
    ("lists", "expected_names"),
    [
        (["Visitors Lab Lab Lab", "Guests Lab Lab Lab", "Guests Guests Lab Lab"], ["Cy", "Di"]),
        (["Visitors Lab Lab Lab", "Guests Lab Lab Lab", "External Lab Lab Lab"], ["Ben", "Cy", "Di"]),
        (["Visitors Visitors Lab Lab", "Guests Trainees Lab Lab"], ["Cy", "Di"]),
        (["Visitors;Lab Lab Lab Lab", "Guests;Labs Labs Labs Labs"], ["Ben", "Cy", "Di"]),
        (["Visitors Lab Lab Lab", "Lab Sales Lab Lab"], STAFF),
        (["Visitors Lab Lab Lab", "Sales Lab Lab Lab", "Sales Visitors Lab Lab"], ["Ada", "Cy", "Di"]),
    ],
    ids=["renamed", "renamed_twice", "split", "two_renamed", "emptied", "name_used_again"],
)
def test_exclusion_follows_a_renamed_group(directory, profile, monkeypatch, is_synced, lists, expected_names):
    monkeypatch.setattr(enroller, "read_enrollment_file", read_cached_file)
    site = Site(directory, profile)
    apply_list(site, lists[0], is_synced)
    rule = {"exclude_groups": "Visitors", "outputs": "relay"}
    with SimulatedHub(site.state_directory, rules={"door": rule}) as hub:
        for groups_cells in lists[1:]:
            apply_list(site, groups_cells, is_synced)
        for name in STAFF:
            hub.publish_visit(name, build_row(name)["id"])
        alerts = hub.search_events(event_type="alert")
        assert [alert.track for alert in alerts if alert.actionable] == expected_names
        warnings = rules.list_rules(hub.settings)[0].warnings
        assert any("a list renamed it" in warning for warning in warnings) == ("Ada" not in expected_names)
