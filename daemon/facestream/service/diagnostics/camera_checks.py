"""The checks of each camera's streams, faces and CPU load."""

from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from facestream.core.arrays import ImageArray
from facestream.core.concurrency import get_cpu_count
from facestream.core.errors import FacestreamError
from facestream.core.files import ensure_private_file
from facestream.media.annotation import write_photo
from facestream.pipeline.recognizer import Recognizer
from facestream.service.diagnostics.camera_test import CameraTestResult, run_camera_test
from facestream.service.diagnostics.quality_checks import check_test_quality
from facestream.service.diagnostics.result import CheckResult
from facestream.service.diagnostics.substream_test import run_substream_test
from facestream.settings.cameras import Camera
from facestream.settings.models import Settings
from facestream.vision.profile import Profile

# The fraction of the CPUs that cameras may use. The remainder is for the hub and for peaks in the face count.
MAX_CAMERA_CPU_FRACTION = 0.7
# The share of its awake load that a camera with a substream has if it is occupied 10% of the time. It
# includes catching up, falling asleep and keyframes.
SLEEPING_LOAD_FRACTION = 0.2
# 720p. A smaller main stream costs little more than a substream.
MIN_SUBSTREAM_BENEFIT_PIXEL_COUNT = 1280 * 720


def check_cameras(
    settings: Settings,
    profile: Profile,
    recognizer: Recognizer,
    duration_s: float,
    snapshot_directory: Path | None,
    *,
    on_snapshot: Callable[[ImageArray], object] | None = None,
) -> Iterator[CheckResult]:
    total_cpu_load, max_cpu_load = 0.0, MAX_CAMERA_CPU_FRACTION * get_cpu_count()
    for name, camera in settings.cameras.items():
        subject, result = f"camera {name}", None
        try:
            result = run_camera_test(camera, profile, recognizer, duration_s)
            if on_snapshot:
                on_snapshot(result.snapshot)
            yield from _check_main_stream(subject, result)
            yield from check_test_quality(name, result, snapshot_directory)
            if snapshot_directory:
                snapshot_path = snapshot_directory / f"{name}.jpg"
                write_photo(ensure_private_file(snapshot_path), result.snapshot)
                yield CheckResult("ok", subject, f"snapshot in {snapshot_path}")
        except (FacestreamError, LookupError) as error:
            yield CheckResult("FAIL", subject, str(error))
        substream_load = yield from _check_substream(subject, camera, result, duration_s)
        if result:
            cpu_load, condition = result.cpu_load, "while awake"
            if substream_load is not None:
                cpu_load = substream_load + SLEEPING_LOAD_FRACTION * cpu_load
                condition = "if occupied 10% of the time"
            capacity = f"this machine can carry about {int(max_cpu_load / cpu_load)} such cameras"
            yield CheckResult("ok", subject, f"{cpu_load:.1%} of a core {condition}; {capacity}")
            total_cpu_load += cpu_load
    if total_cpu_load > max_cpu_load:
        advice = "set `substream`, lower `fps`, or use smaller streams"
        yield CheckResult("warn", "load", f"the cameras need {total_cpu_load:.1f} cores; {advice}")


def _check_main_stream(subject: str, result: CameraTestResult) -> Iterator[CheckResult]:
    height, width = result.snapshot.shape[:2]
    yield CheckResult("ok", subject, _describe_format(result.codec_name, (width, height), result.frame_rate))
    if suggestion := result.geometry_suggestion:
        setting_list = " and ".join(f"`{line}`" for line in suggestion.setting_lines)
        yield CheckResult(
            "warn",
            subject,
            f"set {setting_list}, which finds {suggestion.face_count} usable faces in the sampled frames "
            f"instead of {suggestion.current_face_count}",
        )


def _check_substream(
    subject: str, camera: Camera, main_result: CameraTestResult | None, duration_s: float
) -> Generator[CheckResult, None, float | None]:
    """Yield the checks, and return the substream's CPU load if it lets the camera sleep."""
    can_sleep = camera.sleep_when_idle and camera.decoder == "cpu"
    if camera.substream is None:
        is_rtsp = camera.source.get_secret_value().lower().startswith("rtsp")
        if (
            can_sleep
            and is_rtsp
            and main_result
            and main_result.snapshot[..., 0].size >= MIN_SUBSTREAM_BENEFIT_PIXEL_COUNT
        ):
            advice = "set `substream` to the camera's low-resolution stream, to save CPU time while idle"
            yield CheckResult("ok", subject, advice)
        return None
    try:
        result = run_substream_test(camera, main_result.background if main_result else None, duration_s)
    except (FacestreamError, LookupError) as error:
        yield CheckResult("FAIL", subject, f"substream: {error}")
        return None
    description = _describe_format(result.codec_name, result.size_wh, result.frame_rate)
    yield CheckResult("ok", subject, f"substream: {description}")
    if result.problem:
        yield CheckResult("warn", subject, f"the substream is not used: {result.problem}")
    return result.cpu_load if can_sleep and not result.problem else None


def _describe_format(codec_name: str, size_wh: tuple[int, int], frame_rate: float) -> str:
    return f"{codec_name}, {size_wh[0]}x{size_wh[1]}, {frame_rate:.1f} frames/s"
