"""The liveness decision of a visit, on synthetic faces whose classifier output is given."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.events import encode
from facestream.pipeline.visit_output import VisitPortrait
from facestream.vision.liveness.types import DepthStatus
from tests.pipeline.harness import LEFT_BOX, RIGHT_BOX, PipelineHarness, observe_face

LIVE_LOGIT, PRINT_LOGIT = 5, -16
SPOOF_SUMMARY = ["appeared 1", "identified 1 spoof", "left 1 spoof"]
LIVE_SUMMARY = ["appeared 1", "identified 1 Ada", "left 1 Ada"]


def observe_live(track_id=1, subject="ada", box=LEFT_BOX, **options):
    return observe_face(track_id, subject, box, logit=LIVE_LOGIT, **options)


def observe_print(track_id=1, subject="ada", box=LEFT_BOX, **options):
    return observe_face(track_id, subject, box, logit=PRINT_LOGIT, **options)


@pytest.fixture
def harness():
    return PipelineHarness(checks_liveness=True)


def test_live_face_is_named_from_its_first_sample(harness):
    harness.send_frames(observe_live())
    assert (harness.events[-1].person.name, harness.events[-1].liveness) == ("Ada", "live")
    assert harness.events[-1].explanation.liveness_score > 0.9
    assert [track.liveness for track in harness.visit_manager.get_live_tracks()] == ["live"]


def test_impostor_has_a_liveness_too(harness):
    harness.send_frames(observe_live(subject="impostor"), frame_count=3)
    assert (harness.events[-1].status, harness.events[-1].liveness) == ("unknown", "live")


@pytest.mark.parametrize("frame_count", [1, 8])
@pytest.mark.parametrize("options", [{}, {"width_px": 25, "quality": 0.05}, {"yaw": 0.9, "quality": 0.1}])
def test_print_is_a_spoof_whose_events_do_not_reveal_the_match(harness, frame_count, options):
    live_tracks = []
    for _ in range(frame_count):
        harness.send_frames(observe_print(**options))
        live_tracks += harness.visit_manager.get_live_tracks()
    assert harness.end_and_summarize_visits() == SPOOF_SUMMARY
    assert b'"ada"' not in encode([harness.events, live_tracks]).lower()
    assert harness.events[-1].score is None


@pytest.mark.parametrize("options", [{"width_px": 30}, {"yaw": 0.6}])
def test_small_or_turned_face_is_named_as_uncertain_until_it_can_be_checked(harness, options):
    harness.send_frames(observe_live(**options))
    assert (harness.events[-1].person.name, harness.events[-1].liveness) == ("Ada", "uncertain")
    harness.send_frames(observe_live(), frame_count=7)
    assert harness.end_and_summarize_visits() == LIVE_SUMMARY
    assert harness.events[-1].liveness == "live"


@pytest.mark.parametrize("lucky_track_id", [1, 2], ids=["same_track", "reidentified"])
def test_one_lucky_frame_does_not_clear_a_spoof(harness, lucky_track_id):
    harness.send_frames(observe_print(), frame_count=3)
    harness.send_frames(observe_face(lucky_track_id, "ada", logit=30, needs_verification=True))
    harness.send_frames(observe_print(lucky_track_id), frame_count=2)
    assert harness.end_and_summarize_visits() == SPOOF_SUMMARY


def test_one_unlucky_frame_does_not_end_a_live_visit(harness):
    harness.send_frames(observe_live(), frame_count=3)
    harness.send_frames(observe_print(needs_verification=True))
    assert harness.visit_manager.get_live_tracks() == ()
    harness.send_frames(observe_live(), frame_count=2)
    assert harness.end_and_summarize_visits() == LIVE_SUMMARY


@pytest.mark.parametrize(
    "print_face",
    [observe_print(needs_verification=True), observe_print(), observe_print(2)],
    ids=["swap", "undetected_swap", "new_track"],
)
def test_print_does_not_continue_a_live_visit(harness, print_face):
    harness.send_frames(observe_live(), frame_count=2)
    harness.send_frames(print_face, frame_count=12)
    assert [track.person for track in harness.visit_manager.get_live_tracks()] == [None]
    assert harness.end_and_summarize_visits() == [
        *LIVE_SUMMARY[:2],
        "appeared 2",
        "identified 2 spoof",
        "left 1 Ada",
        "left 2 spoof",
    ]


def test_person_who_replaces_their_print_gets_a_new_visit(harness):
    harness.send_frames(observe_print(), frame_count=3)
    harness.send_frames(observe_live(needs_verification=True), frame_count=8)
    assert harness.end_and_summarize_visits()[2:] == [
        "appeared 2",
        "identified 2 Ada",
        "left 1 spoof",
        "left 2 Ada",
    ]


def test_weak_live_face_does_not_clear_the_print_that_follows_it(harness):
    harness.send_frames(observe_live(subject="impostor", quality=0.1), frame_count=2)
    harness.send_frames(observe_print(), frame_count=4)
    assert harness.end_and_summarize_visits() == SPOOF_SUMMARY


def test_print_does_not_take_the_name_from_the_live_person(harness):
    harness.send_frames(observe_live(noise_percent=90), observe_print(2, box=RIGHT_BOX), frame_count=4)
    assert [line for line in harness.end_and_summarize_visits() if " 1" in line] == LIVE_SUMMARY


def test_spoof_offers_no_portrait(harness):
    harness.send_frames(observe_print(subject="impostor", portrait_jpeg=b"jpeg"), frame_count=4)
    assert harness.filter_outbox(VisitPortrait) == []


@pytest.mark.parametrize("subject", ["ada", "impostor"])
def test_portrait_is_retracted_when_its_track_becomes_a_spoof(harness, subject):
    harness.send_frames(observe_live(subject=subject, portrait_jpeg=b"jpeg"))
    harness.send_frames(observe_print(subject=subject, portrait_jpeg=b"print"), frame_count=4)
    assert harness.filter_outbox(VisitPortrait) == [VisitPortrait("1", b"jpeg"), VisitPortrait("1", b"")]


def test_name_waits_for_depth_and_needs_no_further_sample(harness):
    harness.send_frames(observe_live(depth_status=DepthStatus.PLANAR), frame_count=5)
    assert [event.type for event in harness.events] == ["appeared"]
    harness.send_frames(observe_live(has_sample=False))
    assert (harness.events[-1].person.name, harness.events[-1].liveness) == ("Ada", "live")


def test_high_first_logit_names_a_face_once_it_moves_at_all(harness):
    harness.send_frames(observe_face(1, "ada", logit=12, depth_status=DepthStatus.STATIONARY), frame_count=3)
    assert [event.type for event in harness.events] == ["appeared"]
    harness.send_frames(observe_live(has_sample=False, depth_status=DepthStatus.PLANAR))
    assert harness.events[-1].person.name == "Ada"


def test_visit_that_ends_before_showing_depth_is_not_named(harness):
    harness.send_frames(observe_live(depth_status=DepthStatus.PLANAR), frame_count=5)
    assert harness.end_and_summarize_visits()[-1] == "left 1 unknown"
    assert (harness.events[-1].liveness, harness.events[-1].score) == ("uncertain", None)


@pytest.mark.parametrize(
    "options", [{"logit": LIVE_LOGIT, "depth_status": DepthStatus.PLANAR}, {"logit": -2.4}]
)
def test_events_before_a_liveness_verdict_do_not_reveal_whether_the_subject_is_enrolled(options):
    outcomes = []
    for subject in ("ada", "impostor"):
        harness = PipelineHarness(checks_liveness=True)
        harness.send_frames(observe_face(1, subject, **options), frame_count=5)
        outcome = [[event.type for event in harness.events], harness.visit_manager.get_live_tracks()]
        if "depth_status" in options:  # Otherwise the end of the visit gives the verdict.
            harness.end_and_summarize_visits()
            outcome.append(
                (harness.events[-1].status, harness.events[-1].score, harness.events[-1].explanation)
            )
        outcomes.append(outcome)
    assert outcomes[0] == outcomes[1]


def test_flat_face_is_a_spoof_whatever_the_classifier_says(harness):
    for depth_status in (DepthStatus.PLANAR, DepthStatus.FLAT):
        harness.send_frames(observe_live(depth_status=depth_status), frame_count=10)
    assert harness.end_and_summarize_visits() == SPOOF_SUMMARY


def test_settled_visit_is_classified_once_per_second(harness):
    harness.send_frames(observe_live())
    check_count = 0
    for _ in range(12):
        harness.send_frames(observe_live(), process_jobs=False)
        result = harness.recognizer.process_job(harness.jobs.pop())
        harness.dispatcher.handle_result("worker", result)
        check_count += result.liveness_logit is not None
    assert check_count == 2


@pytest.mark.parametrize(
    ("options", "expected_liveness"),
    [
        ({"checks_liveness": False}, "unchecked"),
        ({"checks_liveness": True, "has_classifier": False}, "uncertain"),
    ],
)
def test_name_is_given_if_the_check_is_off_or_unavailable(options, expected_liveness):
    harness = PipelineHarness(**options)
    harness.send_frames(observe_print())
    assert (harness.events[-1].person.name, harness.events[-1].liveness) == ("Ada", expected_liveness)


FACE_STRATEGY = st.fixed_dictionaries(
    {
        "subject": st.sampled_from(["ada", "ben", "impostor"]),
        "box": st.sampled_from([LEFT_BOX, RIGHT_BOX]),
        "has_sample": st.sampled_from([True, True, False]),
        "needs_verification": st.booleans(),
        "quality": st.sampled_from([0.1, 0.9]),
        "logit": st.sampled_from([LIVE_LOGIT, -2, PRINT_LOGIT]),
        "depth_status": st.sampled_from([DepthStatus.PLAUSIBLE] * 4 + list(DepthStatus)),
    }
)
STEP_STRATEGY = st.tuples(
    st.dictionaries(st.integers(0, 2), FACE_STRATEGY, max_size=2), st.booleans(), st.sampled_from([1, 1, 4])
)


@settings(max_examples=200)
@given(st.lists(STEP_STRATEGY, min_size=6, max_size=20))
def test_no_visit_has_both_a_name_and_a_spoof_and_a_person_seen_only_in_print_is_never_named(steps):
    harness = PipelineHarness(checks_liveness=True)
    for faces_by_track_id, process_jobs, frame_count in steps:
        observations = [
            observe_face(track_id, **face | ({"logit": PRINT_LOGIT} if face["subject"] == "ben" else {}))
            for track_id, face in faces_by_track_id.items()
        ]
        harness.send_frames(*observations, frame_count=frame_count, process_jobs=process_jobs)
    summaries = [line.split() for line in harness.end_and_summarize_visits()]
    for visit_id in {words[1] for words in summaries}:
        labels = [words[2] for words in summaries if words[1] == visit_id and len(words) == 3]
        assert "Ben" not in labels
        if "spoof" in labels:
            assert "Ada" not in labels
            assert labels[-1] == "spoof"
    assert harness.visit_manager.is_empty
