"""Retention of a published identity: a match that fails is not, by itself, evidence of a different face."""

from dataclasses import replace

from facestream.pipeline.visit import Visit
from facestream.recognition.matcher import MatchDecision
from facestream.recognition.threshold import ImpostorDistribution

RETAINED_REASON = "named earlier, and still close to the threshold, and clearly ahead of anyone else"


def apply_decision(
    visit: Visit, decision: MatchDecision, distribution: ImpostorDistribution, min_score: float
) -> None:
    """Make `decision` the decision of `visit`, unless it only fails to confirm the published person.

    That person is withdrawn if `decision` identifies another, if their score is an impostor's for a face of
    the visit's quality, or if an operator has raised their `min_score` above the score of the latest match.
    """
    assert visit.template
    person_id = visit.person_id
    min_retention_score = distribution.compute_consistency_threshold(visit.template.quality)
    is_retained = (
        visit.published_person_id == person_id
        and decision.person_id is None
        and visit.score >= min_score
        and any(
            candidate.person_id == person_id and candidate.score >= min_retention_score
            for candidate in decision.candidates
        )
    )
    visit.decision = (
        replace(visit.decision, reason=RETAINED_REASON) if is_retained and visit.decision else decision
    )
