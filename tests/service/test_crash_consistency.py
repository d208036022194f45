"""Alerts, snapshots, presence and the audit log after SIGKILL of a command or of a service process."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx2
import pytest

from facestream.application import people
from facestream.application.reports.presence import build_presence_report
from facestream.application.reports.sources import open_report_sources
from facestream.settings.models import Settings
from facestream.storage.site import SiteStore
from tests.gateway.clients import ApiClient
from tests.gateway.webhook_receiver import WebhookReceiver
from tests.support.commit_interruption import (
    HUB_OPERATION,
    HUB_SETTINGS,
    create_interrupted_states,
    publish_visits,
)
from tests.support.invariants import (
    KNOWN_RULE_NAME,
    find_state_violations,
    list_repeated_relay_commands,
    query_state,
    wait_for_deliveries,
)
from tests.support.simulated_hub import SimulatedHub
from tests.support.system import wait_until


@pytest.fixture
def presence_settings():
    """The daily reset is about 12 hours away, so that it cannot occur during a test."""
    reset_time = time.strftime("%H:%M", time.gmtime(time.time() + 12 * 3600))
    return {"time_zone": "UTC", "presence": {"entry": ["door"], "reset": reset_time}}


def assert_invariants_hold(state_directory):
    assert {key: values for key, values in find_state_violations(state_directory).items() if values} == {}


def list_tracks(state_directory, table):
    return sorted(track for (track,) in query_state(state_directory, f"SELECT DISTINCT track FROM {table}"))


def list_presence_rows(state_directory, presence_settings):
    with open_report_sources(Settings(state=state_directory, **presence_settings)) as sources:
        return [(row.person.name, row.status, row.is_in_view) for row in build_presence_report(sources).rows]


def count_audit_records(state_directory, action, outcome):
    statement = "SELECT count(*) FROM audit.records WHERE action = ? AND outcome = ?"
    return query_state(state_directory, statement, action, outcome)[0][0]


def test_hub_killed_at_any_commit_stores_visits_with_alerts_and_snapshots(enrolled_cli, presence_settings):
    visit_counts = set()
    for state_directory in create_interrupted_states(enrolled_cli, HUB_OPERATION):
        SimulatedHub(state_directory, **HUB_SETTINGS).close()
        assert_invariants_hold(state_directory)
        tracks = list_tracks(state_directory, "events")
        names = [track for track in tracks if track != "None"]
        assert list_tracks(state_directory, "alerts") == tracks
        assert list_tracks(state_directory, "snapshots") == names
        assert list_presence_rows(state_directory, presence_settings) == [
            (name, "in", False) for name in names
        ]
        visit_counts.add(len(tracks))
    assert visit_counts == {0, 1, 2, 3}


def test_forget_killed_at_any_commit_is_audited_and_can_be_repeated(enrolled_cli):
    publish_visits(enrolled_cli.state_directory)
    outcomes = set()
    for state_directory in create_interrupted_states(enrolled_cli, "people", "forget", "--yes", "Ada"):
        assert_invariants_hold(state_directory)
        remaining_ids = [person.id for person in people.list_people(state_directory) if person.name == "Ada"]
        assert count_audit_records(state_directory, "person.forgotten", "succeeded") == 1 - len(remaining_ids)
        has_events = "Ada" in list_tracks(state_directory, "events")
        is_interrupted = count_audit_records(state_directory, "person.forgotten", "interrupted") == 1
        outcomes.add((bool(remaining_ids), has_events, is_interrupted))

        people.forget_people(state_directory, remaining_ids)
        assert list_tracks(state_directory, "snapshots") == ["Ben"]
        state_bytes = b"".join(path.read_bytes() for path in state_directory.glob("*.db*"))
        assert (b"snapshot of Ada" in state_bytes, b"snapshot of Ben" in state_bytes) == (False, True)
    # (Ada is enrolled, she has events, the command is recorded as interrupted)
    assert outcomes == {
        (True, True, False),
        (True, True, True),
        (True, False, True),
        (False, False, True),
        (False, False, False),
    }


def test_merge_killed_at_any_commit_loses_no_alert_or_snapshot(enrolled_cli):
    publish_visits(enrolled_cli.state_directory)
    person_counts = set()
    for state_directory in create_interrupted_states(enrolled_cli, "people", "merge", "--yes", "Ada", "Ben"):
        assert_invariants_hold(state_directory)
        assert list_tracks(state_directory, "snapshots") == ["Ada", "Ben"]
        person_count = len(people.list_people(state_directory))
        assert count_audit_records(state_directory, "person.merged", "succeeded") == 3 - person_count
        statement = "SELECT track FROM alerts JOIN events USING (track) WHERE alerts.person != events.person"
        assert query_state(state_directory, statement) == []
        person_counts.add(person_count)
    assert person_counts == {2, 3}


def kill_child(service, role):
    (child,) = wait_until(lambda: service.list_children(role))
    child.kill()
    wait_until(lambda: not child.is_running())


def create_rules_until_disconnected(api, created_names):
    with suppress(httpx2.TransportError):
        for name in (f"rule {index}" for index in itertools.count()):
            api.request_json(f"rules/{name}", "PUT", json={"enabled": False})
            created_names.append(name)


def test_killed_service_processes_lose_no_alert_and_no_audit_record(
    enrolled_cli, looping_camera, presence_settings
):
    state_directory, outputs = enrolled_cli.state_directory, ["relay", "notification"]
    receiver = enrolled_cli.enter_context(closing(WebhookReceiver(0)))
    enrolled_cli.write_config(
        cameras={"door": looping_camera},
        webhooks={kind: {"url": f"{receiver.url}/{kind}", "kind": kind} for kind in outputs},
        rules={KNOWN_RULE_NAME: {"snapshot": True, "outputs": outputs, "max_age": "1h"}},
        **presence_settings,
    )
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()

    def wait_for_name(name):
        collector.wait_for_events("identified", start_index=collector.get_next_index(), name=name)

    # The gateway is killed while it creates rules, and while the notifications await a retry.
    receiver.select_status_code = lambda handler: 200 if handler.path == "/relay" else 503
    created_names = []
    wait_until(lambda: {"/relay", "/notification"} <= set(receiver.requested_paths), service.read_log)
    with ApiClient(enrolled_cli, service) as api, ThreadPoolExecutor() as executor:
        future = executor.submit(create_rules_until_disconnected, api, created_names)
        wait_until(lambda: len(created_names) >= 3 or future.done())
        kill_child(service, "gateway")
        future.result()
    receiver.select_status_code = lambda _handler: 200
    wait_for_name("Ada")
    kill_child(service, "capture")
    wait_for_name("Ben")
    kill_child(service, "hub")
    ben_id = people.find_person(state_directory, "Ben").id
    enrolled_cli("people", "forget", "--yes", ben_id)
    # The new hub may store further events of Ben until it has applied the erasure.
    collector.wait_for_events("stats", start_index=collector.get_next_index(), people=2)
    wait_until(lambda: not query_state(state_directory, "SELECT 1 FROM events WHERE person = ?", ben_id))
    wait_for_name("Ada")
    wait_until(lambda: list_tracks(state_directory, "snapshots"))
    wait_for_deliveries(state_directory, receiver, ["notification"])
    assert service.send_interrupt() == 0

    assert_invariants_hold(state_directory)
    assert list_repeated_relay_commands(receiver) == []
    assert list_presence_rows(state_directory, presence_settings) == [("Ada", "in", False)]
    with SiteStore(state_directory) as site_store:
        stored_count = len(site_store.list_rules())
    succeeded_count, interrupted_count = (
        count_audit_records(state_directory, "rule.saved", outcome)
        for outcome in ("succeeded", "interrupted")
    )
    assert 3 <= len(created_names) <= succeeded_count <= stored_count <= succeeded_count + interrupted_count
    assert "Traceback" not in service.read_log()
