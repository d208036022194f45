"""The liveness decision of one visit: a sequential test on its samples' evidence, with hysteresis."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

from facestream.events import Liveness
from facestream.pipeline.liveness_parameters import LivenessParameters
from facestream.pipeline.messages import FaceSample
from facestream.vision.liveness.types import DepthStatus


class LivenessVerdict(Enum):
    PENDING = auto()
    PASSED = auto()
    SPOOF = auto()


@dataclass(frozen=True)
class LivenessEvidence:
    parameters: LivenessParameters
    verdict: LivenessVerdict = LivenessVerdict.PENDING
    total: float = 0.0
    """The sum of the evidence. It is clamped before each addition, so a long visit does not hide a change."""
    latest_evidence: float | None = None
    latest_timestamp: float = -math.inf
    depth_status: DepthStatus = DepthStatus.PLAUSIBLE
    is_depth_waived: bool = False
    """True if the first sample scored so high that planar motion is sufficient."""
    has_checkable_sample: bool = False
    """True if a sample that is large and frontal enough left the sum at or above the pass threshold."""
    is_reversal: bool = False
    """True if the verdict has changed from PASSED to SPOOF or back."""

    @property
    def is_spoof(self) -> bool:
        return self.verdict is LivenessVerdict.SPOOF

    @property
    def is_latest_sample_rejected(self) -> bool:
        return self.latest_evidence is not None and self.latest_evidence < 0

    @property
    def is_suspect(self) -> bool:
        """True if the visit has passed, but its latest sample has not."""
        return self.verdict is LivenessVerdict.PASSED and self.is_latest_sample_rejected

    @property
    def is_in_doubt(self) -> bool:
        """True if samples were classified, and their evidence is below the pass threshold."""
        return self.latest_evidence is not None and self.total < self.parameters.pass_threshold

    @property
    def is_settled(self) -> bool:
        """True if there is a verdict, and the latest sample agrees with it."""
        if self.is_spoof:
            return self.is_latest_sample_rejected or self.depth_status is not DepthStatus.PLAUSIBLE
        return self.verdict is LivenessVerdict.PASSED and not self.is_suspect

    @property
    def is_cleared(self) -> bool:
        """True if a name or a portrait may be published now."""
        return self.verdict is LivenessVerdict.PASSED and not self.is_suspect and self._has_depth

    @property
    def label(self) -> Liveness:
        if self.is_spoof:
            return "spoof"
        is_live = self.verdict is LivenessVerdict.PASSED and self.has_checkable_sample and self._has_depth
        return "live" if is_live else "uncertain"

    @property
    def score(self) -> float | None:
        """From 0 (a presentation attack) to 1 (a live face). None if no sample was classified."""
        return None if self.latest_evidence is None else (1 + math.tanh(self.total / 2)) / 2

    @property
    def _has_depth(self) -> bool:
        return self.depth_status is DepthStatus.PLAUSIBLE or (
            self.depth_status is DepthStatus.PLANAR and self.is_depth_waived
        )

    @property
    def _clamped_total(self) -> float:
        return min(max(self.total, self.parameters.spoof_threshold), self.parameters.pass_threshold)

    def is_check_due(self, timestamp: float, *, is_urgent: bool) -> bool:
        interval_s = (
            self.parameters.urgent_recheck_interval_s if is_urgent else self.parameters.recheck_interval_s
        )
        return not self.is_settled or timestamp - self.latest_timestamp >= interval_s

    def add_sample(self, logit: float, sample: FaceSample, timestamp: float) -> LivenessEvidence:
        parameters = self.parameters
        evidence = parameters.compute_evidence(logit, sample)
        is_waiver = self.latest_evidence is None and logit >= parameters.depth_waiver_logit
        total = self._clamped_total + evidence
        is_passing = evidence >= 0 and total >= parameters.pass_threshold
        updated = replace(
            self,
            latest_evidence=evidence,
            latest_timestamp=timestamp,
            is_depth_waived=self.is_depth_waived or is_waiver,
            has_checkable_sample=self.has_checkable_sample
            or (is_passing and parameters.is_checkable(sample)),
        )
        if self.is_spoof and self.depth_status is not DepthStatus.PLAUSIBLE:
            return updated
        return updated._set_total(total)

    def set_depth_status(self, depth_status: DepthStatus) -> LivenessEvidence:
        if depth_status is self.depth_status:
            return self
        is_depth_waived = self.is_depth_waived and depth_status is DepthStatus.PLANAR
        updated = replace(self, depth_status=depth_status, is_depth_waived=is_depth_waived)
        return updated._set_total(-math.inf) if depth_status is DepthStatus.FLAT else updated

    def skip_classifier(self) -> LivenessEvidence:
        """Pass a visit with no evidence against it as `uncertain`, because the worker has no classifier."""
        is_unopposed = self.latest_evidence is None and self.depth_status is not DepthStatus.FLAT
        return self._set_total(math.inf) if is_unopposed else self

    def conclude(self) -> LivenessEvidence:
        """Give a PENDING visit that has ended the verdict that its evidence favors."""
        if self.verdict is not LivenessVerdict.PENDING or self.latest_evidence is None:
            return self
        verdict = LivenessVerdict.PASSED if self.total > 0 else LivenessVerdict.SPOOF
        return replace(self, verdict=verdict, has_checkable_sample=False)

    def accepts_continuation(self, later: LivenessEvidence) -> bool:
        """Return True if a visit with the evidence `later` may be re-identified as this one."""
        if self.verdict is LivenessVerdict.PASSED:
            return later.is_cleared
        # Hiding a picture briefly must not reset its evidence.
        return not (self.is_spoof and later.is_reversal and not later.is_spoof)

    def merge(self, later: LivenessEvidence) -> LivenessEvidence:
        """Return the evidence after re-identification. `accepts_continuation` must be True for `later`."""
        if self.is_spoof:
            return replace(self, depth_status=later.depth_status)
        merged = replace(
            later,
            verdict=self.verdict,
            has_checkable_sample=self.has_checkable_sample or later.has_checkable_sample,
        )
        return merged._set_total(later.total if later.is_spoof else self._clamped_total + later.total)

    def _set_total(self, total: float) -> LivenessEvidence:
        parameters, verdict = self.parameters, self.verdict
        has_checkable_sample = self.has_checkable_sample
        if total >= parameters.pass_threshold:
            verdict = LivenessVerdict.PASSED
        elif total <= parameters.spoof_threshold:
            verdict, has_checkable_sample = LivenessVerdict.SPOOF, False
        is_reversal = self.is_reversal or self.verdict not in (verdict, LivenessVerdict.PENDING)
        return replace(
            self,
            total=total,
            verdict=verdict,
            has_checkable_sample=has_checkable_sample,
            is_reversal=is_reversal,
        )
