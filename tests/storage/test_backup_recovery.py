"""Backups of a failing machine, and the protection of the last good backup."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from facestream.application.backup import BackupSecrets, create_backup, find_secret_key, restore_backup
from facestream.application.people import list_people
from facestream.core.errors import SetupError
from facestream.storage.accounts import AccountStore
from facestream.storage.audit_log import AuditLog
from facestream.storage.gallery import Gallery
from facestream.storage.records import NewPhoto, PersonRecord
from tests.support.backups import decrypt_backup, generate_age_key
from tests.support.system import require_root


@pytest.fixture
def state_directory(cli):
    with Gallery(cli.state_directory) as gallery:
        gallery.enroll_person(PersonRecord("1", "Ada"), [NewPhoto(b"", 1, bytes(700_000), b"")], "model")
    AccountStore(cli.state_directory).close()
    AuditLog(cli.state_directory).close()
    return cli.state_directory


@pytest.fixture
def archive_path(cli, state_directory):
    create_backup(state_directory, path := cli.directory / "faces.age")
    return path


@pytest.fixture
def restore_names(cli, state_directory):
    """A function that restores a backup into the directory `new`, and returns the names in it."""

    def restore_into_new_directory(archive_path):
        secrets = BackupSecrets([find_secret_key(state_directory)])
        restore_backup(archive_path, cli.directory / "new", secrets, include_forgotten=False)
        return [person.name for person in list_people(cli.directory / "new")]

    return restore_into_new_directory


def corrupt_table(path, table):
    """Overwrite the root page of `table`. The database still opens."""
    with closing(sqlite3.connect(path)) as connection:
        query = "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?"
        page_number, page_size = connection.execute(query, (table,)).fetchone()
    with path.open("r+b") as file:
        file.seek((page_number - 1) * page_size)
        file.write(b"\xff" * page_size)


def test_new_machine_replaces_the_backups_only_after_a_restore(
    cli, state_directory, archive_path, restore_names
):
    create_backup(state_directory, later_path := cli.directory / "later.age")
    Gallery(new_directory := cli.directory / "new").close()
    for path in (archive_path, later_path):
        with pytest.raises(SetupError, match="not an earlier backup of this installation"):
            create_backup(new_directory, path)
    assert restore_names(later_path) == ["Ada"]
    for path in (archive_path, later_path):
        assert create_backup(new_directory, path).person_count == 1


def test_other_age_file_is_not_replaced(cli, state_directory):
    path = cli.directory / "secrets.age"
    command = ["age", "-r", generate_age_key(cli.directory / "key.txt"), "-o", path]
    subprocess.run(command, input=b"secret", check=True)
    with pytest.raises(SetupError, match="not an earlier backup"):
        create_backup(state_directory, path)


@pytest.mark.parametrize(("name", "table"), [("gallery.db", "photos"), ("audit.db", "records")])
def test_corrupt_database_does_not_replace_a_good_backup(
    state_directory, archive_path, restore_names, name, table
):
    corrupt_table(state_directory / name, table)
    with pytest.raises(SetupError, match=f"{name} is corrupt"):
        create_backup(state_directory, archive_path)
    assert restore_names(archive_path) == ["Ada"]


def test_corrupt_audit_log_is_left_out_of_a_new_backup(cli, state_directory, restore_names):
    (state_directory / "audit.db").write_text("corrupt" * 1000)
    assert "the backup has no audit log" in cli("backup", path := cli.directory / "faces.age").stderr
    assert restore_names(path) == ["Ada"]


@pytest.mark.parametrize("fault_command", ["cat /dev/zero > filler 2>/dev/null", "mount -o remount,ro ."])
def test_full_or_read_only_state_directory_is_backed_up(cli, state_directory, archive_path, fault_command):
    require_root()
    original_directory = state_directory.rename(cli.directory / "original")
    state_directory.mkdir()
    script = f"""mount -t tmpfs -o size=4m tmpfs {state_directory} && cd {state_directory} || exit 1
        cp -r {original_directory}/. . && {fault_command}; exec "$@" """
    cli.command_prefix = ["unshare", "--mount", "sh", "-c", script, "sh"]
    previous_content = archive_path.read_bytes()
    assert "1 person" in cli("backup", archive_path).stdout
    assert archive_path.read_bytes() != previous_content
    with decrypt_backup(archive_path, find_secret_key(original_directory)) as archive:
        assert {"gallery.db", "accounts.db", "audit.db"} <= set(archive.namelist())
