"""`facestream people`"""

from functools import cache
from typing import Any

import click
lazy import msgspec

from facestream.cli.audit import format_actor
from facestream.cli.confirmation import confirm_action
from facestream.cli.options import add_global_options, pass_settings, yes_option
from facestream.cli.output import print_error, print_json, print_line
from facestream.cli.people_export import export_command
from facestream.cli.people_merge import merge_command
from facestream.cli.person_record import add_record_options, format_record
from facestream.core.errors import InputError
lazy from facestream.application.audit_search import ActorDirectory
lazy from facestream.application.gallery_log import list_gallery_changes
lazy from facestream.application.name_references import list_name_references
lazy from facestream.application.people import (
    find_person,
    forget_people,
    list_people,
    remove_photo,
    select_people_to_forget,
    update_person,
)
lazy from facestream.application.person_details import get_person
lazy from facestream.application.person_edit import PersonEdit
lazy from facestream.enrollment.request import describe_changes
lazy from facestream.events import timestamp
lazy from facestream.settings.models import Settings
lazy from facestream.storage.records import PersonDetails

_json_option = click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")


@click.group("people")
@add_global_options
def people_group() -> None:
    """List, edit, merge and forget enrolled people. A PERSON is a name or an id."""


@people_group.command("list")
@click.option("--group", metavar="NAME", default="", help="List only the members of this group.")
@click.option(
    "--unlisted", "is_unlisted", is_flag=True, help="List only the people who are on no synced list."
)
@_json_option
@pass_settings
def list_command(settings: Settings, group: str, is_unlisted: bool, as_json: bool) -> None:
    """List the enrolled people, with their ids, photo counts and groups."""
    people = list_people(settings.state, group, is_unlisted=is_unlisted)
    if as_json:
        print_json(people)
        return
    if not people and not is_unlisted:
        message = (
            f"No one is in {group}." if group else "No one is enrolled. Add people with `facestream enroll`."
        )
        print_line(message, to_stderr=True)
    id_width = max((len(person.id) for person in people), default=0)
    for person in people:
        print_line(f"{person.id:<{id_width}}  {format_record(person)}")


@people_group.command("show")
@click.argument("name_or_id", metavar="PERSON")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@pass_settings
def show_command(settings: Settings, name_or_id: str, as_json: bool) -> None:
    """Show a person's record, with the ids of their photos."""
    person = get_person(settings.state, find_person(settings.state, name_or_id).id)
    if as_json:
        print_json(person)
        return
    print_line(f"{person.id}  {format_record(person)}")
    print_line(f"consent: {person.consent or 'no note'}")
    print_line(f"lists: {', '.join(person.list_names) or 'none'}")
    print_line(f"photo ids, oldest first: {', '.join(map(str, sorted(person.portrait_ids)))}")


@people_group.command("edit")
@click.argument("name_or_id", metavar="PERSON")
@add_record_options
@click.option(
    "--add-group", "added_groups", metavar="NAME", multiple=True, help="Add this group. Repeatable."
)
@click.option(
    "--remove-group", "removed_groups", metavar="NAME", multiple=True, help="Remove this group. Repeatable."
)
@click.option("--reinstate", "is_reinstatement", is_flag=True, help="Recognize a leaver again, on no list.")
@pass_settings
def edit_command(settings: Settings, name_or_id: str, **fields: Any) -> None:
    """Change a person's name, groups, consent or expiry date."""
    if (edit := PersonEdit(**fields)) == PersonEdit():
        raise click.UsageError("specify what to change, such as --name, --group, --consent or --expires")
    previous_person = find_person(settings.state, name_or_id)
    person = update_person(settings.state, previous_person.id, edit)
    print_line(f"{person.name} ({person.id}): {describe_changes(previous_person, person)}")
    if edit.name is not None:
        _warn_of_namesakes(person)


