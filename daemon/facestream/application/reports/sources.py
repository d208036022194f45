"""What every report reads: the visits, the gallery and the site's calendar."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property

from facestream.application.cameras import load_all_cameras
from facestream.application.databases import open_databases
from facestream.application.gateway_url import find_gateway_url
from facestream.core.errors import InputError
from facestream.events import timestamp
from facestream.settings.cameras import Camera
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.gallery_reader import PeopleFilter
from facestream.storage.history import EventStore
from facestream.storage.visits import VisitReader

MIN_DATE, MAX_DATE = date(1971, 1, 1), date(2999, 12, 31)


@dataclass(frozen=True)
class ReportSources:
    settings: Settings
    gallery: Gallery
    event_store: EventStore
    visit_reader: VisitReader
    current_time_s: float

    @cached_property
    def cameras(self) -> dict[str, Camera]:
        """Those of the configuration file and the dashboard, but not those of other capture processes."""
        return load_all_cameras(self.settings)

    @property
    def today(self) -> date:
        return datetime.fromtimestamp(self.current_time_s, self.settings.zone_info).date()

    def compute_unix_time(self, day: date, time_of_day: str = "00:00") -> float:
        """Return the Unix time of a wall-clock time on `day`. A repeated time is its first occurrence."""
        local_time = datetime.fromisoformat(f"{day}T{time_of_day}")
        return local_time.replace(tzinfo=self.settings.zone_info).timestamp()

    def compute_day_bounds(self, day: date) -> tuple[str, str]:
        """Return the timestamps at which `day` and the next day start."""
        if not MIN_DATE <= day <= MAX_DATE:
            raise InputError(f"the date {day} is not between {MIN_DATE} and {MAX_DATE}")
        next_day = day + timedelta(days=1)
        return timestamp(self.compute_unix_time(day)), timestamp(self.compute_unix_time(next_day))

    def validate_group(self, group: str) -> None:
        """Raise `InputError` if `group` has no member, so that a typing error is not an empty report."""
        if group and not self.gallery.count_people(PeopleFilter(group=group)):
            raise InputError(f"no one is in the group {group}")


@contextmanager
def open_report_sources(settings: Settings) -> Iterator[ReportSources]:
    """Yield the sources at the current time, for the calling thread only."""
    current_time_s = time.time()
    # After a crash, tracks stay open until the next start, although no one is known to be in view.
    is_service_running = find_gateway_url(settings.state) is not None
    with open_databases(settings.state) as (gallery, event_store):
        reader = VisitReader(
            event_store.connection, timestamp(current_time_s) if is_service_running else None
        )
        yield ReportSources(settings, gallery, event_store, reader, current_time_s)
