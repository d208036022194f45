"""Durations in the notations that people type, such as `90`, `1.5s`, `5 min` and `1h30m`."""

import re
from typing import Any

SECONDS_PER_DAY = 86400
_UNIT_NAMES_BY_SECONDS = {
    0.001: "ms millisecond milliseconds",
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    SECONDS_PER_DAY: "d day days",
    7 * SECONDS_PER_DAY: "w week weeks",
}
_SECONDS_PER_UNIT = {
    name: seconds for seconds, names in _UNIT_NAMES_BY_SECONDS.items() for name in names.split()
}
_NUMBER_PATTERN = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"
_TERM_PATTERN = rf"({_NUMBER_PATTERN}) ?([a-z]+) ?"


def parse_duration(text: str) -> float | None:
    """Return the seconds in `text`, or None unless it consists of numbers that each have a unit."""
    text = " ".join(text.lower().split())
    if not re.fullmatch(f"(?:{_TERM_PATTERN})+", text):
        return None
    terms = re.findall(_TERM_PATTERN, text)
    if any(unit not in _SECONDS_PER_UNIT for _, unit in terms):
        return None
    return sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in terms)


def convert_duration_setting(value: Any) -> Any:
    """Convert a string to seconds. A number without a unit is in seconds."""
    if isinstance(value, str) and not re.fullmatch(f"-?(?:{_NUMBER_PATTERN})", value.strip()):
        value = parse_duration(value)
    if value is None or isinstance(value, bool):
        raise ValueError("is not a duration (such as 3s, 500ms, 5 min or 1h30m)")
    return value
