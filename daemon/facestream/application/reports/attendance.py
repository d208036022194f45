"""When each person was first and last seen on each day."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from operator import attrgetter

import msgspec

from facestream.application.reports.sources import ReportSources
from facestream.core.errors import InputError
from facestream.events import Person, parse_timestamp, timestamp
from facestream.storage.visits import Visit

MAX_DAY_COUNT = 366


class AttendanceRow(msgspec.Struct, frozen=True):
    day: date = msgspec.field(name="date")
    person: Person
    first_seen: str
    first_camera: str
    last_seen: str
    last_camera: str
    visit_count: int = msgspec.field(name="visits")
    is_in_view: bool = msgspec.field(name="in_view")


class AttendanceReport(msgspec.Struct, frozen=True):
    first_day: date = msgspec.field(name="from")
    last_day: date = msgspec.field(name="to")
    rows: list[AttendanceRow]
    """In order of date, and then of name."""


def build_attendance_report(
    sources: ReportSources, first_day: date | None = None, last_day: date | None = None, group: str = ""
) -> AttendanceReport:
    """Return a row for each person and day. `last_day` defaults to today, and `first_day` to `last_day`."""
    last_day = last_day or sources.today
    first_day = first_day or last_day
    day_count = (last_day - first_day).days + 1
    if day_count < 1:
        raise InputError(f"from ({first_day}) must not be later than to ({last_day})")
    if day_count > MAX_DAY_COUNT:
        raise InputError(f"{first_day} to {last_day} is {day_count} days; the limit is {MAX_DAY_COUNT}")
    sources.validate_group(group)
    days = (first_day + timedelta(days=offset) for offset in range(day_count))
    rows = [row for day in days for row in _generate_day_rows(sources, day, group)]
    return AttendanceReport(first_day, last_day, rows)


def _generate_day_rows(sources: ReportSources, day: date, group: str) -> Iterator[AttendanceRow]:
    since, until = sources.compute_day_bounds(day)
    last_instant = timestamp(parse_timestamp(until) - 0.001)
    visits_by_person: defaultdict[str | None, list[Visit]] = defaultdict(list)
    for visit in sources.visit_reader.list_visits(since, until):
        visits_by_person[visit.person_id].append(visit)
    if not visits_by_person:
        return
    get_start_key, get_end_key = (
        attrgetter("start_time", "camera"),
        attrgetter("end_time", "is_in_view", "camera"),
    )
    for person in sources.gallery.get_event_people(visits_by_person, group).values():
        visits = visits_by_person[person.id]
        first_visit, last_visit = min(visits, key=get_start_key), max(visits, key=get_end_key)
        yield AttendanceRow(
            day,
            person,
            max(first_visit.start_time, since),
            first_visit.camera,
            min(last_visit.end_time, last_instant),
            last_visit.camera,
            len(visits),
            last_visit.is_in_view and last_visit.end_time < until,
        )
