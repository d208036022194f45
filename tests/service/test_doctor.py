"""`facestream doctor`, and the health and readiness endpoints."""

import os
import re

import PIL.Image

from tests.support.system import find_free_port, is_port_listening, require_root, wait_until


def test_doctor_tests_each_camera(enrolled_cli, rtsp_server, clip, h265_clip):
    rtsp_server.publish_clip(h265_clip)
    cameras = {
        "door": rtsp_server.get_url(),
        "offline": f"rtsp://admin:s3cret@127.0.0.1:{find_free_port()}/door",
        "distant": {"source": str(clip), "min_face": 300},
    }
    enrolled_cli.write_config(cameras=cameras)
    enrolled_cli.config_path.chmod(0o644)
    snapshot_directory = enrolled_cli.directory / "snapshots"
    report = enrolled_cli("doctor", "--snapshots", snapshot_directory, expected_exit_code=1).stdout
    for line_pattern in [
        "ok    configuration: .*site.yaml, 3 cameras",
        "warn  permissions: everyone can read the passwords",
        "ok    state: .*people 3",
        "ok    hub: not running",
        "ok    models: neural-",
        "ok    camera door: hevc, 640x360, 15.0 frames/s",
        r"ok    camera door: faces \d+ to 1\d\d px wide",
        r"ok    camera door: .* can carry about [1-9]\d* such cameras",
        "FAIL  camera offline: Connection refused",
        "warn  camera distant: no face seen",
    ]:
        assert re.search(f"^{line_pattern}", report, re.M), report
    assert "s3cret" not in report
    with PIL.Image.open(snapshot_directory / "door.jpg") as snapshot:
        assert snapshot.size == (640, 360)


def test_doctor_reports_every_failed_check(enrolled_cli):
    require_root()
    os.chown(enrolled_cli.state_directory, 12345, 12345)
    (enrolled_cli.state_directory / "history.db").write_text("corrupt " * 100)
    camera = {"source": f"rtsp://127.0.0.1:{find_free_port()}/door", "password_env": "NOT_SET"}
    enrolled_cli.write_config(
        cameras={"door": camera}, hub=f"tcp://0.0.0.0:{find_free_port()}", eigenspace="missing.npz"
    )
    report = enrolled_cli("doctor", expected_exit_code=1).stdout
    failed_subjects = re.findall(r"^FAIL  (\w+)", report, re.M)
    assert failed_subjects == ["passwords", "permissions", "state", "keys", "models"]


def test_missing_inference_device_fails_run_and_doctor(cli):
    cli.write_config(device="npu.7")
    assert "device: OpenVINO finds no NPU.7" in cli("run", expected_exit_code=2).stderr
    assert "FAIL  models: device: OpenVINO finds no NPU.7" in cli("doctor", expected_exit_code=1).stdout


def test_health_requires_hub_and_readiness_requires_worker(cli):
    port = find_free_port()
    gateway = cli.start_process("gateway", "--http", f"127.0.0.1:{port}")
    gateway.url = f"http://127.0.0.1:{port}"
    wait_until(lambda: is_port_listening(port), gateway.read_log)

    def fetch_status_codes():
        return gateway.fetch_path("/healthz")[0], gateway.fetch_path("/readyz")[0]

    assert fetch_status_codes() == (503, 503)
    cli.start_process("hub")
    wait_until(lambda: fetch_status_codes() == (200, 503))
    cli.start_process("worker")
    wait_until(lambda: fetch_status_codes() == (200, 200))
    assert "ok    hub: running" in cli("doctor").stdout
