"""The built-in tokens, host and origin checks, request limits and process isolation."""

import io
import re
import signal
import stat
import subprocess
import sys

import PIL.Image
import pytest

from facestream.gateway.uploads import MAX_UPLOAD_BYTES
from tests.gateway.clients import ApiClient, encode_sample_photo
from tests.support.faces import ENROLLED_SUBJECTS
from tests.support.system import find_free_port, wait_until

MONITORING_PATHS = ("/metrics", "/healthz", "/readyz")


@pytest.fixture(scope="module")
def service_settings():
    return {"http_hosts": "faces.example"}


def fetch_status_code(client, method, url):
    """Return the status code without reading the body, which may be an endless stream."""
    with client.stream(method, url) as response:
        return response.status_code


def is_vision_library_loaded(process):
    return any(re.search("openvino|cv2", memory_map.path) for memory_map in process.memory_maps())


def test_public_paths_contain_no_person_names(service):
    for path in (*MONITORING_PATHS, "/openapi.json", "/", "/js/main.js"):
        status_code, body = service.fetch_path(path)
        assert status_code == 200
        assert not re.search(r"\b(Ada|Ben|Zoë)\b", body)


def test_source_files_and_swagger_ui_are_not_served(service):
    for path in ("/../app.py", "/docs"):
        assert service.fetch_path(path)[0] == 404


@pytest.mark.parametrize(
    ("headers", "expected_status_code"),
    [
        ({"Host": "other.example"}, 421),
        ({"Host": "127.0.0.1.other.example"}, 421),
        ({"Host": "[malformed"}, 421),
        ({"Host": "FACES.example:443", "Origin": "https://FACES.example:443"}, 200),
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:8742"}, 200),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "https://faces.example"}, 200),
    ],
)
def test_unknown_hosts_and_cross_origin_requests_are_rejected(api, headers, expected_status_code):
    response = api.get("people", headers=headers)
    assert response.status_code == expected_status_code
    assert "access-control-allow-origin" not in response.headers
    assert response.headers["cache-control"] == "no-store"


@pytest.mark.parametrize(
    ("path", "content_type", "content_length"),
    [
        ("people", "multipart/form-data; boundary=x", MAX_UPLOAD_BYTES + 1),
        ("merges", "application/json", 20_000),
    ],
)
def test_oversized_body_is_rejected_before_it_is_sent(api, path, content_type, content_length):
    headers = f"Content-Type: {content_type}", f"Content-Length: {content_length}"
    with api.send_request_head(f"POST /api/{path}", *headers) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("size_bytes", [28_000, 5 << 20])
@pytest.mark.parametrize(
    ("headers", "expected_status_code"),
    [({}, 403), ({"Authorization": "Bearer admin-wrong"}, 401), ({"Host": "other.example"}, 421)],
)
def test_rejected_upload_reports_the_access_error(
    module_cli, service, size_bytes, headers, expected_status_code
):
    with ApiClient(module_cli, service, "viewer") as client:
        response = client.post("people", headers=headers, files={"photos": bytes(size_bytes)})
    assert response.status_code == expected_status_code
    assert response.json()["detail"]


def test_sign_in_link_has_the_address_of_the_running_gateway(api, module_cli, service):
    assert module_cli("token", "--link").stdout == f"{service.url}/#token={api.token}\n"


def test_sign_in_link_has_the_configured_address_after_the_gateway_is_killed(cli):
    port = find_free_port()
    gateway = cli.start_process("gateway", "--http", f"127.0.0.1:{port}")
    wait_until((cli.state_directory / "tokens/viewer").exists)
    gateway.kill_process_tree()
    assert cli("token", "--link").stdout.startswith("http://127.0.0.1:8742/#token=")


def test_upload_above_the_file_count_limit_is_rejected(api):
    assert api.post("people", data={"name": "A"}, files=[("photos", b"x")] * 51).status_code == 400


def test_photo_above_the_pixel_limit_is_rejected(api):
    expected_reason = "larger than the limit of 64 megapixels"
    PIL.Image.new("1", (9000, 9000)).save(buffer := io.BytesIO(), "PNG")
    response = api.post("identify", files={"photo": buffer.getvalue()})
    assert (response.status_code, response.json()) == (422, {"detail": expected_reason})
    files = {"photos": ("oversized.png", buffer.getvalue())}
    result = api.request_json("people", "POST", data={"name": "A"}, files=files)
    assert result["refused"] == [{"source": "oversized.png", "reason": expected_reason, "can_force": False}]


def test_token_renewal_revokes_the_old_token_and_closes_its_streams(module_cli, service):
    with ApiClient(module_cli, service, "viewer") as old_client, old_client.collect_sse() as collector:
        assert module_cli("token", "--viewer").stdout.strip() == old_client.token
        assert collector.is_alive()
        link = module_cli("token", "--viewer", "--renew", "--link").stdout.strip()
        wait_until(lambda: not collector.is_alive())
        assert old_client.get("people").status_code == 401
    with ApiClient(module_cli, service, "viewer") as new_client:
        assert new_client.request_json("people")["total"]
    assert link.endswith(f"/#token={new_client.token}")
    token_paths = (module_cli.state_directory / "tokens").iterdir()
    assert {stat.S_IMODE(path.stat().st_mode) for path in token_paths} == {0o600}
    assert old_client.token not in service.read_log()


def test_inference_runs_in_a_low_priority_child_that_restarts_after_a_crash(api, service):
    def identify_names():
        files = {"photo": encode_sample_photo(ENROLLED_SUBJECTS["Ada"])}
        return [event["person"]["name"] for event in api.request_json("identify", "POST", files=files)]

    assert identify_names() == ["Ada"]
    (gateway_process,) = service.list_children("gateway")
    (upload_process,) = gateway_process.children()
    assert upload_process.nice() == 19
    assert is_vision_library_loaded(upload_process)
    assert not is_vision_library_loaded(gateway_process)
    upload_process.send_signal(signal.SIGKILL)
    wait_until(lambda: not gateway_process.children())
    assert identify_names() == ["Ada"]


def test_importing_the_gateway_loads_no_vision_or_output_library():
    script = "import sys, facestream.gateway.server; print(*sys.modules)"
    module_names = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "facestream.gateway.outputs.manager" in module_names
    assert not module_names & {"av", "cv2", "httpx2", "numpy", "openvino", "paho", "standardwebhooks"}


@pytest.mark.parametrize(
    "query", ["after=-1", f"after={10**30}", "preview=a/b", "preview=a&" * 65, "stats=x"]
)
def test_invalid_event_stream_parameter_is_rejected(api, query):
    assert fetch_status_code(api, "GET", f"events?{query}") == 422
