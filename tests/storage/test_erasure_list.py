"""Carrying the list of erasures to a machine that has only an older backup."""

import json

import pytest

from facestream.application.backup import (
    BackupSecrets,
    export_erasures,
    find_secret_key,
    import_erasures,
    read_erasure_list,
    restore_backup,
)
from facestream.core.errors import SetupError
from facestream.media.demo_data import get_sample_photo_path
from facestream.storage.gallery import Gallery
from tests.compatibility.comparison import GOLDEN_DIRECTORY
from tests.support.site import Site
from tests.support.visits import store_visits

ADA_PATH, BEN_PATH, CY_PATH = (get_sample_photo_path(subject, 1) for subject in (2, 5, 6))
both_orders = pytest.mark.parametrize("is_import_first", [True, False])


@pytest.fixture
def site(directory, profile):
    site = Site(directory, profile)
    site.import_csv("id,name,photo", f"1,Ada Lovelace,{ADA_PATH}", f"2,Ben,{BEN_PATH}")
    store_visits(site.state_directory, ("Ada Lovelace", "private-door", 1), ("Ben", "door", 1))
    return site


@pytest.fixture
def move_site(site, profile):
    """A function that restores a backup on a new `Site`, with the current erasures of `site`."""

    def restore_with_erasures(archive_path, is_import_first, edit_site=lambda _: None):
        new_site, list_path = Site(site.directory / "new", profile), site.directory / "erasures.json"
        export_erasures(site.state_directory, list_path)
        if is_import_first:
            import_erasures(new_site.state_directory, read_erasure_list(list_path))
        secrets = BackupSecrets([find_secret_key(site.state_directory)])
        restore_backup(archive_path, new_site.state_directory, secrets, include_forgotten=False)
        if not is_import_first:
            edit_site(new_site)
            import_erasures(new_site.state_directory, read_erasure_list(list_path))
        return new_site

    return restore_with_erasures


@both_orders
def test_forgotten_people_stay_forgotten_on_a_new_machine(site, move_site, is_import_first):
    archive_path = site.create_backup()
    site.enroll_paths(CY_PATH, name="Cy Later")
    site.forget_person("Cy Later")
    site.forget_person("1")
    new_site = move_site(
        archive_path, is_import_first, lambda new_site: new_site.rename_person("1", "Lovelace")
    )
    assert new_site.list_recognized_names() == ["Ben"]
    assert b"Lovelace" not in new_site.read_state_bytes() + (site.directory / "erasures.json").read_bytes()
    assert "was forgotten" in new_site.enroll_paths(CY_PATH, name="Cy Later")[0]
    assert "was forgotten" in new_site.import_csv("id,name,photo", f"1,Ada,{get_sample_photo_path(2, 2)}")[0]
    assert export_erasures(new_site.state_directory, site.directory / "erasures.json") == 2


@both_orders
def test_person_who_was_merged_and_then_forgotten_is_erased(site, move_site, is_import_first):
    archive_path = site.create_backup()
    site.enroll_paths(CY_PATH, name="Cy")
    site.merge_people("1", "Cy")
    site.forget_person("Cy")
    assert move_site(archive_path, is_import_first).list_recognized_names() == ["Ben"]


@both_orders
def test_person_who_was_forgotten_under_another_id_is_erased(site, move_site, is_import_first):
    older_archive_path = site.create_backup()
    site.enroll_paths(CY_PATH, name="Cy")
    archive_path = site.create_backup()
    site.restore_backup(older_archive_path)
    site.enroll_paths(CY_PATH, name="Cy")
    site.forget_person("Cy")
    assert move_site(archive_path, is_import_first).list_recognized_names() == ["Ada Lovelace", "Ben"]


@both_orders
def test_people_who_were_deliberately_brought_back_stay(site, move_site, is_import_first):
    archive_path = site.create_backup()
    site.forget_person("2")
    site.restore_backup(archive_path, include_forgotten=True)
    site.forget_person("1")
    site.enroll_paths(CY_PATH, name="Cy", person_id="1", allow_forgotten=True)
    assert move_site(site.create_backup(), is_import_first).list_recognized_names() == ["Ben", "Cy"]


def test_commands_apply_the_list_to_a_released_backup(cli):
    list_path, new_state = cli.directory / "erasures.json", ("--state", cli.directory / "new")
    cli("restore", GOLDEN_DIRECTORY / "backup.zip")
    cli("people", "forget", "-y", "Zoë Example")
    cli("erasures", "export", list_path)
    cli("restore", GOLDEN_DIRECTORY / "backup.zip", *new_state)
    stderr = cli("erasures", "export", list_path, *new_state, expected_exit_code=2).stderr
    assert "has erasures that this machine lacks" in stderr
    list_path.write_text(json.dumps(json.loads(list_path.read_text()), indent=2), "utf-16", newline="\r\n")
    result = cli("erasures", "import", list_path, *new_state, input="y\n")
    assert ("erase Zoë Example?" in result.stderr, "forgot Zoë Example" in result.stdout) == (True, True)
    assert "forgot" not in cli("erasures", "import", list_path, *new_state).stdout
    assert json.loads(cli("people", "list", "--json", *new_state).stdout) == cli.list_people()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\xfe\xfa",
        b"[" * 100_000,
        b'{"format": "facestream-erasures-2", "people": {}, "keys": [], "files": []}',
        b'{"format": "facestream-erasures-1", "people": {"1": NaN}, "keys": [], "files": []}',
        b'{"format": "facestream-erasures-1", "people": {"\\ud800": 1}, "keys": [], "files": []}',
        b'{"format": "facestream-erasures-1", "people": {}, "keys": ["AA=="], "files": []}',
    ],
    ids=range(7),
)
def test_other_files_are_neither_imported_nor_overwritten(tmp_path, content):
    Gallery(tmp_path).close()
    (path := tmp_path / "erasures.json").write_bytes(content)
    with pytest.raises(SetupError, match="is not a list of erasures"):
        read_erasure_list(path)
    with pytest.raises(SetupError, match="is not an earlier list"):
        export_erasures(tmp_path, path)
