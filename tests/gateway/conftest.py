import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.gateway.alert_outputs import OutputHarness
from tests.gateway.clients import ApiClient
from tests.gateway.webhook_receiver import WebhookReceiver
from tests.support.command import CommandRunner


@pytest.fixture(scope="module")
def module_cli(enrolled_state_directory):
    """A module-scoped `CommandRunner` whose gallery contains Ada, Ben and Zoë Ng."""
    with tempfile.TemporaryDirectory(prefix="fs-") as name, CommandRunner(Path(name)) as runner:
        shutil.copytree(enrolled_state_directory, runner.state_directory)
        yield runner


@pytest.fixture(scope="module")
def service_settings(clip):
    """The configuration of `service`. A test module may override this fixture."""
    return {"cameras": {"door": {"source": str(clip), "loop": True}}}


@pytest.fixture(scope="module")
def service(module_cli, service_settings):
    """A running service, which must exit cleanly and must not have restarted a child process."""
    module_cli.write_config(**service_settings)
    process = module_cli.start_service()
    yield process
    assert process.send_interrupt() == 0
    assert "Traceback" not in process.read_log(), process.read_log()
    assert "starting another" not in process.read_log(), process.read_log()


@pytest.fixture(scope="module")
def api(module_cli, service):
    with ApiClient(module_cli, service) as client:
        yield client


@pytest.fixture
def outputs(enrolled_cli):
    with closing(OutputHarness(enrolled_cli.state_directory)) as harness:
        yield harness


@pytest.fixture
def http_receiver():
    with closing(WebhookReceiver(0)) as receiver:
        yield receiver
