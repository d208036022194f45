from unittest.mock import patch

import numpy as np
import pytest

from facestream.core.geometry import BoundingBox
from facestream.media.demo_data import compose_frame
from facestream.media.image import PlanarImage
from facestream.recognition.track_template import compute_similarity
from facestream.vision.face_extraction import FaceExtraction, compute_portrait_template, compute_template
from facestream.vision.portrait import Portrait
from facestream.vision.quality import compute_quality
from tests.support.faces import load_face_image

IMAGE = PlanarImage((compose_frame([(load_face_image(2), 200, 180)]),))


@pytest.fixture(scope="module")
def detection(profile):
    return profile.detector.locate_face(IMAGE, BoundingBox(150, 120, 100, 130))


def test_each_stage_is_computed_on_demand_and_once(profile, detection):
    with (
        patch.object(profile, "detector", wraps=profile.detector) as detector,
        patch.object(profile, "embedder", wraps=profile.embedder) as embedder,
    ):
        face = FaceExtraction(profile, IMAGE, detection, refine_landmarks=True)
        assert face.quality == compute_quality(detection, IMAGE)
        detector.refine_landmarks.assert_not_called()
        assert face.crop.shape == profile.aligner.crop_shape
        assert face.portrait.jpeg
        embedder.embed_faces.assert_not_called()
        assert face.template.shape == face.enrollment_template.shape == profile.model.template_shape
        detector.refine_landmarks.assert_called_once()
        embedder.embed_faces.assert_called_once()


def test_crop_uses_refined_landmarks_only_on_request(profile, detection):
    refined_landmarks = profile.detector.refine_landmarks(IMAGE, detection).landmarks
    assert not np.array_equal(refined_landmarks, detection.landmarks)
    for refine_landmarks, landmarks in ((False, detection.landmarks), (True, refined_landmarks)):
        face = FaceExtraction(profile, IMAGE, detection, refine_landmarks=refine_landmarks)
        np.testing.assert_array_equal(face.crop, profile.aligner.align_face(IMAGE, landmarks))


def test_template_of_a_crop_equals_the_extracted_template(profile, detection):
    face = FaceExtraction(profile, IMAGE, detection)
    np.testing.assert_array_equal(compute_template(profile, face.crop), face.template)


def test_stored_portrait_reproduces_the_enrollment_template(profile, detection):
    face = FaceExtraction(profile, IMAGE, detection, refine_landmarks=True)
    template = compute_portrait_template(profile, Portrait.from_bytes(face.portrait.to_bytes()))
    assert compute_similarity(template, face.enrollment_template) > 0.85
