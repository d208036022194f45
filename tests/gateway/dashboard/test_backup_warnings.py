"""The problems of scheduled backups, on the Health page and in `doctor`."""

import pytest
from playwright.sync_api import expect

from facestream.storage.backup_key import SECRET_KEY_NAME
from tests.gateway.dashboard.actions import sign_in


@pytest.fixture(scope="module")
def service_settings():
    return {}


def test_key_on_the_machine_and_failed_backup_are_reported_until_fixed(create_page, module_cli, api):
    archive_path = module_cli.directory / "faces.age"
    module_cli("backup", archive_path)
    module_cli("backup", module_cli.config_path, expected_exit_code=2)
    doctor_output = module_cli("doctor", "--profile", "classic").stdout
    page = sign_in(create_page(), api, "Health")
    for text in ("key that decrypts the backups is still in", "latest backup failed"):
        assert f"warn  state: the {text}" in doctor_output
        expect(page.get_by_text(text)).to_be_visible()
    (module_cli.state_directory / SECRET_KEY_NAME).unlink()
    module_cli("backup", archive_path)
    expect(page.get_by_text("All is well")).to_be_visible()
