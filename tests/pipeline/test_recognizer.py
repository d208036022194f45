import numpy as np
import pytest

from facestream.pipeline.messages import FaceSample, GalleryUpdate, RecognitionJob
from facestream.recognition.matcher import GalleryEntry
from facestream.recognition.track_template import TrackTemplate
from tests.pipeline.synthetic_faces import create_recognizer, create_sample, create_template

ADA_TEMPLATE = TrackTemplate.from_face(create_template("ada"), 0.9)


@pytest.mark.parametrize(
    ("sample", "expected_person_id", "expected_face_count", "is_different_face"),
    [
        (create_sample("ada"), "ada", 2, False),
        (create_sample("ben"), "ben", 1, True),
        (None, "ada", 1, False),
    ],
)
def test_sample_is_added_to_the_template_only_if_it_matches(
    sample, expected_person_id, expected_face_count, is_different_face
):
    result = create_recognizer().process_job(RecognitionJob(5, sample, ADA_TEMPLATE, "ada"))
    assert (result.job_id, result.decision.person_id) == (5, expected_person_id)
    assert (result.template.face_count, result.is_different_face) == (expected_face_count, is_different_face)


def test_durations_are_measured_with_the_injected_clock():
    recognizer = create_recognizer(clock=iter([10.0, 12.0, 12.5]).__next__)
    result = recognizer.process_job(RecognitionJob(0, create_sample("ada"), None))
    assert (result.embedding_duration_s, result.matching_duration_s) == (2.0, 0.5)


@pytest.mark.parametrize(
    ("sample", "template", "expected_message"),
    [
        (None, None, "neither a sample nor a template"),
        (FaceSample(np.zeros(3, np.uint8), 0.9), None, r"uint8 \(3,\), expected uint8 \(2,\)"),
        (FaceSample(np.zeros(2, np.float32), 0.9), None, r"float32 \(2,\), expected uint8"),
        (None, TrackTemplate.from_face(np.ones((1, 5), np.float32), 0.9), r"got float32 \(1, 5\)"),
    ],
)
def test_invalid_job_is_rejected(sample, template, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        create_recognizer().process_job(RecognitionJob(0, sample, template))


def test_reset_clears_the_gallery_unless_the_update_is_invalid():
    recognizer, job = create_recognizer(), RecognitionJob(0, None, ADA_TEMPLATE)
    invalid_entry = GalleryEntry("eve", np.ones((1, 1, 5), np.float32))
    with pytest.raises(ValueError, match=r"'eve' has shape \(1, 5\), expected \(1, 121\)"):
        recognizer.apply_gallery_update(GalleryUpdate(1, (invalid_entry,), is_reset=True))
    result = recognizer.process_job(job)
    assert (result.decision.person_id, result.gallery_revision) == ("ada", 0)
    recognizer.apply_gallery_update(GalleryUpdate(2, is_reset=True))
    result = recognizer.process_job(job)
    assert (result.decision.person_id, result.gallery_revision) == (None, 2)
