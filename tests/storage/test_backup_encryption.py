"""The encryption of backups: its keys, interoperability with `age`, and damaged or hostile files."""

import errno
import io
import os
import re
import shutil
import sqlite3
import subprocess
import tracemalloc
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.application.backup import BackupSecrets, create_backup, restore_backup
from facestream.application.people import list_people
from facestream.core.errors import SetupError
from facestream.storage import encryption
from facestream.storage.backup_key import SECRET_KEY_NAME
from facestream.storage.gallery import Gallery
from facestream.storage.records import NewPhoto, PersonRecord
from tests.support.backups import decrypt_backup, generate_age_key
from tests.support.site import list_residual_files
from tests.support.system import require_root

PASSPHRASE = "ein längerer Kennsatz"


@pytest.fixture
def state_directory(cli):
    with Gallery(cli.state_directory) as gallery:
        gallery.enroll_person(PersonRecord("1", "Ada Lovelace"), [], "model")
    return cli.state_directory


@pytest.fixture
def archive_path(cli, state_directory):
    create_backup(state_directory, path := cli.directory / "faces.age")
    return path


def list_names(state_directory):
    return [person.name for person in list_people(state_directory)]


def test_released_command_line_encrypts_to_a_key_that_later_backups_do_not_need(cli, state_directory):
    archive_path, key_path = cli.directory / "faces.zip", state_directory / SECRET_KEY_NAME
    for _ in range(2):
        assert f"only the key in {key_path}" in cli("backup", archive_path).stderr
    assert key_path.stat().st_mode & 0o777 == 0o600
    with decrypt_backup(archive_path, key_path) as archive:
        assert b"Ada Lovelace" in archive.read("gallery.db")
        assert not any(b"AGE-SECRET-KEY" in archive.read(name) for name in archive.namelist())
    # As a Windows editor saves it.
    (removed_key_path := cli.directory / "key.txt").write_text(key_path.read_text(), "utf-16", newline="\r\n")
    key_path.unlink()
    assert cli("backup", archive_path).stderr == ""
    assert "--identity FILE" in cli("restore", "-y", archive_path, expected_exit_code=2).stderr
    new_state_directory = cli.directory / "new"
    cli("restore", archive_path, "--identity", removed_key_path, "--state", new_state_directory)
    assert cli("backup", archive_path, "--state", new_state_directory).stderr == ""
    assert "1 person" in cli("restore", "-y", archive_path, "-i", removed_key_path).stdout


def test_each_recipient_decrypts_and_no_other_key_does(cli, state_directory):
    archive_path, ssh_key_path = cli.directory / "faces.age", cli.directory / "id_ed25519"
    key_paths = [cli.directory / f"{index}.txt" for index in range(2)]
    public_keys = list(map(generate_age_key, key_paths))
    cli.write_config(backup_recipients=[public_keys[0], generate_ssh_key(ssh_key_path)])
    assert cli("backup", archive_path).stderr == ""
    assert not (state_directory / SECRET_KEY_NAME).exists()
    for key_path in (key_paths[0], ssh_key_path):
        assert "gallery.db" in decrypt_backup(archive_path, key_path).namelist()
        restore_backup(archive_path, state_directory, BackupSecrets([key_path]), include_forgotten=False)
    cli("backup", archive_path, "--recipient", public_keys[1])
    stderr = cli("restore", "-y", archive_path, "-i", key_paths[0], expected_exit_code=2).stderr
    assert "none of the keys decrypts it" in stderr
    secret_key = key_paths[0].read_text().split()[-1]
    stderr = cli("backup", archive_path, "-r", secret_key, expected_exit_code=2).stderr
    assert "value 1 of --recipient is not a public key" in stderr
    assert secret_key not in stderr
    with pytest.raises(SetupError, match="has no valid secret key"):
        restore_backup(archive_path, state_directory, BackupSecrets([archive_path]), include_forgotten=False)


