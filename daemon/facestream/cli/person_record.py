"""The options that set the fields of a person's record, and the record as one line of text."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from facestream.cli.output import format_count
from facestream.core.site_date import get_site_date
lazy from facestream.storage.records import PersonRecord


def add_record_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the options whose names are fields of `PersonEdit`."""
    for option in (
        click.option(
            "--expires", "expiry_text", metavar="DATE", help="The last date of recognition, or `never`."
        ),
        click.option(
            "--consent", metavar="NOTE", help="How consent was given, or a refusal such as `withdrawn`."
        ),
        click.option(
            "--group",
            "groups",
            metavar="NAME",
            multiple=True,
            callback=lambda _context, _option, names: names or None,
            help="Replace all groups. Repeatable; an empty NAME leaves none.",
        ),
        click.option("--name", help="The new name."),
    ):
        command = option(command)
    return command


def format_record(person: PersonRecord) -> str:
    line = f"{format_count(person.photo_count, 'photo'):<10}  {person.name}"
    if person.groups:
        line += f"  [{'; '.join(person.groups)}]"
    if person.expires:
        line += f"  ({'expired after' if person.is_expired else 'until'} {person.expires})"
    if person.is_consent_declined:
        line += "  (consent declined)"
    if person.left_time:
        line += f"  (left {get_site_date(datetime.fromisoformat(person.left_time))})"
    return line
