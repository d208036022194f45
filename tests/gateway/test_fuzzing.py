"""Schemathesis against the API, in a network namespace that has no route to any other host."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from facestream.application.tokens import add_token
from tests.gateway.accounts import create_user
from tests.gateway.clients import ApiClient
from tests.gateway.expected_access import LOWEST_LEVELS
from tests.support.cameras import serve_http
from tests.support.network import VirtualNetwork
from tests.support.onvif_device import OnvifDevice
from tests.support.system import TIMEOUT_S

# These connect to an address from the request, or send a multicast probe, and each request starts a process.
PROBING_ROUTES = {"POST /api/cameras/{camera}/test", "POST /api/onvif/discovery", "POST /api/onvif/streams"}
CAMERA_SAVING_ROUTE = "PUT /api/camera-settings/{camera}"
REVOCATION_ROUTE = "DELETE /api/tokens/{token}"
# `test_permissions` fails for a route that `LOWEST_LEVELS` lacks. Schemathesis omits its own document.
OTHER_ROUTES = (
    LOWEST_LEVELS.keys() - PROBING_ROUTES - {CAMERA_SAVING_ROUTE, REVOCATION_ROUTE, "GET /openapi.json"}
)


@pytest.fixture
def isolated_service(enrolled_cli):
    """A service without cameras, outputs or `oidc`. The test's sockets and processes are in its namespace."""
    with (
        VirtualNetwork() as network,
        network.enter_host(network.add_host()[0]),
        serve_http(lambda request: request.send_headers(404, {"Content-Length": "0"})) as camera_port,
        OnvifDevice() as onvif_device,
    ):
        enrolled_cli.environment |= {
            "FUZZING_CAMERA_ADDRESS": f"127.0.0.1:{camera_port}",
            "FUZZING_ONVIF_ADDRESS": onvif_device.address,
            "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzzing_hooks.py")),
        }
        (enrolled_cli.directory / "schemathesis.toml").write_text("max-stream-events = 1\n")
        service = enrolled_cli.start_service()
        service.onvif_device = onvif_device
        yield service
        assert "Traceback" not in service.read_log(), service.read_log()


def run_schemathesis(cli, service, token, routes, *options, example_count=15):
    checks = "not_a_server_error,response_schema_conformance,status_code_conformance,ignored_auth"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json", *options]
    command += ["--checks", checks, "--header", f"Authorization: Bearer {token}"]
    command += ["--generation-deterministic", "-n", str(example_count)]
    command += ["--request-timeout", "120", "--suppress-health-check", "all"]
    command += [argument for route in sorted(routes) for argument in ("--include-name", route)]
    result = subprocess.run(
        command,
        cwd=cli.directory,
        env=cli.environment,
        capture_output=True,
        text=True,
        timeout=20 * TIMEOUT_S,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"Tested: {len(routes)}\n" in result.stdout, result.stdout


def test_schemathesis_finds_no_server_error(enrolled_cli, isolated_service):
    token = add_token(enrolled_cli.state_directory, "fuzzer", "admin").secret
    create_user(enrolled_cli)
    run_schemathesis(enrolled_cli, isolated_service, token, OTHER_ROUTES)
    with ApiClient(enrolled_cli, isolated_service, token=token) as client:
        assert client.get("users").status_code == 200
    # It is the last, because a fuzzer that revoked its own token would get only status 401 from then on.
    run_schemathesis(enrolled_cli, isolated_service, token, {REVOCATION_ROUTE})


def test_schemathesis_finds_no_server_error_in_the_routes_that_connect(enrolled_cli, isolated_service):
    with ApiClient(enrolled_cli, isolated_service) as api:
        run_fuzzing = partial(run_schemathesis, enrolled_cli, isolated_service, api.token)
        options = "--phases", "fuzzing", "--mode", "positive"
        run_fuzzing(PROBING_ROUTES, *options, example_count=5)
        assert isolated_service.onvif_device.requests
        run_fuzzing({CAMERA_SAVING_ROUTE}, *options, example_count=40)
        assert api.request_json("camera-settings")["cameras"]
