import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage
from facestream.vision.detection.photo import find_faces
from facestream.vision.detection.types import FaceDetection
from facestream.vision.liveness.minifasnet import CROPS_SHAPE, extract_liveness_crops
from tests.support.presentations import create_scene, hold_up_print, load_live_frames


@pytest.mark.parametrize("allows_early_exit", [False, True])
def test_live_face_scores_far_above_its_print(profile, allows_early_exit):
    (live_frame,) = load_live_frames(1)
    logits = []
    for pixels in (live_frame, hold_up_print(live_frame)):
        image = PlanarImage((pixels,))
        (face,) = find_faces(image, profile.detector)
        logits.append(
            profile.liveness_classifier.compute_logit(
                extract_liveness_crops(image, face), allows_early_exit=allows_early_exit
            )
        )
    assert logits[0] > 0
    assert logits[1] < -6


def test_crops_of_a_sideways_face_are_upright():
    pixels, landmarks = create_scene()[:, :288], np.zeros((5, 2))
    box = BoundingBox(94, 94, 100, 100)
    expected_crops = extract_liveness_crops(PlanarImage((pixels,)), FaceDetection(box, landmarks, 1))
    sideways_image = PlanarImage((np.ascontiguousarray(np.rot90(pixels, -1)),))
    crops = extract_liveness_crops(sideways_image, FaceDetection(box, landmarks, 1, quarter_turn_count=1))
    assert np.abs(crops.astype(int) - expected_crops).max() <= 2


@given(st.floats(-200, 500), st.floats(-200, 500), st.floats(0.1, 900), st.floats(0.1, 900))
def test_any_box_yields_crops_from_inside_the_image(x, y, width, height):
    face = FaceDetection(BoundingBox(x, y, width, height), np.zeros((5, 2)), 1)
    crops = extract_liveness_crops(PlanarImage((np.full((48, 64, 3), 7, np.uint8),)), face)
    assert crops.shape == CROPS_SHAPE
    assert (crops == 7).all()


def test_invalid_crops_are_rejected(profile):
    with pytest.raises(ValueError, match=r"uint8 \(3,\), expected uint8 \(2, 80, 80, 3\)"):
        profile.liveness_classifier.compute_logit(np.zeros(3, np.uint8))
