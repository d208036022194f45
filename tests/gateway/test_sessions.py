"""Signing in and out, session lifetimes, password changes and throttling, against a running service."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.cookies import SimpleCookie

import pytest
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from facestream.application import accounts
from facestream.application.access import Permission
from facestream.application.tokens import add_token, hash_secret, revoke_token
from facestream.gateway.context import GatewayContext
from facestream.gateway.middleware import REAUTHENTICATION_INTERVAL_S, SecurityMiddleware
from facestream.gateway.permissions import require
from facestream.settings.models import Settings
from tests.gateway.accounts import OIDC_SETTINGS, OTHER_PASSWORD, PASSWORD, create_user, execute_sql
from tests.gateway.clients import ApiClient, SessionClient, read_state_bytes
from tests.support.system import wait_until

# Each test has its own client address, which it sends as a proxy on loopback would.
_addresses = (f"192.0.2.{index}" for index in range(1, 255))


@pytest.fixture(scope="module")
def service_settings():
    return {"reverse_proxies": ["127.0.0.1"]}


@pytest.fixture
def name(module_cli):
    return create_user(module_cli, "operator")


@pytest.fixture
def client(service, name):
    with SessionClient(service) as session_client:
        session_client.sign_in(name=name, password=PASSWORD)
        yield session_client


def post_password(service, name, password, address):
    headers = {"X-Forwarded-For": address, "X-Forwarded-Proto": "https"}
    with SessionClient(service, headers=headers) as session_client:
        return session_client.post("session", json={"name": name, "password": password})


def parse_cookie(response):
    (cookie,) = SimpleCookie(response.headers["set-cookie"]).values()
    return cookie


def get_secret(session_client):
    (secret,) = session_client.cookies.values()
    return secret


def age_session(cli, session_client, column, seconds):
    statement = f"UPDATE sessions SET {column} = {column} - ? WHERE secret_hash = ?"
    execute_sql(cli, statement, seconds, hash_secret(get_secret(session_client)))


def read_idle_time_s(cli, session_client):
    query = "SELECT last_active FROM sessions WHERE secret_hash = ?"
    return time.time() - execute_sql(cli, query, hash_secret(get_secret(session_client)))[0][0]


def test_cookie_is_hidden_from_scripts_and_other_sites_and_secure_over_https(service, name):
    with SessionClient(service) as client:
        http_response = client.post("session", json={"name": name.upper(), "password": PASSWORD})
    https_response = post_password(service, name, PASSWORD, next(_addresses))
    for response, is_https in ((http_response, False), (https_response, True)):
        cookie = parse_cookie(response)
        assert (cookie["httponly"], cookie["samesite"], cookie["path"]) == (True, "strict", "/")
        assert (cookie["max-age"], cookie["domain"]) == ("", "")
        assert bool(cookie["secure"]) == cookie.key.startswith("__Host-") == is_https
        assert cookie.value not in response.text
        assert (response.json()["name"], response.json()["role"]) == (name, "operator")


def test_cookie_is_secure_behind_a_proxy_that_does_not_forward_the_scheme(service, name):
    with SessionClient(service, headers={"Origin": service.url.replace("http:", "https:")}) as client:
        assert parse_cookie(client.post("session", json={"name": name, "password": PASSWORD}))["secure"]


def test_no_password_token_or_session_secret_is_stored_or_logged(module_cli, service, client):
    token = add_token(module_cli.state_directory, "stored hashed", "admin").secret
    with ApiClient(module_cli, service, token=token) as token_client:
        token_client.request_json("people")
    content = read_state_bytes(module_cli) + service.read_log().encode()
    assert b"$argon2id$" in content
    for secret in (PASSWORD, token, get_secret(client), client.headers["X-CSRF-Token"]):
        assert secret.encode() not in content


def test_signing_in_again_and_signing_out_end_the_previous_session(service, client, name):
    for end_session in (
        lambda: client.sign_in(name=name, password=PASSWORD),
        lambda: client.delete("session"),
    ):
        with SessionClient(service, cookies=dict(client.cookies)) as copy:
            assert copy.get("people").status_code == 200
            end_session()
            assert copy.get("people").status_code == 401
    assert not client.cookies


def test_failed_sign_in_keeps_the_current_session(client):
    assert client.post("session", json={"token": "admin-wrong"}).status_code == 401
    assert client.get("people").status_code == 200


def test_cross_origin_sign_in_is_refused(service, name):
    with SessionClient(service, headers={"Origin": "https://other.example"}) as client:
        assert client.post("session", json={"name": name, "password": PASSWORD}).status_code == 403
    with SessionClient(service, headers={"Content-Type": "text/plain"}) as client:
        assert (
            client.post("session", content=json.dumps({"name": name, "password": PASSWORD})).status_code
            == 422
        )


@pytest.mark.parametrize(("column", "timeout_s"), [("last_active", 30 * 60), ("expires", 12 * 3600)])
def test_session_and_its_stream_end_at_the_idle_and_absolute_timeouts(module_cli, client, column, timeout_s):
    with client.collect_sse() as collector:
        wait_until(lambda: collector.messages)
        age_session(module_cli, client, column, timeout_s - 300)
        assert client.get("people", headers={"X-Idle-Seconds": "9999"}).status_code == 200
        age_session(module_cli, client, column, 360)
        wait_until(lambda: not collector.is_alive())
    assert client.get("people").status_code == 401


def test_backward_clock_step_does_not_suspend_the_idle_timeout(module_cli, client, name):
    for column in ("last_active", "expires"):
        age_session(module_cli, client, column, -86400)
    assert client.get("people").status_code == 401
    # Otherwise it would count as the most recently active one, and displace valid sessions.
    secret_hash = hash_secret(get_secret(client))
    client.cookies.clear()
    client.sign_in(name=name, password=PASSWORD)
    assert execute_sql(module_cli, "SELECT 1 FROM sessions WHERE secret_hash = ?", secret_hash) == []


def test_activity_extends_the_session_only_to_the_last_user_input(module_cli, client):
    age_session(module_cli, client, "last_active", 1500)
    client.request_json("people", headers={"X-Idle-Seconds": "600"})
    wait_until(lambda: 600 <= read_idle_time_s(module_cli, client) < 1500)
    # A request records no activity while the previous write is pending, so it is repeated.
    wait_until(lambda: client.request_json("people") and read_idle_time_s(module_cli, client) < 600)


@pytest.mark.parametrize(("role", "is_display"), [("viewer", True), ("operator", False)])
def test_only_the_session_of_a_viewer_token_outlasts_the_timeouts(module_cli, service, role, is_display):
    token = add_token(module_cli.state_directory, f"wall {role}", role).secret
    with SessionClient(service) as client:
        assert bool(parse_cookie(client.post("session", json={"token": token}))["max-age"]) == is_display
        for column in ("last_active", "expires"):
            age_session(module_cli, client, column, 90 * 86400)
        assert client.get("people").status_code == (200 if is_display else 401)


def test_least_recently_active_session_ends_above_the_limit(module_cli, service):
    token = add_token(module_cli.state_directory, "many sessions", "operator").secret
    with SessionClient(service) as first_client, SessionClient(service) as client:
        first_client.sign_in(token=token)
        age_session(module_cli, first_client, "last_active", 10)
        for session_count in range(2, 22):
            client.cookies.clear()
            client.sign_in(token=token)
            response = first_client.get("session", headers={"X-Idle-Seconds": "9999"})
            assert response.status_code == (200 if session_count <= 20 else 401)


@pytest.mark.parametrize(
    "arguments",
    [
        ("disable", "{}"),
        ("set-role", "{}", "viewer"),
        ("reset", "{}", "--password-stdin"),
        ("sign-out", "{}"),
        ("remove", "{}"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_command_ends_the_sessions_and_streams_of_one_account(module_cli, service, client, name, arguments):
    with SessionClient(service) as other_client, client.collect_sse() as collector:
        other_client.sign_in(name=create_user(module_cli), password=PASSWORD)
        wait_until(lambda: collector.messages)
        module_cli("users", *(argument.format(name) for argument in arguments), input=OTHER_PASSWORD)
        assert client.get("people").status_code == 401
        wait_until(lambda: not collector.is_alive())
        assert other_client.get("people").status_code == 200


def test_enabling_an_account_does_not_revive_its_sessions(api, client, name):
    for is_disabled in (True, False):
        api.request_json(f"users/{name}", "PATCH", json={"disabled": is_disabled})
    assert client.get("people").status_code == 401
    client.sign_in(name=name, password=PASSWORD)


@pytest.mark.parametrize("is_expiry", [False, True])
def test_revocation_or_expiry_of_a_token_ends_its_sessions_and_streams(module_cli, service, is_expiry):
    name = f"ending {is_expiry}"
    token = add_token(module_cli.state_directory, name, "viewer", time.time() + 86400).secret
    with ApiClient(module_cli, service, token=token) as api, SessionClient(service) as client:
        client.sign_in(token=token)
        with api.collect_sse() as token_collector, client.collect_sse() as session_collector:
            wait_until(lambda: token_collector.messages and session_collector.messages)
            if is_expiry:
                execute_sql(module_cli, "UPDATE accounts SET expires = expires - 86400 WHERE name = ?", name)
            else:
                module_cli("tokens", "revoke", name)
            wait_until(lambda: not token_collector.is_alive() and not session_collector.is_alive())
        assert api.get("people").status_code == client.get("people").status_code == 401
        assert client.post("session", json={"token": token}).status_code == 401


def test_body_that_arrives_after_the_revocation_is_refused(api, module_cli, service):
    token = add_token(module_cli.state_directory, "slow request", "admin").secret
    body = json.dumps({"name": "late", "role": "admin"}).encode()
    headers = "Content-Type: application/json", f"Content-Length: {len(body)}", "Expect: 100-continue"
    with (
        ApiClient(module_cli, service, token=token) as client,
        client.send_request_head("POST /api/tokens", *headers) as connection,
        connection.makefile("rb") as response,
    ):
        assert response.readline() + response.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        recheck_time = time.monotonic() + REAUTHENTICATION_INTERVAL_S
        api.request_json("tokens/slow request", "DELETE")
        wait_until(lambda: time.monotonic() > recheck_time)
        connection.sendall(body)
        assert response.readline().startswith(b"HTTP/1.1 401")
    assert "late" not in [token["name"] for token in api.request_json("tokens")]


def test_download_is_left_incomplete_when_its_token_is_revoked(tmp_path):
    app, messages = FastAPI(), []
    token = add_token(tmp_path, "download", "operator").secret

    async def generate_chunks():
        yield b"before"
        revoke_token(tmp_path, "download")
        await asyncio.sleep(2 * REAUTHENTICATION_INTERVAL_S)
        yield b"after"

    app.get("/api/download")(require(Permission.EXPORT_HISTORY)(lambda: StreamingResponse(generate_chunks())))

    async def record_message(message):
        messages.append(message)

    async def request_download():
        headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {token}".encode())]
        scope = {"type": "http", "scheme": "https", "method": "GET", "path": "/api/download"}
        with closing(GatewayContext(Settings(state=tmp_path))) as context:
            await SecurityMiddleware(app, context)(
                scope | {"headers": headers, "query_string": b""}, asyncio.Event().wait, record_message
            )

    asyncio.run(request_download())
    assert [(message["body"], message["more_body"]) for message in messages[1:]] == [(b"before", True)]


def test_password_change_needs_the_current_one_and_ends_the_other_sessions(service, client, name):
    def post_change(current_password, new_password):
        body = {"current_password": current_password, "new_password": new_password}
        return client.post("session/password", json=body).status_code

    with SessionClient(service) as other_client, SessionClient(service, cookies=dict(client.cookies)) as copy:
        other_client.sign_in(name=name, password=PASSWORD)
        assert post_change("wrong", OTHER_PASSWORD) == 403
        assert post_change(PASSWORD, "password1234") == post_change(PASSWORD, PASSWORD) == 422
        assert other_client.get("people").status_code == 200
        assert post_change(PASSWORD, OTHER_PASSWORD) == client.get("people").status_code == 200
        assert other_client.get("people").status_code == copy.get("people").status_code == 401
    address = next(_addresses)
    for password, status_code in ((PASSWORD, 401), (OTHER_PASSWORD.strip(), 401), (OTHER_PASSWORD, 200)):
        assert post_password(service, name, password, address).status_code == status_code


def test_unknown_disabled_and_oidc_accounts_answer_like_a_wrong_password(module_cli, service, name):
    disabled_name = create_user(module_cli)
    accounts.update_user(module_cli.state_directory, disabled_name, is_disabled=True)
    accounts.synchronize_oidc_account(module_cli.state_directory, OIDC_SETTINGS, "1", "federated", "admin")
    address = next(_addresses)
    responses = [
        post_password(service, *credentials, address)
        for credentials in (
            (name, "wrong"),
            ("nobody", PASSWORD),
            (disabled_name, PASSWORD),
            ("federated", ""),
        )
    ]
    assert len({(response.status_code, response.text) for response in responses}) == 1
    assert responses[0].status_code == 401


def exhaust_attempts(send_attempt):
    """Send attempts until one is throttled, and return how many were verified before it."""
    for attempt_count in range(40):
        if (response := send_attempt(attempt_count)).status_code == 429:
            assert 0 < int(response.headers["retry-after"]) <= 60
            return attempt_count
        assert response.status_code == 401
    pytest.fail("no attempt was throttled")


def test_guessing_from_many_addresses_is_throttled_but_does_not_lock_the_user_out(api, service, name):
    known_address = next(_addresses)
    assert post_password(service, name, PASSWORD, known_address).status_code == 200
    assert exhaust_attempts(lambda _: post_password(service, "no such user", "guess", next(_addresses))) >= 5
    assert exhaust_attempts(lambda _: post_password(service, name, "guess", next(_addresses))) >= 5
    assert post_password(service, name, PASSWORD, known_address).status_code == 200
    api.request_json(f"users/{name}/password", "POST", json={"password": OTHER_PASSWORD})
    assert post_password(service, name, OTHER_PASSWORD, next(_addresses)).status_code == 200


def test_guessing_many_names_from_one_network_is_throttled(api, service, name):
    assert (
        exhaust_attempts(lambda index: post_password(service, f"name {index}", "guess", f"2001:db8::{index}"))
        >= 20
    )
    assert post_password(service, name, PASSWORD, "2001:db8:0:1::1").status_code == 200
    headers = {"X-Forwarded-For": "2001:db8::1", "X-Forwarded-Proto": "https"}
    with SessionClient(service, headers=headers) as client:
        client.sign_in(token=api.token)


def test_concurrent_guesses_do_not_exceed_the_limit(service, name):
    addresses, start_time = [next(_addresses) for _ in range(16)], time.monotonic()
    with ThreadPoolExecutor(len(addresses)) as executor:
        responses = list(
            executor.map(lambda address: post_password(service, name, "guess", address), addresses)
        )
    status_codes = [response.status_code for response in responses]
    assert set(status_codes) == {401, 429}
    assert status_codes.count(401) <= 5 + (time.monotonic() - start_time) // 60
