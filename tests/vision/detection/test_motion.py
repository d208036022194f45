import cv2
import numpy as np
import pytest

from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage
from facestream.vision.detection.motion import MotionDetector

BACKGROUND = cv2.resize(np.random.default_rng(0).integers(60, 160, (9, 16), np.uint8), (640, 360))
FOREGROUND_BOX = BoundingBox(300, 100, 40, 120)


def create_image(gain=1.0, foreground_offset=0):
    """Return the background with `foreground_offset` gray levels added in `FOREGROUND_BOX`, times `gain`."""
    pixels, (x, y, width, height) = BACKGROUND.astype(np.int16), FOREGROUND_BOX
    pixels[y : y + height, x : x + width] += foreground_offset
    return PlanarImage((cv2.convertScaleAbs(pixels, alpha=gain),))


@pytest.fixture
def motion_detector():
    """A detector whose reference is the background."""
    detector = MotionDetector()
    detector.detect_motion(create_image())
    return detector


def test_exposure_change_is_not_motion_and_does_not_mask_motion(motion_detector):
    assert [motion_detector.detect_motion(create_image(gain)) for gain in (1.1, 1.3, 0.8)] == [None] * 3
    motion_box = motion_detector.detect_motion(create_image(1.2, foreground_offset=-40))
    assert motion_box.compute_intersection(FOREGROUND_BOX) == FOREGROUND_BOX


def test_motion_box_is_limited_to_the_changed_area(motion_detector):
    assert motion_detector.detect_motion(create_image(foreground_offset=40)).compute_iou(FOREGROUND_BOX) > 0.3


def test_changes_below_the_threshold_accumulate(motion_detector):
    boxes = [motion_detector.detect_motion(create_image(foreground_offset=offset)) for offset in range(1, 30)]
    assert boxes[0] is None
    assert any(boxes)
