"""Formatting and printing results, errors and progress bars."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from datetime import datetime, tzinfo
from typing import Any

import click
lazy import msgspec
lazy from tqdm import tqdm

lazy from facestream import events
lazy from facestream.core.urls import redact_urls

# ZWNJ and ZWJ fail `str.isprintable`, but names in some scripts require them.
_JOINER_CHARACTERS = "\u200c\u200d"


def print_line(line: str, *, to_stderr: bool = False) -> None:
    """Print `line` with its unprintable characters escaped, without corrupting a progress bar."""
    # A file name can contain invalid UTF-8 or terminal control sequences.
    escaped_line = "".join(
        character if character.isprintable() or character in _JOINER_CHARACTERS else ascii(character)[1:-1]
        for character in line
    )
    # No progress bar can exist before tqdm is loaded, and loading it is slow.
    with tqdm.external_write_mode() if "tqdm" in sys.modules else nullcontext():
        click.echo(escaped_line, err=to_stderr)


def print_error(source: object, reason: object) -> None:
    """Print `source: reason` to stderr, with any stream URL in `source` redacted."""
    print_line(redact_urls(f"{source}: ") + str(reason), to_stderr=True)


def print_json(value: Any) -> None:
    click.echo(msgspec.json.encode(value))


def print_event(event: events.StoredEvent, as_json: bool, time_zone: tzinfo | None = None) -> None:
    """Print `event` on one line: as JSON, or as text with the local time and the camera name."""
    if as_json:
        click.echo(events.encode(event))
    else:
        local_time = datetime.fromisoformat(event.time).astimezone(time_zone)
        print_line(f"{local_time:%Y-%m-%d %H:%M:%S}  {event.camera}  {format_event(event)}")


def create_progress_bar(iterable: Iterable[Any] | None = None, **tqdm_options: Any) -> tqdm[Any]:
    """Return a progress bar that, by default, appears only on a terminal and is cleared when it closes."""
    options: dict[str, Any] = {"iterable": iterable, "disable": None, "leave": False} | tqdm_options
    return tqdm(**options)


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Return `count` with its noun, as in `1,200 photos`. `plural` defaults to `singular` plus `s`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_event(event: events.StoredEvent) -> str:
    """Return the type and details of `event`, without its time and camera."""
    if isinstance(event, events.CameraChanged):
        return f"{event.type:<10}  {event.status}" + (f": {event.reason}" if event.reason else "")
    summary = f"{event.type:<10}  track {event.track}"
    if isinstance(event, events.Alert):
        subject = f"known  {event.person.name}" if event.person else event.status
        return f"{summary}  rule {event.rule}  {subject}{_format_correction(event)}"
    if isinstance(event, events.Appeared):
        return summary
    direction = f"  going {event.direction}" if isinstance(event, events.Left) and event.direction else ""
    return f"{summary}  {format_decision(event)}{direction}"


def format_decision(event: events.Identified | events.Left) -> str:
    if event.person:
        liveness = "  liveness uncertain" if event.liveness == "uncertain" else ""
        return f"known  {event.person.name}  ({event.score:.2f}){liveness}{_format_correction(event)}"
    if isinstance(event, events.Left) and event.status == "unusable":
        return f"unusable: {event.reason}"
    return "unknown: spoof (a photo or a screen)" if event.liveness == "spoof" else "unknown"


def _format_correction(event: events.Identified | events.Left | events.Alert) -> str:
    return "  corrected: not this person" if event.corrected else ""
