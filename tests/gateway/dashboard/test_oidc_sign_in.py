"""Sign-in with OpenID Connect in a browser, against Glewlwyd."""

import pytest
from playwright.sync_api import expect

from tests.gateway.dashboard.actions import click_button, expect_signed_in, expect_signed_out, sign_in
from tests.support.glewlwyd import CLIENT_ID, CLIENT_SECRET, USER_PASSWORD, Glewlwyd


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Glewlwyd(tmp_path_factory.mktemp("glewlwyd")) as glewlwyd:
        glewlwyd.start()
        yield glewlwyd


@pytest.fixture(scope="module")
def service_settings(provider):
    client = {"issuer": provider.issuer, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
    roles = {"operator": "guards", "viewer": "staff"}
    return {"oidc": client | {"label": "Glewlwyd", "scopes": [], "roles_claim": "groups", "roles": roles}}


@pytest.fixture(scope="module")
def dashboard_url(provider, service):
    """Its host name differs from the provider's, so the browser treats the redirects as cross-site."""
    url = f"{service.url}/".replace("127.0.0.1", "localhost")
    provider.add_client(url)
    return url


def authenticate_at_provider(page, url, name):
    page.goto(url)
    click_button(page, "Sign in with Glewlwyd")
    page.locator("#username").fill(name)
    page.locator("#password").fill(USER_PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Continue").click()


def test_user_gets_the_role_of_their_group_until_disabled(create_page, provider, dashboard_url, api):
    provider.add_user("olive", ["staff", "guards"])
    page = create_page()
    authenticate_at_provider(page, f"{dashboard_url}#/people", "olive")
    expect_signed_in(page, "olive")
    expect(page).to_have_url(f"{dashboard_url}#/people")
    expect(page.get_by_role("button", name="Enrol", exact=True)).to_be_visible()
    expect(page.get_by_role("link", name="Users")).to_have_count(0)

    admin_page = sign_in(create_page(), api, "Users")
    expect(admin_page.get_by_role("listitem").filter(has_text="olive")).to_contain_text("operator")
    expect(admin_page.get_by_role("button", name="Reset olive")).to_have_count(0)
    click_button(admin_page, "Disable olive")
    expect_signed_out(page)


def test_user_without_a_role_is_refused(page, provider, dashboard_url):
    provider.add_user("victor", ["visitors"])
    authenticate_at_provider(page, dashboard_url, "victor")
    expect(page.get_by_role("alert").filter(has_text="grants this account no role")).to_be_visible()
    expect_signed_out(page)


@pytest.mark.parametrize(
    ("query", "expected_message"),
    [
        ("code=1&state=2", "was not started in this browser"),
        ("error=access_denied", "refused the sign-in (access_denied)"),
        ("error=Call+this+number", "refused the sign-in (unknown error)"),
    ],
)
def test_failed_redirect_shows_the_form_with_a_message(page, dashboard_url, query, expected_message):
    page.goto(f"{dashboard_url}?{query}")
    expect(page.get_by_role("alert")).to_contain_text(expected_message)
    assert page.url == dashboard_url
