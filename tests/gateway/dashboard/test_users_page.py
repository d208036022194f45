"""Accounts and API tokens: the Users page, sign-in by password, and the controls that each role sees."""

import pytest
from playwright.sync_api import expect

from facestream.application.accounts import add_user
from tests.gateway.accounts import OTHER_PASSWORD, PASSWORD, compute_password_hash
from tests.gateway.clients import ApiClient
from tests.gateway.dashboard.actions import (
    activate_with_keyboard,
    click_button,
    click_dialog_button,
    expect_no_dialog,
    expect_signed_in,
    expect_signed_out,
    navigate_to_page,
    sign_in,
    submit_sign_in_form,
    type_new_password,
)

VIEWER_PAGES = ["Live", "People", "History", "Reports", "Alerts", "Rules", "Cameras", "Health"]


@pytest.fixture(scope="module")
def service_settings():
    return {}


@pytest.fixture
def sign_in_new_user(create_page, module_cli, api):
    """Adds an account, and returns a page that is signed in to it and shows People."""

    def sign_in_user(name, role):
        add_user(module_cli.state_directory, name, role, compute_password_hash())
        page = create_page()
        page.goto(f"{api.url}/#/people")
        submit_sign_in_form(page, name, PASSWORD)
        expect(page.get_by_text("Zoë Ng")).to_be_visible()
        return page

    return sign_in_user


def type_form_values(page, *values):
    """Type into the focused field and those after it, then press Enter."""
    for index, value in enumerate(values, start=1):
        page.keyboard.type(value)
        page.keyboard.press("Enter" if index == len(values) else "Tab")


def test_first_sign_in_by_link_leads_to_an_account_by_keyboard(page, cli):
    with ApiClient(cli, cli.start_service()) as api:
        sign_in(page, api)
    activate_with_keyboard(page, page.get_by_role("button", name="Create your account"))
    type_form_values(page, "olive", PASSWORD, PASSWORD)
    expect_signed_in(page, "olive")
    expect(page.get_by_role("button", name="Create your account")).to_have_count(0)
    activate_with_keyboard(page, page.get_by_role("button", name="Sign out"))
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    type_form_values(page, "olive", "wrong password")
    expect(page.get_by_role("alert")).to_contain_text("password is wrong")
    page.keyboard.press("ControlOrMeta+A")
    type_form_values(page, PASSWORD)
    expect_signed_in(page, "olive")


def test_added_account_must_replace_its_temporary_password(sign_in_new_user, page, api):
    admin_page = sign_in_new_user("adele", "admin")
    navigate_to_page(admin_page, "Users")
    click_button(admin_page, "Add account")
    admin_page.get_by_label("Name", exact=True).fill("bruno")
    admin_page.get_by_role("combobox", name="Role").select_option("operator")
    type_new_password(admin_page, "Temporary password", "short")
    click_button(admin_page, "Add")
    expect(admin_page.get_by_role("alert")).to_contain_text("12")
    type_new_password(admin_page, "Temporary password", OTHER_PASSWORD)
    click_button(admin_page, "Add")
    expect(admin_page.get_by_role("listitem").filter(has_text="bruno")).to_contain_text("Temporary password")

    page.goto(f"{api.url}/#/people")
    submit_sign_in_form(page, "bruno", OTHER_PASSWORD)
    page.get_by_label("Current password").fill(OTHER_PASSWORD)
    expect(page.get_by_role("navigation")).to_be_hidden()
    type_new_password(page, "New password", PASSWORD)
    click_button(page, "Change password")
    expect(page.get_by_role("button", name="Enrol", exact=True)).to_be_visible()

    click_button(admin_page, "Reset bruno")
    type_new_password(admin_page, "Temporary password", OTHER_PASSWORD)
    click_button(admin_page, "Reset password")
    expect_signed_out(page)
    click_button(admin_page, "Remove bruno")
    click_dialog_button(admin_page, "Remove bruno?", "Remove account")
    expect(admin_page.get_by_role("listitem").filter(has_text="bruno")).to_have_count(0)


def test_disabled_account_returns_to_the_sign_in_form_without_any_input(sign_in_new_user, page, api):
    user_page = sign_in_new_user("carla", "viewer")
    user_page.get_by_role("button", name="Zoë Ng").click()
    expect(user_page.get_by_role("dialog", name="Zoë Ng")).to_be_visible()
    click_button(sign_in(page, api, "Users"), "Disable carla")
    expect_signed_out(user_page)
    expect(user_page.get_by_role("alert")).to_contain_text("Your session has ended")
    expect(user_page.get_by_text("Zoë Ng")).to_have_count(0)
    click_button(page, "Enable carla")
    expect(page.get_by_role("button", name="Disable carla")).to_be_visible()
    submit_sign_in_form(user_page, "carla", PASSWORD)
    expect(user_page.get_by_text("Zoë Ng")).to_be_visible()


