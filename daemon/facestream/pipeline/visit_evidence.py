"""What a visit accumulates for the camera quality report and for photo suggestions."""

from dataclasses import dataclass
from typing import NamedTuple

from facestream.core.arrays import FloatArray
from facestream.pipeline.messages import FaceSample
from facestream.recognition.track_template import TrackTemplate
from facestream.vision.measurements import MeasuredFace


class SamplePortrait(NamedTuple):
    jpeg: bytes
    quality: float
    yaw: float
    template: FloatArray
    """(parts, dimensions): of this face alone."""


@dataclass(eq=False)
class VisitEvidence:
    best_face: MeasuredFace | None = None
    """The face of the highest quality. Of equal ones, as at quality 0, it is the widest."""
    best_portrait: SamplePortrait | None = None
    is_contested: bool = False
    """True if another face in view has matched the same person."""

    def add_face(self, face: MeasuredFace | None) -> None:
        if face and (self.best_face is None or _get_rank(face) > _get_rank(self.best_face)):
            self.best_face = face

    def add_portrait(self, jpeg: bytes, sample: FaceSample, template: TrackTemplate | None) -> None:
        """`template` is the visit's, after `sample` was added. A weak sample is not its `latest_template`."""
        if template and not sample.is_weak:
            self._keep_best_portrait(
                SamplePortrait(jpeg, sample.quality, sample.yaw, template.latest_template)
            )

    def merge(self, other: VisitEvidence) -> None:
        self.add_face(other.best_face)
        self._keep_best_portrait(other.best_portrait)
        self.is_contested |= other.is_contested

    def _keep_best_portrait(self, portrait: SamplePortrait | None) -> None:
        if portrait and (self.best_portrait is None or portrait.quality > self.best_portrait.quality):
            self.best_portrait = portrait


def _get_rank(face: MeasuredFace) -> tuple[float, float]:
    return face.quality, face.measurements.width_px
