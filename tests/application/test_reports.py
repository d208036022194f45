"""Every report, compared with a brute-force computation over generated visits."""

import tempfile
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from hypothesis import given, settings, strategies
from msgspec import UNSET

from facestream.application import people
from facestream.application.databases import open_databases
from facestream.application.reports.activity import build_timeline, count_hourly_visits
from facestream.application.reports.attendance import build_attendance_report
from facestream.application.reports.presence import build_presence_report, get_person_states
from facestream.application.reports.sources import ReportSources
from facestream.events import Appeared, Identified, Left, Person, parse_timestamp, timestamp
from facestream.settings.models import Settings
from facestream.storage.records import PersonRecord
from facestream.storage.visits import VisitReader

PERSON_IDS = ("a", "b", "c", "d")
GROUP_IDS = {"a", "c"}
STEP_S = 1800
STEP_COUNT = 110
# Each range of `STEP_COUNT` steps contains a change of daylight saving time. Havana's is at midnight, and
# Lord Howe's is 30 minutes.
CALENDARS = [
    ("Europe/London", "2026-03-28"),
    ("Europe/London", "2026-10-24"),
    ("America/Havana", "2026-03-07"),
    ("America/Havana", "2026-10-31"),
    ("Australia/Lord_Howe", "2026-10-03"),
]
# Whether a visit is an entry (True) or an exit (False), by camera and direction. Other visits are neither.
IS_ENTRY = {
    ("entry", None): True,
    ("entry", "in"): True,
    ("door", "in"): True,
    ("exit", None): False,
    ("exit", "out"): False,
    ("door", "out"): False,
}
visit_specifications = strategies.tuples(
    strategies.integers(0, STEP_COUNT - 7) | strategies.integers(42, 52),
    strategies.integers(0, 6),
    strategies.sampled_from(("entry", "exit", "door", "door", "hall")),
    # Successive decisions: a person's id, None for unknown, or "spoof".
    strategies.lists(strategies.sampled_from((*PERSON_IDS, *PERSON_IDS, None, "spoof")), max_size=3),
    strategies.sampled_from((False, False, False, False, True)),
    strategies.sampled_from((None, None, None, 0, -1)),
    strategies.sampled_from((None, None, "in", "out")),
)


@dataclass
class ExpectedVisit:
    track_id: str
    camera: str
    start_s: float
    end_s: float
    is_open: bool
    decisions: list
    corrected_id: str | None
    direction: str | None

    @property
    def person_id(self):
        return self.decisions[-1] if self.decisions else None

    @property
    def is_counted(self):
        is_corrected = self.corrected_id is not None and self.person_id in (None, self.corrected_id)
        return self.person_id != "spoof" and not is_corrected


def generate_events(visit):
    fields = {"camera": visit.camera, "track": visit.track_id, "box": (1, 2, 30, 40)}

    def build_decision(value):
        person = Person(value, value) if value in PERSON_IDS else None
        status, liveness = "known" if person else "unknown", "spoof" if value == "spoof" else "live"
        return fields | {"status": status, "person": person, "score": 0.7, "liveness": liveness}

    yield Appeared(time=timestamp(visit.start_s), **fields)
    for value in visit.decisions:
        yield Identified(time=timestamp(visit.start_s), **build_decision(value))
    if not visit.is_open:
        yield Left(
            time=timestamp(visit.end_s), direction=visit.direction or UNSET, **build_decision(visit.person_id)
        )


def store_history(state_directory, visits, has_merge, has_erasure):
    """Store `visits`, merge `d` into `a` and forget `b` as requested, and return the visits that count."""
    with open_databases(state_directory, create=True) as (gallery, event_store):
        for person_id in PERSON_IDS:
            groups = ("Lab",) if person_id in GROUP_IDS else ()
            gallery.enroll_person(PersonRecord(person_id, person_id, groups=groups), [], "model")
        events = [event for visit in visits for event in generate_events(visit)]
        event_store.append_events(sorted(events, key=lambda event: event.time))
        for visit in visits:
            if visit.corrected_id:
                event_store.record_correction(visit.track_id, visit.corrected_id, timestamp(0))
    if has_merge:
        people.merge_people(state_directory, "d", "a")
        for visit in visits:
            visit.decisions = ["a" if value == "d" else value for value in visit.decisions]
            visit.corrected_id = "a" if visit.corrected_id == "d" else visit.corrected_id
    if has_erasure:
        people.forget_people(state_directory, ["b"])
    return [visit for visit in visits if visit.is_counted and not (has_erasure and "b" in visit.decisions)]


