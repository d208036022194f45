"""One day's activity: a person's timeline, and the number of visits in each hour."""

from bisect import bisect_right
from collections import Counter
from datetime import date
from operator import attrgetter

import msgspec

from facestream.application.errors import NotFoundError
from facestream.application.reports.sources import ReportSources
from facestream.events import Direction, Person, parse_timestamp, timestamp
from facestream.storage.visits import Visit

SECONDS_PER_HOUR = 3600


class TimelineVisit(msgspec.Struct, frozen=True):
    track_id: str = msgspec.field(name="track")
    camera: str
    start_time: str = msgspec.field(name="start")
    end_time: str = msgspec.field(name="end")
    is_in_view: bool = msgspec.field(name="in_view")
    companions: list[Person] = msgspec.field(name="with")
    """The enrolled people who were in view of the same camera at the same time."""
    direction: Direction | None


class Timeline(msgspec.Struct, frozen=True):
    day: date = msgspec.field(name="date")
    person: Person
    visits: list[TimelineVisit]


class HourCount(msgspec.Struct, frozen=True):
    start_time: str = msgspec.field(name="start")
    named_count: int = msgspec.field(name="named")
    unnamed_count: int = msgspec.field(name="unnamed")


class HourlyVisits(msgspec.Struct, frozen=True):
    day: date = msgspec.field(name="date")
    hours: list[HourCount]
    """One for each elapsed hour, so 23 or 25 when daylight saving time starts or ends."""


def build_timeline(sources: ReportSources, person_id: str, day: date | None = None) -> Timeline:
    """Return the visits of `person_id` that start or end on `day`, which defaults to today."""
    day = day or sources.today
    if not (person := sources.gallery.get_event_person(person_id)):
        raise NotFoundError(f"no one is enrolled with the id {person_id}")
    day_visits = sources.visit_reader.list_visits(*sources.compute_day_bounds(day))
    own_visits = [visit for visit in day_visits if visit.person_id == person_id]
    companion_ids = {visit: _find_companion_ids(visit, day_visits) for visit in own_visits}
    people = sources.gallery.get_event_people(set().union(*companion_ids.values())).values()
    timeline_visits = [
        TimelineVisit(
            visit.track_id,
            visit.camera,
            visit.start_time,
            visit.end_time,
            visit.is_in_view,
            [companion for companion in people if companion.id in companion_ids[visit]],
            visit.direction,
        )
        for visit in sorted(own_visits, key=attrgetter("start_time", "track_id"))
    ]
    return Timeline(day, person, timeline_visits)


def _find_companion_ids(visit: Visit, candidates: list[Visit]) -> set[str | None]:
    return {
        other.person_id
        for other in candidates
        if other.camera == visit.camera
        and other.start_time <= visit.end_time
        and visit.start_time <= other.end_time
    } - {visit.person_id}


def count_hourly_visits(sources: ReportSources, day: date | None = None, group: str = "") -> HourlyVisits:
    """Count the visits that start in each hour of `day`. With a `group`, only its members' visits count."""
    day = day or sources.today
    sources.validate_group(group)
    since, until = sources.compute_day_bounds(day)
    start_times_s = range(int(parse_timestamp(since)), int(parse_timestamp(until)), SECONDS_PER_HOUR)
    start_times = list(map(timestamp, start_times_s))
    visits = sources.visit_reader.list_visits(since, until, is_named_only=bool(group))
    people = sources.gallery.get_event_people({visit.person_id for visit in visits}, group)
    # A visit that started before `since` gets the index -1, which is not reported.
    counts = Counter(
        (bisect_right(start_times, visit.start_time) - 1, visit.person_id is not None)
        for visit in visits
        if visit.person_id is None or visit.person_id in people
    )
    hours = [
        HourCount(start, counts[index, True], counts[index, False]) for index, start in enumerate(start_times)
    ]
    return HourlyVisits(day, hours)
