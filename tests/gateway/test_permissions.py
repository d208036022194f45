"""Every route of the application against every role, and against missing and invalid credentials."""

import asyncio
import re
import select
from contextlib import ExitStack, closing

import httpx2
import pytest
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from facestream.application.tokens import add_token
from facestream.gateway.app import create_unsecured_app
from facestream.gateway.context import GatewayContext
from facestream.gateway.middleware import MAX_CONCURRENT_UPLOAD_COUNT, SecurityMiddleware
from facestream.gateway.permissions import list_declared_routes
from facestream.settings.models import Settings
from tests.gateway.accounts import PASSWORD, create_user
from tests.gateway.clients import ApiClient, SessionClient
from tests.gateway.expected_access import BUILT_IN_VIEWER_ROUTES, LOWEST_LEVELS, PUBLIC, list_allowed_routes

ROLES = ("viewer", "operator", "admin")
SIGN_OUT_ROUTE = "DELETE /api/session"
SESSION_ROUTES = {route for route in LOWEST_LEVELS if " /api/session" in route}


@pytest.fixture(scope="module")
def service_settings():
    return {}


@pytest.fixture(scope="module")
def routes():
    """Every route of the application, of any type, as `METHOD PATH`. Signing out is the last."""
    contexts = list(iter_route_contexts(create_unsecured_app().routes))
    assert all(context.methods for context in contexts)
    names = [f"{method} {context.path_format}" for context in contexts for method in context.methods]
    return sorted(names, key=SIGN_OUT_ROUTE.__eq__)


def fetch_status_codes(client, service, routes, method_override=None):
    """The requests have no body and name nothing that exists, so they change and contact nothing."""
    status_codes = {}
    for route in routes:
        method, path = route.split()
        url = service.url + re.sub(r"{\w+}", "999999", path)
        with client.stream(method_override or method, url) as response:
            status_codes[route] = response.status_code
    return status_codes


def assert_allowed_routes(status_codes, expected_routes, refusal_status_code):
    assert 500 not in status_codes.values(), status_codes
    refusals = {route: code for route, code in status_codes.items() if code in (401, 403)}
    assert refusals == dict.fromkeys(status_codes.keys() - expected_routes, refusal_status_code)


def test_every_route_declares_a_permission():
    declared_routes = list_declared_routes(create_unsecured_app())
    assert [route.context.name for route in declared_routes if route.permission is None] == []


def test_expected_access_lists_exactly_the_routes_of_the_application(routes):
    assert sorted(routes) == sorted(LOWEST_LEVELS)


def test_route_without_a_declaration_is_refused_to_an_admin(tmp_path):
    app = FastAPI()
    app.get("/api/undeclared")(lambda: "served")
    app.get("/undeclared")(lambda: "served")

    async def fetch_responses():
        with closing(GatewayContext(Settings(state=tmp_path))) as context:
            async with httpx2.AsyncClient(
                transport=httpx2.ASGITransport(SecurityMiddleware(app, context)),
                base_url="http://127.0.0.1",
                headers={"Authorization": f"Bearer {context.token_store.get_token('admin')}"},
            ) as client:
                return [await client.get(path) for path in ("/api/undeclared", "/undeclared")]

    assert [response.status_code for response in asyncio.run(fetch_responses())] == [403, 403]


@pytest.mark.parametrize(
    "header_template", [None, "Bearer", "Bearer admin-wrong", "Basic {}", "Bearer {}x", "Bearer é"]
)
def test_missing_or_invalid_token_allows_only_the_public_routes(api, service, routes, header_template):
    headers = {"Authorization": header_template.format(api.token).encode()} if header_template else {}
    with SessionClient(service, headers=headers, params={"token": api.token}) as client:
        assert_allowed_routes(fetch_status_codes(client, service, routes), list_allowed_routes(PUBLIC), 401)


def test_token_and_session_secret_are_not_interchangeable(api, module_cli, service, routes):
    with SessionClient(service) as client:
        client.sign_in(token=api.token)
        ((cookie_name, secret),) = client.cookies.items()
    with ApiClient(module_cli, service, token=secret) as client:
        assert client.get("session").status_code == 401
    with SessionClient(service, headers={"Cookie": f"{cookie_name}={api.token}"}) as client:
        assert_allowed_routes(fetch_status_codes(client, service, routes), list_allowed_routes(PUBLIC), 401)


