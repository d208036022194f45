"""The camera quality dialog and the review of suggested photos, by keyboard and in a narrow window."""

import time
from collections import Counter
from datetime import date

import pytest
from playwright.sync_api import expect

from facestream.events import timestamp
from facestream.storage.quality_counts import QualityStore
from tests.gateway.clients import ApiClient
from tests.gateway.dashboard.actions import (
    INJECTION_NAME,
    NARROW_VIEWPORT,
    activate_with_keyboard,
    click_dialog_button,
    sign_in,
)
from tests.support.live_visits import create_visit_camera, enroll_visitor, wait_for_suggestions
from tests.support.system import find_free_port

POOR_COUNTS = Counter(
    {
        "outcome/named": 2,
        "outcome/too_small": 8,
        "outcome/no_match": 1,
        "problem/too_small": 8,
        "width_px/32/unnamed": 8,
        "width_px/72/unnamed": 1,
        "width_px/72/named": 2,
    }
)


@pytest.fixture(scope="module")
def service_settings(module_cli):
    camera = create_visit_camera(module_cli.directory / "visit.mp4")
    return {"cameras": {"door": camera, "hall": camera, "yard": f"rtsp://127.0.0.1:{find_free_port()}/yard"}}


def expect_no_horizontal_overflow(dialog):
    assert dialog.evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")


def test_quality_report_gives_advice_and_can_be_reset(create_page, api, module_cli, service):
    with QualityStore(module_cli.state_directory) as store:
        store.add_counts("yard", date.today(), POOR_COUNTS, timestamp(time.time()))

    def open_report(client):
        page = sign_in(create_page(viewport=NARROW_VIEWPORT), client, "Cameras")
        activate_with_keyboard(page, page.get_by_role("button", name="Quality yard"))
        dialog = page.get_by_role("dialog", name="Quality of yard")
        expect(dialog).to_contain_text("2 of 11 visits named (18%)Poor")
        return page, dialog

    with ApiClient(module_cli, service, "viewer") as viewer:
        _, viewer_dialog = open_report(viewer)
        expect(viewer_dialog.get_by_role("button", name="Reset counts")).to_have_count(0)
        assert viewer.delete("cameras/yard/quality").status_code == 403
    page, dialog = open_report(api)
    expect(dialog.get_by_role("list", name="What to change")).to_contain_text("by a factor of 2.0")
    expect(dialog.get_by_role("list", name="Visits by outcome").get_by_role("listitem")).to_have_text(
        ["Named2", "Face too small8", "Clear face without a match1"]
    )
    expect(dialog.get_by_role("img", name="32 to 40 (outside the limits): 0 named, 8 not")).to_be_visible()
    expect_no_horizontal_overflow(dialog)

    activate_with_keyboard(page, dialog.get_by_role("button", name="Reset counts"))
    click_dialog_button(page, "Reset the counts?", "Reset")
    expect(dialog).to_contain_text("No visits")
    expect(viewer_dialog).to_contain_text("No visits")


def test_suggestions_are_approved_and_dismissed_by_keyboard(create_page, api):
    page = sign_in(create_page(viewport=NARROW_VIEWPORT), api, "People")
    person = enroll_visitor(api, INJECTION_NAME)
    wait_for_suggestions(api, 2)
    expect(page.get_by_text("2 suggested photos")).to_be_visible()
    activate_with_keyboard(page, page.get_by_role("button", name="Review"))
    dialog = page.get_by_role("dialog", name="Suggested photos")
    cards = dialog.get_by_role("listitem", name=INJECTION_NAME)
    expect(cards).to_have_count(2)
    for index in range(2):
        expect(cards.first.locator("img").nth(index)).to_have_js_property("naturalWidth", 192)
    expect_no_horizontal_overflow(dialog)

    activate_with_keyboard(page, cards.first.get_by_role("button", name="Approve"))
    expect(cards).to_have_count(1)
    expect(cards).to_be_focused()
    activate_with_keyboard(page, cards.get_by_role("button", name="Dismiss"))
    expect(dialog.get_by_text("No photos are waiting.")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Review")).to_be_hidden()
    assert api.request_json(f"people/{person['id']}")["photos"] == 2
