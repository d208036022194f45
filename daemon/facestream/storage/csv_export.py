"""Exporting stored events as CSV, with protection against spreadsheet formula injection."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo

from facestream.events import StoredEvent

CSV_COLUMNS = (
    "seq",
    "time",
    "type",
    "camera",
    "track",
    "status",
    "person_id",
    "name",
    "score",
    "reason",
    "corrected",
    "local_time",
    "rule",
    "liveness",
    "direction",
)
_FORMULA_PREFIXES = tuple("=+-@\t\r＝＋－＠")


def generate_csv_lines(events: Iterable[StoredEvent], time_zone: tzinfo | None) -> Iterator[str]:
    """Yield the header and then one line for each of `events`, with line terminators.

    `local_time` is in `time_zone`, or the machine's if that is None.
    """
    return format_csv_rows(itertools.chain([CSV_COLUMNS], (_build_row(event, time_zone) for event in events)))


def format_csv_rows(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Yield a line for each of `rows`, with its terminator. No cell is evaluated as a formula."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    for row in rows:
        writer.writerow(map(_escape_formula, row))
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def _build_row(event: StoredEvent, time_zone: tzinfo | None) -> list[object]:
    # Spreadsheets read this format as a date and time, and any format with a UTC offset as text.
    cells = {"local_time": f"{datetime.fromisoformat(event.time).astimezone(time_zone):%Y-%m-%d %H:%M:%S}"}
    if person := getattr(event, "person", None):
        is_corrected = getattr(event, "corrected", None)
        cells |= {"status": "corrected"} if is_corrected else {"person_id": person.id, "name": person.name}
    return [cells.get(column) or getattr(event, column, None) or "" for column in CSV_COLUMNS]


def _escape_formula(cell: object) -> object:
    """Prefix `cell` with an apostrophe if a spreadsheet would otherwise evaluate it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES) else cell
