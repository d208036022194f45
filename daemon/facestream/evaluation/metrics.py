"""Open-set identification metrics.

A probe is mated if its person is in the gallery, and an impostor probe otherwise. FPIR is the false positive
identification rate of impostor probes. FNIR and TPIR are the false negative and true positive identification
rates of mated probes. A rate is None if its denominator is zero.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from facestream.core.arrays import FloatArray


class TopCandidate(NamedTuple):
    """A decision rule's highest-ranked gallery entry for one probe."""

    person_id: str
    score: float
    """The value that the rule compares with its threshold. A higher one is stronger evidence of a match."""
    is_accepted: bool


@dataclass
class OutcomeCounts:
    """The results of one decision rule."""

    mated_probe_count: int = 0
    impostor_probe_count: int = 0
    true_positive_count: int = 0
    misidentification_count: int = 0
    """Mated probes that were accepted as a different person."""
    false_positive_count: int = 0
    mated_scores: list[float] = field(default_factory=list)
    """The scores of the mated probes whose top candidate is correct."""
    impostor_scores: list[float] = field(default_factory=list)

    def record_probe(self, true_person_id: str | None, candidate: TopCandidate | None) -> None:
        """Count one probe. `true_person_id` is None for an impostor.

        `candidate` is None if the probe has no usable face or the gallery is empty, which is a rejection.
        """
        if true_person_id is None:
            self.impostor_probe_count += 1
            if candidate:
                self.false_positive_count += candidate.is_accepted
                self.impostor_scores.append(candidate.score)
            return
        self.mated_probe_count += 1
        if candidate and candidate.person_id == true_person_id:
            self.true_positive_count += candidate.is_accepted
            self.mated_scores.append(candidate.score)
        elif candidate:
            self.misidentification_count += candidate.is_accepted

    @property
    def tpir(self) -> float | None:
        return compute_rate(self.true_positive_count, self.mated_probe_count)

    @property
    def fnir(self) -> float | None:
        """Includes misidentifications."""
        return compute_rate(self.mated_probe_count - self.true_positive_count, self.mated_probe_count)

    @property
    def misidentification_rate(self) -> float | None:
        return compute_rate(self.misidentification_count, self.mated_probe_count)

    @property
    def fpir(self) -> float | None:
        return compute_rate(self.false_positive_count, self.impostor_probe_count)

    def compute_det_curve(self) -> tuple[FloatArray, FloatArray]:
        """Return the FPIR and FNIR arrays, in ascending order of FPIR.

        There is a point for a threshold just above each distinct impostor score, and one for no threshold.
        """
        thresholds = np.unique([-np.inf, *self.impostor_scores])[::-1]
        false_positive_counts, true_positive_counts = (
            len(scores) - np.searchsorted(np.sort(scores), thresholds, "right")
            for scores in (self.impostor_scores, self.mated_scores)
        )
        return (
            false_positive_counts / max(self.impostor_probe_count, 1),
            1 - true_positive_counts / max(self.mated_probe_count, 1),
        )

    def compute_fnir_at_fpir(self, max_fpir: float) -> float | None:
        """Return the lowest FNIR at an FPIR of at most `max_fpir`; None if one false positive exceeds it."""
        if not self.mated_probe_count or self.impostor_probe_count < math.ceil(1 / max_fpir):
            return None
        fpirs, fnirs = self.compute_det_curve()
        return float(fnirs[fpirs <= max_fpir].min())

    def compute_fpir_at_threshold(self, min_score: float) -> float | None:
        return compute_rate(
            sum(score >= min_score for score in self.impostor_scores), self.impostor_probe_count
        )


def compute_rate(count: int, total_count: int) -> float | None:
    return count / total_count if total_count else None
