"""Photos that are rotated without an EXIF tag, and small faces in large photos."""

import io
from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from facestream.media.demo_data import BACKGROUND_GRAY_LEVEL, compose_frame
from facestream.media.image import PlanarImage
from facestream.recognition.track_template import compute_similarity
from facestream.settings.models import Settings
from facestream.vision.detection.orientation import search_all_orientations
from facestream.vision.detection.photo import find_faces, read_photo
from facestream.vision.detection.types import OrientationStatus
from facestream.vision.face_extraction import extract_faces
from facestream.vision.profile import load_profile
from tests.support.faces import load_face_image
from tests.support.rotation import load_invertible_frame, rotate_box, rotate_pixels

FRAME = compose_frame([(load_face_image(3), 200, 150)])


@pytest.fixture(scope="module", params=["neural", "classic"])
def each_profile(request, profile):
    return profile if request.param == "neural" else load_profile(Settings(profile="classic"))


def encode_photo(pixels, suffix=".bmp"):
    return io.BytesIO(cv2.imencode(suffix, pixels)[1])


def extract_usable_faces(profile, pixels, suffix=".bmp"):
    photo = read_photo(encode_photo(pixels, suffix), profile.detector)
    return [face for face in extract_faces(profile, photo) if face.quality.is_usable]


@pytest.mark.parametrize("quarter_turn_count", [1, 2, 3])
def test_rotated_photo_gives_the_upright_face_in_source_coordinates(each_profile, quarter_turn_count):
    (expected,) = extract_usable_faces(each_profile, FRAME)
    (actual,) = extract_usable_faces(each_profile, rotate_pixels(FRAME, quarter_turn_count))
    expected_box = rotate_box(expected.detection.box, FRAME, quarter_turn_count)
    assert actual.detection.box.compute_iou(expected_box) > 0.85
    assert compute_similarity(actual.template, expected.template) > 0.8
    assert actual.quality.value == pytest.approx(expected.quality.value, abs=0.2)


@pytest.mark.parametrize("confidence", [0.875, 0.895])
def test_confident_detection_of_a_sideways_face_is_replaced_by_the_upright_one(profile, confidence):
    (upright_face,) = find_faces(PlanarImage((FRAME,)), profile.detector)
    sideways_face = replace(upright_face, confidence=confidence, orientation_status=OrientationStatus.ASSUMED)
    image = PlanarImage((rotate_pixels(FRAME, 1),))

    def search_faces(detector):
        return [sideways_face] if detector is profile.detector else find_faces(image, detector)

    (face,) = search_all_orientations(image, profile.detector, search_faces)
    assert face.quarter_turn_count % 2 == 1


def test_upside_down_face_that_the_detector_accepts_is_made_upright(profile):
    frame = load_invertible_frame()
    assert find_faces(PlanarImage((rotate_pixels(frame, 2),)), profile.detector)
    (expected,), (actual,) = (extract_usable_faces(profile, rotate_pixels(frame, count)) for count in (0, 2))
    assert compute_similarity(actual.template, expected.template) > 0.8


def test_upside_down_face_beside_an_upright_one_is_made_upright(profile):
    frame = load_invertible_frame()
    (expected,) = extract_usable_faces(profile, frame)
    faces = extract_usable_faces(profile, np.hstack([frame, rotate_pixels(frame, 2)]))
    assert [compute_similarity(face.template, expected.template) > 0.8 for face in faces] == [True, True]


def test_clear_upright_face_causes_no_additional_detector_call(each_profile):
    def list_detector_calls(detect_faces):
        detector = Mock(wraps=each_profile.detector)
        detector.min_face_width_px = each_profile.detector.min_face_width_px
        detect_faces(detector)
        return [name for name, *_ in detector.method_calls]

    expected_calls = list_detector_calls(lambda detector: find_faces(PlanarImage((FRAME,)), detector))
    assert list_detector_calls(lambda detector: read_photo(encode_photo(FRAME), detector)) == expected_calls


@pytest.mark.parametrize("size_hw", [(1, 1), (1, 4000), (300, 200)])
def test_photo_without_a_face_has_none_in_any_orientation(each_profile, size_hw):
    assert extract_usable_faces(each_profile, np.full(size_hw, 128, np.uint8)) == []


@pytest.mark.parametrize(
    ("size_wh", "center_xy", "subject", "quarter_turn_count"),
    [
        ((8000, 6000), (5300, 2100), 2, 0),
        ((2400, 1800), (700, 1300), 5, 0),
        ((2400, 1800), (1900, 400), 6, 1),
        ((4000, 1800), (2000, 900), 2, 0),  # Where two tiles overlap.
    ],
)
def test_small_face_in_a_large_jpeg_is_found(profile, size_wh, center_xy, subject, quarter_turn_count):
    frame = compose_frame([(load_face_image(subject), 180, 180)], scale=1.3)[:, :360]
    (expected,) = extract_usable_faces(profile, frame)
    assert expected.detection.box.width < 110
    pixels = np.full(size_wh[::-1], BACKGROUND_GRAY_LEVEL, np.uint8)
    left, top = (coordinate - 180 for coordinate in center_xy)
    pixels[top : top + 360, left : left + 360] = frame[..., 0]
    (actual,) = extract_usable_faces(profile, rotate_pixels(pixels, quarter_turn_count), ".jpg")
    expected_box = expected.detection.box.scale_and_translate(1, left, top)
    assert actual.detection.box.compute_iou(rotate_box(expected_box, pixels, quarter_turn_count)) > 0.8
    assert compute_similarity(actual.template, expected.template) > 0.8
