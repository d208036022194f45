"""`facestream backup` and `facestream restore`"""

import sys
from pathlib import Path

import click

from facestream.cli.options import PATH_TYPE, pass_settings, yes_option
from facestream.cli.output import format_count, print_line
lazy from facestream.application.backup import (
    BackupSecrets,
    create_backup,
    find_secret_key,
    has_databases,
    restore_backup,
)
lazy from facestream.settings.models import Settings
lazy from facestream.storage.records import BackupSummary
lazy from facestream.storage.restore import RestoreResult

_EXISTING_FILE_TYPE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("backup")
@click.argument("archive_path", metavar="FILE", type=PATH_TYPE)
@click.option(
    "--recipient",
    "-r",
    "public_keys",
    metavar="KEY",
    multiple=True,
    help="Encrypt to this age or SSH public key, instead of those in backup_recipients. Repeatable.",
)
@click.option(
    "--passphrase",
    "has_passphrase",
    is_flag=True,
    help="Encrypt to a passphrase, which is read from the terminal or from standard input.",
)
@pass_settings
def backup_command(
    settings: Settings, archive_path: Path, public_keys: tuple[str, ...], has_passphrase: bool
) -> None:
    """Write an encrypted backup of the state directory to FILE. The service may be running.

    Without a key or a passphrase, it is encrypted to a key that is generated once.
    """
    if public_keys and has_passphrase:
        raise click.UsageError("specify either --recipient or --passphrase")
    origin = "--recipient" if public_keys else "backup_recipients"
    public_keys_by_origin = {
        f"value {number} of {origin}": key
        for number, key in enumerate(public_keys or settings.backup_recipients, 1)
    }
    passphrase = _read_passphrase(needs_confirmation=True) if has_passphrase else None
    summary = create_backup(settings.state, archive_path, public_keys_by_origin, passphrase)
    print_line(f"{archive_path}: {_format_summary(summary)}")
    if not (public_keys_by_origin or has_passphrase) and (key_path := find_secret_key(settings.state)):
        print_line(
            f"warning: only the key in {key_path} decrypts this backup, and it is lost if this machine is. "
            "Copy that file to another machine or a password manager, then delete it here. "
            "Backups do not need it.",
            to_stderr=True,
        )


@click.command("restore")
@click.argument("archive_path", metavar="FILE", type=_EXISTING_FILE_TYPE)
@click.option(
    "--identity",
    "-i",
    "identity_paths",
    metavar="FILE",
    multiple=True,
    type=_EXISTING_FILE_TYPE,
    help="Decrypt with the age or SSH secret key in this file. Repeatable.",
)
@click.option(
    "--bring-back",
    "include_forgotten",
    is_flag=True,
    help="Also restore the people who were forgotten after the backup.",
)
@click.option(
    "--replace-credentials",
    is_flag=True,
    help="Also replace this machine's accounts, tokens, keys and certificate. This can undo a revocation.",
)
@yes_option
@pass_settings
def restore_command(
    settings: Settings,
    archive_path: Path,
    identity_paths: tuple[Path, ...],
    include_forgotten: bool,
    replace_credentials: bool,
    skip_confirmation: bool,
) -> None:
    """Replace the gallery, the history, and the dashboard's cameras and rules with those of a backup.

    The service must be stopped. A new machine also gets the backup's accounts, tokens, keys and audit log. A
    backup's passphrase is read from the terminal or from standard input.
    """
    if not skip_confirmation and has_databases(settings.state):
        prompt = (
            f"Replace the gallery, the history, and the dashboard's cameras and rules in {settings.state}?"
        )
        click.confirm(prompt, abort=True, err=True)
    _print_restore_result(
        restore_backup(
            archive_path,
            settings.state,
            BackupSecrets(identity_paths, _read_passphrase),
            include_forgotten=include_forgotten,
            replace_credentials=replace_credentials,
        )
    )


def _read_passphrase(*, needs_confirmation: bool = False) -> str:
    if sys.stdin.isatty():
        return click.prompt("Passphrase", hide_input=True, confirmation_prompt=needs_confirmation, err=True)
    try:
        return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise click.UsageError("the passphrase on standard input is not UTF-8") from None


def _print_restore_result(result: RestoreResult) -> None:
    print_line(f"restored {_format_summary(result.summary)}")
    if result.restored_parts:
        print_line(f"also restored: {', '.join(result.restored_parts)}")
    if result.kept_parts:
        print_line(f"kept this machine's {', '.join(result.kept_parts)}; see --replace-credentials")
    if result.excluded_person_count:
        excluded_people = format_count(result.excluded_person_count, "person", "people")
        print_line(f"left out {excluded_people} forgotten since; see --bring-back")
    if result.restricted_person_count:
        restricted_people = format_count(result.restricted_person_count, "person", "people")
        print_line(f"kept the current expiry date or declined consent of {restricted_people}")
    if result.excluded_person_count is None:
        print_line(
            "There was no intact gallery to compare with. People forgotten after this backup may have been "
            "restored; run `facestream erasures import` or forget them again, and repeat any later expiry "
            "dates and refusals of consent.",
            to_stderr=True,
        )
    elif result.is_new_machine:
        print_line("Repeat any expiry dates and refusals of consent since this backup.", to_stderr=True)
    if result.restored_parts:
        print_line("Repeat any revocation of an account, token or key since this backup.", to_stderr=True)


def _format_summary(summary: BackupSummary) -> str:
    people = format_count(summary.person_count, "person", "people")
    return f"{people} and {format_count(summary.event_count, 'event')}"
