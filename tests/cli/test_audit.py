"""`facestream audit`, `people log`, and the records of commands."""

import hashlib
import json
import os
import pwd
import sqlite3
from contextlib import closing

import click
from click.testing import CliRunner

from facestream.cli import facestream
from facestream.cli.audit_commands import COMMAND_POLICIES, EXEMPT_COMMAND_NAMES
from facestream.cli.options import pass_settings
from facestream.media.demo_data import get_sample_photo_path
from facestream.storage.audit_log import AuditLog
from tests.support.audit import create_entry, list_all_records, read_audit_output, select_fields
from tests.support.faces import IMPOSTOR_SUBJECT
from tests.support.system import require_root


def list_command_names(command, path=()):
    if not isinstance(command, click.Group):
        return [" ".join(path)]
    return [
        name for key, child in command.commands.items() for name in list_command_names(child, (*path, key))
    ]


def test_every_command_has_a_policy_or_is_exempt():
    """To add a command, add one line to cli/audit_commands.py."""
    assert set(list_command_names(facestream)) - {*COMMAND_POLICIES, *EXEMPT_COMMAND_NAMES} == set()


def test_unlisted_command_is_recorded(cli):
    group = click.Group("facestream", [click.command("new")(pass_settings(lambda _settings: None))])
    cli.state_directory.mkdir()
    result = CliRunner().invoke(
        group, ["new", "-c", str(cli.config_path), "--state", str(cli.state_directory)]
    )
    assert result.exit_code == 0, result.output
    with AuditLog(cli.state_directory) as audit_log:
        assert [record.action for record in list_all_records(audit_log)] == ["command.new"]


def test_commands_are_recorded_with_specific_actions_and_the_sudo_user(enrolled_cli):
    cli, ids = enrolled_cli, {person["name"]: person["id"] for person in enrolled_cli.list_people()}
    last_seq = read_audit_output(cli)[-1]["seq"] + 1  # The command records itself when it ends.
    cli.environment["SUDO_UID"] = "54321"
    cli("people", "edit", "Ada", "--name", "Ada L", "--group", "staff", "--expires", "2999-01-01")
    cli("people", "edit", "Ada L", "--group", "staff")
    cli("people", "merge", "Ben", "Ada L", "--yes")
    cli("people", "forget", "Zoë Ng", input="n\n", expected_exit_code=1)
    cli("people", "show", "nobody", expected_exit_code=1)
    cli("history", "--person", "Ada L", "--csv")
    log_lines = cli("people", "log").stdout.splitlines()
    del cli.environment["SUDO_UID"]
    records = read_audit_output(cli, "--after", last_seq)
    assert select_fields(records, "action", "target", "outcome") == [
        ("person.renamed", ids["Ada"], "succeeded"),
        ("person.groups_changed", ids["Ada"], "succeeded"),
        ("person.expiry_changed", ids["Ada"], "succeeded"),
        ("person.edited", ids["Ada"], "unchanged"),
        ("person.merged", ids["Ben"], "succeeded"),
        ("person.merge_received", ids["Ada"], "succeeded"),
        ("person.forgotten", None, "interrupted"),
        ("person.viewed", None, "failed"),
        ("history.exported", ids["Ada"], "succeeded"),
        ("people.log_viewed", None, "succeeded"),
    ]
    assert set(select_fields(records, "actor", "source")) == {("os:54321", "cli")}
    assert records[-1]["details"] == {"run_as": os.getuid()}
    assert f"renamed    {ids['Ada']}  groups changed, expiry changed  by " in log_lines[-2]
    assert "os:54321" in log_lines[-2]
    last_change = json.loads(cli("people", "log", "--json").stdout)[-2]
    assert last_change["details"] == ["renamed", "groups_changed", "expiry_changed"]
    user_name = pwd.getpwuid(os.getuid()).pw_name
    line = cli("audit", "--actor", user_name, "--action", "people", "--limit", 1).stdout
    assert (
        line.split()[2:] == f"succeeded people.log_viewed by {user_name} (os:{os.getuid()}) from cli".split()
    )


def test_id_that_is_a_name_is_shown_only_while_its_person_is_enrolled(cli):
    cli(
        "enroll",
        "--name",
        "Quentin Xylander",
        "--id",
        "q.xylander",
        get_sample_photo_path(IMPOSTOR_SUBJECT, 1),
    )
    (record,) = read_audit_output(cli, "--target", "quentin xylander")
    assert (record["action"], record["target"]) == ("person.enrolled", "q.xylander")
    cli("people", "forget", "q.xylander", "--yes")
    assert "ylander" not in cli("audit").stdout
    assert [record["action"] for record in read_audit_output(cli, "--target", "q.xylander")] == [
        "person.enrolled",
        "person.forgotten",
    ]
    assert b"ylander" not in b"".join(path.read_bytes() for path in cli.state_directory.glob("audit*"))


def test_verification_prints_an_anchor_and_fails_after_tampering(cli):
    with AuditLog(cli.state_directory) as audit_log:
        audit_log.append_entries([create_entry()])
    anchor = json.loads(cli("audit", "--verify", "--json").stdout)["head"]
    # The encoding that docs/audit.md describes.
    encoded_record = json.dumps(["0" * 64, 1, *create_entry()], separators=(",", ":")).encode()
    assert anchor == f"1:{hashlib.sha256(encoded_record).hexdigest()}"
    assert "2 records is intact" in cli("audit", "--verify", "--anchor", anchor).stdout
    assert "SEQ:HASH" in cli("audit", "--verify", "--anchor", "1", expected_exit_code=2).stderr
    with closing(sqlite3.connect(cli.state_directory / "audit.db")) as connection:
        connection.executescript("DROP TRIGGER records_delete; DELETE FROM records")
    assert "before the anchor" in cli("audit", "--verify", "--anchor", anchor, expected_exit_code=1).stderr


def test_corrupt_log_refuses_a_change_and_allows_a_view(enrolled_cli):
    (enrolled_cli.state_directory / "audit.db").write_text("corrupt" * 1000)
    result = enrolled_cli("people", "rename", "Ada", "Eve", expected_exit_code=2)
    assert "nothing was done, because the audit log" in result.stderr
    result = enrolled_cli("people", "list")
    assert "Ada" in result.stdout
    assert "not recorded: people.listed" in result.stderr
    assert "not recorded: history.exported" in enrolled_cli("history", "--csv").stderr


def test_command_that_needs_no_state_runs_without_access_to_it(cli):
    require_root()
    (private_directory := cli.directory / "private").mkdir(mode=0)
    cli.command_prefix = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"]
    endpoints = (f"--{name}=ipc://{cli.directory}/{name}.sock" for name in ("events", "replay"))
    process = cli.start_process("watch", "--state", private_directory / "state", *endpoints)
    process.wait_for_log("waiting for the service")


def test_doctor_is_recorded_if_it_saves_frames(cli):
    cli.state_directory.mkdir()
    cli.environment["FACESTREAM_PROFILE"] = "classic"
    cli("doctor")
    cli("doctor", "--snapshots", cli.directory / "frames")
    assert select_fields(read_audit_output(cli), "action") == [("camera.frames_saved",)]
