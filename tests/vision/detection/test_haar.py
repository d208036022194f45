import cv2
import numpy as np
import pytest

from facestream.core.geometry import BoundingBox
from facestream.media.demo_data import FRAME_SIZE_WH, compose_frame
from facestream.media.image import PlanarImage
from facestream.vision.alignment import transform_points
from facestream.vision.detection.haar import HaarDetector
from facestream.vision.detection.photo import find_faces
from tests.support.faces import load_face_image
from tests.vision.detection.landmark_metrics import compute_normalized_error


@pytest.mark.parametrize("subject", [2, 5, 6, 13])
def test_landmarks_agree_with_yunet(profile, subject):
    image = PlanarImage((load_face_image(subject),))
    (actual,), (expected,) = find_faces(image, HaarDetector()), find_faces(image, profile.detector)
    assert compute_normalized_error(actual.landmarks, expected.landmarks) < 0.15
    assert actual.confidence > 0.8


@pytest.mark.parametrize(("scale", "roll_degrees"), [(0.45, 0), (1, 12), (1.8, -12)])
def test_landmarks_are_equivariant_to_scale_and_roll(scale, roll_degrees):
    frame = compose_frame([(load_face_image(6), 300, 180)])
    matrix = cv2.getRotationMatrix2D((300, 180), roll_degrees, scale)
    warped_frame = cv2.warpAffine(frame, matrix, FRAME_SIZE_WH, borderMode=cv2.BORDER_REPLICATE)
    (upright_face,) = find_faces(PlanarImage((frame,)), HaarDetector())
    (warped_face,) = find_faces(PlanarImage((warped_frame,)), HaarDetector())
    expected_landmarks = transform_points(upright_face.landmarks, matrix)
    assert compute_normalized_error(warped_face.landmarks, expected_landmarks) < 0.08


@pytest.mark.parametrize("size_hw", [(1, 1), (10, 300), (200, 200)])
def test_noise_has_no_detections(size_hw):
    image = PlanarImage((np.random.default_rng(0).integers(0, 256, (*size_hw, 3), np.uint8),))
    assert find_faces(image, HaarDetector()) == []
    assert HaarDetector().locate_face(image, BoundingBox(-20, 10, 80, 80)) is None
