"""`facestream history`"""

import sys
from typing import Any, get_args

import click

from facestream.cli.options import pass_settings
from facestream.cli.output import print_event, print_line
from facestream.cli.time_options import add_time_options, parse_time_range
from facestream.core.errors import InputError
from facestream.events import Liveness
from facestream.storage.event_query import EventQuery, StatusFilter, TypeFilter, validate_event_query
lazy from facestream.application.history import open_event_search
lazy from facestream.application.people import find_person
lazy from facestream.settings.models import Settings
lazy from facestream.storage.csv_export import generate_csv_lines


@click.command("history")
@click.option("--person", "name_or_id", metavar="NAME", help="A name or an id.")
@click.option("--camera", metavar="NAME")
@click.option("--status", type=click.Choice(get_args(StatusFilter)))
@click.option(
    "--type", "event_type", type=click.Choice(get_args(TypeFilter)), help="Alerts are listed only on request."
)
@click.option("--liveness", type=click.Choice(get_args(Liveness)))
@click.option("--rule", metavar="NAME", help="With --type alert.")
@add_time_options
@click.option("--limit", metavar="N", type=click.IntRange(1, 2**62), help="Print only the latest N events.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@pass_settings
def history_command(
    settings: Settings,
    name_or_id: str | None,
    since_text: str | None,
    until_text: str | None,
    limit: int | None,
    as_json: bool,
    as_csv: bool,
    **filters: Any,
) -> None:
    """Search the stored events, oldest first. `--type left` prints one line per visit."""
    if as_json and as_csv:
        raise click.UsageError("--json and --csv are mutually exclusive")
    person_id = None if name_or_id is None else find_person(settings.state, name_or_id).id
    since, until = parse_time_range(since_text, until_text, settings.zone_info)
    query = EventQuery(person_id=person_id, since=since, until=until, **filters)
    try:
        validate_event_query(query)
    except InputError as error:
        raise click.UsageError(str(error)) from None
    with open_event_search(settings.state, query, limit) as events:
        if as_csv:
            sys.stdout.buffer.writelines(
                line.encode() for line in generate_csv_lines(events, settings.zone_info)
            )
            return
        has_events = False
        for event in events:
            print_event(event, as_json, settings.zone_info)
            has_events = True
        if not has_events:
            print_line("No stored event matches.", to_stderr=True)
