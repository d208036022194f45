"""`facestream models`"""

import click

from facestream.cli.options import add_global_options, get_global_options, pass_settings
from facestream.cli.output import print_line
lazy from facestream.gateway.model_mirror import serve_network_files
lazy from facestream.settings.models import Settings
lazy from facestream.vision.network_files import download_network_files


@click.group("models")
@add_global_options
def models_group() -> None:
    """Manage the files of the neural networks."""


@models_group.command("download")
@pass_settings
def download_command(settings: Settings) -> None:
    """Download and verify every file that the configuration needs. Fail if one is unavailable."""
    for path in download_network_files(settings):
        print_line(str(path))


@models_group.command("serve")
@click.argument("address", metavar="HOST:PORT")
@add_global_options
def serve_command(address: str) -> None:
    """Serve the files over HTTP, for hosts whose FACESTREAM_MODEL_MIRROR is this address."""
    serve_network_files(get_global_options().load_settings(http=address))
