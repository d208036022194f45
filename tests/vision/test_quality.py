from dataclasses import replace

import cv2
import numpy as np
import pytest

from facestream.media.demo_data import compose_frame
from facestream.media.image import PlanarImage
from facestream.vision.detection.photo import find_faces
from facestream.vision.quality import compute_geometric_quality, compute_quality, measure_face
from tests.support.faces import load_face_image

FRAME = compose_frame([(load_face_image(2), 200, 180)])
NOSE_DISPLACEMENT = np.array([[0, 0], [0, 0], [35, 0], [0, 0], [0, 0]])

# Each function maps the detection in `FRAME` to degraded pixels and their detection.
DEGRADATIONS_BY_FLAW = {
    "blurred": lambda face: (cv2.GaussianBlur(FRAME, (0, 0), 6), face),
    "too dark": lambda face: (FRAME // 14, face),
    "overexposed": lambda face: (cv2.convertScaleAbs(FRAME, alpha=2.2), face),
    "cut off by the edge": lambda face: (FRAME[:, :215], face),
    "too small": lambda face: (
        cv2.resize(FRAME, None, fx=0.25, fy=0.25),
        face.scale_and_translate(0.25, 0, 0),
    ),
    "turned away": lambda face: (FRAME, replace(face, landmarks=face.landmarks + NOSE_DISPLACEMENT)),
    "not clearly a face": lambda face: (FRAME, replace(face, confidence=0.75)),
}


@pytest.fixture(scope="module")
def face(profile):
    (face,) = find_faces(PlanarImage((FRAME,)), profile.detector)
    return face


def test_sharp_frontal_face_has_high_quality(face):
    assert compute_quality(face, PlanarImage((FRAME,))).value > 0.8


@pytest.mark.parametrize("expected_flaw", DEGRADATIONS_BY_FLAW)
def test_degradation_lowers_quality_and_is_reported_as_the_flaw(face, expected_flaw):
    pixels, degraded_face = DEGRADATIONS_BY_FLAW[expected_flaw](face)
    image = PlanarImage((pixels,))
    quality = compute_quality(degraded_face, image)
    assert quality.flaw == expected_flaw
    assert quality.value < 0.5
    assert quality.value <= compute_geometric_quality(degraded_face, image.size_wh).value


def test_image_edge_does_not_make_a_blurred_face_sharp(face):
    pixels = cv2.GaussianBlur(FRAME, (0, 0), 6)
    expected_sharpness = measure_face(face, PlanarImage((pixels,))).sharpness
    for width_px in range(228, 250, 3):
        cropped_image = PlanarImage((np.ascontiguousarray(pixels[:, :width_px]),))
        assert measure_face(face, cropped_image).sharpness == pytest.approx(expected_sharpness, abs=0.05)
