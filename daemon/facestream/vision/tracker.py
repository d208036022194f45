"""Multi-face tracking: detections are assigned to tracks by position, size and velocity."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from facestream.core.geometry import BoundingBox
from facestream.vision.detection.types import FaceDetection

_INFEASIBLE_COST = 1e6


@dataclass(frozen=True)
class TrackerParameters:
    """Distances are in multiples of the track's box size."""

    lost_track_timeout_s: float = 1.0
    """How long an occluded track is kept. After that, only its template can re-identify the face."""
    max_extrapolation_s: float = 0.5
    """The limit on constant-velocity prediction, because an occluded person may stop or change direction."""
    gating_distance: float = 0.7
    """The maximum distance from the predicted box to a matching detection, before the two terms below."""
    gating_distance_per_s: float = 1.5
    """Added per second since the last detection, because the prediction error grows."""
    initial_gating_distance_margin: float = 0.5
    """Added until the track has a velocity estimate."""
    max_size_ratio: float = 1.4
    """The maximum change of size between detections. The faces of people in a queue differ by more."""
    max_size_ratio_per_s: float = 0.5
    """Added per second since the last detection, because the person may approach the camera."""
    size_cost_weight: float = 2.0
    """The cost per unit of log size ratio, relative to distance. Size varies less than position."""
    velocity_smoothing_factor: float = 0.6
    """The weight of the latest measurement in the moving average, which damps box jitter."""
    immediate_confirmation_confidence: float = 0.88
    """One detection of this confidence confirms a new track."""
    confirmation_confidence: float = 0.8
    """A later detection of this confidence confirms a track.

    Weaker detections are tracked, since they may be non-frontal faces, but are more often reflections or
    backs of heads.
    """


DEFAULT_TRACKER_PARAMETERS = TrackerParameters()


@dataclass(eq=False)
class Track:
    id: int
    face: FaceDetection
    """The latest detection."""
    last_seen_timestamp: float
    is_confirmed: bool
    is_lost: bool = False
    """True if no detection in the latest frame matched this track."""
    velocity: complex = 0j
    """Pixels per second, as x + yj."""
    parameters: TrackerParameters = field(default=DEFAULT_TRACKER_PARAMETERS, repr=False)

    def predict_box(self, timestamp: float) -> BoundingBox:
        """Return the box at `timestamp`, extrapolated at constant velocity."""
        elapsed_s = min(timestamp - self.last_seen_timestamp, self.parameters.max_extrapolation_s)
        displacement = self.velocity * elapsed_s
        return self.face.box.scale_and_translate(1, displacement.real, displacement.imag)


class Tracker:
    def __init__(
        self, track_ids: Iterator[int], parameters: TrackerParameters = DEFAULT_TRACKER_PARAMETERS
    ) -> None:
        self._track_ids, self._parameters = track_ids, parameters
        self.tracks: list[Track] = []

    def update_tracks(self, faces: Sequence[FaceDetection], timestamp: float) -> None:
        """Assign `faces` to tracks, start a track for each unassigned face, and remove expired tracks."""
        costs = np.array(
            [[self._compute_cost(track, face, timestamp) for face in faces] for track in self.tracks]
        )
        costs = costs.reshape(len(self.tracks), len(faces))
        face_index_by_track_index = {
            track_index: face_index
            for track_index, face_index in zip(*linear_sum_assignment(costs), strict=True)
            if costs[track_index, face_index] < _INFEASIBLE_COST
        }
        for track_index, track in enumerate(self.tracks):
            track.is_lost = track_index not in face_index_by_track_index
            if not track.is_lost:
                self._apply_detection(track, faces[face_index_by_track_index[track_index]], timestamp)
        self.tracks = [track for track in self.tracks if not self._is_expired(track, timestamp)]
        self.tracks += [
            self._create_track(face, timestamp)
            for face_index, face in enumerate(faces)
            if face_index not in face_index_by_track_index.values()
        ]

    def _compute_cost(self, track: Track, face: FaceDetection, timestamp: float) -> float:
        """Return the cost of assigning `face` to `track`, or `_INFEASIBLE_COST` if it is outside the gate."""
        parameters, predicted_box = self._parameters, track.predict_box(timestamp)
        elapsed_s = min(timestamp - track.last_seen_timestamp, parameters.lost_track_timeout_s)
        distance = math.dist(predicted_box.center, face.box.center) / predicted_box.size
        log_size_ratio = abs(math.log(face.box.size / predicted_box.size))
        max_distance = parameters.gating_distance + parameters.gating_distance_per_s * elapsed_s
        if not track.velocity:
            max_distance += parameters.initial_gating_distance_margin
        max_size_ratio = parameters.max_size_ratio + parameters.max_size_ratio_per_s * elapsed_s
        if distance > max_distance or log_size_ratio > math.log(max_size_ratio):
            return _INFEASIBLE_COST
        # The `elapsed_s` term lets a visible face keep its track when it passes a lost track's position.
        return distance + parameters.size_cost_weight * log_size_ratio + elapsed_s

    def _apply_detection(self, track: Track, face: FaceDetection, timestamp: float) -> None:
        displacement = complex(*face.box.center) - complex(*track.face.box.center)
        measured_velocity = displacement / max(timestamp - track.last_seen_timestamp, 1e-3)
        smoothing_factor = self._parameters.velocity_smoothing_factor if track.velocity else 1
        track.velocity += smoothing_factor * (measured_velocity - track.velocity)
        track.face, track.last_seen_timestamp = face, timestamp
        track.is_confirmed |= face.confidence >= self._parameters.confirmation_confidence

    def _is_expired(self, track: Track, timestamp: float) -> bool:
        """Return True if `track` is lost, and is either unconfirmed or past `lost_track_timeout_s`."""
        has_timed_out = timestamp - track.last_seen_timestamp >= self._parameters.lost_track_timeout_s
        return track.is_lost and (has_timed_out or not track.is_confirmed)

    def _create_track(self, face: FaceDetection, timestamp: float) -> Track:
        is_confirmed = face.confidence >= self._parameters.immediate_confirmation_confidence
        return Track(next(self._track_ids), face, timestamp, is_confirmed, parameters=self._parameters)
