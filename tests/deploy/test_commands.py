"""The commands and the behavior that containers rely on: `models`, `health`, and a worker's departure."""

import time

import httpx2
import pytest
import zmq

from facestream import settings_file
from facestream.core.errors import SetupError
from facestream.service.transport import protocol
from tests.service.test_peers import connect_dealer, send_heartbeat
from tests.support.model_server import link_embedder_files
from tests.support.system import TIMEOUT_S, find_free_port, is_port_listening, wait_until


def test_download_fails_where_the_service_would_use_the_fallback_embedder(cli):
    models_directory = link_embedder_files(cli.directory / "models", "sface")
    stderr = cli("models", "download", "--models", models_directory, expected_exit_code=2).stderr
    assert "cannot download yunet_n_dynamic.onnx" in stderr
    assert cli("models", "download", "--models", models_directory, "--profile", "classic").stdout == ""


def test_empty_models_directory_reports_a_file_of_the_default_embedder(cli):
    stderr = cli("run", "--models", cli.directory / "empty", expected_exit_code=2).stderr
    assert "error: cannot download yunet_n_dynamic.onnx" in stderr
    assert "`facestream models download` on a connected machine" in stderr


def test_mirror_serves_only_the_network_files_that_exist(cli):
    models_directory, port = link_embedder_files(cli.directory / "models", "sface"), find_free_port()
    (models_directory / "notes.txt").write_text("private")
    mirror = cli.start_process("models", "serve", f"127.0.0.1:{port}", "--models", models_directory)
    wait_until(lambda: is_port_listening(port), mirror.read_log)
    filename = "face_detection_yunet_2023mar.onnx"
    with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=TIMEOUT_S) as client:
        assert client.get(filename).content == (models_directory / filename).read_bytes()
        for path in ("", "notes.txt", "MiniFASNetV2.onnx", "..%2Fsite.yaml"):
            assert client.get(path).status_code == 404
    assert mirror.send_interrupt() == 0


def test_health_names_the_missing_role(cli):
    cli.write_config(profile="classic", http=f"127.0.0.1:{find_free_port()}")

    def wait_for_health_output(text):
        def has_output():
            process = cli.start_process("health")
            exit_code = process.wait(TIMEOUT_S)
            return text in process.read_stdout() + process.read_log() and [exit_code]

        return wait_until(has_output)[0]

    assert "no gateway is running" in cli("health", expected_exit_code=1).stderr
    for role, text, expected_exit_code in [
        ("gateway", "the hub does not respond", 1),
        ("hub", "no worker is connected", 1),
        ("worker", "ok\n", 0),
    ]:
        cli.start_process(role)
        assert wait_for_health_output(text) == expected_exit_code


def test_unreadable_system_file_is_an_error_for_the_system_state(tmp_path, monkeypatch):
    monkeypatch.setattr(settings_file, "SYSTEM_SETTINGS_FILE", tmp_path / "facestream.yaml")
    overrides = {"state": str(settings_file.SYSTEM_STATE_DIRECTORY)}
    assert settings_file.load_settings(None, overrides).state == settings_file.SYSTEM_STATE_DIRECTORY
    (tmp_path / "facestream.yaml").mkdir()  # Unlike a mode, this is unreadable for root too.
    with pytest.raises(SetupError, match=r"cannot read .*facestream\.yaml"):
        settings_file.load_settings(None, overrides)


def test_stopping_worker_sends_a_leave_notice(cli):
    endpoint = f"ipc://{cli.directory}/hub.sock"
    with zmq.Context() as context, context.socket(zmq.ROUTER) as socket:
        socket.linger, socket.rcvtimeo = 0, TIMEOUT_S * 1000
        socket.bind(endpoint)
        worker = cli.start_process("worker", "--profile", "classic", "--hub", endpoint)

        def receive_heartbeat():
            return protocol.decode_peer_message(socket.recv_multipart()[1])

        assert not receive_heartbeat().is_leaving
        worker.terminate()
        wait_until(lambda: receive_heartbeat().is_leaving)
        assert worker.wait(TIMEOUT_S) == 0


def test_hub_removes_a_leaving_worker_without_a_timeout(cli, profile):
    cli.start_process("hub")
    with connect_dealer(cli) as worker:
        send_heartbeat(worker, "worker", profile)
        leave_notice = protocol.Heartbeat("worker", profile.model.id, time.monotonic(), is_leaving=True)
        worker.send(protocol.encode_message(leave_notice))
        send_heartbeat(worker, "worker", profile)
        for _ in range(2):  # The hub accepts a peer again only if it has removed it.
            wait_until(lambda: protocol.decode_hub_message(worker.recv()) == protocol.JoinAccepted())
