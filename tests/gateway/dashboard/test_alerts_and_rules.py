"""The Rules and Alerts pages and snapshots, on a camera that shows Ada, an impostor and Ben in a loop."""

import pytest
from playwright.sync_api import expect

from tests.gateway.clients import ApiClient
from tests.gateway.dashboard.actions import (
    INJECTION_NAME,
    activate_with_keyboard,
    click_button,
    find_person,
    focus_with_tab_key,
    get_top_dialog,
    navigate_to_page,
    sign_in,
)
from tests.gateway.webhook_receiver import WebhookReceiver


@pytest.fixture(scope="module")
def service_settings(service_settings):
    """Adds snapshots, a relay that never answers, and a YAML rule that gives one alert, for Ben.

    Unlike a rejection, a missing answer starts the cooldown, so a rule for the relay also gives one alert.
    """
    receiver = WebhookReceiver(0)
    yield service_settings | {
        "webhooks": {"relay": {"url": f"{receiver.url}/disconnect", "kind": "relay"}},
        "snapshots": {"cameras": ["door"]},
        "rules": {"ben": {"people": ["Ben"], "cooldown": "1h"}},
    }
    receiver.close()


def get_rule_settings(api, name):
    return next(rule["settings"] for rule in api.request_json("rules")["rules"] if rule["name"] == name)


def test_rule_created_by_keyboard_gives_an_alert_with_its_drop(create_page, api):
    ada_id = find_person(api, "Ada")["id"]
    api.request_json(f"people/{ada_id}", "PATCH", json={"groups": [INJECTION_NAME]})
    wall_page, page = sign_in(create_page(), api, "Alerts"), sign_in(create_page(), api, "Rules")
    activate_with_keyboard(page, page.get_by_role("button", name="New rule"))
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.type("lab")
    for label, text in (("Only these groups", INJECTION_NAME), ("Schedule", "daily"), ("relay (relay)", " ")):
        focus_with_tab_key(page, page.get_by_label(label))
        page.keyboard.type(text)
    activate_with_keyboard(page, page.get_by_text("Timing, liveness and pictures"))
    for label, text in (("Cooldown", "1 h"), ("Maximum age", "1 min"), ("Store the face picture", " ")):
        focus_with_tab_key(page, page.get_by_label(label))
        page.keyboard.type(text)
    page.keyboard.press("Enter")
    expect(page.locator(".rules li", has_text="lab").last).to_contain_text(f"group {INJECTION_NAME}")
    expected_settings = {"cooldown": 3600, "max_age": 60, "outputs": ["relay"], "schedule": ["daily"]}
    assert get_rule_settings(api, "lab").items() >= (expected_settings | {"snapshot": True}).items()

    wall_alert = wall_page.locator(".alerts > li", has_text="rule lab")
    expect(wall_alert).to_contain_text("Ada")
    expect(wall_alert).to_contain_text("Dropped by relay: the receiver did not answer")
    navigate_to_page(page, "Alerts")
    alert = page.locator(".alerts > li", has_text="rule lab")
    activate_with_keyboard(page, alert.get_by_role("button", name="Acknowledge"))
    expect(wall_alert).to_contain_text("Acknowledged")
    expect(alert.get_by_role("button")).to_be_focused()


def test_history_shows_snapshots_of_known_people_only(page, api):
    api.wait_for_event(type="left", status="unknown")
    api.wait_for_event(type="left", person="Ben")
    sign_in(page, api, "History")
    row = page.locator("tbody tr:has(img[src])", has_text="Ben").first
    with page.expect_response("**/api/snapshots/*"):
        row.click()
    expect(get_top_dialog(page).locator("figure:has(img[src])", has_text="Seen")).to_be_visible()
    stranger_row = page.locator("tbody tr", has_text="Unknown person").first
    expect(stranger_row).to_be_visible()
    expect(stranger_row.locator("img[src]")).to_have_count(0)


def test_viewer_cannot_acknowledge_and_admin_acknowledges_all(create_page, api, module_cli, service):
    with ApiClient(module_cli, service, "viewer") as viewer:
        viewer_page = sign_in(create_page(), viewer, "Alerts")
    viewer_page.get_by_label("Only unacknowledged").check()
    expect(viewer_page.locator(".alerts > li", has_text="rule ben")).to_contain_text("New")
    expect(viewer_page.get_by_role("button", name="Acknowledge")).to_have_count(0)
    click_button(sign_in(create_page(), api, "Alerts"), "Acknowledge all")
    expect(viewer_page.get_by_text("No alerts")).to_be_visible()
    expect(viewer_page.get_by_text("0 unacknowledged")).to_be_visible()


def test_yaml_rule_is_read_only_and_cannot_be_replaced(page, api):
    card = sign_in(page, api, "Rules").locator(".rules > li", has=page.get_by_role("heading", name="ben"))
    expect(card).to_contain_text("Read-only")
    expect(card.get_by_role("button")).to_have_count(0)
    click_button(page, "New rule")
    page.get_by_label("Name", exact=True).fill("ben")
    click_button(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("read-only")


def test_editor_keeps_settings_and_refuses_invalid_and_stale_edits(page, api):
    values = {
        "status": ["known", "spoof"],
        "exclude_people": ["Zoë Ng"],
        "cameras": ["door"],
        "schedule": ["Mon, Wed 09:00-12:00", "Sat 22:00-06:00"],
        "max_age": 0.5,
        "liveness": "live",
        "picture": True,
        "enabled": False,
    }
    settings = api.request_json("rules/night", "PUT", json=values)["settings"]
    sign_in(page, api, "Rules")
    click_button(page, "Edit night")
    expect(page.get_by_role("button", name="Remove Zoë Ng")).to_be_visible()
    page.get_by_label("Schedule").fill("Mon 9-5")
    click_button(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("ambiguous hours")
    page.get_by_label("Schedule").clear()
    click_button(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved night.")
    assert get_rule_settings(api, "night") == settings

    # Until the list has reloaded, its card holds the revision from before the save.
    page.reload()
    click_button(page, "Edit night")
    expect(page.get_by_role("dialog", name="Edit night")).to_be_visible()
    api.request_json("rules/night", "PUT", json=values | {"cooldown": 5})
    click_button(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("was changed")
    page.keyboard.press("Escape")
    expect(page.locator(".rules > li", has_text="night")).to_contain_text("Cooldown5 s")
    click_button(page, "Delete night")
    click_button(page, "Delete rule")
    expect(page.get_by_role("heading", name="night")).to_have_count(0)
