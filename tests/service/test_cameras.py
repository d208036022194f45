"""Working and faulty cameras of every supported type, in one shared service."""

import shutil
import socket
import tempfile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import cv2
import pytest

from tests.support.cameras import decode_clip, encode_clip, serve_http_camera
from tests.support.command import CommandRunner
from tests.support.rtsp import RtspServer
from tests.support.system import find_free_port, wait_until

RTSP_PASSWORD = "p@ss#w%rd/1"
HTTP_PASSWORD = "a:b@c#d%41/e?"


@pytest.fixture(scope="module")
def deployment(enrolled_state_directory, clip, h264_clip, h265_clip):
    frames = decode_clip(clip)
    with (
        tempfile.TemporaryDirectory(prefix="fs-") as directory_name,
        RtspServer(directory := Path(directory_name)) as rtsp_server,
        serve_http_camera(frames, f"admin:{HTTP_PASSWORD}") as http_port,
        socket.create_server(("127.0.0.1", 0)) as unresponsive_server,
        CommandRunner(directory) as cli,
    ):
        shutil.copytree(enrolled_state_directory, cli.state_directory)
        # Encode first, so that the encoders do not compete with running publishers for the CPU.
        enlarged_frames = [cv2.resize(frame, (800, 450)) for frame in frames[60:]]
        resized_clip = encode_clip(directory / "resized.ts", frames[:60] + enlarged_frames)
        rotated_frames = [cv2.rotate(frame, cv2.ROTATE_90_COUNTERCLOCKWISE) for frame in frames]
        rotated_clip = encode_clip(directory / "rotated.ts", rotated_frames)
        rtsp_server.start("admin", RTSP_PASSWORD)
        rtsp_server.publish_clip(h264_clip, "h264")
        rtsp_server.publish_clip(h265_clip, "h265")
        rtsp_server.publish_clip(h264_clip, "reset", reset_timestamps=True)
        rtsp_server.publish_clip(resized_clip, "resized")
        (directory / "password").write_text(RTSP_PASSWORD + "\n")
        cli.environment["CAMERA_PASSWORD"] = RTSP_PASSWORD
        rtsp_address = f"127.0.0.1:{rtsp_server.port}"
        file_camera = {"source": str(clip), "loop": True}

        def build_rtsp_camera(path, **password_settings):
            return {"source": rtsp_server.get_url(path), "username": "admin", **password_settings}

        cameras = {
            "h264": f"rtsp://admin:{RTSP_PASSWORD}@{rtsp_address}/h264",
            "h265": f"rtsp://admin:{quote(RTSP_PASSWORD, safe='')}@{rtsp_address}/h265",
            "reset": build_rtsp_camera("reset", password_env="CAMERA_PASSWORD"),
            "resized": build_rtsp_camera("resized", password_file="password"),
            "mjpeg": f"http://admin:{HTTP_PASSWORD}@127.0.0.1:{http_port}/video",
            "snapshot": f"http://admin:{HTTP_PASSWORD}@127.0.0.1:{http_port}/snapshot",
            "rotated": {"source": str(rotated_clip), "loop": True, "rotate": 90},
            "watch region": file_camera | {"watch": [[0.5, 0, 1, 1]]},
            "ignore region": file_camera | {"ignore": [[0.5, 0, 1, 1]]},
            "distant": file_camera | {"min_face": 250, "fps": 2},
            "refused": f"rtsp://127.0.0.1:{find_free_port()}/door",
            "unresponsive": f"rtsp://127.0.0.1:{unresponsive_server.getsockname()[1]}/door",
            "unknown path": build_rtsp_camera("missing", password=RTSP_PASSWORD),
            "web page": f"http://127.0.0.1:{http_port}/page",
            "redirect": f"http://127.0.0.1:{http_port}/moved",
            "no decoder": file_camera | {"decoder": "vaapi"},
            "missing device": "/dev/video77",
        }
        cli.write_config(cameras=cameras)
        yield SimpleNamespace(collector=cli.collect_events(), service=cli.start_service(), cameras=cameras)


@pytest.mark.parametrize("camera", ["h264", "h265", "mjpeg", "snapshot", "reset", "resized", "rotated"])
def test_camera_identifies_people_and_stays_online(deployment, camera):
    for name in ("Ada", "Ben"):
        deployment.collector.wait_for_events("left", camera=camera, name=name)
    status_events = deployment.collector.filter_events("camera", camera=camera)
    assert [event["status"] for event in status_events] == ["online"]


def test_tracks_events_report_frame_size_after_resize_and_rotation(deployment):
    for size_wh in ([640, 360], [800, 450]):
        deployment.collector.wait_for_events("tracks", camera="resized", size=size_wh)
    rotated_events = deployment.collector.wait_for_events("tracks", camera="rotated")
    assert {tuple(event["size"]) for event in rotated_events} == {(640, 360)}


@pytest.mark.parametrize(
    ("camera", "min_x", "max_x"), [("watch region", 319, 640), ("ignore region", 0, 321)]
)
def test_regions_restrict_tracked_faces(deployment, camera, min_x, max_x):
    deployment.collector.wait_for_events("left", 3, camera=camera)
    tracks_events = deployment.collector.filter_events("tracks", camera=camera)
    boxes = [track["box"] for event in tracks_events for track in event["tracks"]]
    assert boxes
    assert all(min_x <= x + width / 2 <= max_x for x, _, width, _ in boxes)


def test_min_face_and_fps_settings_limit_analysis(deployment):
    service = deployment.service
    wait_until(lambda: service.get_metric('frames_total{camera="distant"}') > 150)
    analyzed_count = service.get_metric('frames_analysed_total{camera="distant"}')
    # Decoded frames are reported with each heartbeat, so their count can lag by a few frames.
    assert 0 < analyzed_count <= service.get_metric('frames_total{camera="distant"}') * 2 / 15 + 4
    assert deployment.collector.filter_events("appeared", camera="distant") == []


@pytest.mark.parametrize(
    ("camera", "expected_reason"),
    [
        ("refused", "Connection refused"),
        ("unresponsive", "no data for 5 s"),
        ("unknown path", "404"),
        ("web page", "not a video"),
        ("redirect", "redirect"),
        ("no decoder", "decoder: the FFmpeg in this PyAV was built without vaapi"),
        ("missing device", "No such file"),
    ],
)
def test_faulty_camera_emits_one_offline_event_with_reason(deployment, camera, expected_reason):
    (event,) = deployment.collector.wait_for_events("camera", camera=camera)
    assert event["status"] == "offline"
    assert expected_reason in event["reason"]


def test_output_contains_no_password_traceback_or_restart(deployment):
    for camera in deployment.cameras:
        deployment.collector.wait_for_events("camera", camera=camera)
    output = f"{deployment.collector.events} {deployment.service.read_log()}"
    for forbidden_text in ("w%rd", "w%25rd", "c#d", "Traceback", "starting another"):
        assert forbidden_text not in output
