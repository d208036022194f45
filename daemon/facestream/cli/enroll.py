"""`facestream enroll`"""

import sys
from pathlib import Path

import click

from facestream.cli.options import PATH_TYPE, pass_settings, yes_option
from facestream.cli.output import create_progress_bar, format_count, print_error, print_line
from facestream.cli.startup import limit_blas_threads
from facestream.core.errors import InputError
lazy from facestream.application.enrollment import collect_requests, enroll_people
lazy from facestream.cli.sync import sync_list
lazy from facestream.enrollment.dates import parse_expiry_date
lazy from facestream.enrollment.request import (
    EnrollmentOptions,
    EnrollmentRequest,
    EnrollmentResult,
    RejectedInput,
    describe_changes,
)
lazy from facestream.enrollment.sync_plan import SyncOptions
lazy from facestream.settings.models import Settings
lazy from facestream.storage.groups import normalize_groups
lazy from facestream.storage.text_normalization import normalize_text
lazy from facestream.vision.profile import load_profile

# With this many inputs the output scrolls, so unchanged people are omitted and totals are printed.
MIN_INPUT_COUNT_FOR_SUMMARY = 20


@click.command("enroll")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH_TYPE)
@click.option("--name", help="Enroll every photo and video as this one person.")
@click.option("--id", "person_id", metavar="ID", help="With --name: the person's id, such as a staff number.")
@click.option("--consent", metavar="NOTE", help="A note that records how consent was given.")
@click.option("--expires", "expiry_text", metavar="DATE", help="The last date of recognition, or `never`.")
@click.option(
    "--bring-back",
    "allow_forgotten",
    is_flag=True,
    help="Also enroll people who were forgotten, and accept a consent note that was withdrawn.",
)
@click.option(
    "--group", "groups", metavar="NAME", multiple=True, help="Add the people to this group. Repeatable."
)
@click.option(
    "--force", "is_forced", is_flag=True, help="Accept a face that does not match the person's other photos."
)
@click.option(
    "--sheet", "sheet_name", metavar="NAME", help="The sheet to read, if several in a workbook list people."
)
@click.option(
    "--sync", "is_sync", is_flag=True, help="Follow one list: whoever has left it is no longer recognized."
)
@click.option("--dry-run", "is_dry_run", is_flag=True, help="With --sync: show the plan, and change nothing.")
@click.option(
    "--list",
    "list_name",
    metavar="NAME",
    help="With --sync: which list the file is. By default, its people decide.",
)
@click.option(
    "--allow-mass-leaving", is_flag=True, help="With --sync: accept a list that is empty or looks incomplete."
)
@yes_option
@pass_settings
def enroll_command(
    settings: Settings,
    paths: tuple[Path, ...],
    *,
    name: str | None,
    person_id: str | None,
    consent: str | None,
    expiry_text: str | None,
    allow_forgotten: bool,
    groups: tuple[str, ...],
    is_forced: bool,
    sheet_name: str | None,
    is_sync: bool,
    is_dry_run: bool,
    list_name: str | None,
    allow_mass_leaving: bool,
    skip_confirmation: bool,
) -> None:
    """Add people from a directory per person, a file per person, or a list in a CSV or .xlsx file."""
    limit_blas_threads()
    if person_id is not None and name is None:
        raise click.UsageError("--id requires --name")
    if is_sync and (len(paths) > 1 or name is not None or is_forced):
        raise click.UsageError("--sync takes one list, and neither --name nor --force")
    if not is_sync and (is_dry_run or list_name is not None or allow_mass_leaving):
        raise click.UsageError("--dry-run, --list and --allow-mass-leaving require --sync")
    try:
        options = EnrollmentOptions(
            consent,
            parse_expiry_date(expiry_text) if expiry_text else None,
            normalize_groups(groups),
            allow_forgotten,
            is_forced,
            sheet_name,
        )
        name = None if name is None else normalize_text(name, "name")
    except InputError as error:
        raise click.UsageError(str(error)) from None
    if is_sync:
        sync_options = SyncOptions(list_name, allow_mass_leaving)
        rejections = sync_list(
            settings,
            paths[0],
            options,
            sync_options,
            is_dry_run=is_dry_run,
            skip_confirmation=skip_confirmation,
        )
    else:
        requests, rejections, notices = collect_requests(paths, options, name=name, person_id=person_id)
        for source, message in (*notices, *rejections):
            print_error(source, message)
        if requests:
            rejections += _enroll_requests(settings, requests, len(rejections))
    sys.exit(1 if rejections else 0)


def _enroll_requests(
    settings: Settings, requests: list[EnrollmentRequest], rejected_count: int
) -> list[RejectedInput]:
    """Print each result, and return the new rejections. `rejected_count` inputs gave no request."""
    use_summary = len(requests) + rejected_count >= MIN_INPUT_COUNT_FOR_SUMMARY
    profile = load_profile(settings)
    rejections = []
    changed_count = unchanged_count = 0
    with create_progress_bar(
        total=sum(len(request.paths) for request in requests), unit="file"
    ) as progress_bar:
        for result in enroll_people(settings.state, profile, requests, progress_bar.update):
            _print_result(result, omit_unchanged=use_summary)
            rejections += result.rejections
            unchanged_count += result.is_unchanged
            changed_count += result.person is not None and not result.is_unchanged
    if use_summary:
        print_line(
            f"{format_count(changed_count, 'person', 'people')} enrolled or updated; "
            f"{unchanged_count:,} unchanged; {rejected_count + len(rejections):,} refused",
            to_stderr=True,
        )
    return rejections


def _print_result(result: EnrollmentResult, *, omit_unchanged: bool) -> None:
    for source, message in (*result.notices, *result.rejections):
        print_error(source, message)
    person = result.person
    if person is None or (omit_unchanged and result.is_unchanged):
        return
    changes = describe_changes(result.previous_person, person)
    print_line(f"{person.name} ({person.id}): {changes}")
    if similar_person := result.similar_person:
        print_error(
            person.name,
            f"looks like {similar_person.name}, so neither may get a name; if they are one person, "
            f"run `facestream people merge {person.id} {similar_person.id}`",
        )
