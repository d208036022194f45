"""The History page and the arrival feed, on stored visits."""

import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from facestream.events import Appeared, Explanation, Identified, Left, Person, timestamp
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from tests.gateway.dashboard.actions import click_button, export_csv_rows, sign_in
from tests.support.visits import store_visits

OLD_VISIT_COUNT = 70
# Its UTC offset is not a whole number of hours, and it has no daylight saving time.
BROWSER_TIME_ZONE = "Asia/Kathmandu"
SITE_TIME_ZONE = "Pacific/Chatham"


@pytest.fixture(scope="module")
def service_settings(module_cli):
    """Stores old visits by Zoë Ng at `yard`, and one recent visit on each other camera."""
    state_directory = module_cli.state_directory
    store_visits(state_directory, *[("Zoë Ng", "yard", 3)] * OLD_VISIT_COUNT)
    with Gallery(state_directory) as gallery, EventStore(state_directory) as event_store:
        visits = {"door": ("Ada", "live"), "gate": (None, "spoof"), "hall": (None, "live")}
        for camera, (name, liveness) in visits.items():
            fields = {
                "time": timestamp(time.time()),
                "camera": camera,
                "track": camera,
                "box": (1, 2, 30, 40),
            }
            decision = {
                "status": "known" if name else "unknown",
                "person": name and Person(gallery.find_person(name).id, name),
                "score": 0.7,
                "liveness": liveness,
                "explanation": Explanation("the stored reason", 0.8, 5, 0.5),
            }
            event_store.append_events(
                [Appeared(**fields), Identified(**fields, **decision), Left(**fields, **decision)]
            )
    return {"time_zone": SITE_TIME_ZONE}


def test_spoof_is_marked_in_the_feed_and_has_a_history_filter(page, api):
    sign_in(page, api)
    expect(page.locator(".feed li", has_text="gate")).to_contain_text("Photo or screen")
    expect(page.locator(".feed li", has_text="hall")).to_contain_text("Unknown person")
    sign_in(page, api, "History").get_by_role("combobox", name="Show").select_option("Spoof attempts")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody .badge")).to_have_text("Spoof")
    assert [row["camera"] for row in export_csv_rows(page)] == ["gate"]


def test_correction_reaches_other_screens_and_leaves_the_known_filter(create_page, api):
    wall_page, history_page = sign_in(create_page(), api), sign_in(create_page(), api, "History")
    history_page.get_by_role("combobox", name="Show").select_option("Known people")
    history_page.get_by_role("button", name="Ada").click()
    expect(wall_page.locator(".feed li", has_text="door")).to_contain_text("Known")
    click_button(history_page, "Not this person")
    click_button(history_page, "Mark as wrong")
    expect(wall_page.locator(".feed li", has_text="door")).to_contain_text("Not Ada")
    expect(history_page.locator("tbody tr").first).to_contain_text("Zoë Ng")
    history_page.get_by_role("combobox", name="Show").select_option("Corrected visits")
    history_page.get_by_role("combobox", name="Camera").select_option("door")
    expect(history_page.locator("tbody .badge")).to_have_text(["Corrected"])
    (row,) = export_csv_rows(history_page)
    assert (row["status"], row["name"]) == ("corrected", "")


def test_list_keeps_its_position_after_a_correction(page, api):
    sign_in(page, api, "History")
    click_button(page, "Show more")
    row = page.locator("tbody tr").nth(OLD_VISIT_COUNT - 10)
    row.click()
    scroll_offset = page.evaluate("scrollY")
    click_button(page, "Not this person")
    click_button(page, "Mark as wrong")
    expect(row).to_contain_text("Not Zoë Ng")
    assert page.evaluate("scrollY") == scroll_offset > 0


def test_from_later_than_to_gives_a_message(page, api):
    sign_in(page, api, "History")
    page.get_by_label("From").fill("2001-02-02")
    page.get_by_label("To", exact=True).fill("2001-02-01")
    expect(page.get_by_role("alert")).to_contain_text("“From” is later than “To”")
    expect(page.get_by_role("button", name="Export CSV")).to_be_disabled()
    page.get_by_label("To", exact=True).fill("2001-02-02")
    expect(page.get_by_text("Nothing found")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_page_uses_the_browser_time_zone_and_export_uses_the_site_time_zone(create_page, api):
    (event,) = api.search_events(camera="hall", type="left")
    local_time = datetime.fromisoformat(event["time"]).astimezone(ZoneInfo(BROWSER_TIME_ZONE))
    page = sign_in(create_page(timezone_id=BROWSER_TIME_ZONE, locale="en-GB"), api, "History")
    page.get_by_role("combobox", name="Camera").select_option("hall")
    for label in ("From", "To"):
        page.get_by_label(label, exact=True).fill(str(local_time.date()))
    expect(page.locator("tbody time")).to_contain_text([f"{local_time:%H:%M:%S}"])
    (row,) = export_csv_rows(page)
    assert row["local_time"] == f"{local_time.astimezone(ZoneInfo(SITE_TIME_ZONE)):%Y-%m-%d %H:%M:%S}"


def test_feed_shows_the_date_after_midnight(create_page, api):
    (event,) = api.search_events(camera="hall", type="identified")
    event_time = datetime.fromisoformat(event["time"])
    page = create_page(timezone_id="UTC", locale="en-GB")
    page.clock.set_fixed_time(event_time)
    time_label = sign_in(page, api).locator(".feed li", has_text="hall").locator("time")
    expect(time_label).to_have_text(f"{event_time:%H:%M:%S}")
    page.clock.set_fixed_time(event_time + timedelta(days=1))
    expect(time_label).to_contain_text(f"{event_time:%Y, %H:%M:%S}")
