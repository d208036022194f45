"""Which visits yield a suggested photo, on synthetic faces."""

import numpy as np
import pytest

from facestream.pipeline.photo_suggestions import select_suggested_portrait
from facestream.pipeline.visit_output import EndedVisit, VisitPortrait
from facestream.recognition.matcher import GalleryEntry
from tests.pipeline.harness import LEFT_BOX, RIGHT_BOX, PipelineHarness, observe_face
from tests.pipeline.synthetic_faces import IMPOSTOR_DISTRIBUTION, create_template

ADA_TEMPLATES = create_template("ada")[None]


def observe_ada(track_id=1, box=LEFT_BOX, **options):
    """By default a live face whose similarity to Ada's photo is 0.78."""
    defaults = {"noise_percent": 80, "logit": 5, "portrait_jpeg": b"portrait"}
    return observe_face(track_id, "ada", box, **(defaults | options))


def list_suggestions(harness, entry=None):
    """Return the JPEG or None for each ended visit that has a name."""
    harness.end_and_summarize_visits()
    entries = {"ada": entry or GalleryEntry("ada", ADA_TEMPLATES)}
    portraits = [
        select_suggested_portrait(visit, entries, IMPOSTOR_DISTRIBUTION)
        for _, visit in harness.filter_outbox(EndedVisit)
        if visit.person_id
    ]
    return [portrait and portrait.jpeg for portrait in portraits]


@pytest.fixture
def harness():
    return PipelineHarness(checks_liveness=True)


def test_best_portrait_is_suggested_and_does_not_become_a_sighting(harness):
    harness.send_frames(observe_ada(quality=0.65, portrait_jpeg=b"first"))
    harness.send_frames(observe_ada(quality=0.95, portrait_jpeg=b"best"))
    harness.send_frames(observe_ada(quality=0.7, portrait_jpeg=b"last"))
    assert list_suggestions(harness) == [b"best"]
    assert [item.jpeg for item in harness.filter_outbox(VisitPortrait)] == [b"first"]


@pytest.mark.parametrize(
    "options",
    [{"quality": 0.5}, {"yaw": 0.45}, {"noise_percent": 30}, {"width_px": 30}, {"portrait_jpeg": None}],
    ids=["low quality", "turned", "redundant", "liveness uncertain", "no portrait"],
)
def test_named_visit_with_unsuitable_portrait_yields_none(harness, options):
    harness.send_frames(observe_ada(**options), frame_count=3)
    assert list_suggestions(harness) == [None]


@pytest.mark.parametrize(
    "entry",
    [GalleryEntry("ada", np.repeat(ADA_TEMPLATES, 10, axis=0)), GalleryEntry("ada", ADA_TEMPLATES, 0.76)],
    ids=["enough photos", "narrow margin after a correction"],
)
def test_gallery_entry_excludes_the_portrait(harness, entry):
    harness.send_frames(observe_ada(), frame_count=3)
    assert list_suggestions(harness, entry) == [None]


def test_camera_without_liveness_check_yields_none():
    harness = PipelineHarness()
    harness.send_frames(observe_ada(logit=None), frame_count=3)
    assert list_suggestions(harness) == [None]


def test_picture_that_replaces_the_live_face_is_not_suggested(harness):
    harness.send_frames(observe_ada(quality=0.65, portrait_jpeg=b"live"))
    harness.send_frames(observe_ada(quality=1, logit=-16, portrait_jpeg=b"print"), frame_count=8)
    assert list_suggestions(harness) == [None]
    assert "spoof" in {event.liveness for event in harness.events if event.type == "left"}


def test_contested_name_yields_none(harness):
    harness.send_frames(observe_ada(), observe_ada(2, RIGHT_BOX, noise_percent=100), frame_count=3)
    assert list_suggestions(harness) == [None]


def test_portrait_must_match_the_person_by_itself(harness):
    harness.send_frames(observe_ada(portrait_jpeg=None), frame_count=10)
    harness.send_frames(observe_ada(noise_percent=220))
    assert list_suggestions(harness) == [None]
    assert harness.filter_outbox(EndedVisit)[0].visit.evidence.best_portrait
