"""Recovery from killed and suspended cameras and processes. benchmarks/soak measures recovery times."""

import random
import signal
import sqlite3
import time
from contextlib import closing

import psutil
import pytest

from tests.service.assertions import assert_consecutive_seqs, assert_tracks_balanced, have_all_tracks_ended
from tests.support.events import list_names
from tests.support.faces import create_people_directory
from tests.support.system import wait_until


def test_camera_reconnects_after_publisher_and_server_faults(enrolled_cli, rtsp_server, h264_clip):
    publisher = rtsp_server.publish_clip(h264_clip)
    cameras = {"door": rtsp_server.get_url(), "other": {"source": str(h264_clip), "loop": True}}
    enrolled_cli.write_config(cameras=cameras)
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()
    collector.wait_for_events("identified", camera="door", status="known")

    def run_fault_cycle(inject_fault, recover):
        """Return the reason of the offline event."""
        start_index = collector.get_next_index()
        inject_fault()
        (offline_event,) = collector.wait_for_events(
            "camera", start_index=start_index, camera="door", status="offline"
        )
        wait_until(lambda: have_all_tracks_ended(collector, "door"))
        start_index = collector.get_next_index()
        recover()
        collector.wait_for_events("identified", start_index=start_index, camera="door", status="known")
        return offline_event["reason"]

    def restart_server():
        rtsp_server.start()
        rtsp_server.publish_clip(h264_clip)

    server_process = psutil.Process(rtsp_server.process.pid)
    assert run_fault_cycle(publisher.kill, lambda: rtsp_server.publish_clip(h264_clip))
    assert run_fault_cycle(server_process.suspend, server_process.resume) == "no data for 5 s"
    assert run_fault_cycle(server_process.kill, restart_server)
    assert len(collector.filter_events("camera", camera="other")) == 1
    assert "starting another" not in service.read_log()


@pytest.mark.parametrize(
    ("fault_signal", "worker_count"),
    [(signal.SIGKILL, 1), (signal.SIGSTOP, 1), (signal.SIGSTOP, 2)],
    ids=["killed", "suspended", "one of two suspended"],
)
def test_worker_failure_loses_no_visit(enrolled_cli, rtsp_server, clip, fault_signal, worker_count):
    publisher = rtsp_server.publish_clip(clip, paused=True, loop=False)
    collector = enrolled_cli.collect_events()
    service = enrolled_cli.start_service("--camera", rtsp_server.get_url(), "--workers", worker_count)
    collector.wait_for_events("camera", status="online")
    worker = service.list_children("worker")[0]
    publisher.stdin.write(b"start\n")
    collector.wait_for_events("appeared")
    worker.send_signal(fault_signal)

    assert sorted(list_names(collector.wait_for_events("left", 3))) == ["Ada", "Ben", "unknown"]
    wait_until(lambda: not worker.is_running())
    collector.wait_for_events("stats", start_index=collector.get_next_index(), workers=worker_count)
    assert_tracks_balanced(collector.events)


def test_capture_and_hub_are_restarted_and_no_child_outlives_supervisor(enrolled_cli, looping_camera):
    enrolled_cli.write_config(cameras={"door": looping_camera})
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()
    faults = [("capture", signal.SIGKILL), ("capture", signal.SIGSTOP), ("hub", signal.SIGSTOP)]
    for role, fault_signal in faults:
        collector.wait_for_events("identified", start_index=collector.get_next_index(), status="known")
        (child,) = service.list_children(role)
        child.send_signal(fault_signal)
        wait_until(lambda: not child.is_running())  # noqa: B023
    collector.wait_for_events("identified", start_index=collector.get_next_index(), status="known")
    assert collector.filter_events("camera", reason="its capture process has stopped")

    service.list_children("worker")[0].suspend()
    service.kill()
    wait_until(lambda: not service.list_running_children(), service.list_running_children)
    assert_tracks_balanced(enrolled_cli.read_history())


def test_fifty_hub_kills_lose_and_duplicate_no_event(enrolled_cli, looping_camera):
    enrolled_cli.write_config(cameras={name: dict(looping_camera) for name in ("a", "b", "c")})
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()
    watch_process, rng = enrolled_cli.start_process("watch", "--json", "--after", 0), random.Random(5)
    collector.wait_for_events("identified")
    for _ in range(50):
        start_index = collector.get_next_index()
        (hub,) = wait_until(lambda: service.list_children("hub"))
        # Kill 30% of the hubs during startup, and the others shortly after they begin to store events.
        if rng.random() < 0.7:
            collector.wait_for_events("appeared", start_index=start_index)
        time.sleep(rng.uniform(0, 0.5))
        hub.kill()
        wait_until(lambda: not hub.is_running())  # noqa: B023
    collector.wait_for_events("identified", start_index=collector.get_next_index(), status="known")
    last_seq = collector.wait_for_events("stats", start_index=collector.get_next_index())[0]["last_seq"]
    wait_until(lambda: watch_process.read_stdout().count("\n") >= last_seq, watch_process.read_log)
    assert service.send_interrupt() == watch_process.send_interrupt() == 0

    stored_events = enrolled_cli.read_history()
    received_events = [event for event in collector.events if "seq" in event]
    assert_consecutive_seqs(stored_events)
    assert len({event["seq"] for event in received_events}) == len(received_events) > 100
    assert received_events == [stored_events[event["seq"] - 1] for event in received_events]
    assert_tracks_balanced(stored_events)
    # `watch` also received the events that a new hub published before any subscriber had connected.
    history_lines = enrolled_cli("history", "--json").stdout.splitlines()
    assert len(history_lines) >= last_seq > 0
    assert watch_process.read_stdout().splitlines()[:last_seq] == history_lines[:last_seq]
    assert service.list_running_children() == []
    assert "Traceback" not in service.read_log()


def test_killed_enroll_commits_whole_people_and_can_be_resumed(cli):
    subjects_by_name = {f"p{subject}": subject for subject in range(2, 37)}
    people_directory = create_people_directory(cli.directory / "people", subjects_by_name)
    enroll_process = cli.start_process("enroll", people_directory)
    wait_until(enroll_process.read_stdout, enroll_process.read_log)
    enroll_process.list_children()
    enroll_process.kill()
    assert enroll_process.wait() == -signal.SIGKILL
    wait_until(lambda: not enroll_process.list_running_children(), enroll_process.list_running_children)

    with closing(sqlite3.connect(cli.state_directory / "gallery.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    people_before = cli.list_people()
    assert 0 < enroll_process.read_stdout().count("\n") <= len(people_before) < 35
    cli("enroll", people_directory)
    people_after = cli.list_people()
    assert len(people_after) == 35
    assert all(person in people_after for person in people_before)
