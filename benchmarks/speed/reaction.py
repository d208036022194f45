"""Delays until detection and identification, in video time. Live processing latency is additional."""

import itertools
from statistics import median
from unittest.mock import patch

import av
import cv2
import numpy as np

from benchmarks.speed.context import FRAME_RATE
from facestream.application.identification import FileIdentifier
from facestream.events import Identified
from facestream.media.frame import Frame
from facestream.media.video_reader import VideoReader
from facestream.pipeline.analyzer import FrameAnalyzer
from facestream.settings.cameras import AnalysisSettings
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY

# The speed at which a portrait enters from the left edge. With None, it appears at a fixed position.
ENTRY_SPEEDS_PX_PER_S = {"fast entry": 600, "slow entry": 30, "stationary": None}
PORTRAIT_HEIGHT_PX = 200
PORTRAIT_TOP_PX = 300
BACKGROUND_FRAME_COUNT = 31
DETECTION_TIMEOUT_S = 20


def measure_identification_delays(context, profile):
    """Return the seconds from each identified track's first face sample to its `identified` event."""
    first_sample_frame_indices, track_ids_by_frame_and_box = {}, {}
    analyze_frame = FrameAnalyzer.analyze_frame

    def analyze_and_record_frame(analyzer, frame, arrival_timestamp):
        report = analyze_frame(analyzer, frame, arrival_timestamp)
        for observation in report.observations:
            track_ids_by_frame_and_box[report.frame_index, observation.box] = observation.track_id
            if observation.sample:
                first_sample_frame_indices.setdefault(observation.track_id, report.frame_index)
        return report

    with (
        Gallery(context.state_directory) as gallery,
        VideoReader(context.crowded_clip_path) as reader,
        patch.object(FrameAnalyzer, "analyze_frame", analyze_and_record_frame),
    ):
        identifier = FileIdentifier.from_gallery(gallery, profile, Settings().strangers_named)
        events = [event for result in identifier.identify_video(reader, "clip") for event in result.events]
    delays_s = []
    for event in events:
        if isinstance(event, Identified) and event.person:
            track_id = track_ids_by_frame_and_box[event.frame, event.box]
            delays_s.append((event.frame - first_sample_frame_indices[track_id]) / FRAME_RATE)
    return delays_s


def compose_entry_frame(background, portrait, right_edge_px):
    """Return a YUV frame of `background` with the part of `portrait` that is right of x = 0."""
    image = background.copy()
    if visible_width_px := int(min(max(right_edge_px, 0), portrait.shape[1])):
        rows = slice(PORTRAIT_TOP_PX, PORTRAIT_TOP_PX + len(portrait))
        columns = slice(int(right_edge_px) - visible_width_px, int(right_edge_px))
        image[rows, columns] = portrait[:, -visible_width_px:]
    return av.VideoFrame.from_ndarray(image, "bgr24").reformat(format="yuv420p")


def measure_detection_delay(profile, backgrounds, portrait, speed_px_per_s, entry_frame_index):
    """Return the seconds from when `portrait` is fully visible until it is reported, or 0 if that is earlier.

    The frames before `entry_frame_index` contain only the background.
    """
    analyzer, width_px = FrameAnalyzer("door", AnalysisSettings(), profile), portrait.shape[1]
    entry_duration_s = width_px / speed_px_per_s if speed_px_per_s else 0
    for frame_index in itertools.count():
        frame = Frame(None, frame_index, frame_index / FRAME_RATE)
        if not analyzer.is_frame_due(frame):
            continue
        elapsed_s = (frame_index - entry_frame_index) / FRAME_RATE
        right_edge_px = elapsed_s * speed_px_per_s if speed_px_per_s else (elapsed_s >= 0) * 3 * width_px
        background = backgrounds[frame_index % len(backgrounds)]
        frame.av_frame = compose_entry_frame(background, portrait, right_edge_px)
        if analyzer.analyze_frame(frame, frame.timestamp).observations or elapsed_s > DETECTION_TIMEOUT_S:
            break
    return max(elapsed_s - entry_duration_s, 0)


def load_backgrounds(clip_path):
    with av.open(str(clip_path)) as container:
        frames = itertools.islice(container.decode(video=0), BACKGROUND_FRAME_COUNT)
        return [frame.to_ndarray(format="bgr24") for frame in frames]


def load_portrait(path):
    """Return the image at `path`, scaled to `PORTRAIT_HEIGHT_PX`."""
    image = cv2.imread(str(path))
    return cv2.resize(image, (PORTRAIT_HEIGHT_PX * image.shape[1] // len(image), PORTRAIT_HEIGHT_PX))


def measure_detection_and_identification_delays(context):
    profile = load_profile(Settings(models=MODELS_DIRECTORY))
    delays_s = measure_identification_delays(context, profile)
    print(
        f"first usable face to identification, {len(delays_s)} events:",
        f"median {median(delays_s) * 1000:.0f} ms",
    )
    backgrounds = load_backgrounds(context.empty_clip_path)
    portraits = [load_portrait(path) for path in sorted(context.data_directory.glob("doorway/portraits/*/*"))]
    entry_frame_indices = np.random.default_rng(0).integers(FRAME_RATE, 3 * FRAME_RATE, len(portraits))
    for scenario, speed_px_per_s in ENTRY_SPEEDS_PX_PER_S.items():
        delays_s = [
            measure_detection_delay(profile, backgrounds, portrait, speed_px_per_s, entry_frame_index)
            for portrait, entry_frame_index in zip(portraits, entry_frame_indices.tolist(), strict=True)
        ]
        print(
            f"{scenario}: detection delay: median {median(delays_s) * 1000:.0f} ms,",
            f"max {max(delays_s) * 1000:.0f} ms",
        )
