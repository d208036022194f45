"""A settled track is confirmed by the faster network alone. The networks are real."""

import time
from unittest.mock import patch

import numpy as np
import pytest

from facestream.media.demo_data import compose_frame
from facestream.media.image import PlanarImage
from facestream.pipeline.messages import FaceSample, GalleryUpdate, RecognitionJob
from facestream.pipeline.recognizer import Recognizer
from facestream.recognition.matcher import GalleryEntry
from facestream.recognition.track_template import TrackTemplate
from facestream.vision.detection.photo import find_faces
from facestream.vision.embedding.neural import NetworkEmbedder
from facestream.vision.face_extraction import FaceExtraction, StagedTemplate
from tests.pipeline.harness import RIGHT_BOX, PipelineHarness, observe_face
from tests.support.faces import ENROLLED_SUBJECTS, load_face_image

ADA_SUBJECT = ENROLLED_SUBJECTS["Ada"]


def extract_face(profile, subject, photo_number=10):
    image = PlanarImage((compose_frame([(load_face_image(subject, photo_number), 320, 180)]),))
    return FaceExtraction(profile, image, find_faces(image, profile.detector)[0])


@pytest.fixture(scope="module")
def ada_template(profile):
    return extract_face(profile, ADA_SUBJECT).template


@pytest.fixture
def process_sample(profile, ada_template):
    """A function that returns the result of a sample on Ada's track, and the number of network calls."""

    def process(subject, *, track_quality=0.9, enrolled_template=ada_template, allows_confirmation=True):
        recognizer = Recognizer(profile, 0.01, time.perf_counter)
        recognizer.apply_gallery_update(GalleryUpdate(0, (GalleryEntry("ada", enrolled_template[None]),)))
        sample = FaceSample(extract_face(profile, subject, 9).crop, 0.9)
        template = TrackTemplate.from_face(ada_template, track_quality)
        job = RecognitionJob(0, sample, template, "ada", allows_confirmation=allows_confirmation)
        with patch.object(
            NetworkEmbedder, "embed_faces", autospec=True, side_effect=NetworkEmbedder.embed_faces
        ) as embed_faces:
            return recognizer.process_job(job), embed_faces.call_count

    return process


def test_same_face_needs_one_network_and_leaves_the_template_unchanged(process_sample):
    result, call_count = process_sample(ADA_SUBJECT)
    assert (call_count, result.decision.person_id, result.template.face_count) == (1, "ada", 1)
    assert not result.is_different_face
    assert not result.is_inconclusive


@pytest.mark.parametrize("subject", range(21, 41))
def test_other_face_on_a_settled_track_is_not_confirmed(process_sample, subject):
    result, call_count = process_sample(subject)
    assert call_count == 2
    assert result.is_different_face


@pytest.mark.parametrize("options", [{"track_quality": 0.6}, {"allows_confirmation": False}])
def test_better_or_needed_sample_is_added_to_the_template(process_sample, options):
    result, call_count = process_sample(ADA_SUBJECT, **options)
    assert (call_count, result.decision.person_id, result.template.face_count) == (2, "ada", 2)


def test_marginal_match_is_reassessed_with_each_sample(process_sample, ada_template):
    threshold = process_sample(ADA_SUBJECT)[0].decision.threshold
    offset = np.roll(ada_template, 1) - ada_template * np.vdot(np.roll(ada_template, 1), ada_template)
    score = threshold + 0.02
    enrolled_template = score * ada_template + (1 - score**2) ** 0.5 * offset / np.linalg.norm(offset)
    result, call_count = process_sample(ADA_SUBJECT, enrolled_template=enrolled_template)
    assert (call_count, result.template.face_count) == (2, 2)


def test_similar_face_that_joined_a_settled_track_does_not_confirm_itself(profile):
    subjects_by_person_id = {"first": 2, "second": 20}
    recognizer = Recognizer(profile, 0.001, time.perf_counter)
    entries = tuple(
        GalleryEntry(person_id, extract_face(profile, subject).template[None])
        for person_id, subject in subjects_by_person_id.items()
    )
    recognizer.apply_gallery_update(GalleryUpdate(0, entries))
    first_face, second_face = (extract_face(profile, item, 9) for item in subjects_by_person_id.values())
    template, sample = TrackTemplate.from_face(first_face.template, 0.9), FaceSample(second_face.crop, 0.5)
    person_ids = []
    for _ in range(10):
        result = recognizer.process_job(
            RecognitionJob(0, sample, template, "first", allows_confirmation=True)
        )
        template = result.template
        person_ids.append(result.decision.person_id)
    assert (person_ids[0], person_ids[-1]) == ("first", "second")


def test_full_template_does_not_depend_on_the_partial_one(profile):
    face = extract_face(profile, ADA_SUBJECT)
    staged_template = StagedTemplate(profile, face.crop)
    assert staged_template.compute_partial_template().shape == face.template.shape
    np.testing.assert_array_equal(staged_template.compute_full_template(), face.template)


@pytest.mark.parametrize(
    ("portrait_jpeg", "other_subject", "expected_flag"),
    [(None, "ben", True), (b"jpeg", "ben", False), (None, "ada", False)],
    ids=["settled", "portrait", "contested"],
)
def test_hub_allows_confirmation_unless_it_needs_the_template(portrait_jpeg, other_subject, expected_flag):
    harness = PipelineHarness()
    harness.send_frames(observe_face(1, "ada"), observe_face(2, other_subject, RIGHT_BOX), frame_count=2)
    harness.send_frames(observe_face(1, "ada", portrait_jpeg=portrait_jpeg), process_jobs=False)
    assert [job.allows_confirmation for job in harness.jobs] == [expected_flag]