def test_password_change_keeps_the_session_and_its_right_to_edit(sign_in_new_user):
    page = sign_in_new_user("dario", "operator")
    click_button(page, "Account: dario")
    click_button(page, "Change password")
    page.get_by_label("Current password").fill("not the password")
    type_new_password(page, "New password", OTHER_PASSWORD)
    click_button(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("password is wrong")
    page.get_by_label("Current password").fill(PASSWORD)
    click_button(page, "Save")
    expect_no_dialog(page)
    page.locator(".people").get_by_role("button", name="Ben").click()
    click_dialog_button(page, "Ben", "Edit")
    page.get_by_label("Groups").fill("Night shift")
    click_dialog_button(page, "Edit Ben", "Save")
    expect_no_dialog(page)
    click_button(page, "Sign out")
    submit_sign_in_form(page, "dario", OTHER_PASSWORD)
    expect_signed_in(page, "dario")


def test_user_ends_their_session_in_another_browser(sign_in_new_user, page, api):
    first_page = sign_in_new_user("fiona", "viewer")
    page.goto(api.url)
    submit_sign_in_form(page, "fiona", PASSWORD)
    click_button(page, "Account: fiona")
    click_dialog_button(page, "Account", "Sessions")
    rows = page.get_by_role("dialog", name="Your sessions").get_by_role("listitem")
    expect(rows).to_have_count(2)
    expect(rows.filter(has_text="This browser")).to_contain_text("127.0.0.1")
    click_dialog_button(page, "Your sessions", "End other sessions")
    expect_signed_out(first_page)
    expect_no_dialog(page)
    expect_signed_in(page, "fiona")


@pytest.mark.parametrize("role", ["viewer", "operator", "admin"])
def test_pages_and_controls_follow_the_role(sign_in_new_user, api, role):
    page = sign_in_new_user(f"the-{role}", role)
    can_operate, is_admin = role != "viewer", role == "admin"

    def expect_buttons(**visibility_by_name):
        for name, is_visible in visibility_by_name.items():
            button = page.get_by_role("button", name=name.replace("_", " "), exact=True)
            expect(button).to_have_count(int(is_visible))

    expected_pages = VIEWER_PAGES + ["Users", "Audit"] * is_admin
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(expected_pages)
    expect_buttons(Enrol=can_operate, Sync_a_list=can_operate, Try_a_photo=can_operate)
    page.locator(".people").get_by_role("button", name="Ada").click()
    expect(page.get_by_role("dialog", name="Ada")).to_be_visible()
    expect_buttons(Edit=can_operate, Merge=can_operate, Forget=is_admin)
    page.keyboard.press("Escape")
    for page_name in ("History", "Reports"):
        navigate_to_page(page, page_name)
        expect_buttons(Export_CSV=can_operate)
    navigate_to_page(page, "Rules")
    expect_buttons(New_rule=is_admin)
    page.goto(f"{api.url}/#/users")
    expect(page.get_by_role("heading", name="Accounts" if is_admin else "No access")).to_be_visible()


def test_role_change_reaches_an_open_page(sign_in_new_user, page, api):
    user_page = sign_in_new_user("elena", "operator")
    click_button(sign_in(page, api, "Users"), "Role elena")
    page.get_by_role("combobox", name="Role").select_option("viewer")
    click_button(page, "Save")
    expect(page.get_by_role("listitem").filter(has_text="elena")).to_contain_text("viewer")
    expect(user_page.get_by_role("button", name="Enrol", exact=True)).to_have_count(0)


def test_token_is_shown_once_and_its_revocation_signs_a_display_out(create_page, api):
    page, wall_page = sign_in(create_page(), api, "Users"), create_page()
    click_button(page, "Create token")
    page.get_by_label("Name", exact=True).fill("lobby")
    page.get_by_label("Last day").fill("2199-01-31")
    click_dialog_button(page, "Create an API token", "Create")
    dialog = page.get_by_role("dialog", name="Token lobby")
    secret = dialog.get_by_label("Token", exact=True).input_value()
    wall_page.goto(dialog.get_by_label("Link for a wall display").input_value())
    expect_signed_in(wall_page, "lobby")
    page.keyboard.press("Escape")
    row = page.get_by_role("listitem").filter(has_text="lobby")
    expect(row).to_contain_text("2199")
    expect(page.locator("dialog")).to_have_count(0)
    assert secret not in page.content()
    click_button(page, "Revoke lobby")
    click_dialog_button(page, "Revoke lobby?", "Revoke token")
    expect(row).to_contain_text("Revoked")
    expect_signed_out(wall_page)
