"""Cameras that are added through the API of a running service, in a network namespace of its own."""

import asyncio
import base64
import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import PIL.Image
import psutil
import pytest

from facestream.application import cameras
from facestream.core.errors import InputError
from facestream.gateway.camera_probes import MAX_CONCURRENT_PROBE_COUNT, run_probe
from facestream.media.onvif.types import OnvifLogin
from facestream.service.diagnostics.probe_messages import ChannelRequest
from facestream.settings.models import Settings
from facestream.storage.known_cameras import KnownCameraStore
from tests.gateway.clients import ApiClient
from tests.support.cameras import decode_clip, serve_http, serve_http_camera
from tests.support.network import VirtualNetwork
from tests.support.system import wait_until

PASSWORD = "hunter2"


@pytest.fixture(scope="module", autouse=True)
def _enter_namespace():
    with VirtualNetwork() as network, network.enter_host(network.add_host()[0]):
        yield


@pytest.fixture(scope="module")
def frames(clip):
    return decode_clip(clip)


@pytest.fixture(scope="module")
def camera_url(frames):
    with serve_http_camera(frames, f"viewer:{PASSWORD}") as port:
        yield f"http://viewer:{PASSWORD}@127.0.0.1:{port}/video?token={PASSWORD}"


@pytest.fixture(scope="module")
def service_settings(camera_url):
    return {"cameras": {"yard": {"source": camera_url, "rotate": 270, "fps": 1}}}


def save_camera(api, name, revision=0, **values):
    return api.request_json(f"camera-settings/{name}", "PUT", params={"revision": revision}, json=values)


def wait_for_stats(api, name, condition):
    def is_met():
        response = api.get("cameras")
        return response.is_success and condition(response.json().get(name))

    wait_until(is_met, lambda: api.get("cameras").text)


def is_online(stats):
    return stats and stats["online"]


def measure_aspect_ratio(jpeg):
    width, height = PIL.Image.open(io.BytesIO(jpeg)).size
    return pytest.approx(width / height, rel=0.01)


def test_camera_is_added_edited_and_removed_without_a_restart(api, service, module_cli, camera_url, frames):
    height, width = frames[0].shape[:2]
    with api.collect_sse(hints=True) as collector:
        camera = save_camera(api, "door", source=camera_url, liveness=False)
        wait_until(lambda: collector.list_payloads("cameras"))
    api.wait_for_event(camera="door", type="identified")
    assert "door" in api.request_json("rules")["cameras"]
    assert measure_aspect_ratio(api.get("cameras/door/still").content) == width / height

    edited = save_camera(api, "door", camera["revision"], **camera["settings"] | {"rotate": 90})
    assert measure_aspect_ratio(api.get("cameras/door/still").content) == height / width
    stale_edit = api.put(
        "camera-settings/door", params={"revision": camera["revision"]}, json=camera["settings"]
    )
    assert stale_edit.status_code == 409
    edited = save_camera(api, "door", edited["revision"], **edited["settings"], password="wrong")
    wait_for_stats(api, "door", lambda stats: "401" in stats["reason"])
    assert "401" in api.get("cameras/door/still").json()["detail"]

    outputs = [api.get(path).text for path in ("camera-settings", "cameras", "health", "history")]
    outputs += [service.read_log(), json.dumps(camera), service.fetch_path("/metrics")[1]]
    assert not any(PASSWORD in output for output in outputs)
    api.request_json("camera-settings/door", "DELETE", params={"revision": edited["revision"]})
    wait_for_stats(api, "door", lambda stats: stats is None)
    assert 'camera="door"' not in service.fetch_path("/metrics")[1]
    wait_until(lambda: module_cli("cameras", "list").stdout == "yard\n")


def test_yaml_camera_is_read_only_and_gives_an_upright_still(api, frames):
    (camera,) = [item for item in api.request_json("camera-settings")["cameras"] if item["name"] == "yard"]
    assert (camera["origin"], camera["has_login"], camera["settings"]["rotate"]) == ("yaml", True, 270)
    assert api.put("camera-settings/yard", json=camera["settings"]).status_code == 409
    assert api.delete("camera-settings/yard").status_code == 409
    height, width = frames[0].shape[:2]
    assert measure_aspect_ratio(api.get("cameras/yard/still").content) == height / width
    assert api.get("cameras/absent/still").status_code == 404


def test_viewer_sees_no_address_and_opens_no_connection(module_cli, service, camera_url):
    with ApiClient(module_cli, service, "viewer") as viewer:
        response = viewer.get("camera-settings")
        assert "yard" in response.text
        assert "127.0.0.1" not in response.text
        responses = [
            viewer.put("camera-settings/new", json={"source": camera_url}),
            viewer.delete("camera-settings/yard"),
            viewer.get("cameras/yard/still"),
            viewer.post("cameras/yard/test", json={"settings": None}),
            viewer.post("onvif/discovery", json={"timeout_s": 1}),
            viewer.post("onvif/streams", json={"address": "127.0.0.1"}),
        ]
    assert {response.status_code for response in responses} == {403}


