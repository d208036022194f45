"""The conditions under which a visit's portrait is suggested as an additional photo of its person."""

from collections.abc import Mapping
from dataclasses import dataclass

from facestream.pipeline.visit import Visit
from facestream.pipeline.visit_evidence import SamplePortrait
from facestream.recognition.matcher import GalleryEntry
from facestream.recognition.threshold import ImpostorDistribution
from facestream.recognition.track_template import compute_similarity


@dataclass(frozen=True)
class SuggestionParameters:
    """A value in sigmas is a multiple of `ImpostorDistribution.sigma`."""

    min_quality: float = 0.6
    """From 0 to 1: four times the minimum for enrollment, because the person already has a photo."""
    max_yaw: float = 0.4
    """In interocular distances. Faces in profile resemble each other, so they would attract impostors."""
    min_threshold_margin_sigmas: float = 1.0
    """The visit's score over its threshold. An impostor who passes it rarely does so by much."""
    min_runner_up_margin_sigmas: float = 3.0
    """The visit's score over that of any other person: twice the margin that a name needs."""
    max_photo_similarity: float = 0.85
    """A portrait that is more similar to one of the person's photos adds nothing to them."""
    max_photo_count: int = 10
    """A person with this many photos gets no suggestion, which bounds the drift from the first photos."""


DEFAULT_SUGGESTION_PARAMETERS = SuggestionParameters()


def select_suggested_portrait(
    visit: Visit,
    entries_by_person_id: Mapping[str, GalleryEntry],
    distribution: ImpostorDistribution,
    parameters: SuggestionParameters = DEFAULT_SUGGESTION_PARAMETERS,
) -> SamplePortrait | None:
    """Return the best portrait of the ended `visit`, if it qualifies as a photo of `visit.person_id`."""
    portrait, entry = visit.evidence.best_portrait, entries_by_person_id.get(visit.person_id or "")
    if (
        portrait is None
        or entry is None
        or portrait.quality < parameters.min_quality
        or portrait.yaw > parameters.max_yaw
        or len(entry.templates) >= parameters.max_photo_count
        or not _is_undisputed(visit)
        or not _has_wide_margin(visit, entry.min_score, distribution, parameters)
    ):
        return None
    # A track can pass to another face unnoticed, so the portrait must also match the person by itself.
    similarity = float(compute_similarity(entry.templates, portrait.template).max())
    min_similarity = max(distribution.reidentification_threshold, entry.min_score)
    return portrait if min_similarity <= similarity <= parameters.max_photo_similarity else None


def _is_undisputed(visit: Visit) -> bool:
    """Return True if `visit` is verified as live, and has had no other name, verdict or claimant."""
    return (
        visit.liveness is not None
        and visit.liveness.label == "live"
        and visit.liveness.is_cleared
        and not (visit.liveness.is_reversal or visit.evidence.is_contested or visit.withdrawn_person_ids)
    )


def _has_wide_margin(
    visit: Visit, min_score: float, distribution: ImpostorDistribution, parameters: SuggestionParameters
) -> bool:
    """`min_score` is the person's current one, which a correction may have raised since the decision."""
    decision = visit.decision
    if decision is None or decision.threshold is None:
        return False
    threshold_margin_sigmas = distribution.compute_margin_sigmas(
        visit.score, max(decision.threshold, min_score)
    )
    return threshold_margin_sigmas >= parameters.min_threshold_margin_sigmas and all(
        distribution.compute_margin_sigmas(visit.score, other.score) >= parameters.min_runner_up_margin_sigmas
        for other in decision.candidates[1:]
    )
