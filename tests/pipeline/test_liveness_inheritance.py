"""Sequences in which a visit's earlier evidence must not clear a print."""

import pytest

from tests.pipeline.harness import RIGHT_BOX, PipelineHarness, observe_face
from tests.pipeline.test_liveness import LIVE_SUMMARY, observe_live, observe_print

MARGINAL_LOGIT = -2


@pytest.fixture
def harness():
    return PipelineHarness(checks_liveness=True)


def test_marginal_sample_does_not_name_a_print_that_follows_a_weak_live_face(harness):
    harness.send_frames(observe_live(subject="impostor", quality=0.1), frame_count=2)
    harness.send_frames(observe_print(), frame_count=2)
    harness.send_frames(observe_face(1, "ada", logit=MARGINAL_LOGIT))
    harness.send_frames(observe_print(), frame_count=3)
    assert not [line for line in harness.end_and_summarize_visits() if "Ada" in line]


def test_small_print_does_not_inherit_the_verdict_of_a_weak_live_face(harness):
    harness.send_frames(observe_live(subject="impostor", quality=0.1), frame_count=2)
    harness.send_frames(observe_face(1, "ada", logit=-3.5, width_px=25))
    assert not [event for event in harness.events if getattr(event, "person", None)]


def test_marginal_sample_does_not_make_an_uncertain_print_live(harness):
    harness.send_frames(observe_live(width_px=30))
    harness.send_frames(observe_print(needs_verification=True), frame_count=4)
    harness.send_frames(observe_face(1, "ada", logit=MARGINAL_LOGIT, needs_verification=True))
    assert "live" not in [track.liveness for track in harness.visit_manager.get_live_tracks()]


def test_print_that_ends_undecided_does_not_take_the_name_from_the_live_person(harness):
    live_face = observe_live(noise_percent=90)
    harness.send_frames(live_face, observe_face(2, "ada", RIGHT_BOX, logit=MARGINAL_LOGIT))
    harness.send_frames(live_face, frame_count=20)
    assert [line for line in harness.end_and_summarize_visits() if " 1" in line] == LIVE_SUMMARY
