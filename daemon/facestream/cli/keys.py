"""`facestream keys`"""

import click

from facestream.cli.options import add_global_options, pass_settings
from facestream.cli.output import print_line
from facestream.core.audit_context import set_audit_target
lazy from facestream.service.transport.keys import CurveKeyStore
lazy from facestream.settings.models import Settings


@click.group("keys")
@add_global_options
def keys_group() -> None:
    """Manage the keys of capture processes, workers and subscribers on other hosts.

    \b
    On each host:       facestream keys show
    On the hub's host:  facestream keys allow NAME OTHER_HOSTS_KEY
    On the other host:  facestream keys trust HUBS_KEY
    """


@keys_group.command("show")
@pass_settings
def show_command(settings: Settings) -> None:
    """Print this host's public key, which is generated on first use."""
    print_line(CurveKeyStore(settings.state).get_public_key())


@keys_group.command("allow")
@click.argument("name")
@click.argument("key")
@pass_settings
def allow_command(settings: Settings, name: str, key: str) -> None:
    """Allow the host with this public KEY to connect to the hub. It takes effect immediately."""
    CurveKeyStore(settings.state).allow_key(name, key)
    set_audit_target("key", name)


@keys_group.command("revoke")
@click.argument("name")
@pass_settings
def revoke_command(settings: Settings, name: str) -> None:
    """Revoke a key. A running hub closes that key's connections."""
    CurveKeyStore(settings.state).revoke_key(name)
    set_audit_target("key", name)


@keys_group.command("trust")
@click.argument("key")
@pass_settings
def trust_command(settings: Settings, key: str) -> None:
    """Connect only to the hub that has this public KEY."""
    CurveKeyStore(settings.state).trust_hub_key(key)


@keys_group.command("list")
@pass_settings
def list_command(settings: Settings) -> None:
    """List the allowed keys and their names."""
    for name, key in CurveKeyStore(settings.state).list_allowed_keys().items():
        print_line(f"{key}  {name}")
