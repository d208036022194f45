"""Cameras with nonstandard behavior or a wrong password, in one shared service with default timeouts."""

import itertools
import signal
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from facestream.media.demo_data import FRAME_RATE, compose_frame
from facestream.media.image import encode_jpeg
from tests.support.cameras import (
    ESP32_PART_TEMPLATE,
    INTRA_REFRESH_OPTIONS,
    build_multipart_part,
    encode_clip,
    serve_http,
)
from tests.support.command import CommandRunner
from tests.support.rtsp import RtspServer
from tests.support.rtsp_proxy import RtspProxy
from tests.support.system import wait_until

WORKING_CAMERAS = ["late", "udp", "intra refresh", "esp32", "snapshot"]


@pytest.fixture(scope="module")
def deployment():
    image, forbidden_requests = compose_frame([]), []
    jpeg = encode_jpeg(image, 85)

    def handle_get(request):
        if request.path == "/esp32":
            request.send_stream(itertools.repeat(build_multipart_part(jpeg, ESP32_PART_TEMPLATE)))
        elif request.path == "/snapshot":
            request.send_body(jpeg)
        else:
            forbidden_requests.append(request.path)
            request.send_headers(403, {})

    with (
        tempfile.TemporaryDirectory(prefix="fs-") as directory_name,
        RtspServer(directory := Path(directory_name)) as server,
        RtspProxy(server, first_packet_delay_s=10.5, hides_parameter_sets=True) as late_proxy,
        RtspProxy(server, tcp_setup_response=b"461 Unsupported Transport") as udp_proxy,
        RtspProxy(server) as login_proxy,
        serve_http(handle_get) as http_port,
        CommandRunner(directory) as cli,
    ):
        server.start("admin", "right", udp=True)
        server.publish_clip(encode_clip(directory / "h264.ts", [image] * 3))
        # 256 frames are one cycle of the picture order count, so the clip loops without its keyframe.
        images = [image[:128, :256].copy()] * (256 + 1)
        refresh_clip = encode_clip(directory / "refresh.ts", images, "libx265", INTRA_REFRESH_OPTIONS)
        server.publish_clip(refresh_clip, "refresh", repeat_keyframe=False)
        (password_path := directory / "password").write_text("wrong")
        login = {"username": "admin", "password": "right"}
        cameras = {
            "late": {"source": late_proxy.get_url(), **login},
            "udp": {"source": udp_proxy.get_url(), **login},
            "intra refresh": {"source": server.get_url("refresh"), **login},
            "unauthorized": {
                "source": login_proxy.get_url(),
                "username": "admin",
                "password_file": "password",
            },
        }
        cameras |= {
            name: f"http://127.0.0.1:{http_port}/{name}" for name in ("esp32", "snapshot", "forbidden")
        }
        cli.write_config(cameras=cameras)
        yield SimpleNamespace(
            collector=cli.collect_events(),
            service=cli.start_service(),
            login_proxy=login_proxy,
            forbidden_requests=forbidden_requests,
            password_path=password_path,
        )


@pytest.mark.parametrize("camera", WORKING_CAMERAS)
def test_camera_goes_online_and_stays_online(deployment, camera):
    deployment.collector.wait_for_events("camera", camera=camera)
    service, collector = deployment.service, deployment.collector

    def list_statuses():
        return [event["status"] for event in collector.filter_events("camera", camera=camera)]

    wait_until(
        lambda: (
            service.get_metric(f'frames_total{{camera="{camera}"}}') > FRAME_RATE
            or "offline" in list_statuses()
        )
    )
    assert list_statuses() == ["online"]


def test_refused_login_is_retried_only_on_reload(deployment):
    collector, service = deployment.collector, deployment.service
    # That camera's delay spans several of the ordinary retry intervals.
    collector.wait_for_events("camera", camera="late")
    events = {
        name: collector.wait_for_events("camera", camera=name)[0] for name in ("unauthorized", "forbidden")
    }
    assert sum(b"Authorization" in request for request in deployment.login_proxy.requests) == 1
    assert len(deployment.forbidden_requests) == 1
    for camera, status_code in (("unauthorized", "401"), ("forbidden", "403")):
        reason = events[camera]["reason"]
        assert status_code in reason
        assert "the next attempt is 5 min after this one, or on reload" in reason
        service.wait_for_log(f"camera {camera} is offline: {reason}")

    deployment.password_path.write_text("right")
    service.send_signal(signal.SIGHUP)
    collector.wait_for_events("camera", camera="unauthorized", status="online")
    service.wait_for_log("the next attempt is 10 min after this one")
    assert len(deployment.forbidden_requests) == 2
