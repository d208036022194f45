"""A visit's name is withdrawn only on evidence of a different face, and is never given again."""

import itertools
from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.pipeline.messages import GalleryUpdate
from facestream.recognition.matcher import GalleryEntry
from tests.pipeline.harness import LEFT_BOX, RIGHT_BOX, PipelineHarness, get_label, observe_face
from tests.pipeline.synthetic_faces import SUBJECTS, create_template

WEAK_QUALITY = 0.2
SINGLE_VISIT_SUMMARY = ["appeared 1", "identified 1 Ada", "left 1 Ada"]


@pytest.fixture
def harness():
    return PipelineHarness()


def update_gallery(harness, *entries, removed_person_ids=()):
    harness.dispatcher.gallery_revision += 1
    update = GalleryUpdate(harness.dispatcher.gallery_revision, entries, removed_person_ids)
    harness.recognizer.apply_gallery_update(update)
    harness.visit_manager.handle_gallery_change(frozenset(removed_person_ids))


def create_entry(person_id, subject=None, min_score=0.0):
    return GalleryEntry(person_id, create_template(subject or person_id)[None], min_score)


def test_name_is_retained_when_the_score_falls_below_the_threshold(harness):
    harness.send_frames(observe_face(1, "ada", noise_percent=120, quality=0.6))
    harness.send_frames(observe_face(1, "ada", noise_percent=255, quality=0.6), frame_count=12)
    (track,) = harness.visit_manager.tracks
    assert harness.match_template(track.visit.template, "ada").person_id is None
    assert harness.end_and_summarize_visits() == SINGLE_VISIT_SUMMARY


def test_name_is_withdrawn_when_good_faces_score_like_an_impostor(harness):
    harness.send_frames(observe_face(1, "ada", noise_percent=150, quality=0.35))
    (track,) = harness.visit_manager.tracks
    assert track.visit.published_person_id == "ada"
    harness.send_frames(observe_face(1, "ada", noise_percent=255, quality=1.0), frame_count=12)
    assert track.visit.published_person_id is None


def test_weak_samples_that_match_nothing_do_not_split_a_visit(harness):
    harness.send_frames(observe_face(1, "ada"))
    harness.send_frames(observe_face(1, "impostor", quality=WEAK_QUALITY), frame_count=30)
    harness.send_frames(observe_face(1, "ada"))
    assert harness.end_and_summarize_visits() == SINGLE_VISIT_SUMMARY


def test_weak_samples_before_the_first_good_one_cause_no_unknown_status(harness):
    harness.send_frames(observe_face(1, "impostor", quality=0.29), frame_count=12)
    harness.send_frames(observe_face(1, "ada"), frame_count=3)
    assert harness.end_and_summarize_visits() == SINGLE_VISIT_SUMMARY


def test_weak_samples_on_a_new_track_do_not_prevent_reidentification(harness):
    harness.send_frames(observe_face(1, "ada"))
    harness.send_frames(observe_face(2, "impostor", quality=WEAK_QUALITY), frame_count=6)
    harness.send_frames(observe_face(2, "ada"))
    assert harness.end_and_summarize_visits() == SINGLE_VISIT_SUMMARY


@pytest.mark.parametrize(("quality", "expected_status"), [(0.05, "unusable"), (WEAK_QUALITY, "unknown")])
def test_status_of_an_unmatched_visit_depends_on_its_quality(harness, quality, expected_status):
    harness.send_frames(observe_face(1, "impostor", quality=quality), frame_count=5)
    assert harness.end_and_summarize_visits()[-1] == f"left 1 {expected_status}"


def test_weak_sample_does_not_verify_a_suspected_identity_switch(harness):
    harness.send_frames(observe_face(1, "ada"))
    harness.send_frames(observe_face(1, "impostor", quality=WEAK_QUALITY, needs_verification=True))
    assert harness.visit_manager.get_live_tracks() == ()
    harness.send_frames(observe_face(1, "impostor"), frame_count=3)
    assert harness.end_and_summarize_visits()[-2:] == ["left 1 Ada", "left 2 unknown"]


