"""The ROI detector's scheduling and filtering, with a fake detector for which white squares are faces."""

import itertools
import math

import cv2
import numpy as np
import pytest

from facestream.core.geometry import BoundingBox
from facestream.media.demo_data import BACKGROUND_GRAY_LEVEL, FRAME_SIZE_WH, compose_frame
from facestream.media.image import PlanarImage
from facestream.settings.cameras import AnalysisSettings
from facestream.vision.detection.roi import MAX_FACE_COUNT, RoiDetector
from facestream.vision.detection.types import FaceDetection
from facestream.vision.tracker import Tracker
from tests.support.faces import load_face_image

FACE_BOX = BoundingBox(100, 100, 60, 60)
OTHER_FACE_BOX = BoundingBox(500, 200, 60, 60)
# It contains `FACE_BOX`. `OTHER_FACE_BOX` is inside its bounds, but far from its edges.
CONCAVE_POLYGON = [(0, 0), (1, 0), (1, 0.1), (0.3, 0.1), (0.3, 1), (0, 1)]
FULL_FRAME_HW = FRAME_SIZE_WH[::-1]


class FakeDetector:
    """Detects white squares, and records the size of each searched region."""

    # An infinite minimum makes every search run at full resolution.
    min_face_width_px = math.inf

    def __init__(self):
        self.searched_sizes_hw = []
        self.is_enabled = True

    def propose_boxes(self, pixels):
        self.searched_sizes_hw.append(pixels.shape[:2])
        return self._find_white_squares(pixels)

    def locate_face(self, image, approximate_box):
        for box in self._find_white_squares(image.planes[0]):
            if box.compute_intersection_area(approximate_box):
                return FaceDetection(box, np.zeros((5, 2)), 0.95)
        return None

    def _find_white_squares(self, pixels):
        if not self.is_enabled:
            return []
        statistics = cv2.connectedComponentsWithStats((pixels[..., 0] == 255).view(np.uint8))[2]
        return [BoundingBox(*row[:4]) for row in statistics[1:].tolist()]


class RoiHarness:
    """A `RoiDetector` and a `Tracker`, connected as in the frame analyzer."""

    def __init__(self, **settings):
        self.detector = FakeDetector()
        self.roi_detector = RoiDetector(self.detector, AnalysisSettings(**settings))
        self.tracker = Tracker(itertools.count())

    def analyze_frame(self, timestamp, face_boxes=(), clutter_boxes=()):
        """Return the detected boxes in a frame with white `face_boxes` and gray `clutter_boxes`."""
        pixels = np.full((*FULL_FRAME_HW, 3), BACKGROUND_GRAY_LEVEL, np.uint8)
        for boxes, gray_level in ((clutter_boxes, 160), (face_boxes, 255)):
            for x, y, width, height in boxes:
                pixels[y : y + height, x : x + width] = gray_level
        self.detector.searched_sizes_hw.clear()
        faces = self.roi_detector.detect_faces(PlanarImage((pixels,)), self.tracker.tracks, timestamp)
        self.tracker.update_tracks(faces, timestamp)
        return [face.box for face in faces]

    @property
    def searched_sizes_hw(self):
        """The searches for the latest frame."""
        return self.detector.searched_sizes_hw


def test_static_scene_is_searched_only_at_the_full_search_interval():
    harness, searches = RoiHarness(), []
    for timestamp in np.arange(0, 11, 0.5).tolist():
        harness.analyze_frame(timestamp)
        searches += [(timestamp, size_hw) for size_hw in harness.searched_sizes_hw]
    assert searches == [(0, FULL_FRAME_HW), (5, FULL_FRAME_HW), (10, FULL_FRAME_HW)]


def test_missed_stationary_face_is_detected_by_the_next_full_search():
    harness = RoiHarness()
    harness.detector.is_enabled = False
    assert harness.analyze_frame(0, [FACE_BOX]) == []
    harness.detector.is_enabled = True
    assert harness.analyze_frame(4.9, [FACE_BOX]) == []
    assert harness.analyze_frame(5, [FACE_BOX]) == [FACE_BOX]


def test_search_is_limited_to_the_motion_region():
    harness = RoiHarness()
    harness.analyze_frame(0)
    assert harness.analyze_frame(1, [FACE_BOX]) == [FACE_BOX]
    assert harness.searched_sizes_hw == [(100, 100)]  # The face, and a margin of two 10-pixel cells.


@pytest.mark.parametrize(
    ("face_boxes", "expected_timestamps"),
    [([], [0, 0.125, 0.25, 0.375, 0.75, 1.125, 1.5]), ([FACE_BOX], [0, 0.625, 1.25])],
    ids=["no track", "one track"],
)
def test_search_interval_under_continuous_motion(face_boxes, expected_timestamps):
    harness, search_timestamps = RoiHarness(), []
    for index in range(13):
        harness.analyze_frame(index / 8, face_boxes, [BoundingBox(200 + 20 * index, 250, 60, 60)])
        search_timestamps += [index / 8] * len(harness.searched_sizes_hw)
    assert search_timestamps == expected_timestamps


