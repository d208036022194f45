"""Rules in the configuration file: the notations that people type, and the errors."""

from datetime import datetime, timedelta

import pytest

from facestream.core.errors import SetupError
from facestream.settings.models import Settings
from facestream.settings.schedule import compute_week_minute, is_in_schedule, parse_schedule
from facestream.settings_file import load_settings

SITE_YAML = """
cameras: {door: rtsp://camera.invalid/, yard: rtsp://camera.invalid/}
webhooks: {relay: {url: http://relay.invalid/, secret: abc}}
notifications: {phone: {url: "json://phone.invalid/"}}
"""
MONDAY = datetime(2027, 1, 4)
WORKING_HOURS = {(day, hour) for day in range(5) for hour in range(8, 18)}
NIGHTS = {(day, hour) for day in range(7) for hour in (22, 23, 0, 1, 2, 3, 4, 5)}


@pytest.fixture
def load_rule(tmp_path):
    def load(*lines):
        path = tmp_path / "site.yaml"
        path.write_text(SITE_YAML + "rules:\n  lab:\n" + "".join(f"    {line}\n" for line in lines))
        settings = load_settings(path, {})
        # `run` passes the settings to the hub in this way, without the outputs.
        hub_json = settings.model_dump_json(exclude={"webhooks", "notifications"})
        hub_settings = Settings.model_validate_json(hub_json)
        assert hub_settings.rules == settings.rules
        assert hub_settings.output_kinds == {"relay": "relay", "phone": "notification"}
        return settings.rules["lab"]

    return load


def test_defaults_are_safe_for_a_door(load_rule):
    rule = load_rule("groups: Lab", "outputs: [relay]")
    assert (rule.groups, rule.status, rule.max_age, rule.needs_snapshot) == (("Lab",), ("known",), 3, False)


@pytest.mark.parametrize(
    ("text", "expected_s"),
    [("90", 90), ("1.5s", 1.5), ("500ms", 0.5), ("5 min", 300), ("1h30m", 5400), ("2 Days 1 hour", 176400)],
)
def test_duration_notations(load_rule, text, expected_s):
    assert load_rule(f"cooldown: {text}").cooldown == expected_s


@pytest.mark.parametrize(
    ("text", "expected_hours"),
    [
        ("Mon-Fri 08:00-18:00", WORKING_HOURS),
        ("weekdays 8am - 6 PM", WORKING_HOURS),
        ("Monday to Friday from 8.00 to 18.00", WORKING_HOURS),
        ("8\N{EN DASH}18 mon\N{EN DASH}fri", WORKING_HOURS),
        ("Mon, Tues, Wed, Thurs and Fri 8-12, 12-18", WORKING_HOURS),
        ("Mon-Wed 8-18; Thu-Fri 8-18", WORKING_HOURS),
        ("[Mon-Wed 8-18, Thu-Fri 8-18]", WORKING_HOURS),
        ("{mon-thu: 08:00-18:00, fri: [8-12, 12-18]}", WORKING_HOURS),
        ("22:00-06:00", NIGHTS),
        ("daily 10pm-6am", NIGHTS),
        ("Sun 23:00-01:00", {(6, 23), (0, 0)}),
        ("Sat 11pm-12am", {(5, 23)}),
        ("[Sat, Sun]", {(day, hour) for day in (5, 6) for hour in range(24)}),
        ("[Sun-Mon all day, Wed 9-10]", {(2, 9)} | {(day, hour) for day in (6, 0) for hour in range(24)}),
    ],
)
def test_schedule_notations(load_rule, text, expected_hours):
    intervals = parse_schedule(load_rule(f"schedule: {text}").schedule)
    for minute in (0, 59):
        assert expected_hours == {
            divmod(hour, 24)
            for hour in range(7 * 24)
            if is_in_schedule(intervals, compute_week_minute(MONDAY + timedelta(hours=hour, minutes=minute)))
        }


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("group: [Lab]", "rules.lab.group: unknown key; did you mean groups?"),
        ("cameras: [Door]", "rules.lab.cameras: Door is not a camera; did you mean door?"),
        ("outputs: [mqtt]", "rules.lab.outputs: mqtt is not an output (allowed: relay, phone)"),
        ("status: stranger", "stranger is not 'known', 'unknown' or 'spoof'"),
        ("{status: unknown, groups: Lab}", "apply only to the status known"),
        ("{status: unknown, picture: true}", "needs `snapshots: {strangers: true}`"),
        ("{people: [], outputs: relay}", "rules.lab.people: is empty"),
        ("cooldown: 5 months", "5 months is not a duration"),
        ("cooldown: 1:30", "is not a duration"),
        ("cooldown: 5w", "is too high"),
        ("max_age: -1", "is too low"),
        ("schedule: Mon-Fri 9-5", "ambiguous hours 9-5"),
        ("schedule: 1-5pm", "ambiguous hours"),
        ("schedule: [Mon, Wed 09:00-17:00]", "days without hours"),
        ("schedule: [Mon 09:00-12:00, 13:00-17:00]", "hours without days"),
        ("schedule: 08:00-25:00", "invalid time 25:00"),
        ("schedule: 08:00-08:00", "empty range"),
        ("schedule: T 8-18", "is not a schedule"),
        ("schedule: office hours", "is not a schedule"),
    ],
)
def test_invalid_rule_names_its_cause(load_rule, line, expected_message):
    with pytest.raises(SetupError) as error:
        load_rule(line)
    assert expected_message in str(error.value)
    assert str(error.value).endswith("site.yaml")


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("output_kinds: {relay: notification}", r"output_kinds: unknown key \(allowed: (?!.*output_kinds)"),
        ("webhooks: {log: {url: http://log.invalid/, types: [alert]}}", "in a rule's `outputs`"),
        ("time_zone: London", "time_zone: London is not a time zone"),
        ("retention_days: 1\nrules: {lab: {cooldown: 2d}}", "longer than retention_days"),
        (f"{SITE_YAML}snapshots: {{cameras: gate}}", "snapshots.cameras: gate is not a camera"),
        (SITE_YAML.replace("phone:", "relay:"), "is also the name of a webhook"),
    ],
)
def test_conflicting_settings_are_rejected(tmp_path, text, expected_message):
    (path := tmp_path / "site.yaml").write_text(text)
    with pytest.raises(SetupError, match=expected_message):
        load_settings(path, {})
