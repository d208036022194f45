import pytest

from facestream.pipeline.identity_conflicts import resolve_identity_conflicts
from facestream.pipeline.visit import Identity, TimestampedBox, Visit, VisitState
from facestream.recognition.matcher import CandidateScore, MatchDecision


def create_decision(person_id, score):
    return MatchDecision(person_id, "", 0.4, (CandidateScore(person_id, score, 1.0),))


def create_visit(score, person_id="ada", interval_s=(0.0, 2.0), state=VisitState.ACTIVE):
    first_box, last_box = (TimestampedBox(timestamp, 0, (0, 0, 80, 80)) for timestamp in interval_s)
    return Visit(first_box, last_box, state, decision=create_decision(person_id, score))


@pytest.mark.parametrize(
    ("new_score", "is_published", "is_taken_over"),
    [(0.59, False, False), (0.6, False, False), (0.61, False, True), (0.62, True, False), (0.64, True, True)],
)
def test_takeover_of_a_published_identity_requires_the_margin(new_score, is_published, is_taken_over):
    existing_visit, new_visit = create_visit(0.6), create_visit(new_score)
    existing_visit.published_identity = Identity("known", "ada") if is_published else None
    suppressed_visit, retained_visit = (
        (existing_visit, new_visit) if is_taken_over else (new_visit, existing_visit)
    )
    assert resolve_identity_conflicts(new_visit, [existing_visit, new_visit]) == [suppressed_visit]
    assert (suppressed_visit.status, retained_visit.person_id) == ("unknown", "ada")


@pytest.mark.parametrize(
    "other_visit",
    [
        create_visit(0.9, person_id="ben"),
        create_visit(0.9, interval_s=(2.1, 3.0)),
        create_visit(0.9, interval_s=(-1.0, -0.1)),
        create_visit(0.9, state=VisitState.TENTATIVE),
    ],
    ids=["different_person", "later", "earlier", "unconfirmed"],
)
def test_conflict_requires_a_confirmed_overlapping_visit_of_the_same_person(other_visit):
    visit = create_visit(0.6)
    assert resolve_identity_conflicts(visit, [other_visit, visit]) == []
    assert visit.person_id == "ada"


@pytest.mark.parametrize(
    ("person_id", "score", "expected_person_id"),
    [("ada", 0.72, None), ("ada", 0.74, "ada"), ("ben", 0.5, "ben")],
)
def test_suppression_applies_to_one_person_up_to_a_score(person_id, score, expected_person_id):
    visit = create_visit(0.6)
    resolve_identity_conflicts(visit, [create_visit(0.7)])
    visit.decision = create_decision(person_id, score)
    assert visit.person_id == expected_person_id
