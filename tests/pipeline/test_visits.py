"""`VisitManager` with a dispatcher and a recognizer, on synthetic faces."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.events import Left
from facestream.pipeline.messages import GalleryUpdate, SamplingUpdate, TrackObservation
from facestream.pipeline.visit_output import VisitPortrait
from tests.pipeline.harness import LEFT_BOX, RIGHT_BOX, PipelineHarness, get_label, observe_face
from tests.pipeline.synthetic_faces import (
    SUBJECTS,
    create_sample,
)


@pytest.fixture
def harness():
    return PipelineHarness()


def test_visit_emits_appeared_identified_and_left(harness):
    harness.send_frames(observe_face(1, "ada"), frame_count=5)
    assert harness.end_and_summarize_visits() == ["appeared 1", "identified 1 Ada", "left 1 Ada"]


def test_unknown_status_requires_three_samples(harness):
    harness.send_frames(observe_face(1, "impostor"), frame_count=2)
    assert [event.type for event in harness.events] == ["appeared"]
    harness.send_frames(observe_face(1, "impostor"))
    assert get_label(harness.events[-1]) == "unknown"


def test_visit_without_a_sample_ends_as_unusable_with_its_flaw(harness):
    harness.send_frames(TrackObservation(1, LEFT_BOX, flaw="too small"), frame_count=3)
    assert harness.end_and_summarize_visits() == ["appeared 1", "left 1 unusable"]
    assert harness.events[-1].reason == "too small"


def test_identity_switch_on_a_track_starts_a_new_visit(harness):
    harness.send_frames(observe_face(1, "ada"), frame_count=3)
    harness.send_frames(observe_face(1, "impostor", has_sample=False), frame_count=2)
    harness.send_frames(observe_face(1, "impostor"), frame_count=4)
    assert harness.end_and_summarize_visits() == [
        "appeared 1",
        "identified 1 Ada",
        "appeared 2",
        "identified 2 unknown",
        "left 1 Ada",
        "left 2 unknown",
    ]
    assert harness.events[4].frame == 3, "Ada's `left` event must refer to her last verified frame"


def test_single_outlier_sample_does_not_split_a_visit(harness):
    for subject in ("ada", "ada", "second_impostor", "ada", "ada"):
        harness.send_frames(observe_face(1, subject))
    assert harness.end_and_summarize_visits() == ["appeared 1", "identified 1 Ada", "left 1 Ada"]


@pytest.mark.parametrize(("subject", "label"), [("ada", "Ada"), ("impostor", "unknown")])
def test_lost_visit_is_reidentified_on_a_new_track(harness, subject, label):
    harness.send_frames(observe_face(1, subject), frame_count=4)
    harness.send_frames(frame_count=10)
    harness.send_frames(observe_face(2, subject, has_sample=False), frame_count=2)
    harness.send_frames(observe_face(2, subject), frame_count=2)
    assert harness.end_and_summarize_visits() == ["appeared 1", f"identified 1 {label}", f"left 1 {label}"]


def test_impostor_at_the_position_of_a_lost_visit_does_not_inherit_its_identity(harness):
    harness.send_frames(observe_face(1, "ada"), frame_count=3)
    harness.send_frames(frame_count=3)
    harness.send_frames(observe_face(2, "impostor"), frame_count=4)
    assert harness.end_and_summarize_visits()[-2:] == ["left 1 Ada", "left 2 unknown"]


def test_visits_are_reassigned_when_two_tracks_swap_faces(harness):
    harness.send_frames(observe_face(1, "ada"), observe_face(2, "ben", RIGHT_BOX), frame_count=3)
    harness.send_frames(
        observe_face(1, "ben", needs_verification=True),
        observe_face(2, "ada", RIGHT_BOX, needs_verification=True),
    )
    harness.send_frames(observe_face(1, "ben"), observe_face(2, "ada", RIGHT_BOX), frame_count=3)
    boxes_by_name = {track.person.name: track.box for track in harness.visit_manager.get_live_tracks()}
    assert boxes_by_name == {"Ben": LEFT_BOX, "Ada": RIGHT_BOX}
    assert sorted(harness.end_and_summarize_visits())[-2:] == ["left 1 Ada", "left 2 Ben"]
    assert len(harness.events) == 6


def test_unverified_identified_track_is_omitted_until_a_sample_is_processed(harness):
    harness.send_frames(observe_face(1, "ada"), frame_count=2)
    harness.send_frames(observe_face(1, "ada", has_sample=False, needs_verification=True))
    assert harness.visit_manager.get_live_tracks() == ()
    harness.send_frames(observe_face(1, "ada", needs_verification=True))
    assert harness.visit_manager.get_live_tracks()[0].person.name == "Ada"


def test_identity_conflict_is_resolved_in_favor_of_the_higher_score(harness):
    noisy_face = observe_face(1, "ada", noise_percent=90)
    harness.send_frames(noisy_face, frame_count=2)
    harness.send_frames(noisy_face, observe_face(2, "ada", RIGHT_BOX), frame_count=3)
    summary = harness.end_and_summarize_visits()
    assert summary.index("identified 1 unknown") < summary.index("identified 2 Ada")
    assert summary[-2:] == ["left 1 unknown", "left 2 Ada"]


def test_left_event_waits_for_an_in_flight_job(harness):
    harness.send_frames(observe_face(1, "ada"), process_jobs=False)
    harness.send_frames(frame_count=30, process_jobs=False)
    assert harness.end_and_summarize_visits() == ["appeared 1", "identified 1 Ada", "left 1 Ada"]


def test_close_ends_a_visit_that_has_an_in_flight_job(harness):
    harness.send_frames(observe_face(1, "ada"), process_jobs=False)
    harness.visit_manager.close()
    item, _ended_visit = harness.visit_manager.drain_outbox()
    assert (item.event.type, item.event.status) == ("left", "unusable")
    assert harness.visit_manager.is_empty


def test_stale_result_does_not_restore_a_removed_person(harness):
    harness.send_frames(observe_face(1, "ada"))
    harness.send_frames(observe_face(1, "ada"), process_jobs=False)
    stale_result = harness.recognizer.process_job(harness.jobs.pop())
    harness.dispatcher.gallery_revision = 1
    harness.recognizer.apply_gallery_update(GalleryUpdate(1, removed_person_ids=("ada",)))
    harness.visit_manager.handle_gallery_change(frozenset(["ada"]))
    harness.dispatcher.handle_result("worker", stale_result)
    harness.send_frames(observe_face(1, "ada"), frame_count=2)
    expected_summary = ["appeared 1", "identified 1 Ada", "identified 1 unknown", "left 1 unknown"]
    assert harness.end_and_summarize_visits() == expected_summary


def test_sampling_update_is_emitted_only_when_the_state_changes(harness):
    harness.send_frames(observe_face(7, "ada"), frame_count=3)
    harness.send_frames(observe_face(7, "impostor"), frame_count=5)
    assert harness.filter_outbox(SamplingUpdate) == [
        SamplingUpdate("door", 7, is_decided=True, is_known=True),
        SamplingUpdate("door", 7, is_decided=False, is_known=False),
        SamplingUpdate("door", 7, is_decided=True, is_known=False),
    ]


@pytest.mark.parametrize(("subject", "is_near_match"), [("ada", True), ("impostor", False)])
def test_near_match_is_reported_until_the_visit_is_identified(harness, subject, is_near_match):
    harness.recognizer.set_target_fpir(1e-4)
    harness.send_frames(observe_face(7, subject, noise_percent=255, quality=0.4))
    assert [update.is_near_match for update in harness.filter_outbox(SamplingUpdate)] == [
        True
    ] * is_near_match
    harness.send_frames(observe_face(7, "ada"), frame_count=3)
    assert harness.filter_outbox(SamplingUpdate)[-1] == SamplingUpdate("door", 7, True, True)


@pytest.mark.parametrize(("subject", "expected_sample_count"), [("ada", 6), ("impostor", 3)])
def test_near_match_takes_twice_the_samples_to_be_unknown(harness, subject, expected_sample_count):
    harness.recognizer.set_target_fpir(1e-5)
    observation = observe_face(7, subject, noise_percent=255, quality=0.7)
    harness.send_frames(observation, frame_count=expected_sample_count - 1)
    assert [event.type for event in harness.events] == ["appeared"]
    harness.send_frames(observation)
    assert (harness.events[-1].type, harness.events[-1].status) == ("identified", "unknown")


def test_portrait_is_emitted_once_with_the_visit_id(harness):
    harness.send_frames(
        TrackObservation(7, LEFT_BOX, sample=create_sample("impostor"), portrait_jpeg=b"jpeg")
    )
    harness.send_frames(observe_face(7, "impostor"), frame_count=3)
    assert harness.filter_outbox(VisitPortrait) == [VisitPortrait("1", b"jpeg")]


def test_superseded_count_is_reset_when_read(harness):
    harness.send_frames(observe_face(1, "ada"), frame_count=4, process_jobs=False)
    assert [harness.visit_manager.pop_superseded_count() for _ in range(2)] == [2, 0]


FACE_STRATEGY = st.fixed_dictionaries(
    {
        "subject": st.sampled_from(SUBJECTS),
        "box": st.sampled_from([LEFT_BOX, RIGHT_BOX]),
        "has_sample": st.booleans(),
        "needs_verification": st.booleans(),
        "noise_percent": st.sampled_from([0, 90]),
    }
)
FRAME_STRATEGY = st.tuples(
    st.dictionaries(st.integers(0, 3), FACE_STRATEGY, max_size=3), st.booleans(), st.sampled_from([1, 1, 4])
)


@settings(max_examples=300)
@given(st.lists(FRAME_STRATEGY, max_size=25))
def test_events_are_balanced_and_live_identities_are_unique_for_any_frame_sequence(frames):
    harness = PipelineHarness()
    for faces_by_track_id, process_jobs, frame_count in frames:
        observations = [observe_face(track_id, **face) for track_id, face in faces_by_track_id.items()]
        harness.send_frames(
            *observations, frame_count=frame_count, process_jobs=process_jobs, missed_track_ids=(0,)
        )
        live_people = [track.person for track in harness.visit_manager.get_live_tracks() if track.person]
        assert len(live_people) == len(set(live_people))
    harness.end_and_summarize_visits()
    events = harness.events
    assert bool(events) == any(faces_by_track_id for faces_by_track_id, _, _ in frames)
    for visit_id in {event.track for event in events}:
        first_event, *middle_events, last_event = (event for event in events if event.track == visit_id)
        assert first_event.type == "appeared"
        assert {event.type for event in middle_events} <= {"identified"}
        assert isinstance(last_event, Left)
        assert get_label(last_event) == (get_label(middle_events[-1]) if middle_events else "unusable")
    assert harness.visit_manager.is_empty
