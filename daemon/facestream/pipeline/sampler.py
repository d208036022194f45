"""Selection of the detections of a track that are sent to a worker for recognition."""

import math
from dataclasses import dataclass

from facestream.media.image import PlanarImage
from facestream.pipeline.appearance_change import AppearanceChangeDetector
from facestream.pipeline.messages import FaceSample, LivenessSample, TrackObservation
from facestream.pipeline.photo_suggestions import DEFAULT_SUGGESTION_PARAMETERS
from facestream.vision.face_extraction import FaceExtraction
from facestream.vision.liveness.minifasnet import extract_liveness_crops
from facestream.vision.measurements import MeasuredFace
from facestream.vision.profile import Profile
from facestream.vision.quality import DEFAULT_QUALITY_PARAMETERS, compute_geometric_quality
from facestream.vision.tracker import Track


@dataclass(frozen=True)
class SamplerParameters:
    min_interval_s: float = 0.18
    """Minimum time between samples. Frames that are closer together add little information."""
    min_verification_interval_s: float = 0.12
    """The same limit for verification and for a near match. It admits every frame at the default `fps`."""
    recheck_interval_s: float = 1.1
    """Time between the samples of a decided track, which only verify its identity."""
    quality_improvement_ratio: float = 1.3
    """Quality over the best sample's at which an unidentified face is sampled before its recheck is due."""
    min_priority_quality: float = 0.3
    """Geometric quality up to which a face adds too little weight to be sampled at `min_interval_s`."""
    remeasurement_ratio: float = 1.1
    """Gain in geometric quality or width at which a face is measured for the camera quality report."""


DEFAULT_SAMPLER_PARAMETERS = SamplerParameters()


def create_sample(
    extraction: FaceExtraction, *, checks_liveness: bool, needs_snapshot: bool = False
) -> FaceSample:
    face, quality, liveness = extraction.detection, extraction.quality, None
    if checks_liveness:
        liveness = LivenessSample(extract_liveness_crops(extraction.image, face), float(face.width_px))
    snapshot_jpeg = extraction.portrait.jpeg if needs_snapshot else None
    return FaceSample(extraction.crop, quality.value, quality.yaw, snapshot_jpeg, liveness)


