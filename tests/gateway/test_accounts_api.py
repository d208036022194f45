"""Managing accounts and tokens through the API and the CLI."""

import json

import pytest

from tests.gateway.accounts import OTHER_PASSWORD, PASSWORD, create_user, execute_sql
from tests.gateway.clients import ApiClient, SessionClient, read_state_bytes
from tests.support.system import wait_until


@pytest.fixture(scope="module")
def service_settings():
    return {"time_zone": "Pacific/Auckland"}


def test_admin_adds_a_user_who_must_replace_the_temporary_password(api, module_cli, service):
    create_user(module_cli)
    body = {"name": "Łucja  <b>", "role": "operator", "password": PASSWORD}
    user = api.request_json("users", "POST", json=body)
    assert (user["name"], user["must_change_password"], user["last_sign_in"]) == ("Łucja <b>", True, None)
    assert api.post("users", json=body | {"name": "łucja <B>"}).status_code == 409
    with SessionClient(service) as client:
        assert client.sign_in(name="łucja <b>", password=PASSWORD)["must_change_password"]
        assert client.get("people").status_code == 403
        client.sign_in("session/password", current_password=PASSWORD, new_password=OTHER_PASSWORD)
        assert client.get("history.csv").status_code == 200
    assert api.request_json(f"users/{user['id']}", "PATCH", json={"role": "viewer"})["last_sign_in"]
    assert "argon2" not in api.get("users").text
    api.request_json(f"users/{user['id']}", "DELETE")
    assert api.delete(f"users/{user['id']}").status_code == 404
    assert "Łucja".encode() not in read_state_bytes(module_cli)


@pytest.mark.parametrize("is_changed", [False, True])
def test_temporary_password_expires_unless_it_is_changed(api, module_cli, service, is_changed):
    name = create_user(module_cli)
    user = api.request_json(f"users/{name}/password", "POST", json={"password": OTHER_PASSWORD})
    with SessionClient(service) as client:
        client.sign_in(name=name, password=OTHER_PASSWORD)
        if is_changed:
            client.sign_in("session/password", current_password=OTHER_PASSWORD, new_password=PASSWORD)
        execute_sql(module_cli, "UPDATE accounts SET expires = expires - 7 * 86400 WHERE name = ?", name)
        assert client.get("session").status_code == (200 if is_changed else 401)
        assert user["password_expires"]
        if not is_changed:
            response = client.post("session", json={"name": name, "password": OTHER_PASSWORD})
            assert (response.status_code, "has expired" in response.text) == (401, True)
            assert "expired" not in client.post("session", json={"name": name, "password": "wrong"}).text
            module_cli("users", "reset", name, "--password-stdin", input=PASSWORD)
        assert not client.sign_in(name=name, password=PASSWORD)["must_change_password"]


def test_token_expires_at_the_end_of_its_day_in_the_time_zone_of_the_site(api, module_cli, service):
    body = {"name": "payroll", "role": "operator", "expires": "2999-06-30"}
    new_token = api.request_json("tokens", "POST", json=body)
    assert new_token["token"]["expires"] == "2999-06-30T12:00:00.000Z"
    assert api.post("tokens", json=body).status_code == 409
    with ApiClient(module_cli, service, token=new_token["secret"]) as client:
        assert client.request_json("session")["name"] == "payroll"
    wait_until(
        lambda: any(token["name"] == "payroll" and token["last_used"] for token in api.request_json("tokens"))
    )
    assert new_token["secret"] not in api.get("tokens").text
    api.request_json(f"tokens/{new_token['token']['id']}", "DELETE")
    assert api.request_json("tokens", "POST", json=body)["token"]["id"] != new_token["token"]["id"]


