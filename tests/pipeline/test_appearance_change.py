"""`AppearanceChangeDetector` on real faces, with controlled landmarks."""

import numpy as np
import pytest

from facestream.media.demo_data import compose_frame
from facestream.media.image import PlanarImage
from facestream.pipeline.appearance_change import AppearanceChangeDetector
from facestream.vision.detection.photo import find_faces
from tests.support.faces import ENROLLED_SUBJECTS, IMPOSTOR_SUBJECT, load_face_image

ADA_SUBJECT = ENROLLED_SUBJECTS["Ada"]
LANDMARK_JITTER_PX = np.array([[-5, 5], [5, -5], [0, 0], [5, 5], [-5, -5]])


def compose_image(left_subject):
    faces = [(load_face_image(left_subject), 200, 180), (load_face_image(IMPOSTOR_SUBJECT), 440, 180)]
    return PlanarImage((compose_frame(faces),))


@pytest.mark.parametrize(
    ("left_subject", "face_index", "is_change_expected"),
    [(ADA_SUBJECT, 0, False), (IMPOSTOR_SUBJECT, 0, True), (ADA_SUBJECT, 1, True)],
    ids=["same face", "replaced face", "adjacent face"],
)
def test_landmark_jitter_alone_is_no_change(profile, left_subject, face_index, is_change_expected):
    image, change_detector = compose_image(ADA_SUBJECT), AppearanceChangeDetector()
    faces = find_faces(image, profile.detector)
    for _ in range(4):
        assert not change_detector.detect_change(image, faces[0].landmarks, is_known=True)
    landmarks = faces[face_index].landmarks + LANDMARK_JITTER_PX
    has_changed = change_detector.detect_change(compose_image(left_subject), landmarks, is_known=True)
    assert has_changed == is_change_expected
