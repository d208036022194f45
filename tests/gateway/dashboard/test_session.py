"""Sign-in links, wall displays, the navigation, and the Health page."""

from contextlib import ExitStack

import psutil
import pytest
from playwright.sync_api import expect

from tests.gateway.clients import ApiClient
from tests.gateway.dashboard.actions import (
    NARROW_VIEWPORT,
    activate_with_keyboard,
    click_button,
    expect_signed_in,
    expect_signed_out,
    navigate_to_page,
    sign_in,
)


@pytest.fixture(scope="module")
def service_settings():
    return {}


def test_invalid_sign_in_link_keeps_valid_session(page, api):
    sign_in(page, api, "People")
    page.goto(f"{api.url}/#token=renewed-long-ago")
    expect(page.get_by_role("status")).to_contain_text("That sign-in link is invalid")
    page.reload()
    navigate_to_page(page, "People")
    expect(page.get_by_role("button", name="Enrol", exact=True)).to_be_visible()


def test_invalid_sign_in_link_without_session_shows_form(page, api):
    page.goto(f"{api.url}/#token=renewed-long-ago")
    expect_signed_out(page)
    expect(page.get_by_role("status")).to_contain_text("That sign-in link is invalid")
    assert "renewed" not in page.url


def test_token_stored_by_the_released_dashboard_becomes_a_session(page, api):
    page.goto(f"{api.url}/logo.svg")
    page.evaluate("token => localStorage.setItem('token', token)", api.token)
    page.goto(api.url)
    expect_signed_in(page, "admin")
    assert page.evaluate("[localStorage.getItem('token'), document.cookie]") == [None, ""]


def test_sign_out_reaches_another_tab(create_page, api):
    page = sign_in(create_page(), api, "People")
    with page.expect_popup() as popup:
        page.evaluate("open(location.href)")
    expect(popup.value.get_by_text("Zoë Ng")).to_be_visible()
    click_button(page, "Sign out")
    expect_signed_out(page)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect_signed_out(popup.value)
    expect(popup.value.get_by_text("Zoë Ng")).to_have_count(0)


def test_wall_display_survives_a_restart_of_the_browser_and_of_the_service(create_page, cli):
    service = cli.start_service()
    with ApiClient(cli, service, "viewer") as viewer:
        cookies = sign_in(create_page(), viewer).context.cookies()
    page = create_page()
    # A browser that restarts keeps only the cookies with an expiry.
    page.context.add_cookies([cookie for cookie in cookies if cookie["expires"] > 0])
    page.goto(service.url)
    expect(page.get_by_text("No one yet")).to_be_visible()
    assert service.send_interrupt() == 0
    expect(page.get_by_role("alert")).to_contain_text("Trying again")
    cli.start_service("--http", service.url.removeprefix("http://"))
    expect(page.get_by_text("Trying again")).to_have_count(0)
    expect_signed_in(page, "viewer")


@pytest.mark.parametrize(("page_name", "is_idle"), [("People", True), ("Live", False)])
def test_requests_report_idle_time_unless_the_page_is_for_watching(page, api, page_name, is_idle):
    page.clock.install()
    sign_in(page, api, page_name)

    def is_expected_report(request):
        return (
            request.url.endswith("/api/session")
            and (int(request.headers["x-idle-seconds"]) >= 600) == is_idle
        )

    page.clock.fast_forward("10:00")
    with page.expect_request(is_expected_report):
        page.clock.fast_forward("10:00")


@pytest.mark.parametrize("width", [NARROW_VIEWPORT["width"], 721, 1201, 1501])
def test_navigation_fits_and_reaches_the_last_page_by_keyboard(create_page, api, width):
    page = sign_in(create_page(viewport={"width": width, "height": 700}), api, "Rules")
    navigation = page.get_by_role("navigation")
    if width == NARROW_VIEWPORT["width"]:
        activate_with_keyboard(page, navigation.get_by_role("button", name="More"))
    expect(navigation.get_by_role("link")).to_have_count(10)
    is_overflowing = "element => element.scrollWidth > element.clientWidth"
    assert not any(item.evaluate(is_overflowing) for item in page.locator("html, nav, nav a").all())
    activate_with_keyboard(page, navigation.get_by_role("link", name="Audit"))
    expect(page).to_have_title("Audit · facestream")


def test_health_reports_frozen_hub_then_frozen_gateway_then_recovery(page, cli):
    service = cli.start_service()
    with ApiClient(cli, service) as api:
        sign_in(page, api, "Health")
    expect(page.get_by_text("All is well")).to_be_visible()
    expected_messages = {"hub": "The hub does not respond", "gateway": "The service did not respond within"}
    with ExitStack() as resume_stack:

        def suspend_process(process):
            process.suspend()
            resume_stack.callback(process.resume)

        suspend_process(psutil.Process(service.pid))  # Otherwise, the supervisor replaces a frozen child.
        for role, expected_message in expected_messages.items():
            suspend_process(*service.list_children(role))
            expect(page.get_by_text(expected_message)).to_be_visible()
            expect(page.get_by_text("All is well")).to_have_count(0)
    expect(page.get_by_text("All is well")).to_be_visible()
