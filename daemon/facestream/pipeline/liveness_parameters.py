"""The tuning of the liveness decision, and the conversion of a classifier's logit to evidence."""

from dataclasses import dataclass

import numpy as np

from facestream.pipeline.messages import FaceSample


@dataclass(frozen=True)
class LivenessParameters:
    """Evidence is in logits. Each pair holds the values for a reliability of 0 and of 1."""

    reliable_width_px: tuple[float, float] = (30, 100)
    """The face's width. The logit of a live face falls as it shrinks, and that of a print does not."""
    reliable_yaw: tuple[float, float] = (0.7, 0.3)
    """As in `QualityScore`. The networks are specified up to 30 degrees, which is about 0.3."""
    quality_exponent: float = 0.0
    """The power of the sample's quality in its reliability. A video's blurred frames average out."""
    neutral_logit: tuple[float, float] = (-4.0, -2.5)
    """The logit that is no evidence either way. It is below 0, as prints score about -16 and live faces 4."""
    sample_weight: tuple[float, float] = (0.5, 1.0)
    max_black_level: float = 25
    """The gray level up to which a scene's shadows reach. Ink on paper is lighter."""
    black_level_penalty: float = 0.3
    """The increase of `neutral_logit` per gray level above that, at a reliability of 1."""
    max_sample_evidence: float = 7.0
    """The limit for one sample. With the two thresholds below, reversing a verdict takes three samples."""
    pass_threshold: float = 3.0
    """The sum at which a visit passes. One typical live frame reaches it, so the name is not delayed."""
    spoof_threshold: float = -12.0
    """The sum at which a visit is a spoof. One frame cannot reach it."""
    min_live_width_px: float = 40
    """A visit that passes is `uncertain` until a face of this width and of at most `max_live_yaw` passes."""
    max_live_yaw: float = 0.35
    depth_waiver_logit: float = 7.0
    """After a first sample with this logit, which few pictures reach, any motion of the face is enough."""
    recheck_interval_s: float = 1.0
    """Time between the checks of a settled visit, which detect a picture that continues its track."""
    urgent_recheck_interval_s: float = 0.45
    """The same for a matched track whose appearance has changed, which is frequent while walking."""

    def compute_evidence(self, logit: float, sample: FaceSample) -> float:
        """Return the evidence of `sample`, whose classifier output is `logit`: positive if it is live."""
        assert sample.liveness
        reliability = (
            _compute_fraction(self.reliable_width_px, sample.liveness.face_width_px)
            * _compute_fraction(self.reliable_yaw, sample.yaw)
            * sample.quality**self.quality_exponent
        )
        excess_black_level = max(sample.liveness.black_level - self.max_black_level, 0)
        neutral_logit = np.interp(reliability, (0, 1), self.neutral_logit)
        margin = logit - neutral_logit - reliability * self.black_level_penalty * excess_black_level
        margin = min(max(margin, -self.max_sample_evidence), self.max_sample_evidence)
        return float(np.interp(reliability, (0, 1), self.sample_weight) * margin)

    def is_checkable(self, sample: FaceSample) -> bool:
        """Return True if the face is within the range that the networks are specified for."""
        assert sample.liveness
        return sample.liveness.face_width_px >= self.min_live_width_px and sample.yaw <= self.max_live_yaw


VIDEO_LIVENESS_PARAMETERS = LivenessParameters()
PHOTO_LIVENESS_PARAMETERS = LivenessParameters(
    reliable_width_px=(110, 170),
    quality_exponent=1.0,
    neutral_logit=(-3.0, 2.0),
    pass_threshold=0.0,
    spoof_threshold=0.0,
)
"""A photo has no temporal cue, so a close-up, in which a screen can fill the view, must score higher."""


def _compute_fraction(interval: tuple[float, float], value: float) -> float:
    start, end = interval
    return min(max((value - start) / (end - start), 0.0), 1.0)
