import itertools

import numpy as np
import pytest

from facestream.core.geometry import BoundingBox
from facestream.vision.detection.types import FaceDetection
from facestream.vision.tracker import DEFAULT_TRACKER_PARAMETERS, Tracker, TrackerParameters

FRAME_INTERVAL_S = 1 / 6


def create_detection(x, y=100, size=60, confidence=0.92):
    return FaceDetection(BoundingBox(x, y, size, size), np.zeros((5, 2)), confidence)


def assign_track_ids(frames, parameters=DEFAULT_TRACKER_PARAMETERS):
    """Return the track id of each detection, for each list of detections in `frames`."""
    tracker, track_ids = Tracker(itertools.count(), parameters), []
    for index, faces in enumerate(frames):
        tracker.update_tracks(faces, index * FRAME_INTERVAL_S)
        track_ids.append([next(track.id for track in tracker.tracks if track.face is face) for face in faces])
    return track_ids


@pytest.mark.parametrize("step_px", [0, 10, 70])
def test_face_at_constant_velocity_keeps_its_track(step_px):
    assert assign_track_ids([[create_detection(index * step_px)] for index in range(12)]) == [[0]] * 12


def test_crossing_faces_keep_their_tracks_through_an_occlusion():
    frames = [[create_detection(30 * index), create_detection(360 - 30 * index, 110)] for index in range(13)]
    for faces in frames[5:8]:
        faces.pop()
    assert assign_track_ids(frames) == [[0, 1]] * 5 + [[0]] * 3 + [[0, 1]] * 5


def test_crowd_with_jitter_and_missed_detections_keeps_its_tracks():
    generator = np.random.default_rng(3)
    start_positions = [(110 * column, 120 * row) for column in range(5) for row in range(4)]
    expected_ids = [
        [track_id for track_id in range(20) if index < 2 or generator.random() > 0.15] for index in range(30)
    ]
    frames = [
        [
            create_detection(
                *(start_positions[track_id] + generator.normal(0, 3, 2) + (20 * index, 4 * index))
            )
            for track_id in track_ids
        ]
        for index, track_ids in enumerate(expected_ids)
    ]
    assert assign_track_ids(frames) == expected_ids


@pytest.mark.parametrize(
    "later_frames",
    [
        pytest.param([*[[]] * 7, [create_detection(0)]], id="timeout"),
        pytest.param([[create_detection(300)]], id="distance"),
        pytest.param([[create_detection(0, size=110)]], id="size ratio"),
    ],
)
def test_detection_outside_the_gate_starts_a_new_track(later_frames):
    assert assign_track_ids([[create_detection(0)], *later_frames])[-1] == [1]


def test_longer_lost_track_timeout_keeps_the_track():
    frames = [[create_detection(0)], *[[]] * 7, [create_detection(0)]]
    assert assign_track_ids(frames, TrackerParameters(lost_track_timeout_s=2))[-1] == [0]


@pytest.mark.parametrize(
    ("confidences", "is_confirmed"), [([0.9], True), ([0.82], False), ([0.82] * 2, True), ([0.7] * 5, False)]
)
def test_confirmation_depends_on_confidence_and_detection_count(confidences, is_confirmed):
    tracker = Tracker(itertools.count())
    for index, confidence in enumerate(confidences):
        tracker.update_tracks([create_detection(0, confidence=confidence)], index * FRAME_INTERVAL_S)
    assert tracker.tracks[0].is_confirmed is is_confirmed
