"""`facestream users`"""

import sys
from datetime import datetime

import click

from facestream.cli.options import pass_settings
from facestream.cli.output import print_json, print_line
from facestream.core.errors import InputError
from facestream.core.roles import ROLES, Role
lazy from facestream.application import accounts, sessions
lazy from facestream.application.passwords import hash_new_password
lazy from facestream.settings.models import Settings

# Far above the longest password, so that a wrong file is refused without being read completely.
_MAX_STDIN_BYTES = 4096

role_option = click.option(
    "--role", type=click.Choice(ROLES), required=True, help="What it is allowed to do."
)
_user_argument = click.argument("name_or_id", metavar="NAME")
_password_option = click.option(
    "--password-stdin",
    "is_from_stdin",
    is_flag=True,
    help="Read the password from stdin, instead of prompting.",
)


@click.group("users")
def users_group() -> None:
    """Manage the accounts."""


@users_group.command("add")
@click.argument("name")
@role_option
@_password_option
@pass_settings
def add_command(settings: Settings, name: str, role: Role, is_from_stdin: bool) -> None:
    """Create an account that signs in to the dashboard with a password."""
    password_hash = hash_new_password(_read_password(is_from_stdin), name)
    user = accounts.add_user(settings.state, name, role, password_hash)
    print_line(f"Added {user.name} as {user.role}.")


@users_group.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@pass_settings
def list_command(settings: Settings, as_json: bool) -> None:
    """List the accounts, including those from OpenID Connect."""
    users = accounts.list_users(settings.state)
    if as_json:
        print_json(users)
        return
    if not users:
        print_line("There are no accounts. Add one with `facestream users add`.", to_stderr=True)
    name_width = max((len(user.name) for user in users), default=0)
    for user in users:
        print_line(
            f"{user.name:<{name_width}}  {user.role:<8}  {'disabled' if user.is_disabled else 'active':<8}  "
            f"{user.id}  last sign-in {format_local_time(user.last_sign_in, settings)}"
        )


@users_group.command("disable")
@_user_argument
@pass_settings
def disable_command(settings: Settings, name_or_id: str) -> None:
    """Refuse an account's sign-ins, and end its sessions and streams."""
    user = accounts.update_user(settings.state, name_or_id, is_disabled=True, allow_lockout=True)
    print_line(f"Disabled {user.name}.")


@users_group.command("enable")
@_user_argument
@pass_settings
def enable_command(settings: Settings, name_or_id: str) -> None:
    """Allow a disabled account to sign in again."""
    print_line(f"Enabled {accounts.update_user(settings.state, name_or_id, is_disabled=False).name}.")


@users_group.command("set-role")
@_user_argument
@click.argument("role", type=click.Choice(ROLES))
@pass_settings
def set_role_command(settings: Settings, name_or_id: str, role: Role) -> None:
    """Change an account's role, and end its sessions."""
    user = accounts.update_user(settings.state, name_or_id, role=role, allow_lockout=True)
    print_line(f"{user.name} has the role {user.role}.")


@users_group.command("reset")
@_user_argument
@_password_option
@pass_settings
def reset_command(settings: Settings, name_or_id: str, is_from_stdin: bool) -> None:
    """Set a new password, and end the account's sessions."""
    user = accounts.get_user(settings.state, name_or_id)
    accounts.reset_password(
        settings.state, user.id, hash_new_password(_read_password(is_from_stdin), user.name)
    )
    print_line(
        f"Reset the password of {user.name}." + (" The account is disabled." if user.is_disabled else "")
    )


@users_group.command("sign-out")
@click.argument("name_or_id", metavar="[NAME]", required=False)
@click.option("--all", "is_all", is_flag=True, help="End every session, including those of wall displays.")
@pass_settings
def sign_out_command(settings: Settings, name_or_id: str | None, is_all: bool) -> None:
    """End the sessions of one account, or of all."""
    if (name_or_id is None) != is_all:
        raise click.UsageError("specify either NAME or --all")
    user = None if name_or_id is None else accounts.get_user(settings.state, name_or_id)
    sessions.end_all_sessions(settings.state, user.id if user else None)
    print_line(f"Ended the sessions of {user.name}." if user else "Ended all sessions.")


@users_group.command("remove")
@_user_argument
@pass_settings
def remove_command(settings: Settings, name_or_id: str) -> None:
    """Erase an account. The audit log then shows only its id; `disable` keeps the name."""
    user = accounts.remove_user(settings.state, name_or_id, allow_lockout=True)
    note = " The identity provider can still sign them in." if user.kind == "oidc" else ""
    print_line(f"Removed {user.name} ({user.id}).{note}")


def format_local_time(time_text: str | None, settings: Settings) -> str:
    if time_text is None:
        return "never"
    return f"{datetime.fromisoformat(time_text).astimezone(settings.zone_info):%Y-%m-%d %H:%M}"


def _read_password(is_from_stdin: bool) -> str:
    """From stdin, a byte order mark and the trailing line break are not part of the password."""
    if not is_from_stdin:
        if not sys.stdin.isatty():
            raise click.UsageError(
                "stdin is not a terminal; add --password-stdin to read the password from it"
            )
        return click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    try:
        password = sys.stdin.buffer.read(_MAX_STDIN_BYTES).decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InputError("the password on stdin is not UTF-8 text") from None
    if "\n" in password:
        raise InputError("stdin has several lines; it must contain only the password")
    return password
