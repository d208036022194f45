"""The records of requests, on a running service."""

import re
import socket
import time
from pathlib import Path

import httpx2
import pytest
from fastapi import FastAPI

from facestream.events import CameraChanged, timestamp
from facestream.gateway import app
from facestream.gateway.audit_routes import EXEMPT_ROUTE_NAMES, ROUTE_POLICIES, get_route_policy
from facestream.gateway.permissions import list_declared_routes
from facestream.gateway.routes import monitoring
from facestream.storage.audit_counters import DEFAULT_QUOTAS
from facestream.storage.audit_log import AuditLog
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.records import PersonRecord
from tests.gateway.clients import ApiClient, encode_sample_photo
from tests.support.audit import create_entry, read_audit_output, select_fields
from tests.support.faces import IMPOSTOR_SUBJECT
from tests.support.system import wait_until


@pytest.fixture(scope="module")
def service_settings():
    return {}


def list_routes(*routers):
    application = FastAPI(openapi_url=None)
    for router in routers:
        application.include_router(router)
    return [route.context for route in list_declared_routes(application)]


API_ROUTES = list_routes(*(module.router for module in app._API_ROUTE_MODULES))


def search_records(api, **filters):
    """Return the matching records, oldest first."""
    return api.request_json("audit", params={"limit": 1000, **filters})["records"][::-1]


def count_occurrences(api, **filters):
    return sum(record["count"] for record in search_records(api, **filters))


def connect_anonymously(api, address="127.0.0.1"):
    transport = httpx2.HTTPTransport(local_address=address)
    return httpx2.Client(base_url=api.base_url, transport=transport, timeout=api.timeout, trust_env=False)


def test_every_route_has_a_policy_or_is_exempt():
    """To add a route, add one line to gateway/audit_routes.py."""
    routes = [*API_ROUTES, *list_routes(monitoring.router)]
    assert {route.name for route in routes} - {*ROUTE_POLICIES, *EXEMPT_ROUTE_NAMES} == set()
    assert [
        route.name for route in routes if route.name in EXEMPT_ROUTE_NAMES and route.methods - {"GET"}
    ] == []


def test_unlisted_route_counts_as_a_change_unless_it_only_reads():
    assert get_route_policy("new", "POST").kind.is_mandatory
    assert get_route_policy("new", "GET").action == "request.new"


def test_every_audited_route_leaves_a_record(api, subtests):
    def count_other_requests():
        records = search_records(api, source="127.0.0.1")
        return sum(record["count"] for record in records if record["action"] != "audit.viewed")

    for route in API_ROUTES:
        if route.name in {*EXEMPT_ROUTE_NAMES, "search_audit_log"}:
            continue
        with subtests.test(route.name):
            previous_count = count_other_requests()
            path = re.sub(r"\{.*?\}", "999", route.path_format).lstrip("/")
            # The body is invalid, so that no route acts on it.
            with api.stream(min(route.methods), path, json=[]):
                assert count_other_requests() == previous_count + 1


def test_changes_and_views_have_the_actor_the_address_and_the_person(api):
    person = api.enroll_person("Cy", IMPOSTOR_SUBJECT, (1,))["person"]
    path = f"people/{person['id']}"
    api.enroll_person("Cy", IMPOSTOR_SUBJECT, (2,), id=person["id"])
    details = api.request_json(
        path, "PATCH", json={"name": "Cyd", "groups": ["staff"], "consent": "declined"}
    )
    portrait_path = f"portraits/{details['portraits'][0]}"
    api.get(portrait_path).raise_for_status()
    api.request_json(portrait_path, "DELETE")
    api.get("history.csv", params={"person": "Cyd"}).raise_for_status()
    api.request_json("reports/timeline", params={"person": "Cyd"})
    api.request_json(path, "DELETE")
    records = search_records(api, target=person["id"])
    assert [record["action"] for record in records] == [
        *("person.enrolled", "person.photos_added"),
        *("person.renamed", "person.groups_changed", "person.consent_declined"),
        *("person.portrait_viewed", "person.photo_removed", "history.exported"),
        *("person.timeline_viewed", "person.forgotten"),
    ]
    assert set(select_fields(records, "actor", "source", "outcome")) == {
        ("token:admin", "127.0.0.1", "succeeded")
    }


