"""The running service under configuration reloads, a full disk, wall clock steps and CPU overload."""

import os
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import cv2
import pytest

from tests.service.assertions import assert_consecutive_seqs, assert_tracks_balanced, have_all_tracks_ended
from tests.support.cameras import decode_clip, encode_clip
from tests.support.fake_clock import FakeClock
from tests.support.system import find_free_port, require_root, wait_until
from tests.support.visits import store_visits


def test_reload_restarts_only_changed_cameras(enrolled_cli, rtsp_server, clip, looping_camera):
    rtsp_server.publish_clip(clip)
    rtsp_url = rtsp_server.get_url()
    enrolled_cli.write_config(
        cameras={"kept": rtsp_url, "changed": looping_camera, "removed": looping_camera}
    )
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()
    collector.wait_for_events("camera", 3, status="online")
    initial_children = service.list_children()
    assert len(initial_children) == 4

    enrolled_cli.config_path.write_text("cameras:\n  kept: {fps: 0}\n")
    service.send_signal(signal.SIGHUP)
    service.wait_for_log(
        "not reloaded, so the previous configuration stays in effect: cameras.kept.fps: 0 is too low"
    )
    collector.wait_for_events("identified", start_index=collector.get_next_index(), camera="removed")
    collector.wait_for_events("appeared", camera="changed")

    cameras = {"kept": rtsp_url, "changed": looping_camera | {"rotate": 90}, "added": looping_camera}
    enrolled_cli.write_config(cameras=cameras, workers=2, events=f"tcp://127.0.0.1:{find_free_port()}")
    service.send_signal(signal.SIGHUP)
    collector.wait_for_events("camera", camera="removed", reason="removed from the configuration")
    collector.wait_for_events("identified", camera="added", status="known")
    collector.wait_for_events("stats", workers=2)
    wait_until(lambda: set(collector.filter_events("stats")[-1]["cameras"]) == set(cameras))
    wait_until(lambda: have_all_tracks_ended(collector, "changed"))
    assert "a change of events takes effect at the next restart" in service.read_log()
    assert set(initial_children) < set(service.list_children())
    _, metrics = service.fetch_path("/metrics")
    assert 'camera="kept"' in metrics
    assert 'camera="removed"' not in metrics
    assert len(collector.filter_events("camera", camera="kept")) == 1
    assert rtsp_server.count_reader_connections("door") == 1
    assert service.send_interrupt() == 0
    assert_tracks_balanced(enrolled_cli.read_history())


