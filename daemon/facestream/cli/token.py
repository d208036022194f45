"""`facestream token` and `facestream tokens`"""

import click

from facestream.cli.options import pass_settings
from facestream.cli.output import print_json, print_line
from facestream.cli.users import format_local_time, role_option
from facestream.core.roles import Role
lazy from facestream.application import tokens
lazy from facestream.application.gateway_url import find_gateway_url
lazy from facestream.settings.models import Settings


@click.command("token")
@click.option(
    "--viewer", "is_viewer", is_flag=True, help="Print the read-only token, for displays and integrations."
)
@click.option("--link", "as_link", is_flag=True, help="Print a link that opens the dashboard and signs in.")
@click.option("--renew", is_flag=True, help="Generate a new token. The previous one is revoked immediately.")
@pass_settings
def token_command(settings: Settings, is_viewer: bool, as_link: bool, renew: bool) -> None:
    """Print the built-in admin token, which grants access to the dashboard and the API."""
    token = tokens.TokenStore(settings.state).get_token("viewer" if is_viewer else "admin", renew=renew)
    if as_link:
        print_line(tokens.build_sign_in_link(find_gateway_url(settings.state) or settings.url, token))
    else:
        print_line(token)


@click.group("tokens")
def tokens_group() -> None:
    """Manage the named API tokens."""


@tokens_group.command("add")
@click.argument("name")
@role_option
@click.option("--expires", "expiry_text", metavar="DATE", help="The last valid day, or an ISO 8601 time.")
@pass_settings
def add_command(settings: Settings, name: str, role: Role, expiry_text: str | None) -> None:
    """Create a token, and print it. Only its hash is stored, so it cannot be printed again."""
    expiry_time = None if expiry_text is None else tokens.parse_expiry_time(expiry_text, settings.zone_info)
    print_line(tokens.add_token(settings.state, name, role, expiry_time).secret)


@tokens_group.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@pass_settings
def list_command(settings: Settings, as_json: bool) -> None:
    """List the tokens, without their secrets."""
    token_list = tokens.list_tokens(settings.state)
    if as_json:
        print_json(token_list)
        return
    name_width = max((len(token.name) for token in token_list), default=0)
    for token in token_list:
        expiry = f"  expiry {format_local_time(token.expires, settings)}" if token.expires else ""
        print_line(
            f"{token.name:<{name_width}}  {token.role:<8}  {token.status:<7}  {token.id:<22}  "
            f"last used {format_local_time(token.last_used, settings)}{expiry}"
        )


@tokens_group.command("revoke")
@click.argument("name_or_id", metavar="NAME")
@pass_settings
def revoke_command(settings: Settings, name_or_id: str) -> None:
    """Revoke a token, and end its sessions and streams."""
    token = tokens.revoke_token(settings.state, name_or_id, allow_lockout=True)
    print_line(f"Revoked the token {token.name}.")