@people_group.command("rename")
@click.argument("name_or_id", metavar="PERSON")
@click.argument("new_name")
@yes_option
@pass_settings
def rename_command(settings: Settings, name_or_id: str, new_name: str, skip_confirmation: bool) -> None:
    """Change a person's name, including in the history. The id does not change."""
    person = find_person(settings.state, name_or_id)
    renamed_person = update_person(settings.state, person.id, PersonEdit(name=new_name))
    print_line(f"{person.name} ({person.id}) is now {renamed_person.name}")
    _warn_of_namesakes(renamed_person)


@people_group.command("remove-photo")
@click.argument("name_or_id", metavar="PERSON")
@click.argument("photo_id", metavar="PHOTO", type=int)
@yes_option
@pass_settings
def remove_photo_command(settings: Settings, name_or_id: str, photo_id: int, skip_confirmation: bool) -> None:
    """Erase one of a person's photos. PHOTO is an id that `people show` prints."""
    person = get_person(settings.state, find_person(settings.state, name_or_id).id)
    if photo_id not in person.portrait_ids:
        photo_ids = ", ".join(map(str, sorted(person.portrait_ids)))
        raise InputError(f"{person.name} has no photo {photo_id}, only {photo_ids}")
    if not skip_confirmation:
        confirm_action(f"Permanently erase photo {photo_id} of {person.name}?")
    remove_photo(settings.state, photo_id)
    print_line(f"removed photo {photo_id} of {person.name} ({person.id})")


people_group.add_command(merge_command)
people_group.add_command(export_command)


@people_group.command("forget")
@click.argument("names_or_ids", metavar="PERSON...", nargs=-1)
@click.option(
    "--expired", "include_expired", is_flag=True, help="Erase everyone whose expiry date has passed."
)
@click.option("--leavers", "include_leavers", is_flag=True, help="Erase everyone who has left their list.")
@yes_option
@pass_settings
def forget_command(
    settings: Settings,
    names_or_ids: tuple[str, ...],
    include_expired: bool,
    include_leavers: bool,
    skip_confirmation: bool,
) -> None:
    """Erase people: their names, photos, templates and history."""
    if not (names_or_ids or include_expired or include_leavers):
        raise click.UsageError("specify a PERSON, --expired or --leavers")
    people = select_people_to_forget(
        settings.state, names_or_ids, include_expired=include_expired, include_leavers=include_leavers
    )
    if people and not skip_confirmation:
        confirm_action(f"Permanently erase {', '.join(person.name for person in people)}?")
    forget_people(settings.state, [person.id for person in people])
    for person in people:
        print_line(f"forgot {person.name} ({person.id})")
    for name, reference in list_name_references(settings.state, people):
        print_error(name, f"the name remains in {reference}")


@people_group.command("log")
@_json_option
@pass_settings
def log_command(settings: Settings, as_json: bool) -> None:
    """List every change to the gallery, by person id, with its actor."""
    entries = list_gallery_changes(settings.state)
    get_actor_name = cache(ActorDirectory(settings.state).get_name)
    if as_json:
        print_json(
            [
                msgspec.to_builtins(entry)
                | {"time": timestamp(entry.time), "actor_name": entry.actor and get_actor_name(entry.actor)}
                for entry in entries
            ]
        )
        return
    for entry in entries:
        columns = (
            f"{timestamp(entry.time)}  {entry.action:<9}",
            entry.person_id + (f" into {entry.merged_into_id}" if entry.merged_into_id else ""),
            ", ".join(detail.replace("_", " ") for detail in entry.details if detail != entry.action.value),
            entry.actor and f"by {format_actor(entry.actor, get_actor_name(entry.actor))}",
        )
        print_line("  ".join(filter(None, columns)))


def _warn_of_namesakes(person: PersonDetails) -> None:
    if person.namesake_ids:
        print_error(
            person.name,
            f"also the name of {', '.join(person.namesake_ids)}; if they are one person, merge them",
        )
