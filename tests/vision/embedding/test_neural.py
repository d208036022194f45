import cv2
import numpy as np
import pytest

from facestream.core.arrays import normalize_l2
from facestream.inference.manifest import MANIFEST
from facestream.inference.openvino_backend import OpenVinoSession, read_graph
from facestream.media.demo_data import FRAME_SIZE_WH, compose_frame
from facestream.media.image import PlanarImage
from facestream.vision.alignment import estimate_similarity_transform
from facestream.vision.detection.photo import find_faces
from tests.support.command import MODELS_DIRECTORY
from tests.support.faces import load_face_image


@pytest.fixture(scope="module")
def opencv_recognizer():
    return cv2.FaceRecognizerSF.create(
        str(MODELS_DIRECTORY / MANIFEST.embedders["sface"].files[0].filename), ""
    )


@pytest.mark.parametrize("subject", [1, 10, 22, 37])
def test_alignment_and_sface_embedding_agree_with_opencv(profile, opencv_recognizer, subject):
    frame = compose_frame([(load_face_image(subject), 300, 180)])
    detector_path = MODELS_DIRECTORY / MANIFEST.networks["yunet-2023mar"].files[0].filename
    (detection,) = cv2.FaceDetectorYN.create(str(detector_path), "", FRAME_SIZE_WH, 0.8).detect(frame)[1]
    (expected,) = opencv_recognizer.feature(opencv_recognizer.alignCrop(frame, detection))
    crop = profile.aligner.align_face(PlanarImage((frame,)), detection[4:14].reshape(5, 2))
    (actual,) = profile.embedder.embed_faces(crop[None])
    assert actual[: len(expected)] @ normalize_l2(expected) > 0.98


@pytest.mark.parametrize("subject", [1, 10, 22, 37])
def test_intel_embedding_agrees_with_unquantized_network_on_directly_aligned_face(profile, subject):
    entry, frame = MANIFEST.embedders["intel-0095"], compose_frame([(load_face_image(subject), 300, 180)])
    (face,) = find_faces(PlanarImage((frame,)), profile.detector)
    matrix = estimate_similarity_transform(face.landmarks, np.array(entry.alignment.landmarks) * 128)
    session = OpenVinoSession(read_graph(MODELS_DIRECTORY / entry.files[0].filename), (128, 128))
    expected = session.run_batch(cv2.warpAffine(frame, matrix, (128, 128))[None]).ravel()
    crop = profile.aligner.align_face(PlanarImage((frame,)), face.landmarks)
    (actual,) = profile.embedder.embed_faces(crop[None])
    assert actual.shape == (384,)
    assert actual[128:] @ normalize_l2(expected) > 0.98


def test_batch_embeddings_equal_single_embeddings(profile):
    crops = np.stack([cv2.resize(load_face_image(subject), (112, 112)) for subject in (1, 10, 22)])
    expected = np.concatenate([profile.embedder.embed_faces(crop[None]) for crop in crops])
    actual = profile.embedder.embed_faces(crops)
    assert len(np.unique(actual, axis=0)) == 3
    np.testing.assert_array_equal(actual, expected, strict=True)
