"""A camera with two RTSP streams, in a running service and in `doctor`."""

import re

import pytest

from tests.support.cameras import encode_clip
from tests.support.idle_scenes import generate_room_frames, shrink_frames
from tests.support.system import find_free_port, wait_until

PASSWORD = "s3cret#1"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    directory, frames = tmp_path_factory.mktemp("room"), generate_room_frames(8, (5.5, 7.5))
    return {
        "main": encode_clip(directory / "main.ts", frames),
        "substream": encode_clip(directory / "substream.ts", shrink_frames(frames)),
        "other": encode_clip(directory / "other.ts", shrink_frames(generate_room_frames(2, seed=1))),
    }


def build_camera(rtsp_server, substream_path="substream"):
    return {
        "source": rtsp_server.get_url("main"),
        "substream": rtsp_server.get_url(substream_path),
        "username": "admin",
        "password": PASSWORD,
    }


def test_camera_continues_and_reports_when_either_stream_fails(enrolled_cli, rtsp_server, clips):
    rtsp_server.start("admin", PASSWORD)
    publishers = {path: rtsp_server.publish_clip(clips[path], path) for path in ("main", "substream")}
    enrolled_cli.write_config(cameras={"door": build_camera(rtsp_server)})
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()

    def wait_for_reason_and_visit(pattern):
        def match_reason():
            cameras = collector.wait_for_events("stats")[-1]["cameras"]
            return (
                "door" in cameras
                and cameras["door"]["online"]
                and re.fullmatch(pattern, cameras["door"]["reason"])
            )

        wait_until(match_reason, pattern)
        collector.wait_for_events("tracks", start_index=collector.get_next_index(), size=[640, 360])

    collector.wait_for_events("identified", name="Ada")
    publishers["substream"].kill()
    wait_for_reason_and_visit("the substream is not used: .+")
    rtsp_server.publish_clip(clips["substream"], "substream")
    wait_for_reason_and_visit("")
    publishers["main"].kill()
    wait_for_reason_and_visit("only the substream is analyzed: .+")
    service.wait_for_log("camera door: only the substream is analyzed")
    assert [event["status"] for event in collector.filter_events("camera")] == ["online"]
    rtsp_server.process.kill()
    (event,) = collector.wait_for_events("camera", status="offline")
    assert not re.search("s3cret|End of file", f"{event} {service.read_log()}")


def test_doctor_tests_the_substream(cli, rtsp_server, clips):
    rtsp_server.start("admin", PASSWORD)
    for path, clip in clips.items():
        rtsp_server.publish_clip(clip, path)
    refused_url = f"rtsp://127.0.0.1:{find_free_port()}/substream"
    cameras = {
        "door": build_camera(rtsp_server),
        "swapped": build_camera(rtsp_server, "other"),
        "refused": build_camera(rtsp_server) | {"substream": refused_url},
    }
    cli.write_config(cameras=cameras)
    report = cli("doctor", "--seconds", 1, expected_exit_code=1).stdout
    for line_pattern in [
        "ok    camera door: substream: h264, 240x180, 15.0 frames/s",
        "ok    camera door: .* of a core if occupied 10% of the time",
        "warn  camera swapped: the substream is not used: it does not show the same scene",
        "FAIL  camera refused: substream: Connection refused",
        "ok    camera refused: .* of a core while awake",
    ]:
        assert re.search(f"^{line_pattern}", report, re.M), report
    assert "s3cret" not in report
