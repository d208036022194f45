"""`facestream people export`"""

import re
from pathlib import Path

import click

from facestream.cli.options import PATH_TYPE, pass_settings
from facestream.cli.output import print_line
lazy from facestream.application.people import find_person
lazy from facestream.application.subject_access import export_person
lazy from facestream.settings.models import Settings


@click.command("export")
@click.argument("name_or_id", metavar="PERSON")
@click.option(
    "--out",
    "-o",
    "output_path",
    metavar="FILE",
    type=PATH_TYPE,
    help="The ZIP archive to write.  [default: facestream-person-ID.zip]",
)
@pass_settings
def export_command(settings: Settings, name_or_id: str, output_path: Path | None) -> None:
    """Write all that is stored about a person to an archive for them. It is not encrypted."""
    person = find_person(settings.state, name_or_id)
    output_path = output_path or Path(f"facestream-person-{re.sub(r'[^\w.@-]', '_', person.id)}.zip")
    export_person(settings, person.id, output_path)
    print_line(f"{output_path}: the data of {person.name} ({person.id}); index.html is for them to read")
