"""Sequences in which a picture that fills the view must be tested for planarity."""

from types import SimpleNamespace

import cv2
import numpy as np

from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage
from facestream.vision.liveness.depth import DepthMonitor
from facestream.vision.liveness.types import DepthStatus

FRAME_INTERVAL_S = 0.2
BOX = BoundingBox(270, 120, 100, 120)


def create_texture(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (45, 80), np.uint8)
    return cv2.cvtColor(cv2.resize(noise, (640, 360), interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2BGR)


def create_track(*, is_lost=False):
    return SimpleNamespace(id=1, face=SimpleNamespace(box=BOX, width_px=BOX.width), is_lost=is_lost)


def get_final_status(steps):
    """`steps` are (pixels, track or None)."""
    monitor = DepthMonitor()
    for index, (pixels, track) in enumerate(steps):
        statuses = monitor.assess_tracks(
            PlanarImage((pixels,)), [track] if track else [], index * FRAME_INTERVAL_S
        )
    return statuses[1]


def test_picture_after_a_covered_lens_is_tested():
    """A camera that wakes starts a new monitor at a frame before the change."""
    covered_frame = np.full((360, 640, 3), 16, np.uint8)
    steps = [(covered_frame, None)] * 3 + [(create_texture(0), create_track())] * 3
    assert get_final_status(steps) is DepthStatus.STATIONARY


def test_lost_track_is_tested_again_if_the_scene_was_already_replaced():
    person, moved_person = create_texture(1), create_texture(1)
    moved_person[120:240, 270:370] = person[120:240, 274:374]
    steps = [(create_texture(0), None), (person, create_track()), (moved_person, create_track())]
    assert get_final_status(steps) is DepthStatus.PLAUSIBLE
    picture = create_texture(2)
    steps += [(picture, create_track(is_lost=True)), (picture, create_track())]
    assert get_final_status(steps) is DepthStatus.STATIONARY


def test_one_untrackable_frame_does_not_clear_a_picture():
    picture = create_texture(0)
    frames = [picture, picture, cv2.blur(picture, (41, 41)), picture, picture]
    assert get_final_status([(pixels, create_track()) for pixels in frames]) is not DepthStatus.PLAUSIBLE
