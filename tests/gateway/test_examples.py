"""The examples in docs/dashboard.md and docs/integrations.md, run with only their ports replaced."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import PIL.Image
import pytest

from facestream.gateway.outputs.home_assistant import make_topic_id
from tests.gateway.clients import encode_sample_photo
from tests.support.docs import find_example
from tests.support.process import BackgroundProcess
from tests.support.system import (
    PROJECT_ROOT,
    TIMEOUT_S,
    find_free_port,
    is_port_listening,
    require_program,
    wait_until,
)


@pytest.fixture
def start_program(module_cli, request):
    """A function that starts a program in `module_cli.directory`, with `facestream` on its PATH."""

    def start_process(log_name, *arguments, **variables):
        search_path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = module_cli.environment | {"PATH": search_path, "no_proxy": "*"} | variables
        command = ["env", "-C", module_cli.directory, *arguments]
        process = BackgroundProcess(command, environment, module_cli.directory / log_name)
        request.addfinalizer(process.kill_process_tree)
        return process

    return start_process


@pytest.fixture
def start_shell_script(start_program, service):
    """A function that starts a shell script, with the default service URL replaced by that of `service`."""
    require_program("curl")
    return lambda script: start_program(
        "shell", "sh", "-ec", script.replace("http://127.0.0.1:8742", service.url)
    )


@pytest.fixture(scope="module")
def receiver_port():
    return find_free_port()


@pytest.fixture(scope="module")
def webhook_secret():
    require_program("openssl")
    script = find_example("integrations.md", "openssl")
    return subprocess.check_output(["sh", "-ec", script], text=True).strip()


@pytest.fixture(scope="module")
def service_settings(service_settings, receiver_port, webhook_secret):
    webhook = {"url": f"http://127.0.0.1:{receiver_port}/", "secret": webhook_secret}
    return service_settings | {"webhooks": {"example": webhook}}


def test_webhook_receiver_example_accepts_only_signed_requests(
    start_program, service, receiver_port, webhook_secret
):
    script = find_example("integrations.md", "hook.verify").replace("9000", str(receiver_port))
    receiver = start_program("receiver", sys.executable, "-c", script, HOOK_SECRET=webhook_secret)
    wait_until(lambda: is_port_listening(receiver_port), receiver.read_log)
    assert httpx2.post(f"http://127.0.0.1:{receiver_port}/", json={}, trust_env=False).status_code == 401
    wait_until(lambda: "door identified known" in receiver.read_stdout(), receiver.read_log)


def test_api_examples_produce_the_documented_results(start_shell_script, api, module_cli):
    directory = module_cli.directory
    (directory / "grace.jpg").write_bytes(encode_sample_photo(13, 1))
    (directory / "group.jpg").write_bytes(encode_sample_photo(13, 2))
    api.wait_for_event(type="left", status="unknown")
    process = start_shell_script(find_example("dashboard.md", "curl"))
    wait_until(lambda: "event: left" in process.read_stdout() or process.poll() is not None)
    assert process.poll() is None, process.read_log()
    remaining_output, responses = process.read_stdout(), []
    for _ in range(3):
        response, end_index = json.JSONDecoder().raw_decode(remaining_output)
        responses.append(response)
        remaining_output = remaining_output[end_index:]
    enrollment_result, (face_event,), history_page = responses
    assert (enrollment_result["added"], face_event["person"]) == (1, {"id": "e1042", "name": "Grace Lin"})
    assert {event["status"] for event in history_page["events"]} == {"unknown"}
    assert re.search(r"(?m)^id: \w+:1$", remaining_output)
    assert ",door," in (directory / "door.csv").read_text()
    assert PIL.Image.open(directory / "door.jpg").format == "JPEG"
    assert api.get("people/e1042").status_code == 404


def test_metrics_example_prints_the_camera_status(start_shell_script, api):
    api.wait_for_event(type="camera", status="online")
    process = start_shell_script(find_example("integrations.md", "curl"))
    assert process.wait(TIMEOUT_S) == 0, process.read_log()
    assert process.read_stdout() == 'facestream_camera_online{camera="door"} 1.0\n'


def test_dashboard_page_lists_every_api_resource(api):
    paths = api.request_json(f"{api.url}/openapi.json")["paths"]
    resource_names = {path.split("/")[2] for path in paths if path.startswith("/api/")}
    assert resource_names
    page_text = (PROJECT_ROOT / "docs/dashboard.md").read_text()
    route_cells = " ".join(re.findall(r"(?m)^\| (`[A-Z]{3}.*?) \|", page_text))
    assert resource_names == set(re.findall(r"[` ]([a-z.-]+)[`/]", route_cells))


def test_integrations_page_lists_every_alert_and_a_correct_topic_id():
    page_text = (PROJECT_ROOT / "docs/integrations.md").read_text()
    alert_names = re.findall(r"alert: (\w+)", (PROJECT_ROOT / "config/alerts.yml").read_text())
    assert alert_names
    assert re.findall(r"`(Facestream\w+)`", page_text) == alert_names
    assert f"`Back door` becomes `{make_topic_id('Back door')}`" in page_text
