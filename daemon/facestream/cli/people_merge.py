"""`facestream people merge`"""

from functools import partial
from typing import Any

import click

from facestream.cli.confirmation import confirm_action
from facestream.cli.options import pass_settings, yes_option
from facestream.cli.output import print_line
from facestream.cli.person_record import add_record_options, format_record
lazy from facestream.application.people import find_person, merge_people
lazy from facestream.application.person_details import get_person
lazy from facestream.application.person_edit import PersonEdit
lazy from facestream.settings.models import Settings


@click.command("merge")
@click.argument("source_name_or_id", metavar="PERSON")
@click.argument("target_name_or_id", metavar="INTO")
@add_record_options
@yes_option
@pass_settings
def merge_command(
    settings: Settings, source_name_or_id: str, target_name_or_id: str, skip_confirmation: bool, **fields: Any
) -> None:
    """Move PERSON's photos and history to INTO, whose id does not change.

    The result has the name of INTO, the groups of both and the earlier expiry date, unless options set them.
    """
    source, target = (
        get_person(settings.state, find_person(settings.state, name_or_id).id)
        for name_or_id in (source_name_or_id, target_name_or_id)
    )
    description = f"{source.name} ({source.id}) into {target.name} ({target.id})"
    merge = partial(
        merge_people,
        settings.state,
        source.id,
        target.id,
        expected_revisions=(source.revision, target.revision),
    )
    edit = PersonEdit(**fields)
    result = merge(edit, is_preview=True)
    for label, person in (("from", source), ("into", target), ("result", result)):
        print_line(f"{label:<6}  {format_record(person)}", to_stderr=True)
    if edit.expiry_text is None and source.expires != target.expires:
        (later_date,) = {source.expires, target.expires} - {result.expires}
        print_line(
            "The expiry dates differ, and the earlier is kept. For the other, give "
            f"`--expires {later_date or 'never'}` to this command or to `people edit`.",
            to_stderr=True,
        )
    if not skip_confirmation:
        confirm_action(f"Merge {description}?")
    merge(edit)
    print_line(f"merged {description}")
