import cv2
import numpy as np

from facestream.media.image import PlanarImage
from facestream.vision.embedding.local_contrast import (
    REFERENCE_POINTS,
    LocalContrastAligner,
    LocalContrastEmbedder,
)
from tests.support.faces import load_face_image


def test_alignment_maps_eye_and_mouth_centers_to_the_reference_points():
    pixels = np.zeros((200, 200, 3), np.uint8)
    for point in ((60, 70), (120, 60), (105, 140)):
        cv2.circle(pixels, point, 4, (255, 255, 255), -1)
    landmarks = np.array([[60.0, 70], [120, 60], [0, 0], [85, 145], [125, 135]])
    crop = LocalContrastAligner().align_face(PlanarImage((pixels,)), landmarks)
    centroids = cv2.connectedComponentsWithStats(crop)[3][1:]
    np.testing.assert_allclose(centroids, REFERENCE_POINTS, atol=0.6)


def test_embedding_is_robust_to_an_illumination_gradient():
    crop = cv2.resize(load_face_image(5)[30:, :, 0], (64, 64))
    shaded_crop = (crop * np.linspace(0.3, 1, 64)).astype(np.uint8)
    embeddings = LocalContrastEmbedder().embed_faces(np.stack([crop, shaded_crop]))
    assert 0.98 < np.corrcoef(embeddings)[0, 1] < 1
