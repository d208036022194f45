import numpy as np
import pytest

from facestream.core.geometry import BoundingBox
from facestream.media.demo_data import compose_frame
from facestream.media.image import PlanarImage
from facestream.vision.detection.photo import DetectedPhoto, find_faces
from facestream.vision.detection.primary_face import select_central_face, select_primary_face
from facestream.vision.detection.types import FaceDetection
from tests.support.faces import load_face_image


def detect_photo(profile, pixels):
    image = PlanarImage((pixels,))
    return DetectedPhoto(image, find_faces(image, profile.detector))


def test_faces_of_equal_size_have_a_central_face_but_no_primary_face(profile):
    placements = [(load_face_image(subject), x, 180) for subject, x in ((2, 110), (5, 320), (6, 530))]
    photo = detect_photo(profile, compose_frame(placements))
    assert len(photo.faces) == 3
    assert select_primary_face(photo) is None
    assert select_central_face(photo) is photo.faces[1]


def test_much_larger_face_is_the_primary_face(profile):
    pixels = compose_frame([(load_face_image(2), 250, 180)], scale=2.2)
    pixels[100:212, 500:592] = load_face_image(5)
    photo = detect_photo(profile, pixels)
    assert len(photo.faces) == 2
    assert select_primary_face(photo) is photo.faces[0]


@pytest.mark.parametrize(
    ("subject_x", "other_x", "other_side", "expected_index"),
    [(150, 300, 100, 0), (40, 300, 100, None), (150, 270, 100, None), (150, 270, 130, None)],
    ids=["cropped bystander", "no centered face", "whole neighbor", "larger cropped face"],
)
def test_cropped_head_is_a_bystander_only_beside_a_centered_face(
    subject_x, other_x, other_side, expected_index
):
    faces = [
        FaceDetection(BoundingBox(x, 200 - side / 2, side, side), np.zeros((5, 2)), 0.9)
        for x, side in ((subject_x, 100), (other_x, other_side))
    ]
    selected_face = select_primary_face(
        DetectedPhoto(PlanarImage((np.zeros((400, 400, 3), np.uint8),)), faces)
    )
    assert selected_face is (None if expected_index is None else faces[expected_index])


def test_photo_without_faces_has_no_selection(profile):
    photo = detect_photo(profile, compose_frame([]))
    assert (select_primary_face(photo), select_central_face(photo)) == (None, None)