class FaceSampler:
    """The sampling state of one track."""

    def __init__(
        self, parameters: SamplerParameters = DEFAULT_SAMPLER_PARAMETERS, *, checks_liveness: bool = False
    ) -> None:
        self._parameters, self._checks_liveness = parameters, checks_liveness
        self.needs_known_portraits = False
        """True if an identified track sends portraits too, as candidates for photo suggestions."""
        self.is_near_match = False
        """As in `SamplingUpdate`."""
        self._change_detector = AppearanceChangeDetector()
        self._is_decided = False
        self._is_known = False
        self._needs_verification = False
        self._last_sample_timestamp = -math.inf
        self._reset_quality_maxima()

    def _reset_quality_maxima(self) -> None:
        self._max_quality = 0.0
        self._max_geometric_quality = 0.0
        self._max_measured_quality = self._max_measured_width_px = 0.0
        # With this value, the first portrait must exceed `min_enrollment_quality`.
        self._max_portrait_quality = (
            DEFAULT_QUALITY_PARAMETERS.min_enrollment_quality / self._parameters.quality_improvement_ratio
        )

    def observe_track(
        self, track: Track, image: PlanarImage, profile: Profile, *, needs_snapshot: bool = False
    ) -> TrackObservation:
        """Return the observation of `track` in `image`, with a sample if one is due and usable."""
        face, timestamp = track.face, track.last_seen_timestamp
        box = face.box.clip_to_image(image.size_wh)
        if self._change_detector.detect_change(image, face.landmarks, is_known=self._is_known):
            self._needs_verification = True
        quality = geometric_quality = compute_geometric_quality(face, image.size_wh)
        extraction = FaceExtraction(profile, image, face, refine_landmarks=True)
        is_due = geometric_quality.is_usable and self._is_sample_due(timestamp, geometric_quality.value)
        measured_face = self._measure_face(extraction, geometric_quality.value, force=is_due)
        if is_due:
            quality = extraction.quality
            if quality.is_usable and self._is_sample_informative(timestamp, quality.value):
                sample = create_sample(
                    extraction, checks_liveness=self._checks_liveness, needs_snapshot=needs_snapshot
                )
                needs_verification, self._needs_verification = self._needs_verification, False
                self._last_sample_timestamp = timestamp
                self._max_quality = max(self._max_quality, quality.value)
                self._max_geometric_quality = max(self._max_geometric_quality, geometric_quality.value)
                portrait_jpeg = self._select_portrait(extraction)
                flaw = quality.flaw if sample.is_weak else ""
                return TrackObservation(
                    track.id,
                    box,
                    needs_verification,
                    flaw,
                    sample,
                    portrait_jpeg,
                    measured_face=measured_face,
                )
        flaw = "" if quality.is_usable else quality.flaw
        return TrackObservation(track.id, box, self._needs_verification, flaw, measured_face=measured_face)

    def record_missed_detection(self) -> None:
        """Record a frame without a detection, after which the track may continue on another face."""
        self._needs_verification = True

    def set_decision_state(self, is_decided: bool, is_known: bool) -> None:
        if self._is_decided and not is_decided:  # The track has a new visit, with no samples yet.
            self._reset_quality_maxima()
        self._is_decided, self._is_known = is_decided, is_known

    def _measure_face(
        self, extraction: FaceExtraction, geometric_quality: float, *, force: bool
    ) -> MeasuredFace | None:
        """Return None unless `force` is True, or the face may be the track's best so far."""
        ratio, width_px = self._parameters.remeasurement_ratio, extraction.detection.width_px
        if not (
            force
            or geometric_quality > ratio * self._max_measured_quality
            or width_px > ratio * self._max_measured_width_px
        ):
            return None
        self._max_measured_quality = max(self._max_measured_quality, geometric_quality)
        self._max_measured_width_px = max(self._max_measured_width_px, width_px)
        return MeasuredFace(extraction.quality.value, extraction.measurements)

    def _is_sample_due(self, timestamp: float, geometric_quality: float) -> bool:
        parameters = self._parameters
        is_improved = geometric_quality > parameters.quality_improvement_ratio * self._max_geometric_quality
        has_priority = not self._is_decided and geometric_quality > parameters.min_priority_quality
        if (self._is_known and (self._needs_verification or not self._is_decided)) or (
            self.is_near_match and (has_priority or is_improved)
        ):
            return timestamp - self._last_sample_timestamp >= parameters.min_verification_interval_s
        if self._needs_verification or (is_improved and not self._is_known) or has_priority:
            return timestamp - self._last_sample_timestamp >= parameters.min_interval_s
        return self._is_recheck_due(timestamp)

    def _is_sample_informative(self, timestamp: float, quality: float) -> bool:
        """Return False if `quality` is far below the best sample's, unless the identity needs a check."""
        return (
            self._needs_verification
            or (self._is_known and not self._is_decided)
            or quality > self._max_quality / self._parameters.quality_improvement_ratio
            or self._is_recheck_due(timestamp)
        )

    def _is_recheck_due(self, timestamp: float) -> bool:
        return timestamp - self._last_sample_timestamp >= self._parameters.recheck_interval_s

    def _select_portrait(self, extraction: FaceExtraction) -> bytes | None:
        """Return the portrait's JPEG if the hub has a use for it, and it improves on the previous one."""
        quality = extraction.quality.value
        min_quality = self._parameters.quality_improvement_ratio * self._max_portrait_quality
        is_suggestible = self.needs_known_portraits and quality >= DEFAULT_SUGGESTION_PARAMETERS.min_quality
        if (self._is_known and not is_suggestible) or quality <= min_quality:
            return None
        self._max_portrait_quality = quality
        return extraction.portrait.jpeg
