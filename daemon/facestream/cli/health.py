"""`facestream health`"""

import click

from facestream.cli.options import pass_settings
from facestream.cli.output import print_line
lazy from facestream.service.health_check import require_ready_service
lazy from facestream.settings.models import Settings


@click.command("health")
@pass_settings
def health_command(settings: Settings) -> None:
    """Exit with 0 if the gateway, the hub and a worker are running, and otherwise with 1."""
    require_ready_service(settings.state)
    print_line("ok")