def generate_ssh_key(path):
    key, encoding = Ed25519PrivateKey.generate(), serialization.Encoding
    path.write_bytes(
        key.private_bytes(encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption())
    )
    return key.public_key().public_bytes(encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def test_file_that_age_encrypted_is_restored(cli, state_directory, archive_path):
    plaintext = decrypt_backup(archive_path, state_directory / SECRET_KEY_NAME).fp.getvalue()
    command = ["age", "-r", generate_age_key(key_path := cli.directory / "key.txt"), "-o", archive_path]
    subprocess.run(command, input=plaintext, check=True)
    restore_backup(archive_path, cli.directory / "new", BackupSecrets([key_path]), include_forgotten=False)
    assert list_names(cli.directory / "new") == ["Ada Lovelace"]


def test_passphrase_protects_a_key_that_age_reads(cli, state_directory):
    archive_path = cli.directory / "faces.zip"
    assert "too short" in cli("backup", archive_path, "--passphrase", input="", expected_exit_code=2).stderr
    cli("backup", archive_path, "--passphrase", input=f"\N{BYTE ORDER MARK}{PASSPHRASE}\r\n")
    stderr = cli("restore", "-y", archive_path, input="another\n", expected_exit_code=2).stderr
    assert stderr == f"error: the passphrase does not decrypt {archive_path}\n"
    assert (
        "1 person" in cli("restore", archive_path, "--state", cli.directory / "new", input=PASSPHRASE).stdout
    )
    shutil.unpack_archive(archive_path, cli.directory)
    # `age` reads a passphrase only from a terminal.
    command = ["script", "-qec", "age -d -i key.age -o plain.zip backup.zip.age", os.devnull]
    subprocess.run(
        command, input=f"{PASSPHRASE}\n".encode(), cwd=cli.directory, capture_output=True, check=True
    )
    with zipfile.ZipFile(cli.directory / "plain.zip") as archive:
        assert b"Ada Lovelace" in archive.read("gallery.db")


def test_truncated_or_modified_backup_changes_nothing(state_directory, archive_path):
    content = archive_path.read_bytes()
    with Gallery(state_directory) as gallery:
        gallery.enroll_person(PersonRecord("2", "Ben"), [], "model")

    @settings(max_examples=40, deadline=None)
    @given(st.integers(0, 999), st.booleans())
    def check_damage(permille, is_truncated):
        index = len(content) * permille // 1000
        suffix = b"" if is_truncated else bytes([content[index] ^ 1]) + content[index + 1 :]
        archive_path.write_bytes(content[:index] + suffix)
        with pytest.raises(SetupError, match=r"is damaged|is encrypted"):
            restore_backup(archive_path, state_directory, include_forgotten=False)

    check_damage()
    assert (list_names(state_directory), list_residual_files(state_directory)) == (
        ["Ada Lovelace", "Ben"],
        [],
    )


def rewrite_backup(state_directory, archive_path, replaced_members):
    """Replace `archive_path` with an unencrypted archive in which `replaced_members` are added or changed."""
    with decrypt_backup(archive_path, state_directory / SECRET_KEY_NAME) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | replaced_members
    with zipfile.ZipFile(archive_path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_members_outside_the_known_paths_are_ignored(cli, state_directory, archive_path):
    names = ["../x.npz", f"{cli.directory}/x.npz", "keys/allowed/../../../x.key", ".ssh/x.npz", "x.db-wal"]
    rewrite_backup(state_directory, archive_path, dict.fromkeys([*names, "site/valid.npz"], b"content"))
    restore_backup(archive_path, cli.directory / "new", include_forgotten=False, replace_credentials=True)
    assert (list(cli.directory.rglob("x.*")), (cli.directory / "new/site/valid.npz").exists()) == ([], True)


@pytest.mark.parametrize(
    ("statement", "expected_message"),
    [
        ("CREATE TRIGGER keep BEFORE DELETE ON people BEGIN SELECT raise(IGNORE); END", "is damaged"),
        ("DROP TABLE tombstones", "is damaged"),
        ("PRAGMA user_version = 999", "only a newer facestream"),
    ],
)
def test_database_with_a_foreign_schema_is_refused(
    cli, state_directory, archive_path, statement, expected_message
):
    copy_path = shutil.copy(state_directory / "gallery.db", cli.directory)
    with closing(sqlite3.connect(copy_path)) as connection:
        connection.executescript(statement)
    rewrite_backup(state_directory, archive_path, {"gallery.db": Path(copy_path).read_bytes()})
    with pytest.raises(SetupError, match=expected_message):
        restore_backup(archive_path, state_directory, include_forgotten=False)


def test_archive_larger_than_the_disk_is_refused_before_extraction(state_directory, archive_path):
    with zipfile.ZipFile(archive_path, "w") as archive:
        archive.writestr("history.db", b"")
        archive.getinfo("history.db").file_size = 1 << 60
    with pytest.raises(SetupError, match="too full for the contents of"):
        restore_backup(archive_path, state_directory, include_forgotten=False)


@pytest.mark.parametrize("plaintext_size", [0, 100, 65_536, 65_600, 200_000])
def test_failure_of_the_last_write_is_reported(plaintext_size):
    class FullFile(io.BytesIO):
        def write(self, data):
            # The 16 bytes of the tag make any complete file larger than this.
            if self.tell() + len(data) > plaintext_size + 16:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    recipient = encryption.parse_recipient(encryption.generate_key_pair()[1], "the test")
    with pytest.raises(OSError, match="No space left"):
        encryption.encrypt_chunks([bytes(plaintext_size)], FullFile(), [recipient])


def test_memory_use_is_less_than_the_size_of_the_backup(cli, state_directory):
    photos = [NewPhoto(bytes([index]), 1, os.urandom(1 << 20), b"") for index in range(24)]
    with Gallery(state_directory) as gallery:
        gallery.enroll_person(PersonRecord("2", "Ben"), photos, "model")
    tracemalloc.start()
    try:
        create_backup(state_directory, archive_path := cli.directory / "faces.age")
        restore_backup(archive_path, state_directory, include_forgotten=False)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < archive_path.stat().st_size / 2


def test_only_the_ciphertext_is_written_outside_the_state_directory(cli, state_directory):
    (output_directory := cli.directory / "backups").mkdir()
    trace_path, archive_path = cli.directory / "trace", output_directory / "faces.age"
    cli.environment["PYTHONDONTWRITEBYTECODE"] = "1"
    cli.command_prefix = ["strace", "-fyAo", trace_path, "-e", "write,pwrite64"]
    cli("backup", archive_path)
    cli("restore", "-y", archive_path)
    paths = {Path(path) for path in re.findall(r"write(?:64)?\(\d+<(/[^>]+)>", trace_path.read_text())}
    (outside_path,) = (path for path in paths if not path.is_relative_to(state_directory))
    assert outside_path.parent == output_directory
    assert archive_path.read_bytes().startswith(b"age-encryption.org/v1\n")


@pytest.mark.parametrize("operation", ["backup", "restore"])
def test_full_state_directory_is_reported_and_nothing_changes(cli, state_directory, archive_path, operation):
    require_root()
    original_directory, content = (
        state_directory.rename(cli.directory / "original"),
        archive_path.read_bytes(),
    )
    state_directory.mkdir()
    # The free space suffices for the audit record, and not for a copy of a database.
    script = f"""mount -t tmpfs -o size=4k tmpfs /dev/shm
        mount -t tmpfs -o size=4m tmpfs {state_directory} && cd {state_directory}
        cp -r {original_directory}/. .
        fallocate -l $(($(df --output=avail -B1 . | tail -1) - 600000)) filler
        "$@"; exit_code=$?; grep -q Lovelace gallery.db && exit $exit_code"""
    with Gallery(original_directory) as gallery:
        gallery.enroll_person(PersonRecord("2", "Ben"), [NewPhoto(b"", 1, bytes(700_000), b"")], "model")
    if operation == "restore":
        create_backup(original_directory, archive_path)
        content = archive_path.read_bytes()
    cli.command_prefix = ["unshare", "--mount", "sh", "-c", script, "sh"]
    stderr = cli(operation, archive_path, input="y\n", expected_exit_code=2).stderr
    assert f"the disk of {state_directory} is too full" in stderr
    assert archive_path.read_bytes() == content