@pytest.mark.parametrize(
    ("fields", "expected_status_code"),
    [
        ({"expires": "2001-01-01"}, 422),
        ({"expires": "9999-12-31"}, 422),
        ({"expires": "tomorrow"}, 422),
        ({"role": "root"}, 422),
        ({"name": " "}, 422),
        ({"name": "token:admin"}, 422),
        ({"name": "Admin"}, 409),
    ],
)
def test_invalid_token_request_is_refused(api, fields, expected_status_code):
    assert (
        api.post("tokens", json={"name": "invalid", "role": "viewer"} | fields).status_code
        == expected_status_code
    )


def test_api_keeps_the_last_administrator_and_a_revoked_built_in_token_stays_revoked(cli):
    service = cli.start_service()
    with ApiClient(cli, service) as api, SessionClient(service) as client:
        api.request_json(
            "tokens", "POST", json={"name": "temporary", "role": "admin", "expires": "2999-01-01"}
        )
        assert api.delete("tokens/admin").status_code == 409
        api.request_json("users", "POST", json={"name": "ada", "role": "admin", "password": PASSWORD})
        assert not client.sign_in(name="ada", password=PASSWORD)["must_change_password"]
        client.request_json("tokens/admin", "DELETE")
        assert client.delete("users/ada").status_code == 409
        for change in ({"disabled": True}, {"role": "operator"}):
            assert client.patch("users/ada", json=change).status_code == 409
        assert client.get("users").status_code == 200
        assert api.get("users").status_code == 401
        assert service.send_interrupt() == 0
        service = cli.start_service("--http", service.url.removeprefix("http://"))
        assert client.get("users").status_code == 200
        assert api.get("users").status_code == 401
        assert not (cli.state_directory / "tokens/admin").exists()
        assert "--renew" in cli("token", expected_exit_code=2).stderr
        api.headers["Authorization"] = f"Bearer {cli('token', '--renew').stdout.strip()}"
        assert api.get("users").status_code == 200


def test_commands_manage_an_account(module_cli, service):
    module_cli(
        "users",
        "add",
        "Grace Lin",
        "--role",
        "admin",
        "--password-stdin",
        input=f"\ufeff{OTHER_PASSWORD}\r\n",
    )
    with SessionClient(service) as client:
        assert client.sign_in(name="grace lin", password=OTHER_PASSWORD)["role"] == "admin"
        module_cli("users", "disable", "grace lin")
        (line,) = (line for line in module_cli("users", "list").stdout.splitlines() if "Grace Lin" in line)
        assert line.split()[2:4] == ["admin", "disabled"]
        module_cli("users", "enable", "grace lin")
        client.sign_in(name="grace lin", password=OTHER_PASSWORD)
        module_cli("users", "sign-out", "--all")
        assert client.get("session").status_code == 401


@pytest.mark.parametrize(
    ("options", "stdin_text", "exit_code", "expected_message"),
    [
        (["--password-stdin"], "short\n", 1, "has 5 characters"),
        (["--password-stdin"], f"{PASSWORD}\nsecond line\n", 1, "several lines"),
        ([], PASSWORD, 2, "add --password-stdin"),
    ],
)
def test_unusable_password_creates_no_account(
    api, module_cli, options, stdin_text, exit_code, expected_message
):
    arguments = "users", "add", "refused", "--role", "viewer", *options
    assert expected_message in module_cli(*arguments, input=stdin_text, expected_exit_code=exit_code).stderr
    assert "refused" not in [user["name"] for user in api.request_json("users")]


def test_commands_add_and_list_a_token(module_cli, service):
    token = module_cli(
        "tokens", "add", "door", "--role", "viewer", "--expires", "2999-01-01T10:00Z"
    ).stdout.strip()
    with ApiClient(module_cli, service, token=token) as client:
        assert client.request_json("session")["role"] == "viewer"
    tokens = {token["name"]: token for token in json.loads(module_cli("tokens", "list", "--json").stdout)}
    assert tokens["door"]["expires"] == "2999-01-01T10:00:00.000Z"
    assert [tokens[name]["built_in"] for name in ("admin", "viewer", "door")] == [True, True, False]
    assert "expiry 2999-01-01 23:00" in module_cli("tokens", "list").stdout
