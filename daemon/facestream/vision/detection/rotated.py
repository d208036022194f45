"""An adapter that makes a detector find faces that are rotated by a multiple of 90 degrees."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage
from facestream.vision.alignment import transform_points
from facestream.vision.detection.types import FaceDetection, FaceDetector

_ROTATE_CODES = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_COUNTERCLOCKWISE_QUARTER_TURN = np.array([[0, 1], [-1, 0]])


@dataclass(frozen=True)
class RotatedPatchParameters:
    """Only a patch around a face is rotated, so the cost does not depend on the size of the image."""

    max_face_size_px: float = 112
    """A larger face is downscaled to this size, which exceeds its size in every detector's window."""
    side_in_faces: float = 2.2
    """The side of the patch, in multiples of the face's size. It covers every detector's window."""


DEFAULT_ROTATED_PATCH_PARAMETERS = RotatedPatchParameters()


def create_rotated_detector(detector: FaceDetector, quarter_turn_count: int) -> FaceDetector:
    """Return a detector of the faces that `quarter_turn_count` counterclockwise turns make upright.

    Its arguments and results have the coordinates of the unrotated image.
    """
    return _RotatedDetector(detector, quarter_turn_count % 4) if quarter_turn_count % 4 else detector


class _RotatedDetector:
    def __init__(
        self,
        detector: FaceDetector,
        quarter_turn_count: int,
        parameters: RotatedPatchParameters = DEFAULT_ROTATED_PATCH_PARAMETERS,
    ) -> None:
        self._detector, self._quarter_turn_count, self._parameters = detector, quarter_turn_count, parameters
        self._rotation = np.linalg.matrix_power(_COUNTERCLOCKWISE_QUARTER_TURN, quarter_turn_count)
        self.min_face_width_px = detector.min_face_width_px
        self.min_reliable_confidence = detector.min_reliable_confidence

    def propose_boxes(self, pixels: ImageArray) -> list[BoundingBox]:
        rotated = cv2.rotate(pixels, _ROTATE_CODES[self._quarter_turn_count])
        center, rotated_center = (np.array(array.shape[1::-1]) / 2 for array in (pixels, rotated))
        matrix = np.column_stack([self._rotation.T, center - self._rotation.T @ rotated_center])
        return [_transform_box(box, matrix) for box in self._detector.propose_boxes(rotated)]

    def locate_face(self, image: PlanarImage, approximate_box: BoundingBox) -> FaceDetection | None:
        patch, matrix = self._extract_patch(image, approximate_box)
        face = self._detector.locate_face(patch, _transform_box(approximate_box, matrix))
        return face and self._convert_to_image_coordinates(face, matrix)

    def refine_landmarks(self, image: PlanarImage, face: FaceDetection) -> FaceDetection:
        patch, matrix = self._extract_patch(image, face.box)
        refined_face = self._detector.refine_landmarks(patch, _transform_face(face, matrix, 0))
        return self._convert_to_image_coordinates(refined_face, matrix)

    def _extract_patch(self, image: PlanarImage, box: BoundingBox) -> tuple[PlanarImage, FloatArray]:
        """Return the rotated patch around `box`, and the (2, 3) matrix from image to patch coordinates."""
        scale = min(self._parameters.max_face_size_px / box.size, 1.0)
        side_px = math.ceil(self._parameters.side_in_faces * box.size * scale)
        linear_part = scale * self._rotation
        # An integer translation avoids interpolation blur at a scale of 1.
        matrix = np.column_stack([linear_part, np.round(side_px / 2 - linear_part @ box.center)])
        return PlanarImage((image.warp_affine(matrix, (side_px, side_px)),)), matrix

    def _convert_to_image_coordinates(self, face: FaceDetection, image_to_patch: FloatArray) -> FaceDetection:
        patch_to_image = np.asarray(cv2.invertAffineTransform(image_to_patch), float)
        return _transform_face(face, patch_to_image, self._quarter_turn_count)


def _transform_face(face: FaceDetection, matrix: FloatArray, quarter_turn_count: int) -> FaceDetection:
    return replace(
        face,
        box=_transform_box(face.box, matrix),
        landmarks=transform_points(face.landmarks, matrix),
        quarter_turn_count=quarter_turn_count,
    )


def _transform_box(box: BoundingBox, matrix: FloatArray) -> BoundingBox:
    """Apply the (2, 3) `matrix`, whose rotation must be a multiple of 90 degrees, to `box`."""
    corners = transform_points(np.array([[box.x, box.y], [box.x + box.width, box.y + box.height]]), matrix)
    return BoundingBox(*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).tolist())
