"""`--check`, with which the systemd units make a reload fail, and the matching validation of SIGHUP."""

import re
import signal

import pytest
from click.testing import CliRunner

from facestream.cli import facestream as root_command
from facestream.core.errors import SetupError
from tests.support.system import PROJECT_ROOT

MISSING_CA_SETTINGS = {"mqtt": {"host": "127.0.0.1", "ca_file": "missing.pem"}}
COMMAND_NAMES = ["run", "hub", "gateway", "worker", "capture"]


@pytest.mark.parametrize("command_name", COMMAND_NAMES)
@pytest.mark.parametrize(
    ("settings", "failing_command_names", "expected_error"),
    [
        ({}, [], ""),
        ({"workers": "many"}, COMMAND_NAMES, "workers: many"),
        ({"cameras": {"a": {"source": "0", "password_file": "x"}}}, ["run", "capture"], "a.password_file"),
        (
            {"webhooks": {"a": {"url": "http://127.0.0.1/", "secret": "whsec_"}}},
            ["run", "gateway"],
            "a.secret",
        ),
        (MISSING_CA_SETTINGS, ["run", "gateway"], "mqtt.ca_file"),
    ],
)
def test_check_validates_the_settings_that_the_command_uses(
    cli, command_name, settings, failing_command_names, expected_error
):
    cli.write_config(**settings)
    result = CliRunner().invoke(root_command, [command_name, "--check"], env=cli.environment)
    if command_name in failing_command_names:
        assert isinstance(result.exception, SetupError)
        assert expected_error in str(result.exception)
    else:
        assert result.exit_code == 0, result.exception
    assert not cli.state_directory.exists()


def test_every_unit_checks_the_command_that_it_starts():
    unit_texts = [path.read_text() for path in (PROJECT_ROOT / "systemd").glob("*.service")]
    assert len(unit_texts) == len(COMMAND_NAMES)
    for text in unit_texts:
        (start_command,) = re.findall("(?m)^ExecStart=(.*)", text)
        assert f"\nExecReload={start_command} --check\n" in text


def test_reload_with_an_unusable_output_is_rejected_entirely(cli):
    cli.write_config(profile="classic")
    service = cli.start_service()
    cli.write_config(profile="classic", workers=2, **MISSING_CA_SETTINGS)
    service.send_signal(signal.SIGHUP)
    service.wait_for_log("mqtt.ca_file: cannot use")
    assert "not reloaded, so the previous configuration stays in effect" in service.read_log()
    assert len(service.list_children("worker")) == 1
