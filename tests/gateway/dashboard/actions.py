"""What a user does in the dashboard, for the browser tests."""

import csv
import re

from playwright.sync_api import expect

INJECTION_NAME = "=1+1 <img src=x onerror=alert(1)>"
NARROW_VIEWPORT = {"width": 360, "height": 700}


def sign_in(page, api, page_name="Live"):
    """Open the sign-in link of `api`, navigate to `page_name`, and return `page`."""
    page.goto(f"{api.url}/#token={api.token}")
    navigate_to_page(page, page_name)
    return page


def submit_sign_in_form(page, name, password):
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Password", exact=True).fill(password)
    page.keyboard.press("Enter")


def expect_signed_in(page, name):
    expect(page.get_by_role("button", name=f"Account: {name}", exact=True)).to_be_visible()


def expect_signed_out(page):
    expect(page.get_by_role("button", name="Sign in", exact=True)).to_be_visible()
    expect(page.get_by_role("navigation")).to_be_hidden()


def type_new_password(page, label, password):
    page.get_by_label(label, exact=True).fill(password)
    page.get_by_label("Repeat it").fill(password)


def block_event_stream(page):
    """Keep `page` from learning of changes, so that it shows outdated data. Call it before `sign_in`."""
    page.route("**/api/events?*", lambda route: route.abort())


def get_top_dialog(page):
    return page.get_by_role("dialog").last


def expect_no_dialog(page):
    """Wait until every dialog has closed. A list can show a change before the form that made it closes."""
    expect(page.get_by_role("dialog")).to_have_count(0)


def find_person(api, name):
    (person,) = api.request_json("people", params={"name": name})["people"]
    return person


def drop_paths(page, *paths):
    """Drag files and directories from the file system onto the middle of `page`."""
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    middle = {"x": page.viewport_size["width"] / 2, "y": page.viewport_size["height"] / 2}
    # The target changes at the drop, as it does when a list arrives under the pointer.
    for event_type, position in (("dragEnter", {"x": 5, "y": 5}), ("drop", middle)):
        devtools.send("Input.dispatchDragEvent", {"type": event_type, "data": data, **position})


def export_csv_rows(page):
    with page.expect_download() as download:
        click_button(page, "Export CSV")
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def focus_with_tab_key(page, locator, max_press_count=60):
    """Press Tab until `locator` has the focus."""
    expect(locator).to_be_visible()
    for _ in range(max_press_count):
        if locator.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"{locator} has no focus after {max_press_count} presses of Tab")


def activate_with_keyboard(page, locator):
    focus_with_tab_key(page, locator)
    page.keyboard.press("Enter")


def click_button(page, name):
    """Click the last such button that exists now. If a dialog has yet to open, use `click_dialog_button`."""
    page.get_by_role("button", name=name, exact=True).last.click()


def click_dialog_button(page, dialog_title, name):
    """Wait for the dialog. Until it opens, `click_button` would select a button of the same name below it."""
    page.get_by_role("dialog", name=dialog_title).get_by_role("button", name=name, exact=True).click()


def navigate_to_page(page, name):
    navigation = page.get_by_role("navigation", name="Pages")
    expect(navigation).to_be_visible()
    link, more_button = (
        navigation.get_by_role("link", name=name),
        navigation.get_by_role("button", name="More"),
    )
    if more_button.is_visible() and not link.is_visible():
        more_button.click()
    link.click()
    expect(page).to_have_title(re.compile(name))


def select_files(page, files):
    payloads = [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files.items()]
    get_top_dialog(page).locator("input[type=file]").first.set_input_files(payloads)
