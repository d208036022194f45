"""Identity conflicts: two visits that overlap in time in one camera's view cannot be the same person."""

from collections.abc import Iterable
from dataclasses import dataclass

from facestream.pipeline.visit import IdentitySuppression, Visit


@dataclass(frozen=True)
class IdentityConflictParameters:
    takeover_margin: float = 0.03
    """Score difference needed to take over another visit's identity, so that it does not oscillate."""


DEFAULT_IDENTITY_CONFLICT_PARAMETERS = IdentityConflictParameters()


def resolve_identity_conflicts(
    visit: Visit,
    open_visits: Iterable[Visit],
    parameters: IdentityConflictParameters = DEFAULT_IDENTITY_CONFLICT_PARAMETERS,
) -> list[Visit]:
    """Resolve each conflict of `visit` with a confirmed one of `open_visits` in favor of the higher score.

    Return the visits whose identity was suppressed, which may include `visit`.
    """
    suppressed_visits = []
    for other_visit in open_visits:
        person_id = visit.person_id
        if (
            person_id
            and other_visit is not visit
            and other_visit.is_confirmed
            and other_visit.person_id == person_id
            and _has_time_overlap(visit, other_visit)
        ):
            visit.evidence.is_contested = other_visit.evidence.is_contested = True
            if _compute_priority(other_visit, parameters) < _compute_priority(visit, parameters):
                suppressed_visit, retained_visit = other_visit, visit
            else:
                suppressed_visit, retained_visit = visit, other_visit
            max_score = retained_visit.score + parameters.takeover_margin
            suppressed_visit.suppression = IdentitySuppression(person_id, max_score)
            suppressed_visits.append(suppressed_visit)
    return suppressed_visits


def has_published_conflict(visit: Visit, open_visits: Iterable[Visit]) -> bool:
    """Return True if the match of `visit` is published for another of `open_visits` that overlaps it."""
    return visit.matched_person_id is not None and any(
        other_visit is not visit
        and other_visit.published_person_id == visit.matched_person_id
        and _has_time_overlap(visit, other_visit)
        for other_visit in open_visits
    )


def _has_time_overlap(first: Visit, second: Visit) -> bool:
    return (
        second.last_box.arrival_timestamp >= first.first_box.arrival_timestamp
        and first.last_box.arrival_timestamp >= second.first_box.arrival_timestamp
    )


def _compute_priority(visit: Visit, parameters: IdentityConflictParameters) -> float:
    """Return the score of `visit`, plus `takeover_margin` if its current identity is already published."""
    is_published = visit.published_person_id == visit.person_id
    return visit.score + parameters.takeover_margin * is_published