def test_weak_sample_of_another_enrolled_person_splits_the_visit(harness):
    harness.send_frames(observe_face(1, "ada"))
    harness.send_frames(observe_face(1, "ben", quality=WEAK_QUALITY), frame_count=3)
    assert harness.end_and_summarize_visits()[2:4] == ["appeared 2", "identified 2 Ben"]


@pytest.mark.parametrize(
    "entry",
    [create_entry("ada", min_score=0.95), create_entry("ada", "second_impostor")],
    ids=["correction", "photo_replaced"],
)
def test_gallery_change_withdraws_the_name_permanently(harness, entry):
    face = observe_face(1, "ada", noise_percent=60)
    harness.send_frames(face)
    for next_entry in (entry, create_entry("ada")):
        update_gallery(harness, next_entry)
        harness.send_frames(face, frame_count=2)
    assert harness.end_and_summarize_visits()[1:] == [
        "identified 1 Ada",
        "identified 1 unknown",
        "left 1 unknown",
    ]


def test_enrolling_an_equally_similar_person_does_not_withdraw_the_name(harness):
    harness.send_frames(observe_face(1, "ada"))
    update_gallery(harness, create_entry("ben", "ada"))
    harness.send_frames(observe_face(1, "ada"), frame_count=2)
    assert harness.end_and_summarize_visits() == SINGLE_VISIT_SUMMARY


def test_name_lost_in_a_conflict_does_not_return_when_the_score_rises(harness):
    rival_face = observe_face(2, "ada", RIGHT_BOX, noise_percent=50)
    harness.send_frames(observe_face(1, "ada", noise_percent=90))
    harness.send_frames(observe_face(1, "ada", noise_percent=90), rival_face)
    harness.send_frames(observe_face(1, "ada"), rival_face, frame_count=10)
    labels = [
        get_label(event) for event in harness.events if (event.type, event.track) == ("identified", "1")
    ]
    assert labels == ["Ada", "unknown"]


FACE_STRATEGY = st.fixed_dictionaries(
    {
        "subject": st.sampled_from(["ada", "ada", *SUBJECTS]),
        "box": st.sampled_from([LEFT_BOX, RIGHT_BOX]),
        "has_sample": st.booleans(),
        "needs_verification": st.booleans(),
        "noise_percent": st.sampled_from([0, 90, 160, 255]),
        "quality": st.sampled_from([0.05, WEAK_QUALITY, 0.5, 0.9]),
    }
)
STEP_STRATEGY = st.tuples(
    st.dictionaries(st.integers(0, 2), FACE_STRATEGY, max_size=2),
    st.booleans(),
    st.sampled_from([None] * 6 + ["remove", "correct", "restore"]),
)


@settings(max_examples=200)
@given(st.lists(STEP_STRATEGY, min_size=8, max_size=25))
def test_name_is_never_withdrawn_and_given_again(steps):
    harness, live_names = PipelineHarness(), defaultdict(list)
    for faces_by_track_id, process_jobs, gallery_action in steps:
        if gallery_action == "remove":
            update_gallery(harness, removed_person_ids=("ada",))
        elif gallery_action:
            update_gallery(harness, create_entry("ada", min_score=0.95 * (gallery_action == "correct")))
        observations = [observe_face(track_id, **face) for track_id, face in faces_by_track_id.items()]
        harness.send_frames(*observations, process_jobs=process_jobs, missed_track_ids=(0,))
        for track in harness.visit_manager.get_live_tracks():
            live_names[track.track].append(track.person and track.person.name)
    harness.end_and_summarize_visits()
    event_names = defaultdict(list)
    for event in harness.events:
        if event.type != "appeared":
            event_names[event.track].append(event.person and event.person.name)
    for names in (*live_names.values(), *event_names.values()):
        name_runs = [name for name, _ in itertools.groupby(names) if name]
        assert len(name_runs) == len(set(name_runs)), names
