"""The temporal cues against a picture whose edges are out of view: a poster, or one that covers the lens.

Neither can enter a scene that stays in view. Only a face that did not is tested for planarity, so a person
who walks in costs no time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from facestream.media.image import PlanarImage
from facestream.vision.liveness.planarity import PlanarityTest
from facestream.vision.liveness.scene import SceneModel
from facestream.vision.liveness.types import DepthStatus
from facestream.vision.tracker import Track


@dataclass(frozen=True)
class DepthParameters:
    min_face_width_px: float = 48
    """The motion of a narrower face is lost in compression, so its test starts once it has this width."""
    flat_timeout_s: float = 3.0
    """Twice the longest time for which a seated speaker's motion was measured as planar."""
    flat_test_interval_s: float = 1.0
    """The time between the tests of a FLAT track, which may be a poster that is always in view."""
    min_untrackable_frame_count: int = 3
    """Consecutive frames that must fail to match the first to show another surface. One may be blurred."""


DEFAULT_DEPTH_PARAMETERS = DepthParameters()


class _PendingTest(NamedTuple):
    planarity: PlanarityTest
    start_timestamp: float
    test_timestamp: float
    status: DepthStatus = DepthStatus.STATIONARY
    untrackable_frame_count: int = 0


class DepthMonitor:
    """The `DepthStatus` of one camera's tracks."""

    def __init__(self, parameters: DepthParameters = DEFAULT_DEPTH_PARAMETERS) -> None:
        self._parameters = parameters
        self._scene = SceneModel()
        self._was_scene_replaced = False
        self._pending_tests: dict[int, _PendingTest | None] = {}
        """By track id. None for a PLAUSIBLE track. A track that has never been wide enough has no entry."""

    def assess_tracks(
        self, image: PlanarImage, tracks: Sequence[Track], timestamp: float
    ) -> dict[int, DepthStatus]:
        """Return the status of each of `tracks` by id. Call it for every analyzed frame."""
        self._scene.add_frame(image, timestamp)
        is_replaced = self._scene.is_replaced
        if is_replaced:  # A track may continue on a picture, at the replacement or after a missed detection.
            for track in tracks:
                if (track.is_lost or not self._was_scene_replaced) and not self._pending_tests.get(track.id):
                    self._pending_tests.pop(track.id, None)
        self._was_scene_replaced = is_replaced
        self._pending_tests = {
            track.id: self._update_test(image, track, timestamp)
            for track in tracks
            if track.id in self._pending_tests
            or (not track.is_lost and track.face.width_px >= self._parameters.min_face_width_px)
        }
        return {
            track.id: pending_test.status
            if (pending_test := self._pending_tests.get(track.id))
            else DepthStatus.PLAUSIBLE
            for track in tracks
            if track.id in self._pending_tests or not track.is_lost
        }

    def _update_test(self, image: PlanarImage, track: Track, timestamp: float) -> _PendingTest | None:
        face = track.face
        if track.id not in self._pending_tests:
            if self._was_scene_replaced or self._scene.is_unchanged(face.box):
                return _PendingTest(PlanarityTest(image, face.box), timestamp, timestamp)
            return None
        pending_test = self._pending_tests[track.id]
        if pending_test is None or track.is_lost:
            return pending_test
        is_test_due = timestamp - pending_test.test_timestamp >= self._parameters.flat_test_interval_s
        if pending_test.status is DepthStatus.FLAT and not is_test_due:
            return pending_test
        status = pending_test.planarity.classify_motion(image, face.box)
        if status is None:
            frame_count = pending_test.untrackable_frame_count + 1
            if frame_count >= self._parameters.min_untrackable_frame_count:
                return None
            return pending_test._replace(untrackable_frame_count=frame_count)
        if status is DepthStatus.PLAUSIBLE:
            return None
        if timestamp - pending_test.start_timestamp >= self._parameters.flat_timeout_s:
            status = DepthStatus.FLAT
        elif pending_test.status is DepthStatus.PLANAR:  # The face may have returned to its first position.
            status = DepthStatus.PLANAR
        return pending_test._replace(test_timestamp=timestamp, status=status, untrackable_frame_count=0)
