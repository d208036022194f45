"""Searching, editing, merging and forgetting people, on one screen and across two."""

import pytest
from playwright.sync_api import expect

from tests.gateway.clients import encode_sample_photo
from tests.gateway.dashboard.actions import (
    INJECTION_NAME,
    activate_with_keyboard,
    block_event_stream,
    click_button,
    click_dialog_button,
    expect_no_dialog,
    find_person,
    get_top_dialog,
    select_files,
    sign_in,
)
from tests.support.synthetic_gallery import populate_gallery

PERSON_COUNT = 80


@pytest.fixture(scope="module")
def service_settings(module_cli):
    populate_gallery(module_cli.state_directory, PERSON_COUNT)
    return {}


def open_person(page, name):
    page.get_by_role("searchbox").fill(name)
    page.locator(".people").get_by_text(name, exact=True).click()
    expect(page.get_by_role("dialog", name=name)).to_be_visible()


def test_list_keeps_length_scroll_position_and_focus_after_edit(page, api):
    sign_in(page, api, "People")
    click_button(page, "Show more")
    cards = page.locator(".people li")
    expect(cards).to_have_count(72)
    card = cards.nth(65).get_by_role("button")
    card.click()
    scroll_offset = page.evaluate("scrollY")
    click_button(page, "Edit")
    page.get_by_label("Groups").fill("Night shift")
    click_button(page, "Save")
    expect(card).to_contain_text("Night shift")
    expect(cards).to_have_count(72)
    expect(card).to_be_focused()
    assert page.evaluate("scrollY") == scroll_offset > 0


def test_search_ignores_accents(page, api):
    sign_in(page, api, "People").get_by_role("searchbox").fill("zoe")
    expect(page.locator(".people li")).to_contain_text(["Zoë Ng"])
    expect(page.locator(".people li")).to_have_count(1)


def test_edit_every_field_by_keyboard_then_filter_by_group_and_clear(page, api):
    sign_in(page, api, "People")
    page.keyboard.type("/p10")
    expect(page.locator(".people li")).to_have_count(1)
    activate_with_keyboard(page, page.locator(".people button"))
    activate_with_keyboard(page, page.get_by_role("button", name="Edit"))
    for text in ("Cy", f"R&D, east\n{INJECTION_NAME}\n", "form 7", "01312001"):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    activate_with_keyboard(page, page.get_by_role("button", name="Save"))
    expect_no_dialog(page)
    expect(page.locator(".people li")).to_contain_text("Expired")
    person = find_person(api, "Cy")
    assert (person["consent"], person["expires"]) == ("form 7", "2001-01-31")
    assert set(person["groups"]) == {"R&D, east", INJECTION_NAME}

    page.get_by_role("searchbox").clear()
    page.get_by_label("Group", exact=True).select_option("R&D, east")
    expect(page.locator(".people li")).to_have_count(1)
    page.locator(".people").get_by_role("button", name="Cy").click()
    click_button(page, "Edit")
    click_button(page, "Remove R&D, east")
    for label in ("Consent", "Last day"):
        page.get_by_label(label).clear()
    click_button(page, "Save")
    expect(page.get_by_text("No one matches")).to_be_visible()
    person = find_person(api, "Cy")
    assert (person["groups"], person["consent"], person["expires"]) == ([INJECTION_NAME], None, None)


def test_renaming_to_existing_name_warns(page, api):
    open_person(sign_in(page, api, "People"), "Person 11")
    click_button(page, "Edit")
    page.get_by_label("Name").fill("Person 12")
    expect(get_top_dialog(page)).to_contain_text("Someone else has this name (id p12)")
    click_button(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved Person 12.")


def test_remove_one_photo(page, api):
    portrait_ids = find_person(api, "Person 13")["portraits"]
    open_person(sign_in(page, api, "People"), "Person 13")
    click_button(page, "Remove a photo")
    activate_with_keyboard(page, page.get_by_role("button", name="Remove photo 2"))
    click_button(page, "Remove photo")
    expect(page.locator(".photo-grid li")).to_have_count(2)
    assert find_person(api, "Person 13")["portraits"] == [portrait_ids[0], portrait_ids[2]]


@pytest.mark.parametrize(("index", "chosen_expiry"), [(20, None), (22, "2099-01-31")])
def test_merge_shows_the_result_and_lets_the_operator_choose(page, api, index, chosen_expiry):
    source_name, target_name = f"Person {index}", f"Person {index + 1}"
    api.request_json(f"people/p{index}", "PATCH", json={"expires": "2001-01-31", "groups": ["Guests"]})
    open_person(sign_in(page, api, "People"), source_name)
    click_button(page, "Merge")
    get_top_dialog(page).get_by_role("searchbox").fill(target_name)
    get_top_dialog(page).get_by_role("button", name=target_name).click()
    expect(page.get_by_role("row", name="Last day").get_by_role("cell")).to_have_text(
        ["Last day", "2001-01-31", "No expiry"]
    )
    expect(page.get_by_label("Last day")).to_have_value("2001-01-31")
    expect(page.get_by_text("Their last days differ")).to_be_visible()
    page.get_by_label("Last day").fill(chosen_expiry or "")
    click_dialog_button(page, f"Merge {source_name} into {target_name}?", "Merge")
    expect(page.get_by_role("status")).to_have_text(f"Merged into {target_name}.")
    person = find_person(api, target_name)
    assert (person["expires"], person["groups"], person["photos"]) == (chosen_expiry, ["Guests"], 6)


def test_rename_and_erasure_reach_another_screen(page, api):
    open_person(sign_in(page, api, "People"), "Person 30")
    api.request_json("people/p30", "PATCH", json={"name": "Person 30 b"})
    expect(page.get_by_role("dialog", name="Person 30 b")).to_be_visible()
    click_button(page, "Add photos")
    api.request_json("people/p30", "DELETE")
    expect_no_dialog(page)
    expect(page.get_by_text("No one matches")).to_be_visible()


def test_outdated_screen_cannot_recreate_a_forgotten_person(page, api):
    block_event_stream(page)
    open_person(sign_in(page, api, "People"), "Person 31")
    click_button(page, "Add photos")
    select_files(page, {"1.jpg": encode_sample_photo(13)})
    api.request_json("people/p31", "DELETE")
    with page.expect_response("**/api/people") as response:
        click_button(page, "Enrol")
    assert response.value.status == 409
    expect(page.get_by_role("status")).to_have_text("That person is no longer enrolled.")
    assert api.request_json("people", params={"search": "Person 31"})["total"] == 0


@pytest.mark.parametrize(
    ("index", "action", "confirmation"), [(32, "Edit", "Save"), (33, "Forget", "Forget permanently")]
)
def test_stale_change_is_refused(page, api, index, action, confirmation):
    open_person(sign_in(page, api, "People"), f"Person {index}")
    click_button(page, action)
    if action == "Edit":
        page.get_by_label("Consent").fill("outdated note")
    api.request_json(f"people/p{index}", "PATCH", json={"consent": "newer note"})
    click_button(page, confirmation)
    expect(page.get_by_role("alert")).to_contain_text("changed")
    assert find_person(api, f"Person {index}")["consent"] == "newer note"
