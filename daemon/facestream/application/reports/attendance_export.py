"""The attendance report as CSV and xlsx, with times in the site's time zone."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import chain

from facestream.application.reports.attendance import AttendanceReport
from facestream.application.reports.xlsx_writer import Cell, ColumnStyle, encode_xlsx
from facestream.storage.csv_export import format_csv_rows

_DATE_TIME_FORMAT = "yyyy-mm-dd hh:mm:ss"
# The number format "@" is text.
_COLUMN_STYLES = {
    "date": ColumnStyle(12, "yyyy-mm-dd"),
    "person_id": ColumnStyle(18, "@"),
    "name": ColumnStyle(28, "@"),
    "groups": ColumnStyle(22, "@"),
    "first_seen": ColumnStyle(20, _DATE_TIME_FORMAT),
    "last_seen": ColumnStyle(20, _DATE_TIME_FORMAT),
    "first_camera": ColumnStyle(16, "@"),
    "last_camera": ColumnStyle(16, "@"),
    "visits": ColumnStyle(9, "0"),
}


def encode_attendance_csv(report: AttendanceReport, time_zone: tzinfo | None) -> bytes:
    return "".join(format_csv_rows(chain([_COLUMN_STYLES], _generate_cell_rows(report, time_zone)))).encode()


def encode_attendance_xlsx(report: AttendanceReport, time_zone: tzinfo | None) -> bytes:
    return encode_xlsx("Attendance", _COLUMN_STYLES, list(_generate_cell_rows(report, time_zone)))


def _generate_cell_rows(report: AttendanceReport, time_zone: tzinfo | None) -> Iterator[tuple[Cell, ...]]:
    def convert_time(event_time: str) -> datetime:
        """Spreadsheets have no time zones, and read a time with a UTC offset as text."""
        return datetime.fromisoformat(event_time).astimezone(time_zone).replace(tzinfo=None, microsecond=0)

    for row in report.rows:
        yield (
            row.day,
            row.person.id,
            row.person.name,
            "; ".join(row.person.groups),
            convert_time(row.first_seen),
            convert_time(row.last_seen),
            row.first_camera,
            row.last_camera,
            row.visit_count,
        )