def test_face_is_detected_in_the_frame_after_motion_starts():
    harness = RoiHarness()
    for index in range(16):
        harness.analyze_frame(index / 8, clutter_boxes=[BoundingBox(200 + 20 * min(index, 4), 250, 60, 60)])
    harness.analyze_frame(2)
    assert harness.analyze_frame(2.125, [FACE_BOX]) == [FACE_BOX]


def test_tracked_face_is_detected_without_a_search():
    harness = RoiHarness()
    harness.analyze_frame(0, [FACE_BOX])
    next_box = FACE_BOX._replace(x=115)
    assert harness.analyze_frame(0.1, [next_box]) == [next_box]
    assert harness.searched_sizes_hw == []


def test_new_face_follows_the_tracked_face_without_duplicates():
    harness = RoiHarness()
    harness.analyze_frame(0, [OTHER_FACE_BOX])
    assert harness.analyze_frame(5, [FACE_BOX, OTHER_FACE_BOX]) == [OTHER_FACE_BOX, FACE_BOX]


@pytest.mark.parametrize(
    ("displaced_box", "is_detected"),
    [
        pytest.param(BoundingBox(362, 130, 60, 60), True, id="same size"),
        pytest.param(BoundingBox(362, 130, 34, 34), False, id="too small"),
        pytest.param(BoundingBox(270, 62, 130, 85), False, id="too large"),
    ],
)
def test_local_search_detects_a_displaced_face_only_if_its_size_is_similar(displaced_box, is_detected):
    harness = RoiHarness()
    harness.analyze_frame(0, [BoundingBox(300, 150, 60, 60)])
    assert harness.analyze_frame(0.1, [displaced_box]) == [displaced_box] * is_detected
    assert harness.searched_sizes_hw == [(240, 240)]


def test_local_search_stops_after_its_timeout():
    harness, search_counts = RoiHarness(), []
    harness.analyze_frame(0, [FACE_BOX])
    harness.detector.is_enabled = False
    for timestamp in (0.2, 0.4, 0.6):
        harness.analyze_frame(timestamp, [FACE_BOX])
        search_counts.append(len(harness.searched_sizes_hw))
    assert search_counts == [1, 1, 0]
    assert [track.is_lost for track in harness.tracker.tracks] == [True]


@pytest.mark.parametrize(
    ("settings", "expected_boxes"),
    [
        ({}, [FACE_BOX, OTHER_FACE_BOX]),
        ({"watch": [(0, 0, 0.8, 1)]}, [FACE_BOX]),
        ({"ignore": [(0, 0, 0.5, 1)]}, [OTHER_FACE_BOX]),
        ({"watch": [(0, 0, 0.5, 1)], "ignore": [(0, 0, 0.3, 0.5)]}, []),
        ({"watch": [CONCAVE_POLYGON]}, [FACE_BOX]),
        ({"ignore": [CONCAVE_POLYGON]}, [OTHER_FACE_BOX]),
    ],
)
def test_watch_and_ignore_regions_filter_by_face_center(settings, expected_boxes):
    assert RoiHarness(**settings).analyze_frame(0, [FACE_BOX, OTHER_FACE_BOX]) == expected_boxes


@pytest.mark.parametrize("region", [(0, 0, 0.3, 1), CONCAVE_POLYGON])
def test_motion_outside_the_watch_regions_causes_no_search(region):
    harness = RoiHarness(watch=[region])
    harness.analyze_frame(0)
    harness.analyze_frame(1, [OTHER_FACE_BOX])
    assert harness.searched_sizes_hw == []
    assert harness.analyze_frame(2, [FACE_BOX, OTHER_FACE_BOX]) == [FACE_BOX]


def test_small_motion_is_searched():
    harness = RoiHarness()
    harness.analyze_frame(0)
    harness.analyze_frame(1, clutter_boxes=[BoundingBox(300, 100, 20, 20)])
    assert len(harness.searched_sizes_hw) == 1


def test_min_face_has_hysteresis():
    harness = RoiHarness(min_face=60)
    detection_counts = [
        len(harness.analyze_frame(5 * index, [BoundingBox(100, 100, size, size)]))
        for index, size in enumerate([58, 60, 50, 46])
    ]
    assert detection_counts == [0, 1, 1, 0]


def test_detection_count_is_limited():
    boxes = [BoundingBox(x, y, 30, 30) for x in range(0, 600, 50) for y in range(0, 350, 50)]
    assert len(boxes) > MAX_FACE_COUNT
    assert len(RoiHarness().analyze_frame(0, boxes)) == MAX_FACE_COUNT


def test_yunet_detects_an_entering_face_and_keeps_its_track(profile):
    roi_detector, tracker = RoiDetector(profile.detector, AnalysisSettings()), Tracker(itertools.count())
    photo = load_face_image(2)
    assert roi_detector.detect_faces(PlanarImage((compose_frame([]),)), tracker.tracks, 0) == []
    for index, x in enumerate(range(120, 540, 30)):
        image, timestamp = PlanarImage((compose_frame([(photo, x, 180)]),)), 1 + index / 6
        (face,) = roi_detector.detect_faces(image, tracker.tracks, timestamp)
        tracker.update_tracks([face], timestamp)
        assert math.dist(face.box.center, (x, 180)) < face.box.width / 4
        assert [track.id for track in tracker.tracks] == [0]
