"""Messages between capture, the hub and the workers.

Class and field names are the wire format: after a change, increment `service.transport.protocol.PROTOCOL`.
"""

from typing import Annotated

import msgspec

from facestream.core.arrays import ImageArray
from facestream.events import PixelBox
from facestream.pipeline.line_crossing import CrossingLine
from facestream.recognition.matcher import GalleryEntry, MatchDecision
from facestream.recognition.track_template import TrackTemplate
from facestream.vision.liveness.types import DepthStatus
from facestream.vision.measurements import MeasuredFace

Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e12)]

MIN_CONCLUSIVE_QUALITY = 0.3
"""Below this quality, as in profile, a face often fails to match its own person, so a mismatch is ignored."""


class Message(msgspec.Struct, frozen=True, tag=True):
    """Base class of the top-level messages, which are tagged with their class name."""


class LivenessSample(msgspec.Struct, frozen=True):
    """The input of presentation-attack detection for one face."""

    crops: ImageArray
    """As `extract_liveness_crops` returns them."""
    face_width_px: Annotated[float, msgspec.Meta(ge=0, le=1e6)]
    black_level: Annotated[float, msgspec.Meta(ge=0, le=255)] = 0.0
    """As `compute_black_level` returns it. It is measured only in photos."""
    allows_early_exit: bool = True
    """False for a photo, whose higher threshold needs both networks."""


class FaceSample(msgspec.Struct, frozen=True):
    """An aligned face crop that was selected for recognition."""

    crop: ImageArray
    quality: Annotated[float, msgspec.Meta(ge=0.01, le=1)]
    yaw: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    """As in `QualityScore`."""
    snapshot_jpeg: bytes | None = None
    """The face's portrait, while the hub stores snapshots of the camera."""
    liveness: LivenessSample | None = None
    """None if the camera does not check liveness."""

    @property
    def is_weak(self) -> bool:
        return self.quality < MIN_CONCLUSIVE_QUALITY


class TrackObservation(msgspec.Struct, frozen=True):
    """The detection of one track in one frame."""

    track_id: int
    box: PixelBox
    needs_verification: bool = False
    """True if the track may have switched to another face since its last sample."""
    flaw: Annotated[str, msgspec.Meta(max_length=64)] = ""
    """The lowest quality factor, if the face was scored as unusable or its sample is weak."""
    sample: FaceSample | None = None
    portrait_jpeg: bytes | None = None
    """An image for enrollment. It accompanies the highest-quality sample so far of an unidentified track."""
    depth_status: DepthStatus = DepthStatus.PLAUSIBLE
    measured_face: MeasuredFace | None = None
    """Set if the face may be the best of its visit."""


class FrameReport(Message, frozen=True):
    """Capture to hub, once per analyzed frame. It lists every live track, so it replaces a dropped report."""

    camera: str
    frame_index: int
    arrival_timestamp: Seconds
    """The arrival time of the frame's packet, on a monotonic clock."""
    size_wh: tuple[int, int]
    observations: Annotated[tuple[TrackObservation, ...], msgspec.Meta(max_length=256)]
    missed_track_ids: tuple[int, ...] = ()
    """Live tracks that have no detection in this frame."""
    decode_duration_s: Seconds = 0.0
    detection_duration_s: Seconds = 0.0
    preview_jpeg: bytes | None = None
    """The downscaled frame, while the camera has a preview subscriber."""
    is_preview_only: bool = False
    """True for an unanalyzed frame of a sleeping camera. Later reports may have earlier arrival times."""
    checks_liveness: bool = False
    line: CrossingLine | None = None


class SamplingUpdate(Message, frozen=True):
    """Hub to capture: the state of a track's visit, which determines its sampling rate."""

    camera: str
    track_id: int
    is_decided: bool
    """True if the visit's decision is published, so that further samples only verify it."""
    is_known: bool
    """True if the visit matches a person. If it is not decided too, that name waits for the next sample."""
    needs_known_portraits: bool = False
    """True if the hub suggests photos, so that an identified track must send portraits too."""
    is_near_match: bool = False
    """True if the visit almost matches a person, so that its next sample may identify it."""


class RecognitionJob(Message, frozen=True):
    """Hub to worker. If `sample` is None, the worker only matches `template` against the gallery again."""

    id: int
    sample: FaceSample | None
    template: TrackTemplate | None
    current_person_id: str | None = None
    """The track's current identity. A sample that matches this person belongs to the same face."""
    needs_liveness_check: bool = False
    """If False, the worker checks the sample only if it shows a different face or changes the identity."""
    is_liveness_in_doubt: bool = False
    """True if earlier samples have not passed, so that one network must not decide alone."""
    allows_confirmation: bool = False
    """True if the hub has no use for the sample's template, provided that it shows `current_person_id`."""


class RecognitionResult(Message, frozen=True):
    """Worker to hub."""

    job_id: int
    template: TrackTemplate
    decision: MatchDecision
    gallery_revision: int
    """The revision that `decision` was computed against."""
    is_different_face: bool
    """True if the sample does not match the job's template. The result is then for the sample alone."""
    embedding_duration_s: Seconds = 0.0
    matching_duration_s: Seconds = 0.0
    is_inconclusive: bool = False
    """True if the sample is weak and does not match the job's template, which is returned unchanged."""
    current_person_min_score: float = 0.0
    """The `GalleryEntry.min_score` of the job's `current_person_id`."""
    liveness_logit: float | None = None
    """The log-odds that the sample is live. None if it was not checked."""
    has_liveness_classifier: bool = True
    is_association_assumed: bool = False
    """True if the sample was added to a weak template that it does not match, so it may be another face."""


class GalleryUpdate(Message, frozen=True):
    """Hub to worker: one chunk of the initial gallery snapshot, or an incremental change."""

    revision: int
    entries: tuple[GalleryEntry, ...] = ()
    removed_person_ids: tuple[str, ...] = ()
    is_reset: bool = False
    """True if the worker must clear its gallery before it applies the update."""
