"""`facestream cameras`"""

import click

from facestream.cli.options import add_global_options, pass_settings
from facestream.cli.output import print_json, print_line
from facestream.core.audit_context import set_audit_target
from facestream.core.errors import InputError
lazy from facestream.application.rules import list_camera_names
lazy from facestream.media.onvif.discovery import OnvifDevice, discover_devices
lazy from facestream.media.onvif.streams import query_channels
lazy from facestream.media.onvif.types import OnvifChannel, OnvifLogin
lazy from facestream.settings.models import Settings
lazy from facestream.storage.known_cameras import KnownCameraStore


@click.group("cameras")
@add_global_options
def cameras_group() -> None:
    """Find cameras, and manage those that the hub expects. Run these commands on the hub's host."""


@cameras_group.command("list")
@pass_settings
def list_command(settings: Settings) -> None:
    """List the cameras of the configuration and the dashboard, and all others that the hub expects."""
    for name in list_camera_names(settings):
        print_line(name)


@cameras_group.command("discover")
@click.argument("address", required=False)
@click.option("--username", metavar="NAME", help="The login for ADDRESS. The password is prompted for.")
@click.option(
    "--seconds",
    "timeout_s",
    type=click.FloatRange(1, 60),
    default=3,
    help="How long to wait for replies.  [default: 3]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@add_global_options
def discover_command(address: str | None, username: str | None, timeout_s: float, as_json: bool) -> None:
    """List the ONVIF cameras on the local networks, or the streams of the one at ADDRESS."""
    if address is None:
        if username:
            raise click.UsageError("--username needs ADDRESS, so that the login goes to only one device")
        _print_devices(discover_devices(timeout_s), as_json)
        return
    password = (
        click.prompt("Password", hide_input=True, default="", show_default=False, err=True)
        if username
        else ""
    )
    _print_channels(query_channels(OnvifLogin(address, username or "", password)), as_json)


def _print_devices(devices: list[OnvifDevice], as_json: bool) -> None:
    if as_json:
        print_json(devices)
        return
    for device in devices:
        print_line(f"{device.address}  {device.name}  {device.hardware}".rstrip())
    if not devices:
        print_line("no camera replied; enable ONVIF on it, or specify its address", to_stderr=True)


def _print_channels(channels: list[OnvifChannel], as_json: bool) -> None:
    if as_json:
        print_json(channels)
        return
    for channel in channels:
        print_line(f"{channel.name}:")
        for key, stream in (("source", channel.source), ("substream", channel.substream)):
            if stream:
                print_line(f"  {key}: {stream.url}  # {stream.encoding}, {stream.width}x{stream.height}")


@cameras_group.command("retire")
@click.argument("name")
@pass_settings
def retire_command(settings: Settings, name: str) -> None:
    """Remove the metrics and alerts of a camera whose capture process is permanently stopped.

    Its history is kept. A camera that a connected capture process lists is registered again.
    """
    store = KnownCameraStore(settings.state)
    if name not in (known_cameras := store.read_cameras()):
        known_names = ", ".join(sorted(known_cameras)) or "none"
        raise InputError(f"there is no camera named {name} in {settings.state} (known: {known_names})")
    store.update_cameras({}, [name])
    set_audit_target("camera", name)
