"""The process in which the gateway contacts a camera. It handles one request, from stdin."""

import os
import signal
import sys

import msgspec

from facestream.core.errors import FacestreamError, InputError
from facestream.media.onvif.discovery import discover_devices
from facestream.service.diagnostics.probe_messages import (
    CameraCheck,
    ChannelRequest,
    CheckRequest,
    DiscoveryRequest,
    ProbeRequest,
    ProbeResult,
    StillRequest,
)
from facestream.settings.cameras import Camera
lazy from facestream.application.identification import load_recognizer
lazy from facestream.core.arrays import ImageArray
lazy from facestream.media.image import PlanarImage
lazy from facestream.media.onvif.streams import query_channels
lazy from facestream.media.video_reader import VideoReader
lazy from facestream.service.diagnostics.camera_checks import check_cameras
lazy from facestream.service.diagnostics.camera_test import read_test_packets
lazy from facestream.settings.models import Settings
lazy from facestream.vision.face_extraction import warm_up_embedder
lazy from facestream.vision.profile import load_profile

# The default of `doctor`.
TEST_DURATION_S = 5.0


def main(timeout_s: int) -> None:
    signal.alarm(timeout_s)  # Terminates this process even in native code, or after the gateway has exited.
    result_file = open(os.dup(1), "wb")  # noqa: PTH123, SIM115
    os.dup2(2, 1)  # A library's output must not corrupt the result.
    try:
        result = _handle_request(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=ProbeRequest))
    except FacestreamError as error:
        result = ProbeResult(error=str(error))
    except Exception as error:  # The message could contain the URL.
        result = ProbeResult(error=f"internal error ({type(error).__name__})")
    with result_file:
        result_file.write(msgspec.msgpack.encode(result))


def _handle_request(request: ProbeRequest) -> ProbeResult:
    match request:
        case StillRequest():
            return ProbeResult(jpeg=_read_still(request.camera.decode_camera()))
        case CheckRequest():
            settings = Settings.model_validate_json(request.settings_json)
            return _check_camera(settings, request.name, request.camera.decode_camera())
        case DiscoveryRequest():
            return ProbeResult(devices=discover_devices(request.timeout_s))
        case ChannelRequest():
            return ProbeResult(channels=query_channels(request.login))


def _read_still(camera: Camera) -> bytes:
    try:
        camera = camera.resolve_secret()
    except LookupError as error:
        raise InputError(error.args[0]) from None
    with VideoReader(camera) as reader:
        for frame in reader.decode_frames(read_test_packets(reader, TEST_DURATION_S)):
            return frame.image.encode_preview()
    raise InputError("no frame could be decoded")


def _check_camera(settings: Settings, name: str, camera: Camera) -> ProbeResult:
    result, profile = ProbeResult(), load_profile(settings)
    warm_up_embedder(profile)

    def store_snapshot(pixels: ImageArray) -> None:
        result.jpeg = PlanarImage((pixels,)).encode_preview()

    settings = settings.model_copy(update={"cameras": {name: camera}})
    recognizer = load_recognizer(settings, profile)
    checks = check_cameras(settings, profile, recognizer, TEST_DURATION_S, None, on_snapshot=store_snapshot)
    result.checks = [CameraCheck(check.level, check.message) for check in checks]
    return result


if __name__ == "__main__":
    main(int(sys.argv[1]))
