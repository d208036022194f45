"""The face image that the gallery stores: upright, centered, and with enough margin for every profile."""

from dataclasses import dataclass

import cv2
import msgspec
import numpy as np

from facestream.core.arrays import FloatArray
from facestream.core.errors import InputError
from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage, encode_jpeg
from facestream.vision.alignment import (
    CROP_SIDE_PX,
    REFERENCE_LANDMARKS,
    estimate_similarity_transform,
    transform_points,
)
from facestream.vision.detection.types import FaceDetection, FaceDetector

# Part of the stored format: the margin around the aligned crop. The Haar cascade needs the whole head.
MARGIN_PX = 40
TYPICAL_FACE_BOX = BoundingBox(MARGIN_PX + 13, MARGIN_PX + 2, 86, 110)


@dataclass(frozen=True)
class PortraitParameters:
    jpeg_quality: int = 93
    """0 to 100. High, because templates are recomputed from the JPEG after a change of model."""
    min_redetection_iou: float = 0.4
    """A detection with no higher IoU with the typical face box is taken to be another face, and ignored."""


DEFAULT_PORTRAIT_PARAMETERS = PortraitParameters()


class Portrait(msgspec.Struct, frozen=True):
    """Stored as MessagePack, with the field names as keys."""

    jpeg: bytes
    landmarks: list[tuple[float, float]]

    @classmethod
    def from_detection(cls, image: PlanarImage, face: FaceDetection) -> Portrait:
        matrix = estimate_similarity_transform(face.landmarks, REFERENCE_LANDMARKS + MARGIN_PX)
        pixels = image.warp_affine(matrix, (CROP_SIDE_PX + 2 * MARGIN_PX,) * 2)
        jpeg = encode_jpeg(pixels, DEFAULT_PORTRAIT_PARAMETERS.jpeg_quality)
        return cls(jpeg, transform_points(face.landmarks, matrix).round(2).tolist())

    @classmethod
    def from_bytes(cls, data: bytes) -> Portrait:
        try:
            return msgspec.msgpack.decode(data, type=cls)
        except msgspec.DecodeError as error:
            raise InputError(f"the stored portrait is damaged ({error})") from None

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def decode_image(self) -> PlanarImage:
        pixels = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR) if self.jpeg else None
        if pixels is None:
            raise InputError("the stored portrait is not a valid JPEG")
        return PlanarImage((pixels,))

    def decode_and_locate_landmarks(self, detector: FaceDetector) -> tuple[PlanarImage, FloatArray]:
        """Return the decoded image and its (5, 2) landmarks.

        Landmark positions differ between detectors, so those of `detector` are preferred. The stored ones
        are the fallback, so that no enrolled face is dropped.
        """
        image = self.decode_image()
        face = locate_portrait_subject(image, detector)
        return image, face.landmarks if face else np.array(self.landmarks)


def locate_portrait_subject(image: PlanarImage, detector: FaceDetector) -> FaceDetection | None:
    """Return the upright face at the center of a portrait's `image`, with refined landmarks, or None."""
    face = detector.locate_face(image, TYPICAL_FACE_BOX)
    if face and face.box.compute_iou(TYPICAL_FACE_BOX) > DEFAULT_PORTRAIT_PARAMETERS.min_redetection_iou:
        return detector.refine_landmarks(image, face)
    return None