@pytest.mark.parametrize("role", ROLES)
def test_named_token_is_allowed_exactly_the_routes_of_its_role(module_cli, service, routes, role):
    token = add_token(module_cli.state_directory, f"named {role}", role).secret
    with ApiClient(module_cli, service, token=token) as client:
        assert_allowed_routes(fetch_status_codes(client, service, routes), list_allowed_routes(role), 403)
        get_routes = [route for route in routes if route.startswith("GET ")]
        head_status_codes = fetch_status_codes(client, service, get_routes, "HEAD")
        assert_allowed_routes(head_status_codes, list_allowed_routes(role), 403)


@pytest.mark.parametrize("role", ROLES)
def test_account_is_allowed_exactly_the_routes_of_its_role(module_cli, service, routes, role):
    with SessionClient(service) as client:
        client.sign_in(name=create_user(module_cli, role), password=PASSWORD)
        assert_allowed_routes(fetch_status_codes(client, service, routes), list_allowed_routes(role), 403)


@pytest.mark.parametrize("role", ["viewer", "admin"])
def test_built_in_token_keeps_its_documented_routes(module_cli, service, routes, role):
    with ApiClient(module_cli, service, role) as client:
        status_codes = fetch_status_codes(client, service, routes)
    assert_allowed_routes(status_codes, list_allowed_routes(role) | BUILT_IN_VIEWER_ROUTES, 403)


@pytest.mark.parametrize("csrf_token", [None, "wrong", "another session's"])
def test_session_without_its_csrf_token_can_change_nothing(api, service, routes, csrf_token):
    with SessionClient(service) as client:
        if csrf_token == "another session's":
            csrf_token = client.sign_in(token=api.token)["csrf_token"]
        client.request_json("session", "POST", json={"token": api.token})
        if csrf_token:
            client.headers["X-CSRF-Token"] = csrf_token
        status_codes = fetch_status_codes(client, service, routes)
    get_routes = {route for route in routes if route.startswith("GET ")}
    assert_allowed_routes(status_codes, get_routes | list_allowed_routes(PUBLIC), 403)


def test_temporary_password_allows_only_the_session_routes(api, module_cli, service, routes):
    name = create_user(module_cli, "admin")
    api.request_json(f"users/{name}/password", "POST", json={"password": PASSWORD})
    with SessionClient(service) as client:
        assert client.sign_in(name=name, password=PASSWORD)["cameras"] == []
        status_codes = fetch_status_codes(client, service, routes)
    assert_allowed_routes(status_codes, list_allowed_routes(PUBLIC) | SESSION_ROUTES, 403)


def test_permission_is_checked_before_the_body_is_sent(module_cli, service, routes):
    headers = "Content-Type: multipart/form-data; boundary=x", "Content-Length: 1000"
    with ApiClient(module_cli, service, "viewer") as client:
        for route in set(routes) - list_allowed_routes("viewer") - BUILT_IN_VIEWER_ROUTES:
            with client.send_request_head(re.sub(r"{\w+}", "999999", route), *headers) as connection:
                assert connection.recv(12) == b"HTTP/1.1 403", route


def test_viewer_cannot_occupy_the_upload_semaphore(api, module_cli, service):
    headers = "Content-Type: multipart/form-data; boundary=x", "Content-Length: 1000", "Expect: 100-continue"
    token = add_token(module_cli.state_directory, "stalled viewer", "viewer").secret
    with ApiClient(module_cli, service, token=token) as viewer, ExitStack() as stack:
        connections = []
        for _ in range(MAX_CONCURRENT_UPLOAD_COUNT):
            connection = stack.enter_context(viewer.send_request_head("POST /api/session/password", *headers))
            assert connection.recv(1024).startswith(b"HTTP/1.1 100")
            connections.append(connection)
        assert api.post("people", files={"other": b""}).status_code == 422
        # The upload did not wait for a stalled request to time out.
        assert select.select(connections, [], [], 0)[0] == []


def test_openapi_document_requires_a_token_for_exactly_the_protected_routes(api, service):
    paths = api.request_json(f"{service.url}/openapi.json")["paths"]
    secured_routes = {
        f"{method.upper()} {path}"
        for path in paths
        for method in paths[path]
        if "security" in paths[path][method]
    }
    assert secured_routes == LOWEST_LEVELS.keys() - list_allowed_routes(PUBLIC)
