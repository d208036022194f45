"""Reading a few seconds of a camera's substream, to check that it can wake the camera."""

import math
import time
from dataclasses import dataclass

from facestream.core.arrays import ImageArray
from facestream.core.errors import InputError
from facestream.media.video_reader import VideoReader
from facestream.pipeline.decode_gate import DEFAULT_GATE_PARAMETERS
from facestream.service.capture.substream import describe_view_problem
from facestream.service.diagnostics.camera_test import compute_background, read_test_packets
from facestream.settings.cameras import Camera
from facestream.vision.detection.view_matching import match_view

MAX_DURATION_S = 3.0
BACKGROUND_FRAME_INTERVAL = 3


@dataclass(frozen=True)
class SubstreamTestResult:
    codec_name: str
    size_wh: tuple[int, int]
    frame_rate: float
    cpu_load: float
    """CPU seconds per second of video."""
    problem: str
    """Why the substream cannot wake the camera, if it cannot."""


def run_substream_test(
    camera: Camera, main_background: ImageArray | None, duration_s: float
) -> SubstreamTestResult:
    """Decode the substream of `camera`. Its view is compared with `main_background`, if that is given."""
    duration_s, frames = min(duration_s, MAX_DURATION_S), []
    frame_count, video_duration_s = 0, 0.0
    with VideoReader(camera.list_streams()[1]) as reader:
        start_cpu_time = time.thread_time()
        for frame_count, frame in enumerate(reader.decode_frames(read_test_packets(reader, duration_s)), 1):
            if frame_count % BACKGROUND_FRAME_INTERVAL == 1:
                frames.append(frame)
            if (video_duration_s := frame.timestamp - frames[0].timestamp) >= duration_s:
                break
        cpu_duration_s = time.thread_time() - start_cpu_time
    if frame_count < 2:
        raise InputError(f"decodable video frames: {frame_count}, expected at least 2")
    frame_rate, problem = (frame_count - 1) / video_duration_s, ""
    min_frame_rate = math.ceil(1 / DEFAULT_GATE_PARAMETERS.compute_gap(camera.fps))
    if round(frame_rate) < min_frame_rate:
        problem = f"it needs at least {min_frame_rate} frames/s"
    elif main_background is not None:
        problem = describe_view_problem(match_view(main_background, compute_background(frames)), camera)
    return SubstreamTestResult(
        reader.codec_name, frames[0].image.size_wh, frame_rate, cpu_duration_s / video_duration_s, problem
    )
