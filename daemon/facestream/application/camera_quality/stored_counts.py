"""Use cases for the counts that the hub has stored."""

from datetime import date, datetime, timedelta

from facestream.application.camera_quality.report import QualityReport, build_report
from facestream.application.cameras import load_all_cameras
from facestream.application.errors import NotFoundError
from facestream.application.history import list_camera_names
from facestream.settings.models import Settings
from facestream.storage.quality_counts import QualityStore

DEFAULT_DAY_COUNT = 7


def require_camera(settings: Settings, camera: str) -> None:
    """Raise `NotFoundError` unless `camera` is configured, or has had an event."""
    if camera not in list_camera_names(settings.state) and camera not in load_all_cameras(settings):
        raise NotFoundError(f"there is no camera named {camera}")


def load_report(settings: Settings, camera: str, day_count: int = DEFAULT_DAY_COUNT) -> QualityReport:
    """Return the report of the last `day_count` days in the site's time zone, including today."""
    first_day = datetime.now(settings.zone_info).date() - timedelta(day_count - 1)
    with QualityStore(settings.state, create=False) as store:
        return build_report(store.sum_counts(camera, first_day, date.max))


def reset_counts(settings: Settings, camera: str) -> None:
    with QualityStore(settings.state, create=False) as store:
        store.delete_camera_counts(camera)
