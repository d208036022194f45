"""The current date at the site, which decides whether a person's last day has ended.

The time zone is process-wide, like the machine's that it overrides. Each process sets it from its settings.
"""

from datetime import date, datetime, tzinfo

_time_zone: tzinfo | None = None


def set_site_time_zone(time_zone: tzinfo | None) -> None:
    """None stands for the machine's time zone."""
    global _time_zone
    _time_zone = time_zone


def get_site_date(instant: datetime | None = None) -> date:
    """Return the site's date at `instant`, which defaults to now."""
    return (instant.astimezone(_time_zone) if instant else datetime.now(_time_zone)).date()
