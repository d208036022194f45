"""Tasks that span several pages, on a camera that shows Ada, an impostor and Ben in a loop."""

import re

from playwright.sync_api import expect

from tests.gateway.clients import ApiClient, encode_sample_photo, read_state_bytes
from tests.gateway.dashboard.actions import (
    INJECTION_NAME,
    NARROW_VIEWPORT,
    click_button,
    click_dialog_button,
    expect_no_dialog,
    export_csv_rows,
    navigate_to_page,
    select_files,
)
from tests.support.faces import IMPOSTOR_SUBJECT
from tests.support.system import wait_until


def test_sign_in_enroll_identify_search_and_forget(page, api, module_cli):
    page.goto(api.url)
    page.get_by_text("No account yet?").click()
    page.get_by_label("Token").fill("wrong")
    click_button(page, "Sign in with the token")
    expect(page.get_by_role("alert")).to_contain_text("token is invalid")
    page.get_by_label("Token").fill(api.token)
    page.keyboard.press("Enter")

    navigate_to_page(page, "People")
    click_button(page, "Enrol")
    select_files(
        page,
        {f"{number}.jpg": encode_sample_photo(IMPOSTOR_SUBJECT, number) for number in (1, 2, 3)}
        | {"<b>.jpg": b"text"},
    )
    page.get_by_label("Name").fill(INJECTION_NAME)
    click_button(page, "Enrol")
    expect(page.get_by_role("dialog")).to_contain_text(f"{INJECTION_NAME}: Added 3 photos.")
    expect(page.get_by_role("dialog")).to_contain_text(
        f"<b>.jpg ({INJECTION_NAME}): Not a photo, or damaged."
    )
    page.keyboard.press("Escape")

    navigate_to_page(page, "Live")
    page.wait_for_selector(f".box.known:has-text('{INJECTION_NAME}')")
    expect(page.locator(".feed")).to_contain_text(INJECTION_NAME)

    api.wait_for_event(
        person=api.request_json("people", params={"search": "=1"})["people"][0]["id"], type="left"
    )
    navigate_to_page(page, "History")
    page.get_by_text("Anyone").click()
    page.get_by_role("dialog").get_by_role("button", name=INJECTION_NAME).click()
    expect(page.locator("tbody tr").first).to_contain_text(INJECTION_NAME)
    expect(page.locator("tbody tr").filter(has_not_text=INJECTION_NAME)).to_have_count(0)
    page.locator("tbody").get_by_role("button", name=INJECTION_NAME).first.click()
    expect(page.get_by_role("dialog")).to_contain_text("clearly ahead of anyone else")
    assert page.locator("img[src=x]").count() == 0
    page.keyboard.press("Escape")
    rows = export_csv_rows(page)
    assert {row["name"] for row in rows} == {f"'{INJECTION_NAME}"}

    navigate_to_page(page, "People")
    page.keyboard.press("/")
    page.keyboard.type("onerror")
    expect(page.locator(".people li")).to_have_count(1)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    click_button(page, "Forget")
    click_button(page, "Forget permanently")
    # The list can be empty before the response, while the databases are still being rewritten.
    expect(page.locator("#toast")).to_have_text("Forgotten.")
    expect(page.get_by_text("No one matches")).to_be_visible()
    assert b"onerror" not in read_state_bytes(module_cli)


def test_enroll_sighting_then_correct_rename_and_merge(page, api):
    start_seq = api.wait_for_event()["seq"]
    api.wait_for_event(type="identified", status="unknown", after=start_seq + 3)
    page.goto(f"{api.url}/#token={api.token}")
    page.locator(".feed button:has(img[src])", has_text="Unknown person").first.click()
    assert api.token not in page.url
    click_button(page, "Enrol this face")
    page.get_by_label("Name").fill("Visitor")
    click_button(page, "Enrol")
    expect_no_dialog(page)
    page.locator(".feed button", has_text="Visitor").first.click()
    click_button(page, "Not this person")
    click_button(page, "Mark as wrong")
    expect(page.get_by_role("status")).to_contain_text("Visitor now needs a similarity of")
    page.goto(f"{api.url}/#/history?show=everything")
    expect(page.locator("tbody")).to_contain_text("Not Visitor")

    navigate_to_page(page, "People")
    page.locator(".people").get_by_role("button", name="Visitor").click()
    click_button(page, "Edit")
    page.keyboard.type("Guest\n")
    expect_no_dialog(page)
    page.locator(".people").get_by_role("button", name="Guest").click()
    expect(page.get_by_role("dialog")).to_contain_text("After a correction")
    click_button(page, "Merge")
    page.get_by_role("dialog").get_by_role("button", name="Zoë Ng").click()
    click_dialog_button(page, "Merge Guest into Zoë Ng?", "Merge")
    expect(page.locator(".people").get_by_role("button", name="Zoë Ng")).to_contain_text("4 photos")


def test_viewer_role_in_narrow_viewport(page, module_cli, service):
    page.set_viewport_size(NARROW_VIEWPORT)
    with ApiClient(module_cli, service, "viewer") as viewer:
        viewer.wait_for_event(type="left")  # History lists the visits that have ended when it opens.
        page.goto(f"{viewer.url}/#token={viewer.token}")
    for name, selector in {
        "Live": ".box",
        "History": "tbody tr",
        "Alerts": ".empty",
        "Rules": ".empty",
        "Health": ".chart",
        "People": ".people li",
    }.items():
        navigate_to_page(page, name)
        page.wait_for_selector(selector)
        assert page.evaluate("document.documentElement.scrollWidth") <= NARROW_VIEWPORT["width"]
    wait_until(lambda: not service.get_metric("previewed_cameras"))
    expect(page.get_by_role("button", name="Enrol")).to_have_count(0)
    click_button(page, "Try a photo")
    select_files(page, {"ada.jpg": encode_sample_photo(2)})
    expect(page.get_by_role("dialog").locator(".box")).to_have_text("Ada")


def test_demo_link_signs_in_and_dashboard_reports_disconnection(page, cli):
    demo = cli.start_process("demo")
    demo.wait_for_log("#token=")
    page.goto(re.search(r"dashboard: (\S+)", demo.read_log())[1])
    page.wait_for_selector(".box.known:has-text('Subject')")
    assert demo.send_interrupt() == 0
    expect(page.get_by_role("alert")).to_contain_text("Trying again")
    expect(page.get_by_text("No video.")).to_be_visible()
    assert "Traceback" not in demo.read_log()
