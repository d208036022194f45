"""Open-set identification: the weight equations select a candidate, and its score accepts or rejects it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facestream.core.arrays import FloatArray
from facestream.recognition.calibration import NEIGHBOR_COUNT, compute_search_features
from facestream.recognition.eigenspace.subspaces import PersonSubspaces, fit_person_subspaces
from facestream.recognition.ranking import rank_candidates
from facestream.recognition.subspace_index import SubspaceIndex
from facestream.recognition.threshold import ImpostorDistribution
from facestream.recognition.track_template import TrackTemplate, compute_similarity


@dataclass(frozen=True)
class MatcherParameters:
    """Tuning of the match decision. A value in sigmas is a multiple of `ImpostorDistribution.sigma`."""

    candidate_count: int = 3
    """Candidates in a decision: the top one, the runner-up for the ambiguity test, and one for diagnosis."""
    min_margin_sigmas: float = 1.5
    """Required margin of the top candidate over the runner-up, at which their odds are about 100 to 1."""
    min_margin_over_match_sigmas: float = 2.5
    """Required margin if the runner-up also reaches the threshold, and so could be the correct match."""
    low_quality_threshold: float = 0.4
    """Quality, from 0 to 1, below which a non-match is more likely due to the probe than to the gallery."""


DEFAULT_MATCHER_PARAMETERS = MatcherParameters()


@dataclass(frozen=True)
class GalleryEntry:
    """The data that matching needs about one enrolled person."""

    person_id: str
    templates: FloatArray
    """(photos, parts, dimensions)"""
    min_score: float = 0.0
    """A per-person lower bound on the threshold, raised when the operator reports a misidentification."""
    quality: float = 1.0
    """The mean quality of the photos, from 0 to 1."""


@dataclass(frozen=True)
class CandidateScore:
    person_id: str
    score: float
    """The similarity between the probe and the person's adjusted point (Eq. 2)."""
    weight: float
    """The person's weight in the weight equations (Eq. 17)."""


@dataclass(frozen=True)
class MatchDecision:
    person_id: str | None
    """None if the probe matches no gallery entry."""
    reason: str
    """Published in events as `why`, so its texts are an external contract."""
    threshold: float | None = None
    candidates: tuple[CandidateScore, ...] = ()
    """The candidate with the largest weight, then others by descending score."""
    impostor_probability: float | None = None
    """The smallest target FPIR at which the top candidate's score reaches `threshold`. It is 1 if the
    decision is ambiguous or the score is below the person's `min_score`, and None if the gallery is empty."""

    @property
    def score(self) -> float | None:
        """The top candidate's score, or None if the gallery is empty."""
        return self.candidates[0].score if self.candidates else None


class _EntryMetadata(NamedTuple):
    person_id: str
    min_score: float
    quality: float


class GalleryMatcher:
    """Holds each enrolled person's subspace, and matches probes against them at `target_fpir`."""

    def __init__(
        self,
        impostor_distribution: ImpostorDistribution,
        target_fpir: float,
        entries: Sequence[GalleryEntry] = (),
        parameters: MatcherParameters = DEFAULT_MATCHER_PARAMETERS,
    ) -> None:
        self.target_fpir = target_fpir
        self._impostor_distribution = impostor_distribution
        self._parameters = parameters
        self._subspace_index = SubspaceIndex(fit_person_subspaces([]))
        self._metadata: list[_EntryMetadata] = []  # In the order of `_subspace_index`.
        self._index_by_person_id: dict[str, int] = {}
        self.upsert_entries(entries)

    @property
    def subspaces(self) -> PersonSubspaces:
        return self._subspace_index.subspaces

    def upsert_entries(self, entries: Sequence[GalleryEntry]) -> None:
        """Add `entries`, replacing any existing entry with the same `person_id`."""
        subspaces = fit_person_subspaces([entry.templates for entry in entries])
        for row, entry in enumerate(entries):
            index = self._index_by_person_id.setdefault(entry.person_id, len(self._metadata))
            self._metadata[index : index + 1] = [
                _EntryMetadata(entry.person_id, entry.min_score, entry.quality)
            ]
            self._subspace_index.set_person(index, subspaces.select_people(slice(row, row + 1)))

    def remove_person(self, person_id: str) -> None:
        """Remove the entry for `person_id`, if there is one."""
        index = self._index_by_person_id.pop(person_id, None)
        if index is not None:
            self._subspace_index.remove_person(index)
            last_entry = self._metadata.pop()
            if index < len(self._metadata):
                self._metadata[index] = last_entry
                self._index_by_person_id[last_entry.person_id] = index

    def match_probe(self, track_template: TrackTemplate) -> MatchDecision:
        if not self._metadata:
            return MatchDecision(None, "no one is enrolled")
        parameters, distribution = self._parameters, self._impostor_distribution
        probe = track_template.probe
        ranking = rank_candidates(self.subspaces, probe)
        scores = np.minimum(compute_similarity(ranking.adjusted_points, probe), 1)
        # The runner-up by score need not have the second largest weight, so order the others by score.
        other_ranks = 1 + np.argsort(-scores[1:])
        candidates = tuple(
            CandidateScore(
                self._metadata[ranking.person_indices[rank]].person_id,
                float(scores[rank]),
                float(ranking.weights[rank]),
            )
            for rank in (0, *other_ranks[: parameters.candidate_count - 1])
        )
        top_index, top_candidate = int(ranking.person_indices[0]), candidates[0]
        _, min_score, entry_quality = self._metadata[top_index]
        features = compute_search_features(
            distribution.standardize_scores(scores[other_ranks[:NEIGHBOR_COUNT]]).tolist(),
            len(self._metadata),
            track_template,
            entry_quality,
            self.subspaces.count_axes(top_index),
        )
        probability, threshold = distribution.assess_score(top_candidate.score, features, self.target_fpir)

        is_ambiguous = self._is_ambiguous(candidates, threshold)
        if is_ambiguous or top_candidate.score < min_score:
            probability = 1.0
        threshold = max(threshold, min_score)
        person_id = None
        if top_candidate.score >= threshold and not is_ambiguous:
            person_id, reason = top_candidate.person_id, "similar enough, and clearly ahead of anyone else"
        elif top_candidate.score >= threshold:
            reason = "two enrolled people fit about equally"
        else:
            reason = "no enrolled person is similar enough"
            if track_template.quality < parameters.low_quality_threshold:
                reason += ", but the face was poor"
        return MatchDecision(person_id, reason, threshold, candidates, probability)

    def _is_ambiguous(self, candidates: Sequence[CandidateScore], threshold: float) -> bool:
        """Return True if the top candidate's margin over the runner-up is too small."""
        if len(candidates) < 2:
            return False
        parameters, top_score, runner_up_score = self._parameters, candidates[0].score, candidates[1].score
        min_margin_sigmas = (
            parameters.min_margin_over_match_sigmas
            if runner_up_score >= threshold
            else parameters.min_margin_sigmas
        )
        return (
            self._impostor_distribution.compute_margin_sigmas(top_score, runner_up_score) < min_margin_sigmas
        )
