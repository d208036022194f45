"""Rules, alerts and snapshots on real databases, driven as the hub drives them."""

import csv
import hashlib
import random
import time
import zipfile
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from facestream.application import alerts, corrections, history, people, rules
from facestream.application.backup import create_backup, restore_backup
from facestream.core.errors import ConflictError, InputError
from facestream.events import Left, Person
from facestream.service.hub.retention import RetentionPolicy
from facestream.settings.models import Settings
from facestream.settings.rules import Snapshots
from facestream.storage.csv_export import generate_csv_lines
from facestream.storage.event_query import EventQuery
from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord
from facestream.storage.site import SiteStore
from tests.compatibility.comparison import GOLDEN_DIRECTORY
from tests.support.rules import build_decision
from tests.support.simulated_hub import SimulatedHub
from tests.support.system import read_directory_bytes


@pytest.fixture
def state_directory(tmp_path):
    with Gallery(tmp_path / "state") as gallery:
        for person_id, name in (("a1", "Ada"), ("b1", "Ben")):
            gallery.enroll_person(PersonRecord(person_id, name), [], "model")
    return tmp_path / "state"


def test_restart_closes_open_visits_with_exactly_one_alert_each(state_directory):
    settings = {"rules": {"all": {"status": ["known", "unknown", "spoof"]}}}
    with SimulatedHub(state_directory, **settings) as hub:
        hub.publish_visit("known", "a1", is_open=True)
        hub.publish_visit("stranger", None, is_open=True)
        hub.publish_visit("print", None, is_open=True, liveness="spoof")
        assert hub.list_alerted_tracks() == ["known", "print"]
    with SimulatedHub(state_directory, **settings) as hub:
        stored_alerts = hub.search_events(event_type="alert")
        assert [(alert.seq, alert.track) for alert in stored_alerts] == [
            (1, "known"),
            (2, "print"),
            (3, "stranger"),
        ]
        for filters in ({"liveness": "spoof"}, {"status": "spoof"}):
            assert [event.track for event in hub.search_events(event_type="left", **filters)] == ["print"]
        assert b'facestream_spoofs_total{camera="door"} 1' in hub.metrics.render_exposition()
        assert [event.seq for event in hub.search_events()] == list(range(1, 10))


def test_cooldown_survives_a_restart_follows_a_merge_and_ends_with_a_correction(state_directory):
    settings = {"rules": {"all": {"cooldown": "1h"}}}
    with SimulatedHub(state_directory, **settings) as hub:
        hub.publish_visit("first", "a1")
    with SimulatedHub(state_directory, **settings) as hub:
        hub.publish_visit("after restart", "a1")
        people.merge_people(state_directory, "a1", "b1")
        hub.publish_visit("after merge", "b1")
        assert [(alert.track, alert.person.name) for alert in hub.search_events(event_type="alert")] == [
            ("first", "Ben")
        ]
        corrections.correct_identification(state_directory, "first", "b1")
        hub.publish_visit("after correction", "b1")
        assert hub.list_alerted_tracks() == ["first", "after correction"]
        people.forget_people(state_directory, ["b1"])
        hub.enroll_person("b1", "Another Ben")
        hub.publish_visit("after erasure", "b1")
        assert hub.list_alerted_tracks() == ["after erasure"]


def test_name_in_a_yaml_rule_stays_with_its_first_person(state_directory):
    settings = {"rules": {"ada": {"people": "ADA"}}}
    SimulatedHub(state_directory, **settings).close()
    with Gallery(state_directory) as gallery:
        gallery.update_person(PersonRecord("a1", "Ada Byron"))
    with SimulatedHub(state_directory, **settings) as hub:
        hub.enroll_person("a2", "Ada")
        hub.publish_visit("renamed", "a1")
        hub.publish_visit("namesake", "a2")
        people.merge_people(state_directory, "a1", "b1")
        hub.publish_visit("merged", "b1")
        assert hub.list_alerted_tracks() == ["renamed", "merged"]
        people.forget_people(state_directory, ["b1"])
        hub.publish_visit("only namesake", "a2")
        assert hub.list_alerted_tracks() == []
        assert "ADA is no longer enrolled" in rules.list_rules(hub.settings)[0].warnings[0]