def test_refusals_have_their_reason(module_cli, service, api):
    with ApiClient(module_cli, service, "viewer") as client, connect_anonymously(api, "127.0.0.4") as viewer:
        viewer.headers["Authorization"] = client.headers["Authorization"]
        assert viewer.delete("people/1042").status_code == 403
        assert viewer.get("audit").status_code == 403
    with connect_anonymously(api, "127.0.0.2") as client:
        client.get("health", headers={"Authorization": "Bearer wrong"})
    records = search_records(api, actor="token:viewer", outcome="refused", source="127.0.0.4")
    assert select_fields(records, "action", "target") == [
        ("person.forgotten", "1042"),
        ("audit.viewed", None),
    ]
    assert records[0]["details"] == {"status": 403, "reason": "missing_permission"}
    (record,) = search_records(api, source="127.0.0.2")
    assert (record["actor"], record["details"]["reason"]) == ("anonymous", "invalid_token")


def test_sign_ins_and_account_changes_name_their_account(module_cli, api):
    credentials = {"name": "dana", "password": "plinth-otter-gravel-93"}
    module_cli("users", "add", "dana", "--role", "viewer", "--password-stdin", input=credentials["password"])
    with connect_anonymously(api) as client:
        assert client.post("session", json=credentials | {"password": "wrong"}).status_code == 401
        account_id = client.post("session", json=credentials).json()["id"]
        client.get("people").raise_for_status()
    api.request_json(f"users/{account_id}", "PATCH", json={"disabled": True})
    records = [record for record in search_records(api, target="dana") if record["actor"] != account_id]
    assert select_fields(records, "action", "outcome", "target_name") == [
        ("account.added", "succeeded", "dana"),
        ("session.opened", "refused", "dana"),
        ("account.disabled", "succeeded", "dana"),
    ]
    assert select_fields(search_records(api, actor="dana"), "action", "actor", "actor_name") == [
        ("session.opened", account_id, "dana"),
        ("people.listed", account_id, "dana"),
    ]


def test_exports_tokens_and_cameras_have_their_targets(module_cli, api):
    (person,) = api.request_json("people", params={"name": "Ben"})["people"]
    api.get(f"person-exports/{person['id']}").raise_for_status()
    module_cli("people", "export", "Ben", "--out", module_cli.directory / "ben.zip")
    token_id = api.request_json("tokens", "POST", json={"name": "display", "role": "viewer"})["token"]["id"]
    module_cli("tokens", "revoke", "display")
    module_cli("backup", module_cli.directory / "backup.age")
    with socket.create_server(("127.0.0.1", 0)) as server:
        camera = {"source": f"rtsp://127.0.0.1:{server.getsockname()[1]}/"}
        api.request_json("camera-settings/side door", "PUT", json=camera)
        records = search_records(api, outcome="succeeded")
        api.request_json("camera-settings/side door", "DELETE")
    expected_records = [
        ("person.exported", person["id"]),
        ("person.exported", person["id"]),
        ("token.added", token_id),
        ("token.revoked", token_id),
        ("backup.created", None),
        ("camera.saved", "side door"),
    ]
    actions = {action for action, _ in expected_records}
    records = [record for record in records if record["action"] in actions]
    assert select_fields(records, "action", "target")[-len(expected_records) :] == expected_records


def test_flood_of_refusals_is_counted_in_few_records(api):
    request_count = 20 * DEFAULT_QUOTAS.max_identical_count
    with connect_anonymously(api, "127.0.0.3") as client:
        for index in range(request_count):
            assert client.get(f"people/{index}").status_code == 401
    assert count_occurrences(api, source="127.0.0.3") == request_count
    # The flood can span two hours.
    assert len(search_records(api, source="127.0.0.3")) <= 2 * (DEFAULT_QUOTAS.max_identical_count + 1)


