"""Analyzing a few seconds of a camera's stream, to measure its format, face quality and CPU load."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from facestream.core.arrays import ImageArray
from facestream.core.errors import InputError
from facestream.events import LiveTrack
from facestream.media.annotation import draw_annotations, draw_regions
from facestream.media.frame import Frame
from facestream.media.video_reader import Packet, VideoReader
from facestream.pipeline.analyzer import FrameAnalyzer
from facestream.pipeline.messages import TrackObservation
from facestream.pipeline.recognizer import Recognizer
from facestream.service.diagnostics.geometry_search import (
    DEFAULT_GEOMETRY_SEARCH_PARAMETERS,
    GeometrySuggestion,
    suggest_geometry,
)
from facestream.service.diagnostics.visit_collector import VisitCollector
from facestream.settings.cameras import Camera
from facestream.vision.profile import Profile

# A live camera may take this long to send its first keyframe, before which nothing can be decoded.
KEYFRAME_TIMEOUT_S = 10.0
BACKGROUND_SIZE_WH = (288, 162)


@dataclass(frozen=True)
class CameraTestResult:
    codec_name: str
    frame_rate: float
    face_widths_px: list[int]
    """One value per observation of a face."""
    quality_counts: Counter[str]
    """The input of the quality report."""
    cpu_load: float
    """CPU seconds per second of video, including recognition."""
    snapshot: ImageArray
    """The frame with the most faces, annotated with their boxes."""
    geometry_suggestion: GeometrySuggestion | None
    background: ImageArray
    """The result of `compute_background`."""


def run_camera_test(
    camera: Camera, profile: Profile, recognizer: Recognizer, duration_s: float
) -> CameraTestResult:
    """Process `duration_s` of video on this thread. Raise `InputError` if under two frames are decoded."""
    analyzer = FrameAnalyzer("test", camera, profile)
    analyzer.warm_up()
    visit_collector = VisitCollector(profile, recognizer)
    face_widths_px: list[int] = []
    snapshot_frame: Frame | None = None
    snapshot_observations: tuple[TrackObservation, ...] = ()
    search_frames: list[Frame] = []
    search_interval_s = duration_s / DEFAULT_GEOMETRY_SEARCH_PARAMETERS.frame_count
    frame_count, first_timestamp, video_duration_s = 0, 0.0, 0.0
    with VideoReader(camera) as reader:
        codec_name = reader.codec_name
        start_cpu_time = time.thread_time()
        for frame_count, frame in enumerate(reader.decode_frames(read_test_packets(reader, duration_s)), 1):
            if frame_count == 1:
                first_timestamp = frame.timestamp
            if frame.timestamp - first_timestamp >= len(search_frames) * search_interval_s:
                search_frames.append(frame)
            if analyzer.is_frame_due(frame):
                report = analyzer.analyze_frame(frame, frame.timestamp)
                visit_collector.process_report(report, analyzer.apply_sampling_update)
                face_widths_px += (observation.box[2] for observation in report.observations)
                if snapshot_frame is None or len(report.observations) > len(snapshot_observations):
                    snapshot_frame, snapshot_observations = frame, report.observations
            if (video_duration_s := frame.timestamp - first_timestamp) >= duration_s:
                break
        cpu_duration_s = time.thread_time() - start_cpu_time
    if snapshot_frame is None or frame_count < 2:
        raise InputError(f"decodable video frames: {frame_count}, expected at least 2")
    snapshot_tracks = [LiveTrack("", observation.box, None, None) for observation in snapshot_observations]
    return CameraTestResult(
        codec_name=codec_name,
        frame_rate=(frame_count - 1) / video_duration_s,
        face_widths_px=face_widths_px,
        quality_counts=visit_collector.count_visits(),
        cpu_load=cpu_duration_s / video_duration_s,
        snapshot=draw_regions(draw_annotations(snapshot_frame.image, snapshot_tracks), camera),
        geometry_suggestion=suggest_geometry(search_frames, profile.detector),
        background=compute_background(search_frames),
    )


def compute_background(frames: list[Frame]) -> ImageArray:
    """Return the median luma of `frames` at a low resolution, which omits people who walk past."""
    images = [frame.image.resize_to_grayscale(BACKGROUND_SIZE_WH) for frame in frames]
    return np.asarray(np.median(images, axis=0), np.uint8)


def read_test_packets(reader: VideoReader, duration_s: float) -> Iterator[tuple[Packet, float]]:
    """Yield (packet, arrival time), until a live source has had time to deliver `duration_s` of video."""
    deadline = time.monotonic() + KEYFRAME_TIMEOUT_S + duration_s if reader.is_live else math.inf
    for packet in reader.read_packets():
        yield packet, time.monotonic()
        if time.monotonic() > deadline:
            return