def check_day(sources, visits, day, person_ids, group):
    def is_on_day(time_s):
        return datetime.fromtimestamp(time_s, sources.settings.zone_info).date() == day

    first_step_s = int(sources.current_time_s) - (STEP_COUNT + 60) * STEP_S
    day_steps = [
        time_s for time_s in range(first_step_s, first_step_s + 5 * 86400, STEP_S) if is_on_day(time_s)
    ]
    day_visits = [visit for visit in visits if is_on_day(visit.start_s) or is_on_day(visit.end_s)]
    expected_rows = []
    for person_id in person_ids:
        own_visits = [visit for visit in day_visits if visit.person_id == person_id]
        if own_visits and (not group or person_id in GROUP_IDS):
            first_s = min(visit.start_s if is_on_day(visit.start_s) else day_steps[0] for visit in own_visits)
            last_s = max(
                v.end_s if is_on_day(v.end_s) else day_steps[-1] + STEP_S - 0.001 for v in own_visits
            )
            expected_rows.append((person_id, timestamp(first_s), timestamp(last_s), len(own_visits)))
        expected_timeline = {
            visit.track_id: {
                other.person_id
                for other in day_visits
                if other.camera == visit.camera
                and max(other.start_s, visit.start_s) <= min(other.end_s, visit.end_s)
            }
            - {person_id, None}
            for visit in own_visits
        }
        timeline = build_timeline(sources, person_id, day).visits
        assert {
            visit.track_id: {person.id for person in visit.companions} for visit in timeline
        } == expected_timeline
        assert {(v.track_id, v.direction) for v in timeline} == {
            (v.track_id, v.direction) for v in own_visits
        }
    rows = build_attendance_report(sources, day, day, group).rows
    assert [(row.person.id, row.first_seen, row.last_seen, row.visit_count) for row in rows] == expected_rows

    hours = count_hourly_visits(sources, day, group).hours
    assert [parse_timestamp(hour.start_time) for hour in hours] == day_steps[::2]
    for hour in hours:
        hour_s = parse_timestamp(hour.start_time)
        ids = [v.person_id for v in visits if is_on_day(v.start_s) and 0 <= v.start_s - hour_s < 3600]
        ids = [person_id for person_id in ids if not group or person_id in GROUP_IDS]
        assert (hour.named_count, hour.unnamed_count) == (len(ids) - ids.count(None), ids.count(None))
    return rows


def check_presence(sources, visits, person_ids):
    report = build_presence_report(sources)
    reset_time = datetime.fromisoformat(report.since).astimezone(sources.settings.zone_info)
    assert f"{reset_time:%H:%M}" == sources.settings.presence.reset
    assert 0 <= sources.current_time_s - reset_time.timestamp() < 25 * 3600
    rows, states = {row.person.id: row for row in report.rows}, get_person_states(sources, person_ids)
    assert rows.keys() <= set(person_ids)
    for person_id in person_ids:
        own_visits = [visit for visit in visits if visit.person_id == person_id]
        last_seen = max((timestamp(visit.end_s) for visit in own_visits), default=None)
        recent_visits = [visit for visit in own_visits if visit.end_s >= reset_time.timestamp()]
        status = "seen" if recent_visits else None
        for visit in sorted(
            recent_visits, key=lambda v: (v.end_s, IS_ENTRY.get((v.camera, v.direction), False))
        ):
            is_entry = IS_ENTRY.get((visit.camera, visit.direction))
            if is_entry:
                status = "in"
            elif is_entry is False and not visit.is_open:
                status = "seen" if any(other.end_s > visit.end_s for other in recent_visits) else "out"
        for row in (rows.get(person_id), states[person_id].row):
            assert (row and (row.status, row.last_seen)) == (status and (status, last_seen))
        assert states[person_id].last_seen == last_seen


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    calendar=strategies.sampled_from(CALENDARS),
    specifications=strategies.lists(visit_specifications, min_size=15, max_size=40),
    reset=strategies.sampled_from(("04:00", "08:30", "23:00")),
    group=strategies.sampled_from(("", "lab")),
    has_merge=strategies.booleans(),
    has_erasure=strategies.booleans(),
)
def test_reports_equal_a_brute_force_computation(
    calendar, specifications, reset, group, has_merge, has_erasure
):
    zone_name, first_date = calendar
    first_midnight = datetime.fromisoformat(first_date).replace(tzinfo=ZoneInfo(zone_name))
    current_time_s = first_midnight.timestamp() + STEP_COUNT * STEP_S
    visits = []
    for index, specification in enumerate(specifications):
        step, duration, camera, decisions, is_open, corrected_index, direction = specification
        start_s = first_midnight.timestamp() + step * STEP_S
        end_s = current_time_s if is_open else start_s + duration * STEP_S
        named_ids = [value for value in decisions if value in PERSON_IDS]
        corrected_id = named_ids[corrected_index] if named_ids and corrected_index is not None else None
        direction = None if is_open else direction
        visits.append(
            ExpectedVisit(f"t{index}", camera, start_s, end_s, is_open, decisions, corrected_id, direction)
        )
    with tempfile.TemporaryDirectory() as directory_name:
        presence = {"entry": "entry", "exit": "exit", "line": "door", "reset": reset}
        site_settings = Settings(state=Path(directory_name), time_zone=zone_name, presence=presence)
        visits = store_history(site_settings.state, visits, has_merge, has_erasure)
        with open_databases(site_settings.state) as (gallery, event_store):
            reader = VisitReader(event_store.connection, timestamp(current_time_s))
            sources = ReportSources(site_settings, gallery, event_store, reader, current_time_s)
            person_ids = [person.id for person in gallery.list_people()]
            days = [first_midnight.date() + timedelta(days=offset) for offset in range(3)]
            rows = [row for day in days for row in check_day(sources, visits, day, person_ids, group)]
            assert build_attendance_report(sources, days[0], None, group).rows == rows
            check_presence(sources, visits, person_ids)
