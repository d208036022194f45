import io
import struct

import cv2
import numpy as np
import PIL.Image
import pytest

from facestream.media.demo_data import compose_frame
from facestream.recognition.track_template import compute_similarity
from facestream.vision.detection.photo import read_photo
from facestream.vision.face_extraction import FaceExtraction, extract_faces
from tests.support.cameras import decode_clip
from tests.support.faces import get_carphone_path, load_face_image

FRAME = compose_frame([(load_face_image(2), 200, 180)])
EXIF_ORIENTATION_TAG = 0x0112
EXIF_X_RESOLUTION_TAG = 0x011A
ORIENTATION_ROTATE_CLOCKWISE = 6


def encode_with_pillow(image, image_format, **options):
    """Return a file with `image`, a Pillow image or an array in Pillow's RGB order."""
    file = io.BytesIO()
    pillow_image = PIL.Image.fromarray(image) if isinstance(image, np.ndarray) else image
    pillow_image.save(file, image_format, **options)
    return file


def encode_png(bgr_pixels):
    return io.BytesIO(cv2.imencode(".png", bgr_pixels)[1])


def encode_with_exif_rotation(image_format):
    exif = PIL.Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = ORIENTATION_ROTATE_CLOCKWISE
    return encode_with_pillow(np.rot90(FRAME), image_format, exif=exif.tobytes())


def encode_with_invalid_exif_tag():
    """Return a rotated JPEG whose resolution tag has the type ASCII instead of RATIONAL."""
    tags = struct.pack("<HHHII", 2, EXIF_ORIENTATION_TAG, 3, 1, ORIENTATION_ROTATE_CLOCKWISE)
    tags += struct.pack("<HHI4sI", EXIF_X_RESOLUTION_TAG, 2, 4, b"abc", 0)
    return encode_with_pillow(np.rot90(FRAME), "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)


def encode_with_transparent_face():
    """Return a PNG with a second face in its fully transparent right half."""
    frame = compose_frame([(load_face_image(2), 200, 180), (load_face_image(5), 480, 180)])
    alpha = np.tile(np.repeat(np.uint8([255, 0]), 320), (360, 1))
    return encode_with_pillow(np.dstack([frame, alpha]), "PNG")


ENCODERS = {
    "JPEG with EXIF rotation": lambda: encode_with_exif_rotation("JPEG"),
    "HEIC with EXIF rotation": lambda: encode_with_exif_rotation("HEIF"),
    "JPEG with an invalid EXIF tag": encode_with_invalid_exif_tag,
    "WebP": lambda: encode_with_pillow(FRAME, "WEBP"),
    "PNG with alpha": encode_with_transparent_face,
    "palette": lambda: encode_with_pillow(PIL.Image.fromarray(FRAME).quantize(), "PNG"),
    "16-bit grayscale": lambda: encode_png(FRAME[..., 0].astype(np.uint16) * 257),
    "16-bit color": lambda: encode_png(FRAME.astype(np.uint16) * 257),
    "grayscale": lambda: encode_with_pillow(FRAME[..., 0], "JPEG"),
    "CMYK": lambda: encode_with_pillow(PIL.Image.fromarray(FRAME).convert("CMYK"), "JPEG"),
}


def extract_only_face(profile, file):
    (face,) = extract_faces(profile, read_photo(file, profile.detector))
    return face


@pytest.fixture(scope="module")
def reference_face(profile):
    """The face in a lossless encoding of `FRAME`."""
    return extract_only_face(profile, encode_png(FRAME))


@pytest.mark.parametrize("encoding", ENCODERS)
def test_every_encoding_gives_the_same_face(profile, reference_face, encoding):
    face = extract_only_face(profile, ENCODERS[encoding]())
    assert face.detection.box.compute_iou(reference_face.detection.box) > 0.9
    # With the reference landmarks, the similarity measures only the decoded pixels.
    face_at_reference_landmarks = FaceExtraction(profile, face.image, reference_face.detection)
    assert compute_similarity(face_at_reference_landmarks.template, reference_face.template) > 0.9
    # With the detected landmarks, it also includes their sensitivity to lossy encoding.
    assert compute_similarity(face.template, reference_face.template) > 0.85


def test_48_megapixel_jpeg_is_decoded_at_reduced_scale(profile, reference_face):
    file = encode_with_pillow(cv2.resize(FRAME[..., 0], None, fx=14.5, fy=14.5), "JPEG")
    photo = read_photo(file, profile.detector)
    (face,) = extract_faces(profile, photo)
    assert photo.scale == 8
    source_box = face.detection.box.scale_and_translate(photo.scale, 0, 0)
    assert source_box.compute_iou(reference_face.detection.box.scale_and_translate(14.5, 0, 0)) > 0.85
    assert compute_similarity(face.template, reference_face.template) > 0.9


def test_large_jpeg_with_a_small_face_is_decoded_at_full_scale(profile):
    frame = compose_frame([(load_face_image(5), 200, 180)], scale=2)
    expected_box = extract_only_face(profile, encode_png(frame)).detection.box
    padded_frame = cv2.copyMakeBorder(frame, 0, 1440, 0, 1760, cv2.BORDER_REPLICATE)
    photo = read_photo(encode_with_pillow(padded_frame, "JPEG"), profile.detector)
    (face,) = photo.faces
    assert (photo.scale, photo.image.size_wh) == (1, (2400, 1800))
    assert face.box.compute_iou(expected_box) > 0.85


@pytest.mark.parametrize("scale", [1, 12])
@pytest.mark.parametrize("has_forehead", [True, False])
def test_tightly_cropped_face_is_recognizable(profile, scale, has_forehead):
    frame = decode_clip(get_carphone_path())[0]
    uncropped_face = extract_only_face(profile, encode_png(frame))
    x, y, width, height = uncropped_face.detection.box.clip_to_image(uncropped_face.image.size_wh)
    top = y if has_forehead else y + height // 6
    crop = cv2.resize(frame[top : y + height, x : x + width], None, fx=scale, fy=scale)
    cropped_face = extract_only_face(profile, encode_png(crop))
    assert compute_similarity(cropped_face.template, uncropped_face.template) > 0.7