def test_forgotten_name_is_nowhere_in_the_state_directory(module_cli, service, api):
    name = "Quentin Xylander"
    files = [("photos", (f"{name}.jpg", encode_sample_photo(IMPOSTOR_SUBJECT, 3)))]
    api.request_json("people", "POST", data={"name": name}, files=files)
    api.post("identify", files={"photo": files[0][1]})
    api.request_json(f"rules/{name} arrives", "PUT", json={"people": [name]})
    assert search_records(api, action="rule.saved")[-1]["target"] == f"{name} arrives"
    api.request_json(f"rules/{name} arrives", "DELETE")
    with ApiClient(module_cli, service, "viewer") as viewer, connect_anonymously(api) as anonymous:
        for client in (api, viewer, anonymous):
            for path in ("people", "history", "history.csv", "reports/timeline", "alerts", "audit"):
                client.get(path, params=dict.fromkeys(("search", "person", "target", "actor"), name))
            for path in (name, f"people/{name}", f"snapshots/{name}", f"cameras/{name}/snapshot"):
                client.get(path)
                client.delete(path)
        anonymous.get("people", headers={"Authorization": f"Bearer {name}", "X-Forwarded-For": name})
        anonymous.get("people", headers={"Host": "Xylander.example", "User-Agent": name})
        anonymous.post("session", json={"name": name, "password": name})
    module_cli("people", "show", name)
    module_cli("people", "rename", name, f"{name} II")
    module_cli("timeline", name, expected_exit_code=1)

    def list_files_with_name():
        paths = filter(Path.is_file, module_cli.state_directory.rglob("*"))
        return [path.name for path in paths if b"xylander" in path.read_bytes().lower()]

    assert list_files_with_name()
    module_cli("people", "forget", f"{name} II", "--yes")
    assert list_files_with_name() == []
    assert "xylander" not in module_cli("audit").stdout.lower()
    module_cli("audit", "--verify")


def test_automatic_erasures_are_recorded_and_old_records_expire(cli):
    old_time = time.time() - 10 * 86400
    with Gallery(cli.state_directory) as gallery:
        gallery.update_person(PersonRecord("7", "Ada", left_time=timestamp(old_time)))
    with EventStore(cli.state_directory) as event_store:
        event_store.append_events(
            [
                CameraChanged(time=timestamp(event_time), camera="door", status="online", reason=None)
                for event_time in (old_time, time.time())
            ]
        )
    with AuditLog(cli.state_directory) as audit_log:
        audit_log.append_entries([create_entry(time=timestamp(old_time))] * 3)
    cli.write_config(leaver_retention_days=1, retention_days=1, audit_retention_days=5)
    cli.start_process("hub")
    wait_until(lambda: read_audit_output(cli, "--action", "audit.expired"))
    assert select_fields(read_audit_output(cli, "--actor", "system"), "action", "target", "count") == [
        ("history.expired", None, 1),
        ("person.forgotten", "7", 1),
        ("audit.expired", None, 1),
    ]
    assert read_audit_output(cli)[0]["seq"] == 4
    cli("audit", "--verify")


def test_corrupt_log_stops_changes_and_exports_but_not_recognition_or_views(enrolled_cli, clip):
    log_path = enrolled_cli.state_directory / "audit.db"
    log_path.write_text("corrupt" * 1000)
    enrolled_cli.write_config(cameras={"door": {"source": str(clip), "loop": True}})
    service = enrolled_cli.start_service()
    with ApiClient(enrolled_cli, service) as api:
        path = f"people/{api.wait_for_event(status='known')['person']['id']}"
        for response in (api.patch(path, json={"name": "Eve"}), api.get("history.csv")):
            assert (response.status_code, "audit log" in response.text) == (503, True)
        assert api.request_json(path)["name"] != "Eve"
        assert "audit log cannot be read" in api.request_json("health?warnings=true")["warnings"][0]
        service.wait_for_log("cannot write the audit log")
        log_path.unlink()
        api.request_json(path, "PATCH", json={"name": "Eve"})
        assert [record["action"] for record in search_records(api)] == [
            "audit.records_lost",
            "person.renamed",
        ]
