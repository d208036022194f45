"""YuNet on OpenVINO, with OpenCV's implementation of the same network as the reference."""

import cv2
import numpy as np
import pytest

from facestream.core.geometry import BoundingBox
from facestream.inference.manifest import MANIFEST
from facestream.media.demo_data import FRAME_SIZE_WH, compose_frame
from facestream.media.image import PlanarImage
from facestream.vision.alignment import transform_points
from facestream.vision.detection.photo import find_faces
from facestream.vision.detection.types import FaceDetection
from facestream.vision.detection.yunet import DEFAULT_YUNET_PARAMETERS, YuNetDetector
from tests.support.command import MODELS_DIRECTORY
from tests.support.faces import load_face_image
from tests.vision.detection.landmark_metrics import compute_normalized_error

FACE_CENTER = (300, 180)


@pytest.fixture(params=[1, 10, 22, 37])
def frame(request):
    return compose_frame([(load_face_image(request.param), *FACE_CENTER)])


def get_network_path(network_name):
    return MODELS_DIRECTORY / MANIFEST.networks[network_name].files[0].filename


def detect_with_opencv(pixels, network_name="yunet-n"):
    """Return the only detection in `pixels`."""
    model_path = get_network_path(network_name)
    (row,) = cv2.FaceDetectorYN.create(str(model_path), "", pixels.shape[1::-1], 0.8).detect(pixels)[1]
    return FaceDetection(BoundingBox(*row[:4].tolist()), row[4:14].reshape(5, 2), float(row[14]))


def compute_relative_error(actual, expected):
    """Return the mean absolute difference of the landmark coordinates, in box widths."""
    return np.abs(actual.landmarks - expected.landmarks).mean() / actual.box.width


def compute_unrefined_error(detector, frame, network_name):
    expected = detect_with_opencv(frame, network_name)
    return compute_relative_error(detector.locate_face(PlanarImage((frame,)), expected.box), expected)


def test_unrefined_landmarks_of_yunet_2023mar_agree_with_opencv_at_full_resolution(frame):
    detector = YuNetDetector(get_network_path("yunet-2023mar"), "CPU")
    assert compute_unrefined_error(detector, frame, "yunet-2023mar") < 0.03


def test_unrefined_landmarks_of_yunet_n_agree_with_opencv_on_average(profile):
    """YuNet-n's own landmarks depend on the face's scale, by up to 0.08 for a single face."""
    frames = (compose_frame([(load_face_image(subject), *FACE_CENTER)]) for subject in range(1, 41))
    assert np.mean([compute_unrefined_error(profile.detector, frame, "yunet-n") for frame in frames]) < 0.03


def test_unrefined_detection_equals_opencv_on_the_same_window(profile, frame):
    box, side_px = detect_with_opencv(frame).box, DEFAULT_YUNET_PARAMETERS.window_side_px
    matrix, window_to_image = box.compute_window_transform(
        DEFAULT_YUNET_PARAMETERS.window_face_size_px, side_px
    )
    window = cv2.warpAffine(frame, matrix, (side_px, side_px))
    expected = detect_with_opencv(window).scale_and_translate(*window_to_image)
    actual = profile.detector.locate_face(PlanarImage((frame,)), box)
    # The tolerances allow for bf16, which OpenVINO selects on CPUs that support it.
    assert compute_relative_error(actual, expected) < 0.005
    assert actual.confidence == pytest.approx(expected.confidence, abs=0.01)


def test_refined_landmarks_stay_close_to_opencv(profile, frame):
    """The bound is wider than before refinement, because OpenCV has no such step."""
    (actual,) = find_faces(PlanarImage((frame,)), profile.detector)
    assert compute_relative_error(actual, detect_with_opencv(frame)) < 0.05


def test_refinement_reduces_the_landmark_error_under_roll(profile, frame):
    detector = profile.detector
    (upright_face,) = find_faces(PlanarImage((frame,)), detector)
    unrefined_errors, refined_errors = [], []
    for roll_degrees in (-15, 15):
        matrix = cv2.getRotationMatrix2D(FACE_CENTER, roll_degrees, 1)
        image = PlanarImage((cv2.warpAffine(frame, matrix, FRAME_SIZE_WH, borderMode=cv2.BORDER_REPLICATE),))
        expected_landmarks = transform_points(upright_face.landmarks, matrix)
        unrefined_face = detector.locate_face(image, upright_face.box)
        refined_face = detector.refine_landmarks(image, unrefined_face)
        unrefined_errors.append(compute_normalized_error(unrefined_face.landmarks, expected_landmarks))
        refined_errors.append(compute_normalized_error(refined_face.landmarks, expected_landmarks))
    assert sum(refined_errors) < sum(unrefined_errors)
