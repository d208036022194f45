"""`facestream attendance`, `presence`, `timeline` and `visits`"""

import sys
from datetime import date, datetime, timedelta
from pathlib import Path

import click

from facestream.cli.options import pass_settings
from facestream.cli.output import format_count, print_json, print_line
lazy from facestream.application.people import find_person
lazy from facestream.application.reports.activity import build_timeline, count_hourly_visits
lazy from facestream.application.reports.attendance import build_attendance_report
lazy from facestream.application.reports.attendance_export import (
    encode_attendance_csv,
    encode_attendance_xlsx,
)
lazy from facestream.application.reports.presence import build_presence_report
lazy from facestream.application.reports.sources import open_report_sources
lazy from facestream.core.files import write_atomically
lazy from facestream.events import Person
lazy from facestream.settings.models import Settings

MAX_BAR_LENGTH = 50
_STATUS_HEADINGS = {"in": "Entered", "seen": "Seen, with no entry recorded", "out": "Left"}
_add_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_add_group_option = click.option(
    "--group", metavar="NAME", default="", help="Only the members of this group."
)
_add_date_option = click.option("--date", "date_text", metavar="DATE", help="Default: today.")


@click.command("attendance")
@click.option(
    "--from", "--since", "first_date_text", metavar="DATE", help="The first day. Default: the last day."
)
@click.option("--to", "--until", "last_date_text", metavar="DATE", help="The last day. Default: today.")
@_add_group_option
@_add_json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option(
    "--xlsx", "xlsx_path", type=click.Path(dir_okay=False, path_type=Path), help="Write a workbook."
)
@pass_settings
def attendance_command(
    settings: Settings,
    first_date_text: str | None,
    last_date_text: str | None,
    group: str,
    as_json: bool,
    as_csv: bool,
    xlsx_path: Path | None,
) -> None:
    """Show when each person was first and last seen each day."""
    if as_json + as_csv + bool(xlsx_path) > 1:
        raise click.UsageError("--json, --csv and --xlsx are mutually exclusive")
    with open_report_sources(settings) as sources:
        first_day = _parse_date("--from", first_date_text, sources.today)
        last_day = _parse_date("--to", last_date_text, sources.today)
        report = build_attendance_report(sources, first_day, last_day, group)
    if as_json:
        print_json(report)
    elif as_csv:
        sys.stdout.buffer.write(encode_attendance_csv(report, settings.zone_info))
    elif xlsx_path:
        write_atomically(xlsx_path, encode_attendance_xlsx(report, settings.zone_info))
        print_line(f"Wrote {format_count(len(report.rows), 'row')} to {xlsx_path}.")
    else:
        for row in report.rows:
            times = f"{_format_time(row.first_seen, settings)} to {_format_time(row.last_seen, settings)}"
            print_line(f"{row.day}  {times}  {_format_person(row.person)}{'  in view' * row.is_in_view}")
        if not report.rows:
            print_line(f"No one was seen from {report.first_day} to {report.last_day}.", to_stderr=True)


@click.command("presence")
@_add_group_option
@click.option("--all", "includes_exited", is_flag=True, help="Also list the people who have left.")
@_add_json_option
@pass_settings
def presence_command(settings: Settings, group: str, includes_exited: bool, as_json: bool) -> None:
    """Print a roll call of who is here now, as the cameras saw it."""
    with open_report_sources(settings) as sources:
        report = build_presence_report(sources, group)
    if not includes_exited:
        report.rows[:] = [row for row in report.rows if row.status != "out"]
    if as_json:
        print_json(report)
        return
    report_time, since = (
        _format_time(text, settings, "%Y-%m-%d %H:%M") for text in (report.time, report.since)
    )
    here_count = format_count(sum(row.status != "out" for row in report.rows), "person", "people")
    print_line(f"Roll call at {report_time}: {here_count}, from visits since {since}")
    for notice in report.notices:
        print_line(notice)
    for status, heading in _STATUS_HEADINGS.items():
        if rows := [row for row in report.rows if row.status == status]:
            print_line("")
            print_line(f"{heading} ({len(rows):,})")
            for row in rows:
                sighting = (
                    "in view" if row.is_in_view else f"last seen {_format_time(row.last_seen, settings)}"
                )
                print_line(f"[ ] {_format_person(row.person)}  {sighting} at {row.last_camera}")


@click.command("timeline")
@click.argument("name_or_id", metavar="PERSON")
@_add_date_option
@_add_json_option
@pass_settings
def timeline_command(settings: Settings, name_or_id: str, date_text: str | None, as_json: bool) -> None:
    """Show a person's visits on one day, and who was in view with them."""
    person_id = find_person(settings.state, name_or_id).id
    with open_report_sources(settings) as sources:
        timeline = build_timeline(sources, person_id, _parse_date("--date", date_text, sources.today))
    if as_json:
        print_json(timeline)
        return
    for visit in timeline.visits:
        end_text = "now     " if visit.is_in_view else _format_time(visit.end_time, settings)
        names = "; ".join(person.name for person in visit.companions)
        start_text = _format_time(visit.start_time, settings, "%Y-%m-%d %H:%M:%S")
        direction = f"  going {visit.direction}" if visit.direction else ""
        print_line(f"{start_text} to {end_text}  {visit.camera}{direction}{names and f'  with {names}'}")
    if not timeline.visits:
        print_line(f"{timeline.person.name} was not seen on {timeline.day}.", to_stderr=True)


@click.command("visits")
@_add_date_option
@_add_group_option
@_add_json_option
@pass_settings
def visits_command(settings: Settings, date_text: str | None, group: str, as_json: bool) -> None:
    """Chart the visits in each hour of one day."""
    with open_report_sources(settings) as sources:
        report = count_hourly_visits(sources, _parse_date("--date", date_text, sources.today), group)
    if as_json:
        print_json(report)
        return
    scale = MAX_BAR_LENGTH / max(
        MAX_BAR_LENGTH, *(hour.named_count + hour.unnamed_count for hour in report.hours)
    )
    print_line(f"{report.day}  named (#)  unnamed (-)")
    for hour in report.hours:
        bar = "#" * round(hour.named_count * scale) + "-" * round(hour.unnamed_count * scale)
        start_text = _format_time(hour.start_time, settings, "%H:%M")
        print_line(f"{start_text:<10}  {hour.named_count:>9,}  {hour.unnamed_count:>11,}  {bar}".rstrip())


def _parse_date(flag: str, text: str | None, today: date) -> date | None:
    if text is None:
        return None
    try:
        relative_dates = {"today": today, "yesterday": today - timedelta(days=1)}
        return relative_dates.get(text.lower()) or date.fromisoformat(text)
    except ValueError:
        message = f"{text} is not a date (such as 2027-01-04, today or yesterday)"
        raise click.BadParameter(message, param_hint=[flag]) from None


def _format_time(event_time: str, settings: Settings, time_format: str = "%H:%M:%S") -> str:
    return datetime.fromisoformat(event_time).astimezone(settings.zone_info).strftime(time_format)


def _format_person(person: Person) -> str:
    return f"{person.name} ({person.id})" + (f"  [{', '.join(person.groups)}]" if person.groups else "")