def test_ambiguous_name_includes_no_one_and_excludes_everyone(state_directory, caplog):
    with Gallery(state_directory) as gallery:
        gallery.enroll_person(PersonRecord("a2", "Ada"), [], "model")
    with SimulatedHub(
        state_directory, rules={"in": {"people": "Ada"}, "out": {"exclude_people": "Ada"}}
    ) as hub:
        assert "rules.in.people: Ada was the name of several people; specify an id: a1, a2" in caplog.text
        hub.publish_visit("ambiguous", "a1")
        people.forget_people(state_directory, ["a2"])
        hub.publish_visit("remaining", "a1")
        assert hub.list_alerted_tracks() == []


def test_stored_rule_has_ids_and_refuses_a_stale_edit(state_directory):
    settings = Settings(state=state_directory, rules={"fixed": {}})
    details = rules.save_rule(settings, "lab", {"people": "ada", "cooldown": "5m"}, 0)
    assert (details.settings["people"], details.settings["cooldown"]) == (["a1"], 300)
    assert details.people == [Person("a1", "Ada")]
    people.forget_people(state_directory, ["a1"])
    assert b"ada" not in read_directory_bytes(state_directory).lower()
    assert rules.save_rule(settings, "lab", details.settings, details.revision).warnings
    for name, revision in (("lab", details.revision), ("lab", 0), ("fixed", None)):
        with pytest.raises(ConflictError):
            rules.save_rule(settings, name, {}, revision)
    with pytest.raises(InputError, match="no one is enrolled with the name or id Eve"):
        rules.save_rule(settings, "other", {"people": "Eve"})


def test_replay_gives_the_alerts_that_the_hub_stored(state_directory):
    rule = {"status": ["known", "unknown"], "cooldown": "10m", "exclude_people": "Ben"}
    with SimulatedHub(state_directory, rules={"rule": rule, "off": {"enabled": False}}) as hub:
        rng = random.Random(1)
        for index in range(40):
            hub.publish_visit(str(index), rng.choice(["a1", "b1", None]), age_s=4000 - 100 * index)
        expected_tracks = hub.list_alerted_tracks()
    assert 5 < len(expected_tracks) < 20
    assert [alert.track for alert in rules.replay_history(hub.settings, (), None, None)] == expected_tracks
    assert {alert.rule for alert in rules.replay_history(hub.settings, ("off",), None, None)} == {"off"}


def test_forget_erases_alerts_and_every_part_of_each_snapshot(state_directory):
    rng = random.Random(2)
    jpegs = [rng.randbytes(rng.randrange(200, 20_000)) for _ in range(60)]
    with SimulatedHub(state_directory, rules={"all": {"snapshot": True}}) as hub:
        for index, jpeg in enumerate(jpegs):
            hub.publish_visit(str(index), "a1" if index % 3 else "b1", jpeg=jpeg)
        hub.event_store.alerts.record_drop(hub.search_events(event_type="alert")[1], "relay", "expired")
        hub.publish_visit("in view", "a1", is_open=True)
        assert alerts.get_snapshot_jpeg(state_directory, "1") == jpegs[1]
        people.forget_people(state_directory, ["a1"])
        hub.publish_events(build_decision(time.time(), track="in view"))
        state_bytes = read_directory_bytes(state_directory)
        for index, jpeg in enumerate(jpegs):
            is_present = any(
                jpeg[offset : offset + 16] in state_bytes for offset in range(0, len(jpeg) - 16, 400)
            )
            assert is_present == (index % 3 == 0)
        connection = hub.event_store.connection
        assert connection.execute("SELECT DISTINCT person FROM alerts").fetchall() == [("b1",)]
        assert connection.execute("SELECT * FROM alert_drops").fetchall() == []


