"""The OpenID Connect routes of a running service, against a stand-in provider."""

from contextlib import ExitStack

import httpx2
import pytest

from tests.gateway.clients import ApiClient, read_state_bytes
from tests.gateway.oidc_provider import CLIENT_SECRET, StandInProvider
from tests.support.system import TIMEOUT_S


@pytest.fixture(scope="module")
def module_provider():
    with StandInProvider() as stand_in:
        yield stand_in


@pytest.fixture
def provider(module_provider, request):
    """The provider, with a subject that no other test uses."""
    module_provider.reset_responses()
    module_provider.claims["sub"] = request.node.name
    return module_provider


@pytest.fixture(scope="module")
def service_settings(module_provider, module_cli):
    secret_path = module_cli.directory / "client_secret"
    secret_path.write_text(f"{CLIENT_SECRET}\n")
    settings = module_provider.build_settings(client_secret_file=str(secret_path))
    del settings["client_secret"]
    return {"oidc": settings}


def create_client(service):
    return httpx2.Client(base_url=f"{service.url}/api/", timeout=TIMEOUT_S, trust_env=False)


@pytest.fixture
def create_browser(service):
    """Creates clients that each have their own cookies."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(create_client(service))


def authorize_browser(browser, provider):
    return provider.authorize_request(browser.post("oidc/authorization").json()["url"])


def sign_in(browser, provider):
    return browser.post("oidc/session", json=authorize_browser(browser, provider))


def test_each_sign_in_takes_its_role_from_the_claim(create_browser, provider, service, module_cli):
    browser = create_browser()
    assert sign_in(browser, provider).status_code == 204
    session = browser.get("session").json()
    assert (session["kind"], session["name"], session["role"]) == ("oidc", "olive", "operator")
    provider.claims |= {"roles": ["staff"], "preferred_username": "olivia"}
    sign_in(browser, provider)
    assert browser.get("session").json().items() >= {"id": session["id"], "role": "viewer"}.items()
    provider.claims["roles"] = ["visitors"]
    assert sign_in(create_browser(), provider).status_code == 403
    assert browser.get("session").status_code == 401
    assert CLIENT_SECRET.encode() not in read_state_bytes(module_cli) + service.read_log().encode()


def test_result_is_accepted_once_and_only_from_the_browser_that_started(create_browser, provider):
    browser, other_browser = create_browser(), create_browser()
    callback = authorize_browser(browser, provider)
    assert other_browser.post("oidc/session", json=callback).status_code == 403
    other_callback = authorize_browser(other_browser, provider)
    assert other_browser.post("oidc/session", json=callback).status_code == 403
    assert "/token" not in provider.requested_paths
    assert browser.post("oidc/session", json=callback).status_code == 204
    assert browser.post("oidc/session", json=callback).status_code == 403
    # PKCE rejects a code that was issued to another browser.
    callback = authorize_browser(browser, provider) | {"state": other_callback["state"]}
    assert "invalid_grant" in other_browser.post("oidc/session", json=callback).text
    assert other_browser.get("session").status_code == 401


def test_invalid_id_token_opens_no_session(create_browser, provider, service):
    provider.claims["aud"] = "other-client"
    browser = create_browser()
    assert "'aud'" in sign_in(browser, provider).json()["detail"]
    assert browser.get("session").status_code == 401
    assert "'aud'" in service.read_log()


def test_missing_roles_claim_is_logged_with_the_names_of_the_claims(create_browser, provider, service):
    provider.claims |= {"roles": None, "groups": ["it"]}
    provider.userinfo["sub"] = provider.claims["sub"]
    assert sign_in(create_browser(), provider).status_code == 403
    assert "no claim is named 'roles' (roles_claim), of ['aud', 'exp', 'groups'," in service.read_log()


def test_provider_is_contacted_only_for_its_own_sign_in_and_may_be_down(cli):
    with StandInProvider() as provider:
        cli.write_config(oidc=provider.build_settings(label="Staff"))
        service = cli.start_service()
        with ApiClient(cli, service) as api:
            assert api.request_json("oidc") == {"label": "Staff"}
        assert provider.requested_paths == []
    with create_client(service) as browser:
        response = browser.post("oidc/authorization")
        assert response.status_code == 503
        assert "cannot be reached" in response.text
        assert browser.post("session", json={"token": api.token}).status_code == 200
