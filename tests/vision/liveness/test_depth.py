"""`DepthMonitor` on real detections, at five frames per second."""

import itertools

import pytest

from facestream.media.image import PlanarImage
from facestream.vision.detection.photo import find_faces
from facestream.vision.liveness.depth import DepthMonitor
from facestream.vision.liveness.types import DepthStatus
from facestream.vision.tracker import Track
from tests.support.presentations import create_scene, load_live_frames, shake_picture

FRAME_INTERVAL_S = 0.2
PLAUSIBLE, STATIONARY, PLANAR, FLAT = DepthStatus


@pytest.fixture(scope="module")
def live_frames():
    return load_live_frames()[::3]


@pytest.fixture
def list_status_runs(profile):
    def assess_frames(frames):
        """Return the successive distinct statuses of the one face in `frames`."""
        monitor, statuses = DepthMonitor(), []
        for index, pixels in enumerate(frames):
            image, timestamp = PlanarImage((pixels,)), index * FRAME_INTERVAL_S
            tracks = [Track(1, face, timestamp, True) for face in find_faces(image, profile.detector)[:1]]
            statuses += monitor.assess_tracks(image, tracks, timestamp).values()
        return [status for status, _ in itertools.groupby(statuses)]

    return assess_frames


def test_face_that_enters_the_scene_is_not_tested(list_status_runs, live_frames):
    empty_frame = live_frames[0].copy()
    empty_frame[60:200, 115:235] = 100
    assert list_status_runs([empty_frame, live_frames[0], live_frames[0]]) == [PLAUSIBLE]


def test_live_face_in_the_first_frame_is_plausible_once_it_moves(list_status_runs, live_frames):
    assert list_status_runs(live_frames[:4]) == [STATIONARY, PLAUSIBLE]


def test_poster_is_flat_even_if_its_surround_moves(list_status_runs, live_frames):
    frames = [live_frames[0].copy() for _ in range(18)]
    for frame in frames[5:]:
        frame[:, 238:] = live_frames[0][:, 235:-3]
    assert list_status_runs(frames) == [STATIONARY, FLAT]


def test_hand_held_picture_that_replaces_the_scene_is_flat(list_status_runs, live_frames):
    frames = [create_scene(), *(shake_picture(live_frames[0], index) for index in range(18))]
    assert list_status_runs(frames) == [STATIONARY, PLANAR, FLAT]


def test_track_is_tested_again_when_the_scene_is_replaced(list_status_runs, live_frames):
    picture = 255 - live_frames[2]
    picture[60:200, 115:235] = live_frames[2][60:200, 115:235]
    assert list_status_runs([*live_frames[:3], picture, picture]) == [STATIONARY, PLAUSIBLE, STATIONARY]


def test_picture_whose_face_starts_too_small_is_tested_once_it_is_wide_enough(profile, live_frames):
    monitor, image = DepthMonitor(), PlanarImage((live_frames[0],))
    (face, *_) = find_faces(image, profile.detector)
    small_face = face.scale_and_translate(40 / face.width_px, 0, 0)
    statuses = [
        monitor.assess_tracks(image, [Track(1, track_face, 0, True)], index * FRAME_INTERVAL_S)[1]
        for index, track_face in enumerate([small_face, *[face] * 17])
    ]
    assert [status for status, _ in itertools.groupby(statuses)] == [PLAUSIBLE, STATIONARY, FLAT]