@pytest.mark.parametrize("size", [100, 3000, 4500, 12_000])
def test_snapshot_is_stored_outside_the_pages_that_sqlite_rebalances(state_directory, size):
    with SimulatedHub(state_directory, snapshots={"cameras": "door"}) as hub:
        hub.publish_visit("t", "a1", jpeg=b"JPEG" * (size // 4))
        (page_size,) = hub.event_store.connection.execute("PRAGMA page_size").fetchone()
    content = (state_directory / "history.db").read_bytes()
    pages = [content[offset : offset + page_size] for offset in range(0, len(content), page_size)]
    # A b-tree page starts with a nonzero type. An overflow page starts with a big-endian page number.
    assert {page[0] for page in pages if b"JPEG" in page} == {0}


def test_correction_removes_the_name_from_filters_and_exports_and_deletes_the_snapshot(state_directory):
    with SimulatedHub(state_directory, rules={"all": {}}, snapshots={"cameras": "door"}) as hub:
        hub.publish_visit("right", "a1")
        hub.publish_visit("wrong", "a1", is_open=True)
        corrections.correct_identification(state_directory, "wrong", "a1")
        hub.publish_events(build_decision(time.time(), Person("a1", ""), track="wrong"))
        assert hub.event_store.snapshots.filter_track_ids(["right", "wrong"]) == ["right"]
        hub.publish_events(build_decision(1_800_000_000, None, Left, track="wrong"))
        for event_type in (None, "alert"):
            for filters in ({"status": "known"}, {"person_id": "a1"}):
                assert {event.track for event in hub.search_events(event_type=event_type, **filters)} == {
                    "right"
                }
            assert {
                event.track for event in hub.search_events(event_type=event_type, status="corrected")
            } == {"wrong"}
        lines = generate_csv_lines(hub.search_events(track_id="wrong"), ZoneInfo("Asia/Kolkata"))
    _, *rows = csv.DictReader(lines)
    assert [row["status"] for row in rows] == ["corrected", "corrected", "unknown"]
    assert all(row["corrected"] and not row["name"] and not row["person_id"] for row in rows)
    assert (rows[-1]["time"], rows[-1]["local_time"]) == ("2027-01-15T08:00:00.000Z", "2027-01-15 13:30:00")
    assert list(rows[-1].items())[-2:] == [("liveness", "live"), ("direction", "")]


@pytest.mark.parametrize(
    ("retention_days", "settings", "expected_days", "expected_alert_count"),
    [(30, {}, "310", 4), (30, {"max_size": "110kB"}, "10", 4), (2, {"retention_days": 30}, "10", 2)],
)
def test_snapshots_expire_by_age_by_size_and_with_their_events(
    state_directory, retention_days, settings, expected_days, expected_alert_count
):
    with SimulatedHub(state_directory, rules={"all": {"snapshot": True}}) as hub:
        for age_days in "8310":
            hub.publish_visit(age_days, "a1", jpeg=bytes(50_000), age_s=int(age_days) * 86400)
        policy = RetentionPolicy()
        policy.erase_expired_batch(hub.event_store, retention_days)
        policy.erase_snapshot_batch(hub.event_store, Snapshots(**settings))
        assert hub.event_store.snapshots.filter_track_ids("8310") == sorted(expected_days)
        assert len(hub.list_alerted_tracks()) == expected_alert_count


def test_backup_restores_rules_and_alerts_except_those_of_forgotten_people(state_directory, tmp_path):
    with SimulatedHub(state_directory) as hub:
        rules.save_rule(hub.settings, "saved", {"snapshot": True})
        hub.publish_visit("ada", "a1", jpeg=b"picture of Ada")
        hub.publish_visit("ben", "b1")
        alert_stream = hub.event_store.alerts.stream
    for _ in range(2):  # The second backup replaces the first.
        create_backup(state_directory, tmp_path / "backup.zip")
    rules.delete_rule(hub.settings, "saved")
    rules.save_rule(hub.settings, "later", {"outputs": "relay"})
    people.forget_people(state_directory, ["a1"])
    restore_backup(tmp_path / "backup.zip", state_directory, include_forgotten=False)
    assert [rule.name for rule in rules.list_rules(hub.settings)] == ["saved"]
    (alert,) = hub.search_events(event_type="alert")
    assert alert.track == "ben"
    assert alert.stream != alert_stream
    assert b"picture of Ada" not in read_directory_bytes(state_directory)
    with SiteStore(state_directory) as site_store:
        assert site_store.list_named_outputs() == {"relay"}


def test_released_backup_keeps_the_current_rules_and_reads_as_unchecked(tmp_path):
    settings, archive_path = Settings(state=tmp_path), GOLDEN_DIRECTORY / "backup.zip"
    with zipfile.ZipFile(archive_path) as archive:
        assert "site.db" not in archive.namelist()
    rules.save_rule(settings, "current", {})
    restore_backup(archive_path, tmp_path, include_forgotten=False)
    assert [rule.name for rule in rules.list_rules(settings)] == ["current"]
    left_events = list(history.export_events(tmp_path, EventQuery(event_type="left")))
    assert {event.liveness for event in left_events} == {"unchecked"}
    assert (
        list(history.export_events(tmp_path, EventQuery(event_type="left", liveness="unchecked")))
        == left_events
    )


def set_groups(hub, person_id, *groups):
    hub.gallery.update_person(replace(hub.gallery.get_person(person_id), groups=groups))


def list_actionable_tracks(hub):
    return [alert.track for alert in hub.search_events(event_type="alert") if alert.actionable]


@pytest.mark.parametrize("exclusion", [{"exclude_groups": "Vistors"}, {"exclude_people": "Adda"}])
def test_misspelled_exclusion_opens_no_door_and_still_alerts(state_directory, caplog, exclusion):
    rule = exclusion | {"outputs": ["relay", "phone"]}
    with SimulatedHub(state_directory, rules={"door": rule}) as hub:
        set_groups(hub, "a1", "Visitors")
        hub.publish_visit("visitor", "a1", is_open=True)
        assert (hub.list_alerted_tracks(), list_actionable_tracks(hub)) == (["visitor"], [])
        assert "no relay or MQTT acts on the rule" in caplog.text
        with pytest.raises(InputError, match=r"did you mean Visitors\?|no one is enrolled"):
            rules.save_rule(hub.settings, "edited", rule)
        assert [details.name for details in rules.list_rules(hub.settings)] == ["door"]


def test_excluded_group_that_loses_its_last_member_locks_no_one_out(state_directory):
    settings = {"rules": {"door": {"exclude_groups": "Suspended", "outputs": "relay"}}}
    with SimulatedHub(state_directory, **settings) as hub:
        set_groups(hub, "a1", "Suspended")
        hub.publish_visit("suspended", "a1")
        set_groups(hub, "a1")
    with SimulatedHub(state_directory, **settings) as hub:
        hub.publish_visit("reinstated", "a1")
        assert list_actionable_tracks(hub) == ["reinstated"]


def test_excluded_name_stays_excluded_after_erasure_and_new_enrollment(state_directory):
    with SimulatedHub(state_directory, rules={"door": {"exclude_people": "Ada", "outputs": "relay"}}) as hub:
        people.forget_people(state_directory, ["a1"])
        hub.publish_visit("after erasure", "b1")
        hub.enroll_person("a2", "Ada")
        hub.publish_visit("enrolled again", "a2")
        assert list_actionable_tracks(hub) == ["after erasure"]


def test_digest_of_a_forgotten_name_is_erased_once_no_rule_contains_it(state_directory):
    digests = [hashlib.sha256(name).digest() for name in (b"ada", b"ben")]
    with SimulatedHub(state_directory, rules={"door": {"people": ["Ada", "Ben"]}}) as hub:
        people.forget_people(state_directory, ["a1"])
        hub.apply_gallery_changes()
        assert [digest in read_directory_bytes(state_directory) for digest in digests] == [True, True]
    with SimulatedHub(state_directory):
        assert [digest in read_directory_bytes(state_directory) for digest in digests] == [False, True]


def test_correction_adds_the_margin_only_to_a_score_from_another_embedder(state_directory):
    with SimulatedHub(state_directory) as hub:
        hub.publish_visit("before upgrade", "a1")
        hub.event_store.embedders.record_embedder_id("new", hub.event_store.last_seq)
        hub.publish_visit("after upgrade", "b1")
    assert corrections.correct_identification(state_directory, "after upgrade", "b1").min_score == 0.53
    assert corrections.correct_identification(state_directory, "before upgrade", "a1").min_score == 0.634
