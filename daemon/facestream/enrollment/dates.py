"""Parsing free-form expiry dates."""

import re
from datetime import date, datetime

from dateutil import parser

from facestream.core.errors import InputError
from facestream.core.site_date import get_site_date

# Fits a date with the full weekday name, the full month name and a time.
MAX_DATE_LENGTH = 80

_FORMAT_HINT = "write it as YYYY-MM-DD"
_NUMERIC_DATE_PATTERN = re.compile(r"\d{1,2}[./-]\d{1,2}[./-]\d{4}\b")


def parse_expiry_date(text: str, *, allow_ambiguous_past: bool = False) -> date:
    """Parse `text` in any unambiguous date format. `never` returns `date.max`, which means no expiry.

    With `allow_ambiguous_past`, a date whose day and month could be swapped gives the later of the two
    dates if both have passed, since either one ends recognition.
    """
    if text.strip().lower() == "never":
        return date.max
    if len(text) > MAX_DATE_LENGTH:
        raise InputError(
            f"the expiry date has {len(text)} characters (maximum: {MAX_DATE_LENGTH}); {_FORMAT_HINT}"
        )
    if re.fullmatch(r"\d{5}(?:[.,]\d+)?", text.strip()):
        raise InputError(
            f"the expiry date {text!r} looks like a spreadsheet's serial number; "
            f"format the column as a date, or {_FORMAT_HINT}"
        )
    is_day_first = not re.match(r"\s*\d{4}", text)
    try:
        # The two results differ if a component is missing, or could be either the day or the month.
        parsed_dates = {
            parser.parse(text, default=datetime(2000, 1, 1), ignoretz=True).date(),
            parser.parse(text, default=datetime(2004, 3, 2), dayfirst=is_day_first, ignoretz=True).date(),
        }
    except ValueError, ArithmeticError:
        raise InputError(f"the expiry date {text!r} is not a date; {_FORMAT_HINT}") from None
    if allow_ambiguous_past and _NUMERIC_DATE_PATTERN.match(text) and max(parsed_dates) < get_site_date():
        return max(parsed_dates)
    if len(parsed_dates) > 1 or not re.search(r"\d{4}", text):
        raise InputError(f"the expiry date {text!r} is ambiguous; {_FORMAT_HINT}")
    return parsed_dates.pop()
