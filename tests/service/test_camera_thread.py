"""`CameraThread`'s progress while it backs off, and its sleep across the loops of a file."""

import time
from types import SimpleNamespace

from facestream.service.capture import process
from facestream.service.capture.camera import CameraThread
from facestream.service.capture.scheduler import Scheduler
from facestream.settings.cameras import Camera
from tests.support.cameras import encode_clip, serve_http
from tests.support.idle_scenes import generate_room_frames
from tests.support.system import TIMEOUT_S, wait_until


def test_login_backoff_is_not_a_hang_and_ends_on_removal(profile, monkeypatch):
    manager = process.CaptureManager(profile, None)
    with serve_http(lambda request: request.send_headers(401, {})) as port:
        manager.set_cameras({"door": Camera(source=f"http://127.0.0.1:{port}/video")})
        thread = manager._threads["door"]
        wait_until(lambda: "401" in thread.status.reason)
    later_time = time.monotonic() + 2 * process.THREAD_HANG_TIMEOUT_S
    monkeypatch.setattr(process, "time", SimpleNamespace(monotonic=lambda: later_time))
    assert not manager.has_hung_thread
    manager.set_cameras({})
    thread.join(TIMEOUT_S)
    assert not thread.is_alive()


def test_sleeping_camera_wakes_on_packets_from_a_previous_loop_of_its_file(profile, tmp_path):
    clip_path, outputs = encode_clip(tmp_path / "room.ts", generate_room_frames(2)), []
    thread = CameraThread(
        "door", Camera(source=str(clip_path), loop=True), profile, Scheduler(), outputs.append
    )
    thread.start()
    try:
        wait_until(lambda: thread._main.gate.is_asleep)
        encode_clip(tmp_path / "visit.ts", generate_room_frames(2, (0, 2))).replace(clip_path)
        wait_until(lambda: any(report and report.observations for report in outputs))
    finally:
        thread.request_stop()
        thread.join(TIMEOUT_S)
    assert outputs.count(None) == 1  # The only change of status is to online.
    assert thread.reporter.counts["corrupt_packets"] == 0
