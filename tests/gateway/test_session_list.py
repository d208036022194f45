"""Users list and end their own sessions."""

import pytest

from tests.gateway.accounts import PASSWORD, create_user, execute_sql
from tests.gateway.clients import SessionClient
from tests.support.system import wait_until


@pytest.fixture(scope="module")
def service_settings():
    return {}


def test_user_lists_and_ends_only_their_own_other_sessions(module_cli, service):
    name = create_user(module_cli)
    with SessionClient(service) as client, SessionClient(service) as second, SessionClient(service) as other:
        second.sign_in(name=name, password=PASSWORD)
        client.sign_in(name=name, password=PASSWORD)
        other.sign_in(name=create_user(module_cli), password=PASSWORD)
        sessions = client.request_json("sessions")
        assert sorted((session["current"], session["address"]) for session in sessions) == [
            (False, "127.0.0.1"),
            (True, "127.0.0.1"),
        ]
        with second.collect_sse() as collector:
            client.request_json("sessions", "DELETE")
            wait_until(lambda: not collector.is_alive())
        assert [each.get("people").status_code for each in (client, second, other)] == [200, 401, 200]
        assert [session["current"] for session in client.request_json("sessions")] == [True]


def test_idle_session_is_not_listed(module_cli, service):
    name = create_user(module_cli)
    with SessionClient(service) as client, SessionClient(service) as idle_client:
        client.sign_in(name=name, password=PASSWORD)
        idle_client.sign_in(name=name, password=PASSWORD)
        statement = "UPDATE sessions SET last_active = 0 WHERE rowid = (SELECT max(rowid) FROM sessions)"
        execute_sql(module_cli, statement)
        assert [session["current"] for session in client.request_json("sessions")] == [True]


def test_holder_of_a_token_can_neither_list_nor_end_the_sessions_of_other_holders(api, service):
    with SessionClient(service) as client:
        client.sign_in(token=api.token)
        assert client.get("sessions").status_code == client.delete("sessions").status_code == 409
