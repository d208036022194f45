"""Reading the status columns of a list, by which an HR export marks the leavers that it still contains."""

import re
from collections.abc import Iterable

from facestream.enrollment.consent import is_negative_answer
from facestream.enrollment.csv_columns import STATUS_COLUMNS, Column, Header
from facestream.enrollment.csv_table import Row

MAX_REPORTED_STATUS_COUNT = 10
MAX_REPORTED_STATUS_LENGTH = 40

# A code may precede the word, as in `T - Terminated`, and a remark may follow it.
_CODE_PREFIX = r"(?i)(?:\w{1,2} ?[-–:] ?)?"
_INACTIVE_PATTERN = re.compile(
    rf"{_CODE_PREFIX}(?:terminated|termed|in-?active|not active|left|leaver|resigned|retired|former|dismissed"
    r"|ex[- ]?employee|deceased|ended|exited|offboarded|deactivated|suspended|no longer employed)\b"
)
_ACTIVE_PATTERN = re.compile(rf"{_CODE_PREFIX}(?:active|current|employed|(?:on )?leave)\b")
_POSITIVE_ANSWER_PATTERN = re.compile(r"(?i)yes|y|true|1|x")


def has_inactive_status(header: Header, cells: list[str]) -> bool:
    """Return True if any status column in `cells` states that the person has left or is suspended."""
    return any(
        _parse_inactivity(column, text)
        for column in STATUS_COLUMNS
        for text in header.get_values(cells, column)
    )


def describe_unknown_statuses(header: Header, rows: Iterable[Row]) -> str | None:
    """Return a notice of the status values in `rows` that mean neither active nor inactive, if any."""
    texts = {
        text[:MAX_REPORTED_STATUS_LENGTH]
        for row in rows
        for column in STATUS_COLUMNS
        for text in header.get_cells(row.cells, column)
        # An `active` column may mark a leaver by a blank cell.
        if (text or column == Column.ACTIVE) and _parse_inactivity(column, text) is None
    }
    if not texts:
        return None
    examples = ", ".join(map(repr, sorted(texts)[:MAX_REPORTED_STATUS_COUNT]))
    return f"unknown statuses are read as active: {examples}; for a leaver, write `Inactive`"


def _parse_inactivity(column: Column, text: str) -> bool | None:
    """Return True if `text` means inactive, False if it means active, and None if it is unknown."""
    if _INACTIVE_PATTERN.match(text):
        return True
    if _ACTIVE_PATTERN.match(text):
        return False
    # In a `status` column, `F` or `0` is a code of unknown meaning.
    if column != Column.STATUS and is_negative_answer(text):
        return column == Column.ACTIVE
    if column != Column.STATUS and _POSITIVE_ANSWER_PATTERN.fullmatch(text):
        return column == Column.INACTIVE
    return None
