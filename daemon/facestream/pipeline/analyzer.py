"""Capture's logic for one camera: frames in, reports out."""

import itertools
import math
import secrets

import numpy as np
from msgspec.structs import replace

from facestream.media.frame import Frame
from facestream.media.image import PlanarImage
from facestream.pipeline.line_crossing import CrossingLine
from facestream.pipeline.messages import FrameReport, SamplingUpdate
from facestream.pipeline.sampler import FaceSampler
from facestream.settings.cameras import AnalysisSettings
from facestream.vision.detection.photo import find_faces
from facestream.vision.detection.roi import RoiDetector
from facestream.vision.liveness.depth import DepthMonitor
from facestream.vision.liveness.types import DepthStatus
from facestream.vision.profile import Profile
from facestream.vision.tracker import Tracker

# Allows for the rounding of container timestamps.
TIMESTAMP_TOLERANCE_S = 1e-3
WARM_UP_IMAGE_SHAPE = (360, 640, 3)


class FrameAnalyzer:
    def __init__(self, camera: str, settings: AnalysisSettings, profile: Profile) -> None:
        self.needs_snapshots = False
        self._camera = camera
        self._profile = profile
        self._analysis_interval_s = 1 / settings.fps
        self._roi_detector = RoiDetector(profile.detector, settings)
        # The random offset keeps track ids distinct from those of the camera's previous analyzer.
        self._tracker = Tracker(itertools.count(secrets.randbits(48)))
        self._checks_liveness = settings.liveness and profile.supports_liveness
        self._line = CrossingLine(line.oriented_segment, line.anchor) if (line := settings.line) else None
        self._depth_monitor = DepthMonitor()
        self._samplers: dict[int, FaceSampler] = {}
        self._next_analysis_timestamp = -math.inf
        self._size_wh = (0, 0)

    def warm_up(self) -> None:
        """Load the detector's networks, so that loading does not delay the first frames."""
        find_faces(PlanarImage((np.zeros(WARM_UP_IMAGE_SHAPE, np.uint8),)), self._profile.detector)

    def is_frame_due(self, frame: Frame) -> bool:
        """Return True if `frame` must be analyzed to maintain the rate `settings.fps`."""
        return frame.timestamp >= self._next_analysis_timestamp - TIMESTAMP_TOLERANCE_S

    def analyze_frame(self, frame: Frame, arrival_timestamp: float) -> FrameReport:
        """Detect, track and sample the faces in `frame`. The report lists only confirmed tracks."""
        self._roi_detector.detector = self._profile.detector  # Each thread has its own.
        image, timestamp, tracker = frame.image, frame.timestamp, self._tracker
        # The schedule lags by at most half an interval, so a gap in the stream causes no burst of analyses.
        interval_s = self._analysis_interval_s
        scheduled_timestamp = max(self._next_analysis_timestamp, timestamp - interval_s / 2)
        self._next_analysis_timestamp = scheduled_timestamp + interval_s
        if image.size_wh != self._size_wh:
            self._size_wh, tracker.tracks = image.size_wh, []
        tracker.update_tracks(self._roi_detector.detect_faces(image, tracker.tracks, timestamp), timestamp)
        tracks = [track for track in tracker.tracks if track.is_confirmed]
        self._samplers = {
            track.id: self._samplers.get(track.id) or FaceSampler(checks_liveness=self._checks_liveness)
            for track in tracks
        }
        depth_statuses = (
            self._depth_monitor.assess_tracks(image, tracks, timestamp) if self._checks_liveness else {}
        )
        observations, missed_track_ids = [], []
        for track in tracks:
            sampler = self._samplers[track.id]
            if track.is_lost:
                sampler.record_missed_detection()
                missed_track_ids.append(track.id)
            else:
                observation = sampler.observe_track(
                    track, image, self._profile, needs_snapshot=self.needs_snapshots
                )
                depth_status = depth_statuses.get(track.id, DepthStatus.PLAUSIBLE)
                observations.append(replace(observation, depth_status=depth_status))
        return FrameReport(
            self._camera,
            frame.index,
            arrival_timestamp,
            self._size_wh,
            tuple(observations),
            tuple(missed_track_ids),
            checks_liveness=self._checks_liveness,
            line=self._line,
        )

    def apply_sampling_update(self, update: SamplingUpdate) -> None:
        """Pass `update` to its track's sampler. It is ignored if the track has ended."""
        if sampler := self._samplers.get(update.track_id):
            sampler.set_decision_state(update.is_decided, update.is_known)
            sampler.needs_known_portraits = update.needs_known_portraits
            sampler.is_near_match = update.is_near_match
