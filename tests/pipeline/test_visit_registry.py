import pytest

from facestream.pipeline.visit import TimestampedBox, VisitState
from facestream.pipeline.visit_registry import VisitRegistry

BOXES = [TimestampedBox(float(index), index, (0, 0, 80, 80)) for index in range(5)]


def test_visit_passes_through_each_state():
    registry = VisitRegistry()
    track = registry.get_or_create_track(1, BOXES[0])
    visit = track.visit
    assert (visit.state, visit.is_confirmed) == (VisitState.TENTATIVE, False)
    registry.confirm_visit(visit, "visit")
    assert (visit.state, visit.id) == (VisitState.ACTIVE, "visit")
    registry.remove_track(track)
    assert (visit.state, registry.lost_visits) == (VisitState.LOST, [visit])
    new_track = registry.get_or_create_track(2, BOXES[1])
    registry.reassign_visit(visit, new_track)
    assert (visit.state, registry.list_visits()) == (VisitState.ACTIVE, [visit])
    registry.remove_track(new_track)
    registry.end_visit(visit)
    assert (visit.state, registry.list_visits()) == (VisitState.ENDED, [])


def test_unconfirmed_visit_is_discarded_with_its_track():
    registry = VisitRegistry()
    registry.remove_track(registry.get_or_create_track(1, BOXES[0]))
    assert registry.list_visits() == []


@pytest.mark.parametrize(("last_index", "expected_last_index"), [(2, 2), (3, 1), (4, 1)])
def test_split_removes_observations_of_the_new_face_from_the_old_visit(last_index, expected_last_index):
    registry = VisitRegistry()
    track = registry.get_or_create_track(1, BOXES[0])
    visit = track.visit
    registry.confirm_visit(visit, "visit")
    visit.last_verified_box, visit.last_box = BOXES[1], BOXES[last_index]
    registry.split_track(track, BOXES[3])
    assert (visit.state, visit.last_box) == (VisitState.LOST, BOXES[expected_last_index])
    assert (track.visit.state, track.visit.first_box) == (VisitState.SPLIT, BOXES[3])


def test_reassignment_gives_the_previous_track_a_split_visit():
    registry = VisitRegistry()
    previous_track, new_track = (registry.get_or_create_track(index, BOXES[index]) for index in range(2))
    visit = previous_track.visit
    registry.confirm_visit(visit, "visit")
    registry.reassign_visit(visit, new_track)
    assert new_track.visit is visit
    assert previous_track.visit.state is VisitState.SPLIT
