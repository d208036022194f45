"""`facestream erasures`"""

from pathlib import Path

import click

from facestream.cli.confirmation import confirm_action
from facestream.cli.options import PATH_TYPE, add_global_options, pass_settings, yes_option
from facestream.cli.output import format_count, print_line
lazy from facestream.application.backup import (
    export_erasures,
    import_erasures,
    preview_erasures,
    read_erasure_list,
)
lazy from facestream.settings.models import Settings


@click.group("erasures")
@add_global_options
def erasures_group() -> None:
    """Carry the list of forgotten people to another machine, so that a restore there leaves them out."""


@erasures_group.command("export")
@click.argument("output_path", metavar="FILE", type=PATH_TYPE)
@pass_settings
def export_command(settings: Settings, output_path: Path) -> None:
    """Write the list of erasures to FILE. It has ids, times and hashes, and no names."""
    print_line(f"{output_path}: {format_count(export_erasures(settings.state, output_path), 'erasure')}")


@erasures_group.command("import")
@click.argument("list_path", metavar="FILE", type=PATH_TYPE)
@yes_option
@pass_settings
def import_command(settings: Settings, list_path: Path, skip_confirmation: bool) -> None:
    """Forget the people in FILE. Run it before or after a restore."""
    erasure_list = read_erasure_list(list_path)
    if not skip_confirmation and (people := preview_erasures(settings.state, erasure_list).forgotten_people):
        confirm_action(f"Permanently erase {', '.join(person.name for person in people)}?")
    matches = import_erasures(settings.state, erasure_list)
    for person in matches.forgotten_people:
        print_line(f"forgot {person.name} ({person.id})")
    for person in matches.reenrolled_people:
        print_line(f"kept {person.name} ({person.id}), who was enrolled after the erasure of that id")
    print_line(f"imported {format_count(len(erasure_list.times_by_id), 'erasure')}")