@pytest.fixture
def small_disk(enrolled_cli):
    """Mount an 8 MB tmpfs as the state directory in a mount namespace, and yield its path from outside."""
    require_root()
    state_directory = enrolled_cli.state_directory
    original_directory = state_directory.rename(enrolled_cli.directory / "original")
    state_directory.mkdir()
    script = f"mount -t tmpfs -o size=8m tmpfs {state_directory}; echo; exec cat"
    command = ["unshare", "--mount", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as namespace_process:
        namespace_process.stdout.readline()
        mount_path = Path(f"/proc/{namespace_process.pid}/root{state_directory}")
        subprocess.run(["cp", "-aT", original_directory, mount_path], check=True)
        enrolled_cli.command_prefix = ["nsenter", f"--mount=/proc/{namespace_process.pid}/ns/mnt"]
        yield mount_path


def fill_disk(mount_path, free_bytes=0):
    filler_path = mount_path / "filler"
    with suppress(OSError), filler_path.open("ab", buffering=0) as filler_file:
        while filler_file.write(bytes(4096)):
            pass
    os.truncate(filler_path, filler_path.stat().st_size - free_bytes)


def test_full_disk_is_reported_and_recognition_continues(enrolled_cli, small_disk, looping_camera):
    enrolled_cli.write_config(cameras={"door": looping_camera}, runtime="run")
    collector = enrolled_cli.collect_events(f"ipc://{enrolled_cli.directory}/run/events.sock")
    service = enrolled_cli.start_service()
    collector.wait_for_events("identified")
    fill_disk(small_disk)
    collector.wait_for_events("identified", status="known", seq=None)
    collector.wait_for_events("stats", history_error="database or disk is full")
    assert service.get_metric("history_writable") == 0
    assert service.get_metric('drops_total{reason="not_stored"}') > 0
    assert service.read_log().count("cannot store events") == 1

    # The service also starts on a full disk, as after a reboot.
    assert service.send_interrupt() == 0
    fill_disk(small_disk)
    start_index, service = collector.get_next_index(), enrolled_cli.start_service()
    collector.wait_for_events("identified", start_index=start_index, status="known")

    (small_disk / "filler").unlink()
    start_index = collector.get_next_index()
    wait_until(lambda: any(event["seq"] for event in collector.filter_events("left", start_index)))
    assert service.send_interrupt() == 0
    stored_events = enrolled_cli.read_history()
    assert_consecutive_seqs(stored_events)
    received_seqs = [event["seq"] for event in collector.events if event.get("seq")]
    assert received_seqs == sorted(set(received_seqs) & {event["seq"] for event in stored_events})


def test_retention_and_storage_work_with_low_disk_space(enrolled_cli, small_disk, looping_camera, tmp_path):
    store_visits(tmp_path, *[(None, "door", 40)] * 1000, (None, "door", 0))
    shutil.copy(tmp_path / "history.db", small_disk)
    enrolled_cli.write_config(cameras={"door": looping_camera}, runtime="run")
    assert len(enrolled_cli.read_history("--until", "31d")) == 2000
    fill_disk(small_disk, free_bytes=400 << 10)
    collector = enrolled_cli.collect_events(f"ipc://{enrolled_cli.directory}/run/events.sock")
    for role in ("hub", "worker", "capture"):
        enrolled_cli.start_process(role)
    assert all(event["seq"] for event in collector.wait_for_events("left", 4))
    wait_until(lambda: not enrolled_cli.read_history("--until", "31d"))


def test_forget_with_low_disk_space_overwrites_name_and_reports_failure(enrolled_cli, small_disk):
    def read_gallery_bytes():
        return b"".join(path.read_bytes() for path in small_disk.glob("gallery.*"))

    gallery_path = enrolled_cli.directory / "original/gallery.db"
    with closing(sqlite3.connect(gallery_path)) as connection:
        connection.execute("CREATE TABLE padding AS SELECT randomblob(2000000)")
    shutil.copy(gallery_path, small_disk)
    fill_disk(small_disk, free_bytes=1 << 20)
    assert "Zoë".encode() in read_gallery_bytes()
    stderr = enrolled_cli("people", "forget", "-y", "Zoë Ng", expected_exit_code=1).stderr
    assert "may remain on disk (database or disk is full)" in stderr
    assert "Zoë".encode() not in read_gallery_bytes()


def test_wall_clock_steps_do_not_disrupt_the_service(enrolled_cli, looping_camera):
    clock = FakeClock(enrolled_cli)
    enrolled_cli.write_config(cameras={"door": looping_camera})
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()
    collector.wait_for_events("identified", status="known")

    def get_hub_offset_days():
        hub_time = datetime.fromisoformat(collector.wait_for_events("stats")[-1]["time"]).timestamp()
        return round((hub_time - time.time()) / 86400)

    for offset_days in (400, -400, 0):
        clock.set_offset(offset_days * 86400)
        wait_until(lambda: get_hub_offset_days() == offset_days)  # noqa: B023
        collector.wait_for_events("left", start_index=collector.get_next_index(), status="known")
    assert service.send_interrupt() == 0
    stored_events = enrolled_cli.read_history()
    assert_consecutive_seqs(stored_events)
    assert_tracks_balanced(stored_events)
    assert all(event.get("latency_ms", 0) < 30_000 for event in stored_events)
    assert "starting another" not in service.read_log()
    assert len(collector.filter_events("camera", status="online")) == 1


def test_overload_sheds_and_counts_frames_while_recognition_continues(enrolled_cli, clip):
    """benchmarks/overload.py measures the event latency under overload."""
    frames = [cv2.resize(frame, (1920, 1080)) for frame in decode_clip(clip)[:60]]
    large_clip = encode_clip(enrolled_cli.directory / "large.ts", frames)
    camera = {"source": str(large_clip), "loop": True, "fps": 15, "min_face": 16}
    enrolled_cli.write_config(cameras={f"c{index}": camera for index in range(20)})
    enrolled_cli.command_prefix = ["taskset", "-c", max(os.sched_getaffinity(0))]
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()
    wait_until(lambda: service.get_metric('drops_total{reason="late_frame"}') > 100)
    collector.wait_for_events("identified", start_index=collector.get_next_index(), status="known")
    assert service.send_interrupt() == 0
    assert_tracks_balanced(enrolled_cli.read_history())
    assert "starting another" not in service.read_log()
