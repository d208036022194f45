"""Who is on the site, according to the visits since the daily reset."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Literal, NamedTuple

import msgspec

from facestream.application.reports.sources import ReportSources
from facestream.core.errors import InputError
from facestream.events import Direction, Person, parse_timestamp, timestamp
from facestream.settings.presence import PresenceRole
from facestream.storage.visits import NO_TIME_LIMIT, Visit

PresenceStatus = Literal["in", "seen", "out"]
"""`seen` means that no entry was recorded, or that the person was seen again after an exit."""

# Another camera may see a person for this long while they walk out. A longer visit contradicts the exit.
MAX_EXIT_OVERLAP_S = 60
_DIRECTIONS_BY_ROLE: dict[PresenceRole, Direction] = {"entry": "in", "exit": "out"}
_CAMERA_NOTICE = (
    "This shows what the cameras saw. Anyone whom they missed or did not recognise is not listed."
)


class Crossing(NamedTuple):
    """An entry or an exit. Of two at the same time, the entry sorts last, so the person stays listed."""

    time: str
    is_entry: bool


class PresenceRow(msgspec.Struct, frozen=True):
    person: Person
    status: PresenceStatus
    last_seen: str
    last_camera: str
    is_in_view: bool = msgspec.field(name="in_view")


class PresenceReport(msgspec.Struct, frozen=True):
    time: str
    since: str
    """The time of the latest reset."""
    notices: list[str]
    """The limits of the report, to be shown with it."""
    rows: list[PresenceRow]
    """Everyone who was seen after `since`, in order of name."""


class PersonState(NamedTuple):
    person: Person
    row: PresenceRow | None
    """None if the person was not seen after the latest reset."""
    last_seen: str | None
    """The end of the latest visit in the whole history."""


def build_presence_report(sources: ReportSources, group: str = "") -> PresenceReport:
    sources.validate_group(group)
    since = _compute_reset_time(sources)
    visits_by_person: defaultdict[str | None, list[Visit]] = defaultdict(list)
    for visit in sources.visit_reader.list_visits(since, NO_TIME_LIMIT):
        visits_by_person[visit.person_id].append(visit)
    roles = _get_camera_roles(sources)
    rows = [
        _build_row(person, visits_by_person[person.id], roles)
        for person in sources.gallery.get_event_people(visits_by_person, group).values()
    ]
    return PresenceReport(timestamp(sources.current_time_s), since, list(_generate_notices(sources)), rows)


def get_person_states(sources: ReportSources, names_or_ids: Iterable[str]) -> dict[str, PersonState]:
    """Return the state for each of `names_or_ids` that identifies exactly one enrolled person."""
    since, reader, states = _compute_reset_time(sources), sources.visit_reader, {}
    roles = _get_camera_roles(sources)
    for name_or_id in names_or_ids:
        with suppress(InputError):
            record = sources.gallery.resolve_id(name_or_id) or sources.gallery.find_person(name_or_id)
            person, visits = Person(record.id, record.name), reader.list_person_visits(record.id, since)
            row = _build_row(person, visits, roles) if visits else None
            last_seen = row.last_seen if row else reader.find_last_seen_time(person.id)
            states[name_or_id] = PersonState(person, row, last_seen)
    return states


def _compute_reset_time(sources: ReportSources) -> str:
    days = (sources.today - timedelta(days=offset) for offset in range(3))
    reset_times = (sources.compute_unix_time(day, sources.settings.presence.reset) for day in days)
    return timestamp(next(time_s for time_s in reset_times if time_s <= sources.current_time_s))


def _get_camera_roles(sources: ReportSources) -> dict[str, PresenceRole]:
    """A camera's own `presence` setting overrides the lists of the site's."""
    own_roles = {name: camera.presence for name, camera in sources.cameras.items() if camera.presence}
    return sources.settings.presence.roles_by_camera | own_roles


def _list_crossings(visits: Iterable[Visit], roles: Mapping[str, PresenceRole]) -> list[Crossing]:
    """Return the entries and exits among `visits`. A person who is still in view has not exited."""
    crossings = []
    for visit in visits:
        if role := roles.get(visit.camera):
            direction = _DIRECTIONS_BY_ROLE.get(role, visit.direction)
            if visit.direction not in (None, direction):  # As for someone who comes in by the exit.
                continue
            if direction == "in" or (direction == "out" and not visit.is_in_view):
                crossings.append(Crossing(visit.end_time, direction == "in"))
    return crossings


_get_end_key = attrgetter("end_time", "is_in_view", "camera")


def _build_row(person: Person, visits: Sequence[Visit], roles: Mapping[str, PresenceRole]) -> PresenceRow:
    last_visit, crossing = max(visits, key=_get_end_key), max(_list_crossings(visits, roles), default=None)
    status: PresenceStatus = "seen"
    if crossing and crossing.is_entry:
        status = "in"
    elif crossing and all(visit.start_time <= crossing.time for visit in visits):
        overlap_s = parse_timestamp(last_visit.end_time) - parse_timestamp(crossing.time)
        status = "out" if overlap_s <= MAX_EXIT_OVERLAP_S else "seen"
    return PresenceRow(person, status, last_visit.end_time, last_visit.camera, last_visit.is_in_view)


def _generate_notices(sources: ReportSources) -> Iterator[str]:
    roles = _get_camera_roles(sources)
    yield _CAMERA_NOTICE
    if set(roles.values()) <= {"entry"}:
        yield "No camera is marked as an exit, so everyone seen since the reset is listed."
    known_names = {*sources.cameras, *sources.event_store.list_camera_names()}
    for name, role in roles.items():
        if name not in known_names:
            yield f"The presence setting names the camera {name}, which does not exist."
        elif role == "line" and name in sources.cameras and not sources.cameras[name].line:
            yield f"The presence setting names the line of the camera {name}, which has none."
        elif offline_time := sources.visit_reader.find_offline_time(name):
            local_time = datetime.fromisoformat(offline_time).astimezone(sources.settings.zone_info)
            yield f"The camera {name} has been offline since {local_time:%Y-%m-%d %H:%M}."
