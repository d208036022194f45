"""Weekly schedules in wall-clock time, such as `Mon-Fri 08:00-18:00`, `weekends` and `10pm-6am`."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

MINUTES_PER_DAY = 24 * 60
MINUTES_PER_WEEK = 7 * MINUTES_PER_DAY
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_RANGES_BY_KEYWORD = {r"weekdays?": "mon-fri", r"weekends?": "sat-sun", r"daily|every ?day": "mon-sun"}
_TIME_PATTERN = r"([0-9]{1,2})(?:[:.]([0-9]{2}))? ?([ap]m)?"
_HOURS_PATTERN = re.compile(rf"{_TIME_PATTERN}-{_TIME_PATTERN}")
_FORMAT_ERROR = "is not a schedule (such as Mon-Fri 08:00-18:00, weekends, or 22:00-06:00)"


class WeeklyInterval(NamedTuple):
    """Minutes from Monday 00:00. An interval that starts on Sunday may continue into Monday."""

    start_minute: int
    duration_minutes: int


class _Entry(NamedTuple):
    day_indices: list[int]
    """0 is Monday. Empty if the entry names no day."""
    hours: list[tuple[int, int]]
    """The start and duration of each range, in minutes. Empty if the entry names no hours."""


def parse_schedule(entries: Sequence[str]) -> tuple[WeeklyInterval, ...]:
    """Return the intervals of `entries`, or raise `ValueError`. Overnight hours start on their day."""
    parsed_entries = [entry for text in entries for entry in _parse_entries(text)]
    for entry, next_entry in pairwise(parsed_entries):
        # YAML splits `[Mon, Wed 09:00-17:00]` and `[Mon 09:00-12:00, 13:00-17:00]` at the comma.
        if not entry.hours and next_entry.hours:
            raise ValueError("has days without hours before an entry with hours; add hours or `all day`")
        if entry.day_indices and not next_entry.day_indices:
            raise ValueError("has hours without days after an entry with days; add days or `daily`")
    return tuple(
        WeeklyInterval(day_index * MINUTES_PER_DAY + start_minute, duration_minutes)
        for entry in parsed_entries
        for day_index in entry.day_indices or range(7)
        for start_minute, duration_minutes in entry.hours or [(0, MINUTES_PER_DAY)]
    )


def compute_week_minute(local_time: datetime) -> int:
    """Return the wall-clock reading of `local_time` in minutes from Monday 00:00."""
    return local_time.weekday() * MINUTES_PER_DAY + local_time.hour * 60 + local_time.minute


def is_in_schedule(intervals: Sequence[WeeklyInterval], week_minute: int) -> bool:
    """Return True if `week_minute` is in one of `intervals`, excluding its end."""
    return any((week_minute - start) % MINUTES_PER_WEEK < duration for start, duration in intervals)


def convert_schedule_setting(value: Any) -> Any:
    """Convert one entry, or a mapping from days to hours, to a list of entries."""

    def convert_entry(entry: Any) -> list[Any]:
        if not isinstance(entry, dict):
            return [entry]
        return [
            f"{days} {', '.join(map(str, hours)) if isinstance(hours, list) else hours}"
            for days, hours in entry.items()
        ]

    entries = value if isinstance(value, list | tuple) else [value]
    return [text for entry in entries for text in convert_entry(entry)]


def _parse_entries(text: str) -> list[_Entry]:
    """Parse days and hours that may alternate, as in `Mon-Fri 8-12, 13-17; Sat 9-12`."""
    text = " ".join(text.lower().split()).replace("all day", "00:00-24:00")
    for keyword_pattern, day_range in _DAY_RANGES_BY_KEYWORD.items():
        text = re.sub(rf"\b(?:{keyword_pattern})\b", day_range, text)
    text = re.sub(r" ?(?:[-\u2010-\u2015]|\b(?:to|until|through)\b) ?", "-", text)
    text = re.sub(r"(?<=[0-9]) (?=[ap]m\b)", "", text)
    entries = [_Entry([], [])]
    for token in re.findall(
        r"[^ ,&]+", re.sub(r"\b(?:and|from)\b|(?<=[a-z]):", " ", text).replace(";", " ; ")
    ):
        if match := _HOURS_PATTERN.fullmatch(token):
            entries[-1].hours.append(_parse_hours(match))
            continue
        if token == ";" or entries[-1].hours:
            entries.append(_Entry([], []))
        if token != ";":
            entries[-1].day_indices.extend(_parse_days(token))
    entries = [entry for entry in entries if any(entry)]
    if len(entries) == 2 and not (entries[0].day_indices or entries[1].hours or ";" in text):
        return [_Entry(entries[1].day_indices, entries[0].hours)]  # As in `08:00-18:00 Mon-Fri`.
    if not entries or (len(entries) > 1 and not entries[0].day_indices):
        raise ValueError(_FORMAT_ERROR)
    return entries


def _parse_days(token: str) -> list[int]:
    indices = [
        index
        for word in token.split("-")
        for index, name in enumerate(_DAY_NAMES)
        if len(word) > 1 and f"{name}s".startswith(word)
    ]
    if not len(indices) == token.count("-") + 1 <= 2:
        raise ValueError(_FORMAT_ERROR)
    return [(indices[0] + offset) % 7 for offset in range((indices[-1] - indices[0]) % 7 + 1)]


def _parse_hours(match: re.Match[str]) -> tuple[int, int]:
    """Return the start and the duration, in minutes, of a match of `_HOURS_PATTERN`."""
    start, end = _parse_time(*match.groups()[:3]), _parse_time(*match.groups()[3:])
    # `9-5` and `1-5pm` have a second reading, in which the hour without a suffix is in the afternoon.
    is_ambiguous = (
        bool(match[3]) != bool(match[6])
        if match[3] or match[6]
        else end < start < 13 * 60 and len(match[4]) == 1
    )
    if is_ambiguous:
        raise ValueError(f"has the ambiguous hours {match[0]}; write them as 09:00-17:00 or 9am-5pm")
    if start in (end, MINUTES_PER_DAY):
        raise ValueError(f"has the empty range {match[0]}; a whole day is 00:00-24:00")
    return start, end - start if end > start else end - start + MINUTES_PER_DAY


def _parse_time(hour_text: str, minute_text: str | None, meridiem: str | None) -> int:
    """Return the minutes since midnight."""
    hour, minute = int(hour_text), int(minute_text or 0)
    if minute > 59 or hour * 60 + minute > MINUTES_PER_DAY or (meridiem and not 1 <= hour <= 12):
        raise ValueError(f"has the invalid time {hour}:{minute:02}{meridiem or ''}")
    if meridiem:
        hour = hour % 12 + (12 if meridiem == "pm" else 0)
    return hour * 60 + minute
