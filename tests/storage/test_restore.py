"""What a restore must not undo, and what an interrupted or failed backup or restore leaves on disk."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing
from datetime import date

import pytest

from facestream.application.backup import create_backup, find_secret_key
from facestream.media.demo_data import get_sample_photo_path
from tests.compatibility.comparison import GOLDEN_DIRECTORY
from tests.support.backups import decrypt_backup
from tests.support.interruption import run_interrupted
from tests.support.site import Site, list_residual_files

ADA_PATH, BEN_PATH, CY_PATH = (get_sample_photo_path(subject, 1) for subject in (2, 5, 6))
RESTRICTIONS = [{"expires": "2001-01-01"}, {"consent": "withdrawn"}]


@pytest.fixture
def site(directory, profile):
    site = Site(directory, profile)
    site.import_csv("id,name,photo", f"1,Ada Lovelace,{ADA_PATH}", f"2,Ben,{BEN_PATH}")
    return site


@pytest.mark.parametrize("restriction", RESTRICTIONS)
def test_restore_keeps_an_ended_permission(site, restriction):
    archive_path = site.create_backup()
    site.enroll_paths(CY_PATH, name="Cy")
    site.enroll_paths(CY_PATH, name="Cy", **restriction)
    site.enroll_paths(ADA_PATH, name="Ada Lovelace", **restriction)
    site.enroll_paths(BEN_PATH, name="Ben", expires="2099-01-01")
    for include_forgotten in (False, True):
        site.restore_backup(archive_path, include_forgotten=include_forgotten)
        site.enroll_paths(CY_PATH, name="Cy")
        assert (site.list_recognized_names(), site.find_person("Ben").expires) == (["Ben"], date(2099, 1, 1))


def test_newer_backup_removes_a_restriction_of_an_older_state(site):
    site.import_csv("id,name,expires", "2,Ben,2001-01-01")
    older_archive_path = site.create_backup()
    site.import_csv("id,name,expires", "2,Ben,never")
    for archive_path in (older_archive_path, site.create_backup()):
        site.restore_backup(archive_path)
    assert site.list_recognized_names() == ["Ada Lovelace", "Ben"]


def test_restore_excludes_a_person_who_was_forgotten_under_another_id(site):
    older_archive_path = site.create_backup()
    site.enroll_paths(CY_PATH, name="Cy")
    newer_archive_path = site.create_backup()
    site.restore_backup(older_archive_path)
    site.enroll_paths(CY_PATH, name="Cy")
    site.forget_person("Cy")
    for archive_path in (older_archive_path, newer_archive_path):
        site.restore_backup(archive_path)
        assert "Cy was forgotten" in site.enroll_paths(CY_PATH, name="Cy")[0]
        assert site.list_recognized_names() == ["Ada Lovelace", "Ben"]


def test_format_1_backup_undoes_neither_an_erasure_nor_an_expiry(directory, profile):
    site, photo_path = Site(directory, profile), GOLDEN_DIRECTORY / "probes/enrolled.jpg"
    site.restore_backup(GOLDEN_DIRECTORY / "backup.zip")
    site.enroll_paths(photo_path, name="Zoë Example", expires="2001-01-01")
    site.restore_backup(GOLDEN_DIRECTORY / "backup.zip")
    assert site.find_person("Zoë Example").is_expired
    site.enroll_paths(photo_path, name="Zoë Example")
    site.forget_person("Zoë Example")
    assert site.restore_backup(GOLDEN_DIRECTORY / "backup.zip").excluded_person_count == 1
    assert "was forgotten" in site.enroll_paths(photo_path, name="Zoë Example")[0]
    assert "Zoë Example".encode() not in site.read_state_bytes()


def test_migration_applies_a_refusal_that_format_1_stored_as_a_note(directory, profile):
    site = Site(directory, profile)
    site.state_directory.mkdir()
    gallery_path = shutil.copyfile(GOLDEN_DIRECTORY / "gallery.db", site.state_directory / "gallery.db")
    with closing(sqlite3.connect(gallery_path)) as connection, connection:
        connection.execute("UPDATE people SET consent = 'No' WHERE name = 'Zoë Example'")
    recognized_names = site.list_recognized_names()
    assert recognized_names
    assert "Zoë Example" not in recognized_names


def test_restore_replaces_a_corrupt_gallery_and_applies_its_change_log(site):
    archive_path, gallery_path = site.create_backup(), site.state_directory / "gallery.db"
    site.forget_person("1")
    with closing(sqlite3.connect(gallery_path)) as connection:
        ((page_number,),) = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'people'")
    with gallery_path.open("r+b") as file:
        file.seek((page_number - 1) * 4096)
        file.write(b"\xff" * 4096)
    site.restore_backup(archive_path)
    assert site.list_recognized_names() == ["Ben"]


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("operation", ["backup", "restore"])
def test_interruption_leaves_no_copy(site, operation, signal_number):
    archive_path = site.create_backup()
    if operation == "restore":
        site.forget_person("1")
    step_count = run_interrupted(operation, site.state_directory, archive_path)
    for step_index in range(step_count // 7, step_count * 6 // 7, step_count // 7):
        run_interrupted(operation, site.state_directory, archive_path, signal_number, step_index)
        assert list_residual_files(site.directory) == []
        assert (b"Lovelace" in site.read_state_bytes()) == (operation == "backup")
        assert decrypt_backup(archive_path, find_secret_key(site.state_directory)).testzip() is None
        assert "Ben" in site.list_recognized_names()


def test_copies_left_by_the_released_version_are_deleted(site):
    archive_path = site.create_backup()
    for parent_directory in (site.state_directory, archive_path.parent):
        (staging_directory := parent_directory / ".facestream-a1b2c3_d").mkdir()
        shutil.copy(site.state_directory / "gallery.db", staging_directory)
    shutil.copy(archive_path, archive_path.with_name(f".{archive_path.name}.0123abcd"))
    site.forget_person("1")
    assert b"Lovelace" not in site.read_state_bytes()
    create_backup(site.state_directory, archive_path)
    assert list_residual_files(site.directory) == []


def test_backup_works_on_a_file_system_without_unnamed_files(site, monkeypatch):
    monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)  # What a kernel without the flag receives.
    archive_path = site.create_backup()
    assert (archive_path.stat().st_mode & 0o777, list_residual_files(site.directory)) == (0o600, [])
    assert site.restore_backup(archive_path).summary.person_count == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a tmpfs requires root")
def test_backup_to_a_full_file_system_names_the_destination(cli, site):
    (output_directory := site.directory / "small").mkdir()
    script = f'mount -t tmpfs -o size=4k tmpfs {output_directory} && exec "$@"'
    cli.command_prefix = ["unshare", "--mount", "sh", "-c", script, "sh"]
    stderr = cli("backup", output_directory / "faces.zip", expected_exit_code=2).stderr
    assert stderr == f"error: cannot write {output_directory}/faces.zip: No space left on device\n"