def test_unsaved_camera_is_tested_through_the_guard(api, camera_url):
    for source in ("/etc/passwd", "http://169.254.169.254/"):
        assert api.post("cameras/new/test", json={"settings": {"source": source}}).status_code == 422
    result = api.request_json("cameras/new/test", "POST", json={"settings": {"source": camera_url}})
    assert (result["checks"][0]["level"], result["checks"][0]["message"][:7]) == ("ok", "mjpeg, ")
    assert PIL.Image.open(io.BytesIO(base64.b64decode(result["jpeg"]))).format == "JPEG"
    assert "new" not in api.get("camera-settings").text


def test_probes_are_limited_and_a_crash_is_reported(api, service):
    def list_probe_processes():
        with suppress(psutil.NoSuchProcess):
            module_name = "facestream.service.diagnostics.probe_process"
            return [child for child in service.list_children() if module_name in child.cmdline()]
        return []

    with socket.create_server(("127.0.0.1", 0)) as silent_server, ThreadPoolExecutor() as executor:
        body = {"address": f"127.0.0.1:{silent_server.getsockname()[1]}"}
        futures, processes = [], set()
        for _ in range(MAX_CONCURRENT_PROBE_COUNT):
            futures.append(executor.submit(api.post, "onvif/streams", json=body))
            (process,) = wait_until(lambda: set(list_probe_processes()) - processes)
            process.suspend()
            processes.add(process)
        assert api.post("onvif/streams", json=body).status_code == 429
        assert api.get("health").is_success
        for process in processes:
            process.kill()
        assert all("failed (signal 9)" in future.result().json()["detail"] for future in futures)
    assert "Connection refused" in api.post("onvif/streams", json=body).json()["detail"]


def test_probe_of_an_endless_response_times_out():
    """The device sends often enough that no read times out."""

    def send_endless_body(request):
        request.send_headers(200, {"Content-Length": 1 << 20})
        while not request.server.stop_event.wait(0.1):
            request.wfile.write(b" ")

    # Playwright may be running an event loop on this thread.
    with serve_http(send_endless_body) as port, ThreadPoolExecutor() as executor:
        probe = run_probe(ChannelRequest(OnvifLogin(f"127.0.0.1:{port}")), timeout_s=2)
        with pytest.raises(InputError, match="no result within 2 s"):
            executor.submit(asyncio.run, probe).result()


def test_one_of_two_capture_processes_runs_a_stored_camera(cli):
    request_paths = []

    def refuse_login(request):
        request_paths.append(request.path)
        request.send_headers(403, {"Content-Length": 0})

    def wait_for_owner(name, previous_owner=None):
        def get_new_owner():
            owner = KnownCameraStore(cli.state_directory).read_cameras().get(name)
            return owner != previous_owner and owner

        return wait_until(get_new_owner)

    settings, port = Settings(state=cli.state_directory), cli.enter_context(serve_http(refuse_login))
    cameras.save_camera(settings, "door", {"source": f"http://127.0.0.1:{port}/door"}, 0)
    cli.write_config(profile="classic")
    cli.start_process("hub")
    captures = {}
    for name, device in (("first", "/dev/video77"), ("second", "/dev/video78")):
        (path := cli.directory / f"{name}.yaml").write_text(
            f"{{profile: classic, cameras: {{{name}: {device}}}}}"
        )
        captures[name] = cli.start_process("capture", "--config", path)
        wait_for_owner(name)
    assert wait_for_owner("door") == wait_for_owner("first")

    # A refused login is not repeated for minutes, so each request is one start of a camera.
    gate = cameras.save_camera(settings, "gate", {"source": f"http://127.0.0.1:{port}/gate"}, 0)
    wait_until(lambda: {"/door", "/gate"} <= set(request_paths))
    assert sorted(request_paths) == ["/door", "/gate"]
    # Saving a camera unchanged retries it, as is needed after its user was corrected on the device.
    cameras.save_camera(settings, "gate", {"source": f"http://127.0.0.1:{port}/gate"}, gate.revision)
    wait_until(lambda: len(request_paths) > 2)
    assert sorted(request_paths) == ["/door", "/gate", "/gate"]
    captures["first"].kill_process_tree()
    assert wait_for_owner("door", wait_for_owner("first")) == wait_for_owner("second")
    assert "FAIL  camera gate: Server returned 403" in cli("doctor", expected_exit_code=1).stdout
