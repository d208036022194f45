"""The Reports page, in a browser whose time zone is not the site's."""

import time
from datetime import datetime

import pytest
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord
from tests.gateway.dashboard.actions import (
    INJECTION_NAME,
    NARROW_VIEWPORT,
    activate_with_keyboard,
    click_button,
    export_csv_rows,
    get_top_dialog,
    sign_in,
)
from tests.support.visits import store_visit

SITE_UTC_OFFSET_S = 5.75 * 3600


@pytest.fixture(scope="module")
def service_settings():
    reset = time.strftime("%H:%M", time.gmtime(time.time() + SITE_UTC_OFFSET_S - 3600))
    presence = {"entry": "door", "exit": "yard", "reset": reset}
    return {"time_zone": "Asia/Kathmandu", "presence": presence, "retention_days": 36500}


def test_reports_use_the_site_time_zone(create_page, api, module_cli):
    state_directory, past_time_s = (
        module_cli.state_directory,
        datetime.fromisoformat("2026-06-01T08:10+05:45").timestamp(),
    )
    with Gallery(state_directory) as gallery:
        gallery.enroll_person(PersonRecord("x", INJECTION_NAME, groups=("Lab",)), [], "model")
    for name in ("Ada", INJECTION_NAME):
        store_visit(state_directory, name, "door", past_time_s, past_time_s + 60)
    store_visit(state_directory, "Ben", "yard", time.time() - 20, time.time() - 10)
    store_visit(state_directory, "Zoë Ng", "hall", time.time() - 20, time.time() - 10)
    track_id = store_visit(state_directory, "Ada", "door", time.time() - 5)

    page = sign_in(create_page(timezone_id="America/Los_Angeles"), api, "Reports")
    roll_call, attendance = (page.get_by_role("region", name=name) for name in ("Here now", "Attendance"))
    expect(roll_call).to_contain_text("what the cameras saw")
    expect(roll_call.locator("tbody tr")).to_contain_text(["AdaEnteredIn viewdoor", "Zoë NgSeen"])
    expect(roll_call).not_to_contain_text("Ben")

    page.get_by_label("To", exact=True).fill("2026-06-01")
    expect(attendance.locator("tbody tr")).to_contain_text([INJECTION_NAME, "Ada08:10:00door08:11:00door"])
    expect(page.get_by_role("img", name="08:00: 2 named, 0 unnamed")).to_be_visible()
    activate_with_keyboard(page, attendance.get_by_role("button", name="Ada"))
    expect(get_top_dialog(page).locator("td")).to_have_text(["08:10:00 – 08:11:00", "door", INJECTION_NAME])
    page.keyboard.press("Escape")
    page.set_viewport_size(NARROW_VIEWPORT)
    assert page.evaluate("document.documentElement.scrollWidth") <= NARROW_VIEWPORT["width"]
    assert page.get_by_role("navigation").evaluate("nav => nav.scrollWidth <= nav.clientWidth")

    page.emulate_media(media="print")
    expect(roll_call.locator(".check-box").first).to_be_visible()
    expect(attendance).to_be_hidden()
    page.emulate_media(media="screen")

    person_id = api.search_events(track=track_id)[0]["person"]["id"]
    api.request_json("corrections", "POST", json={"track": track_id, "person": person_id})
    expect(roll_call.locator("tbody tr")).to_have_count(1)

    page.get_by_label("Group").select_option("Lab")
    assert [row["first_seen"] for row in export_csv_rows(page)] == ["2026-06-01 08:10:00"]
    with page.expect_download() as download:
        click_button(page, "Export xlsx")
    with download.value.path().open("rb") as file:
        assert (
            CalamineWorkbook.from_filelike(file)
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python()[1][2]
            == INJECTION_NAME
        )

    page.get_by_label("From").fill("2026-06-02")
    expect(attendance.get_by_role("alert")).to_contain_text("must not be later than")
