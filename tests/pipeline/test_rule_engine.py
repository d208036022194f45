"""The rule engine and the snapshot selector, on synthetic events."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, strategies

from facestream.application.rule_compiler import create_rule_engine
from facestream.events import Appeared, Identified, Left, LiveTrack, Person, Tracks, timestamp
from facestream.pipeline.rules.snapshot_selector import SnapshotSelector
from facestream.settings.rules import Snapshots
from tests.support.rules import build_decision, compile_rules

ADA, BEN = Person("ada", "Ada", ("Lab", "Café")), Person("ben", "Ben", ("Sales",))


@pytest.fixture(scope="module")
def compile_test_rules(tmp_path_factory):
    return lambda **rules: compile_rules(tmp_path_factory.getbasetemp() / "absent", **rules)


@pytest.fixture(scope="module")
def create_engine(compile_test_rules):
    def create(time_zone=None, **rules):
        engine = create_rule_engine()
        engine.set_rules(compile_test_rules(**rules), time_zone)
        return engine

    return create


def feed_events(engine, *events):
    return [alert for event in events for alert in engine.handle_event(event, math.inf)]


def build_tracks_event(unix_time, person, liveness):
    track = LiveTrack("t", (0, 0, 1, 1), "known" if person else "unknown", person, liveness)
    return Tracks(time=timestamp(unix_time), camera="door", size=(1, 1), tracks=(track,))


@pytest.mark.parametrize(
    ("rule", "expected_tracks"),
    [
        ({}, ["ada", "ben"]),
        ({"groups": "LAB"}, ["ada"]),
        ({"groups": "cafe\N{COMBINING ACUTE ACCENT}"}, ["ada"]),
        ({"groups": "Lab", "people": "Ben"}, ["ada", "ben"]),
        ({"people": "Nobody"}, []),
        ({"exclude_groups": "Lab"}, ["ben"]),
        ({"groups": "Lab", "exclude_people": "ada"}, []),
        ({"cameras": "yard"}, ["ben"]),
        ({"status": "unknown"}, ["stranger"]),
        ({"status": "spoof"}, ["print"]),
        ({"status": ["known", "unknown"], "exclude_groups": "Lab"}, ["ben", "stranger"]),
    ],
)
def test_conditions_select_visits(create_engine, rule, expected_tracks):
    engine, alerts = create_engine(rule=rule), []
    for event_class in (Identified, Left):
        alerts += feed_events(
            engine,
            build_decision(0, ADA, event_class, track="ada"),
            build_decision(0, BEN, event_class, track="ben", camera="yard"),
            build_decision(0, None, event_class, track="stranger"),
            build_decision(0, None, event_class, track="print", liveness="spoof"),
        )
    alerts += feed_events(engine, build_decision(0, None, Left, track="blurred", status="unusable"))
    assert [alert.track for alert in alerts] == expected_tracks


@given(people=strategies.lists(strategies.sampled_from([ADA, BEN, None]), min_size=1, max_size=8))
def test_visit_has_one_alert_per_matching_rule_across_reloads(create_engine, compile_test_rules, people):
    rules = {"lab": {"groups": "Lab"}, "known": {}, "stranger": {"status": "unknown"}}
    engine, alerts = create_engine(**rules), []
    for index, person in enumerate(people):
        alerts += feed_events(engine, build_decision(index, person)) + engine.advance_time(index)
        engine.set_rules(compile_test_rules(**rules), None)
    alerts += feed_events(engine, build_decision(len(people), people[-1], Left)) + engine.advance_time(1e9)
    expected_rules = ["known"] * any(people) + ["lab"] * (ADA in people) + ["stranger"] * (not people[-1])
    assert sorted(alert.rule for alert in alerts) == expected_rules


def test_person_who_is_identified_while_approaching_causes_no_unknown_alert(create_engine):
    engine = create_engine(rule={"status": "unknown"})
    alerts = feed_events(engine, build_decision(0)) + engine.advance_time(9)
    alerts += feed_events(engine, build_decision(9, ADA)) + engine.advance_time(60)
    assert alerts + feed_events(engine, build_decision(60, ADA, Left)) == []


def test_lingering_stranger_causes_one_alert_at_each_rules_deadline(create_engine):
    engine = create_engine(slow={"status": "unknown"}, fast={"status": "unknown", "unknown_after": "2s"})
    assert feed_events(engine, build_decision(100)) + engine.advance_time(101.9) == []
    alerts = engine.advance_time(500) + feed_events(engine, build_decision(600, None, Left))
    assert [(alert.rule, alert.time) for alert in alerts] == [
        ("fast", timestamp(102)),
        ("slow", timestamp(110)),
    ]


def test_rule_added_during_a_visit_applies_to_a_lingering_stranger(create_engine, compile_test_rules):
    engine = create_engine()
    feed_events(engine, build_decision(0))
    engine.set_rules(compile_test_rules(rule={"status": "unknown"}), None)
    assert len(engine.advance_time(60)) == 1


@pytest.mark.parametrize(("now", "expected_time"), [(4.1, 4), (1.5, 1.5), (5000, 4)])
def test_passing_strangers_alert_has_the_time_at_which_the_visit_ended(create_engine, now, expected_time):
    engine = create_engine(rule={"status": "unknown"})
    (alert,) = engine.handle_event(build_decision(1, None, Left), now)
    assert alert.time == timestamp(expected_time)


def test_door_alert_waits_for_a_live_face(create_engine):
    engine = create_engine(door={"outputs": "relay"}, message={"outputs": "phone"})
    assert [alert.rule for alert in feed_events(engine, build_decision(0, ADA, liveness="uncertain"))] == [
        "message"
    ]
    assert (
        feed_events(engine, build_tracks_event(1, ADA, "uncertain"), build_tracks_event(1, BEN, "live")) == []
    )
    (alert,) = feed_events(engine, build_tracks_event(2, ADA, "live"), build_decision(3, ADA, Left))
    assert (alert.rule, alert.time, alert.liveness, alert.actionable) == ("door", timestamp(2), "live", True)


@pytest.mark.parametrize(
    ("rule", "person", "liveness", "expected_actionable"),
    [
        ({}, ADA, "uncertain", [False]),
        ({}, ADA, "unchecked", [True]),
        ({"liveness": "any"}, ADA, "uncertain", [True]),
        ({"liveness": "live"}, ADA, "uncertain", []),
        ({"liveness": "live"}, ADA, "unchecked", []),
        ({"status": "spoof"}, None, "spoof", [True]),
        ({"status": ["known", "spoof"]}, None, "spoof", [False]),
    ],
)
def test_liveness_determines_whether_an_output_may_act(
    create_engine, rule, person, liveness, expected_actionable
):
    engine = create_engine(rule=rule | {"outputs": "relay"})
    events = [build_decision(0, person, event_class, liveness=liveness) for event_class in (Identified, Left)]
    assert [alert.actionable for alert in feed_events(engine, *events)] == expected_actionable


@pytest.mark.parametrize("is_finally_live", [True, False])
def test_rule_with_a_relay_and_a_notification_alerts_once_liveness_is_final(create_engine, is_finally_live):
    engine = create_engine(rule={"outputs": ["relay", "phone"]})
    assert feed_events(engine, build_decision(0, ADA, liveness="uncertain")) + engine.advance_time(60) == []
    liveness = "live" if is_finally_live else "uncertain"
    (alert,) = feed_events(
        engine, build_tracks_event(60, ADA, liveness), build_decision(60, ADA, Left, liveness=liveness)
    )
    assert (alert.time, alert.outputs, alert.actionable) == (
        timestamp(60),
        ("relay", "phone"),
        is_finally_live,
    )


def test_cooldown_is_per_person_and_for_strangers_per_camera(create_engine):
    rule = {"status": ["known", "unknown"], "cooldown": "1m"}
    engine = create_engine(rule=rule)
    visits = [(0, ADA, "door"), (1, ADA, "yard"), (2, BEN, "door"), (3, None, "door"), (4, None, "door")]
    visits += [(5, None, "yard"), (60, ADA, "door")]
    events = [
        build_decision(time, person, Left, track=str(time), camera=name) for time, person, name in visits
    ]
    alerts = feed_events(engine, *events)
    assert [alert.track for alert in alerts] == ["0", "2", "3", "5", "60"]
    restarted_engine = create_engine(rule=rule)
    restarted_engine.restore_cooldowns(reversed(alerts))
    assert feed_events(restarted_engine, build_decision(119, ADA), build_decision(200, ADA, Left)) == []
    assert len(feed_events(restarted_engine, build_decision(201, ADA, track="next"))) == 1


def test_alert_that_opened_no_door_does_not_delay_the_next_attempt(create_engine):
    engine = create_engine(rule={"outputs": "relay", "cooldown": "1h"})
    attempts = enumerate(["uncertain", "uncertain", "live", "live"])
    events = [
        build_decision(time, ADA, Left, track=str(time), liveness=liveness) for time, liveness in attempts
    ]
    assert [alert.track for alert in feed_events(engine, *events)] == ["0", "2"]


@pytest.mark.parametrize(
    ("schedule", "utc_time", "is_expected"),
    [
        ("Mon-Fri 08:00-18:00", "2027-03-26T06:30", False),  # 07:30 CET
        ("Mon-Fri 08:00-18:00", "2027-03-29T06:30", True),  # 08:30 CEST
        ("Sat 22:00-06:00", "2027-03-28T03:59", True),  # The night is an hour shorter.
        ("Sat 22:00-06:00", "2027-03-28T04:00", False),
        ("Sat 22:00-06:00", "2027-10-31T04:59", True),  # The night is an hour longer.
        ("Sun 02:00-03:00", "2027-10-31T00:30", True),  # 02:30 occurs twice.
        ("Sun 02:00-03:00", "2027-10-31T01:30", True),
        ("Monday", "2027-01-03T23:00", True),
    ],
)
def test_schedule_follows_the_sites_wall_clock(create_engine, schedule, utc_time, is_expected):
    engine = create_engine(ZoneInfo("Europe/Berlin"), rule={"schedule": schedule})
    unix_time = datetime.fromisoformat(f"{utc_time}Z").timestamp()
    assert bool(feed_events(engine, build_decision(unix_time, ADA))) == is_expected


@pytest.mark.parametrize(
    ("settings", "rule", "people", "expected_jpegs"),
    [
        ({}, {}, [ADA], []),
        ({"cameras": "yard"}, {}, [ADA], []),
        ({"cameras": "door"}, {}, [ADA], [b"first", b"best"]),
        ({"cameras": "door"}, {}, [None], []),
        ({"cameras": "door", "strangers": True}, {}, [None], [b"first", b"best"]),
        ({"cameras": "door"}, {}, [ADA, None], [b"first", None]),
        ({}, {"groups": "Lab", "picture": True}, [ADA], [b"first", b"best"]),
        ({}, {"groups": "Lab", "snapshot": True}, [BEN], []),
        ({}, {"groups": "Lab", "snapshot": True}, [ADA, BEN], [b"first", None]),
        ({}, {"status": ["known", "unknown"], "snapshot": True}, [None], []),
        ({"strangers": True}, {"status": "unknown", "snapshot": True}, [None], [b"best"]),
        ({"strangers": True}, {"status": "unknown", "snapshot": True}, [None, ADA], []),
    ],
)
def test_snapshot_is_stored_only_on_request(
    create_engine, compile_test_rules, settings, rule, people, expected_jpegs
):
    engine, selector, writes = create_engine(rule=rule), SnapshotSelector(), []
    selector.set_rules(compile_test_rules(rule=rule), Snapshots(**settings))
    selector.add_picture("t", 0.5, b"first")
    for event in [*(build_decision(0, person) for person in people), build_decision(1, people[-1], Left)]:
        writes += selector.select_writes([event], feed_events(engine, event))
        selector.add_picture("t", 0.9, b"best")
        selector.add_picture("t", 0.7, b"later")
    assert [write.jpeg for write in writes] == expected_jpegs


def test_forgotten_person_in_view_is_not_stored_as_a_stranger():
    selector = SnapshotSelector()
    selector.set_rules([], Snapshots(cameras="door", strangers=True))
    assert [selector.needs_pictures(camera) for camera in ("door", "yard")] == [True, False]
    appeared_event = Appeared(time=timestamp(0), camera="door", track="t", box=(0, 0, 1, 1))
    selector.select_writes([appeared_event, build_decision(0, ADA)], [])
    selector.block_person(ADA.id)
    selector.add_picture("t", 0.9, b"jpeg")
    assert selector.select_writes([build_decision(1), build_decision(2, None, Left)], []) == []
