import pytest

from facestream.pipeline.reidentification import Reidentifier
from facestream.pipeline.visit import TimestampedBox
from facestream.pipeline.visit_registry import VisitRegistry
from facestream.recognition.track_template import TrackTemplate
from tests.pipeline.synthetic_faces import IMPOSTOR_DISTRIBUTION, create_template

LOST_BOX, DISTANT_BOX = (0, 0, 100, 100), (500, 0, 100, 100)


def create_track_template(subject):
    return subject and TrackTemplate.from_face(create_template(subject), 0.9)


def create_scenario(lost_subject, new_subject, new_box, new_timestamp=2.0):
    """Return a reidentifier, a visit lost at timestamp 1, and a new track. None means no template."""
    registry = VisitRegistry()
    lost_track = registry.get_or_create_track(1, TimestampedBox(1.0, 1, LOST_BOX))
    lost_track.visit.template = create_track_template(lost_subject)
    registry.confirm_visit(lost_track.visit, "lost")
    registry.remove_track(lost_track)
    new_track = registry.get_or_create_track(2, TimestampedBox(new_timestamp, 2, new_box))
    new_track.visit.template = create_track_template(new_subject)
    return Reidentifier(registry, IMPOSTOR_DISTRIBUTION), lost_track.visit, new_track


@pytest.mark.parametrize(
    ("lost_subject", "new_subject", "new_box", "is_merged"),
    [
        ("ada", "ada", DISTANT_BOX, True),
        ("ada", "ben", LOST_BOX, False),
        ("ada", None, LOST_BOX, False),
        (None, None, (200, 0, 100, 100), True),
        (None, None, (201, 0, 100, 100), False),
        (None, "ada", (0, 0, 150, 150), True),
        (None, "ada", (0, 0, 151, 151), False),
    ],
)
def test_match_uses_the_template_if_there_is_one_and_else_proximity(
    lost_subject, new_subject, new_box, is_merged
):
    reidentifier, lost_visit, track = create_scenario(lost_subject, new_subject, new_box)
    assert reidentifier.reidentify_track(track, 2.0) is is_merged
    assert (track.visit is lost_visit) is is_merged


def test_simultaneously_observed_visits_are_not_merged():
    reidentifier, _, track = create_scenario("ada", "ada", LOST_BOX, new_timestamp=1.0)
    assert not reidentifier.reidentify_track(track, 1.0)


def test_merge_sums_the_templates_and_requests_a_rematch():
    reidentifier, lost_visit, track = create_scenario("ada", "ada", DISTANT_BOX)
    reidentifier.reidentify_track(track, 2.5)
    assert (lost_visit.face_count, lost_visit.last_box.box) == (2, DISTANT_BOX)
    assert (track.jobs.pending.sample, track.jobs.pending.enqueue_timestamp) == (None, 2.5)


@pytest.mark.parametrize(
    ("new_box", "face_count", "is_deferred"),
    [(LOST_BOX, 2, True), (LOST_BOX, 3, False), (DISTANT_BOX, 1, False)],
)
def test_confirmation_is_deferred_near_a_candidate_for_up_to_three_samples(new_box, face_count, is_deferred):
    reidentifier, _, track = create_scenario("ada", "ben", new_box)
    track.visit.conclusive_sample_count = face_count
    assert reidentifier.needs_more_samples(track.visit) is is_deferred
