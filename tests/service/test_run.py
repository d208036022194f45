"""`facestream run`, end to end."""

import socket
import stat
import subprocess
import tempfile
import uuid
from pathlib import Path

import psutil
import pytest

from tests.service.assertions import assert_consecutive_seqs
from tests.support.command import CommandRunner
from tests.support.events import list_names
from tests.support.system import find_free_port, read_directory_bytes, require_program, wait_until


@pytest.fixture(scope="module")
def idle_service():
    """The `CommandRunner` and the process of a service with no cameras, started on a new state directory."""
    with tempfile.TemporaryDirectory(prefix="fs-") as name, CommandRunner(Path(name)) as cli:
        yield cli, cli.start_service()


def test_rtsp_stream_produces_events_and_metrics(enrolled_cli, rtsp_server, clip):
    publisher = rtsp_server.publish_clip(clip, paused=True, loop=False)
    collector = enrolled_cli.collect_events()
    service = enrolled_cli.start_service("--camera", rtsp_server.get_url(), "--workers", 2)
    watch_process = enrolled_cli.start_process("watch", "--after", 0)
    collector.wait_for_events("camera", status="online")
    publisher.stdin.write(b"start\n")

    left_events = collector.wait_for_events("left", 3)
    assert (
        list_names(left_events) == list_names(enrolled_cli.identify_files(clip)) == ["Ada", "unknown", "Ben"]
    )
    for visit_id in (event["track"] for event in left_events):
        event_types = [event["type"] for event in collector.events if event.get("track") == visit_id]
        assert event_types == ["appeared", "identified", "left"]
        assert uuid.UUID(visit_id).version == 7
    assert_consecutive_seqs([event for event in collector.events if "seq" in event])
    assert set(collector.topics) == {"stats/"} | {
        f"{event_type}/camera1/" for event_type in ("camera", "appeared", "identified", "left", "tracks")
    }
    assert collector.filter_events("stats")[-1]["workers"] == 2
    wait_until(lambda: watch_process.read_stdout().count("known  Ben") == 2, watch_process.read_stdout)

    status_code, metrics = service.fetch_path("/metrics")
    assert status_code == 200
    subprocess.run([require_program("promtool"), "check", "metrics"], input=metrics, text=True, check=True)
    assert 'facestream_verdicts_total{camera="camera1",status="known"} 2.0' in metrics
    for identifier in ("Ada", left_events[0]["track"], left_events[0]["person"]["id"]):
        assert identifier not in metrics

    assert len(service.list_children()) == 5
    assert service.send_interrupt() == watch_process.send_interrupt() == 0
    assert service.list_running_children() == []
    assert "Traceback" not in service.read_log() + watch_process.read_log()


def test_service_keeps_running_after_file_ends(enrolled_cli, clip):
    endpoint = f"tcp://127.0.0.1:{find_free_port()}"
    collector = enrolled_cli.collect_events(endpoint)
    service = enrolled_cli.start_service("--camera", clip, "--events", endpoint)
    assert list_names(collector.wait_for_events("left", 3)) == ["Ada", "unknown", "Ben"]
    assert collector.wait_for_events("camera", status="offline")[0]["reason"] == "the file has ended"
    assert service.fetch_path("/readyz") == service.fetch_path("/healthz") == (200, "ok\n")


@pytest.mark.parametrize(("option", "scheme"), [("--http", ""), ("--events", "tcp://")])
def test_port_in_use_is_reported_in_one_line(cli, option, scheme):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"{scheme}127.0.0.1:{server.getsockname()[1]}"
        stderr = cli("run", option, address, expected_exit_code=2).stderr
    assert stderr.count("\n") == 1
    assert f"{address} ({option[2:]}): Address already in use" in stderr


def test_missing_video_file_is_reported_in_one_line(cli):
    video_path = cli.directory / "missing.mp4"
    stderr = cli("run", "--camera", video_path, expected_exit_code=2).stderr
    assert stderr == f"error: camera camera1: {video_path}: no such file or directory\n"


def test_camera_password_is_absent_from_output_state_and_arguments(cli, rtsp_server, clip):
    def build_url(password, port):
        return f"rtsp://admin:{password}@127.0.0.1:{port}/door"

    rtsp_server.start("admin", "right-s3cret")
    rtsp_server.publish_clip(clip)
    cameras = {
        "authorized": build_url("right-s3cret", rtsp_server.port),
        "unauthorized": build_url("wrong-s3cret", rtsp_server.port),
    }
    cli.write_config(cameras=cameras)
    collector = cli.collect_events()
    service = cli.start_service("--camera", build_url("s3cret", find_free_port()))
    events_by_camera = {event["camera"]: event for event in collector.wait_for_events("camera", 3)}
    assert events_by_camera["authorized"]["status"] == "online"
    assert "401" in events_by_camera["unauthorized"]["reason"]
    assert events_by_camera["camera1"]["reason"] == "Connection refused"
    state_bytes = read_directory_bytes(cli.state_directory)
    assert b"unauthorized" in state_bytes
    command_lines = [process.cmdline() for process in (psutil.Process(service.pid), *service.list_children())]
    metrics = service.fetch_path("/metrics")
    assert "s3cret" not in f"{collector.events} {service.read_log()} {metrics} {state_bytes} {command_lines}"


def test_state_directory_and_sockets_have_private_modes(idle_service):
    cli, _ = idle_service
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in cli.state_directory.rglob("*")}
    assert stat.S_IMODE(cli.state_directory.stat().st_mode) == 0o700
    assert (modes["gallery.db"], modes["history.db"], modes["hub.sock"]) == (0o600,) * 3
    assert modes["events.sock"] == 0o660


def test_second_service_on_same_state_directory_is_refused(idle_service):
    cli, service = idle_service
    assert "already running" in cli("run", expected_exit_code=2).stderr
    wait_until(lambda: service.fetch_path("/readyz")[0] == 200)
