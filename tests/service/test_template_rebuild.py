"""The hub rebuilds missing templates in a child process, and loads no inference library itself."""

import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.faces import IMPOSTOR_SUBJECT, create_people_directory
from tests.support.system import TIMEOUT_S, wait_until

INFERENCE_LIBRARIES = {"openvino", "cv2"}


@pytest.fixture
def cli_without_templates(enrolled_cli):
    """A `CommandRunner` whose gallery has portraits but no templates, as after a change of model."""
    with closing(sqlite3.connect(enrolled_cli.state_directory / "gallery.db")) as connection, connection:
        assert connection.execute("DELETE FROM coordinates").rowcount == 9
    return enrolled_cli


def list_mapped_inference_libraries(process):
    memory_maps = Path(f"/proc/{process.pid}/maps").read_text()
    return {name for name in INFERENCE_LIBRARIES if f"/{name}/" in memory_maps}


def test_hub_maps_neither_openvino_nor_opencv_after_rebuilds(cli_without_templates, looping_camera):
    cli = cli_without_templates
    cli.write_config(cameras={"door": looping_camera})
    collector, service = cli.collect_events(), cli.start_service()
    collector.wait_for_events("identified", name="Ada")

    # An enrollment under another model triggers a second rebuild, while the hub is running.
    people_directory = create_people_directory(cli.directory / "people", {"Eve": IMPOSTOR_SUBJECT})
    cli("enroll", "--profile", "classic", people_directory)
    collector.wait_for_events("stats", people=4)

    (hub,), (worker,) = service.list_children("hub"), service.list_children("worker")
    assert list_mapped_inference_libraries(worker) == INFERENCE_LIBRARIES
    assert list_mapped_inference_libraries(hub) == set()
    assert hub.children() == []


def test_rebuild_failure_is_logged_with_its_cause(cli_without_templates):
    cli_without_templates.write_config(device="npu.7")
    hub = cli_without_templates.start_process("hub")
    hub.wait_for_log("the template rebuild process failed: device: OpenVINO finds no NPU.7")
    assert hub.send_interrupt() == 0
    assert "Traceback" not in hub.read_log()


def start_hub_with_blocked_rebuild(cli):
    """Return a hub whose rebuild process blocks in `import cv2`, and the path of the blocking module."""
    marker_path, module_path = cli.directory / "blocked", cli.directory / "modules/cv2.py"
    module_path.parent.mkdir()
    module_path.write_text(f"import threading\nopen({str(marker_path)!r}, 'w')\nthreading.Event().wait()\n")
    cli.environment["PYTHONPATH"] = str(module_path.parent)
    hub = cli.start_process("hub")
    wait_until(marker_path.exists, hub.read_log)
    return hub, module_path


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
def test_rebuild_process_exits_with_hub(cli_without_templates, stop_signal):
    hub, _ = start_hub_with_blocked_rebuild(cli_without_templates)
    assert len(hub.list_children()) == 1
    hub.send_signal(stop_signal)
    assert hub.wait(TIMEOUT_S) == (0 if stop_signal == signal.SIGTERM else -signal.SIGKILL)
    wait_until(lambda: not hub.list_running_children(), hub.list_running_children)


def test_killed_rebuild_is_logged_and_retried(cli_without_templates):
    collector = cli_without_templates.collect_events()
    hub, blocking_module_path = start_hub_with_blocked_rebuild(cli_without_templates)
    blocking_module_path.unlink()
    (rebuild_process,) = hub.list_children()
    rebuild_process.kill()
    hub.wait_for_log("the template rebuild process failed: signal 9")
    collector.wait_for_events("stats", people=3)
