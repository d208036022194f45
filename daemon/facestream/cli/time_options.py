"""The options `--since` and `--until`."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta, tzinfo
from typing import Any

import click

lazy from facestream.events import timestamp
lazy from facestream.settings.durations import parse_duration


def add_time_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the options as `since_text` and `until_text`, for `parse_time_range`."""
    until_help = "Same format as --since; a date is inclusive."
    since_help = "A date and time in the site's time zone, or an age such as 2h."
    command = click.option("--until", "until_text", metavar="TIME", help=until_help)(command)
    return click.option("--since", "since_text", metavar="TIME", help=since_help)(command)


def parse_time_range(
    since_text: str | None, until_text: str | None, time_zone: tzinfo | None
) -> tuple[str | None, str | None]:
    """Return the bounds as event timestamps, of which the second is exclusive."""
    since, until = (
        _parse_time("--since", since_text, time_zone),
        _parse_time("--until", until_text, time_zone),
    )
    if since and until and since >= until:
        raise click.UsageError(f"since ({since_text}) must be earlier than until ({until_text})")
    return since, until


def _parse_time(flag: str, text: str | None, time_zone: tzinfo | None) -> str | None:
    if text is None:
        return None
    today = datetime.now(time_zone).date()
    text = str({"today": today, "yesterday": today - timedelta(days=1)}.get(text.lower(), text.strip()))
    try:
        if (age_s := parse_duration(text)) is not None:
            return timestamp(max(time.time() - age_s, 0))
        local_time = datetime.fromisoformat(text)
        if flag == "--until" and len(text) <= len("YYYY-MM-DD"):
            local_time += timedelta(days=1)
        return timestamp(local_time.replace(tzinfo=local_time.tzinfo or time_zone).timestamp())
    except ValueError, OverflowError:
        raise click.BadParameter(
            f"{text} is not a time (such as 2027-01-04, '2027-01-04 08:55', today, 90m, 12h or 7d)",
            param_hint=[flag],
        ) from None
