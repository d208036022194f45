"""The button that exports a person's data, and the exported page in a browser."""

import zipfile

from playwright.sync_api import expect

from tests.gateway.dashboard.actions import click_dialog_button, sign_in

NAME = "<img src=x onerror=alert(1)> Ünal"


def test_exported_page_shows_the_person_offline(create_page, api, tmp_path):
    api.enroll_person(NAME, 21, id="a/b#1")
    page = sign_in(create_page(), api, "People")
    page.get_by_role("button", name=NAME).click()
    with page.expect_download() as download:
        click_dialog_button(page, NAME, "Export data")
    with zipfile.ZipFile(download.value.path()) as archive:
        page_path = archive.extract("index.html", tmp_path)
    with page.context.browser.new_page(offline=True) as exported_page:
        exported_page.goto(f"file://{page_path}")
        expect(exported_page.get_by_role("heading", level=1)).to_have_text(f"Data about {NAME}")
        expect(exported_page.locator("img")).to_have_count(3)
        expect(exported_page.locator("img").first).to_have_js_property("naturalWidth", 192)
    assert api.get("person-exports/nobody").status_code == 404
