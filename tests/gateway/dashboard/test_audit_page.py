"""The Audit page."""

import pytest
from playwright.sync_api import expect

from facestream.storage.audit_log import AuditLog
from tests.gateway.dashboard.actions import NARROW_VIEWPORT, click_button, find_person, sign_in
from tests.support.audit import create_entry


@pytest.fixture(scope="module")
def service_settings():
    return {"audit_retention_days": 36500}


def test_records_are_filtered_and_paged(create_page, module_cli, api):
    api.request_json(f"people/{find_person(api, 'Ada')['id']}", "PATCH", json={"groups": ["staff"]})
    with AuditLog(module_cli.state_directory) as audit_log:
        audit_log.append_entries(
            [create_entry(source="192.0.2.1", outcome="refused", occurrence_count=7)] * 60
        )
    page = sign_in(create_page(viewport=NARROW_VIEWPORT), api, "Audit")
    rows = page.locator("tbody tr")

    page.get_by_label("Outcome").select_option("refused")
    page.get_by_label("Source").fill("192.0.2.1")
    page.keyboard.press("Enter")
    expect(rows.filter(has_text="7 times")).to_have_count(50)
    click_button(page, "Show more")
    expect(rows).to_have_count(60)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_label("From").fill("2024-01-01")
    expect(page.get_by_text("No audit record matches")).to_be_visible()

    page.goto(f"{api.url}/#/audit?target=ada")
    expect(rows.filter(has_text="Person enrolled")).to_have_count(1)
    page.get_by_label("Action").select_option("person.groups_changed")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("Person groups changed")
    expect(rows).to_contain_text("127.0.0.1")
