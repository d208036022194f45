"""Selecting one face from a photo that may contain several."""

import math
from dataclasses import dataclass

from facestream.vision.detection.photo import DetectedPhoto
from facestream.vision.detection.types import FaceDetection


@dataclass(frozen=True)
class PrimaryFaceParameters:
    min_prominence_ratio: float = 1.5
    """The primary face is at least this many times as prominent as every other face."""
    min_candidate_confidence: float = 0.8
    """Weaker detections are often false positives, so they are ignored if there is a stronger one."""
    max_off_center_penalty: float = 0.3
    """The fraction of prominence lost at the image's edge.

    It is too small to reach `min_prominence_ratio`, so position alone never selects one of equal faces.
    """
    cropped_bystander_factor: float = 0.65
    """Factor on the prominence of a head that the image's edge cuts off, beside a whole and centered one.
    Such a photo was cropped around its subject."""
    max_centered_distance: float = 0.25
    """The distance of a centered face from the image's center, as a fraction of the distance to its edge."""
    head_margin_ratio: float = 0.15
    """The extent of the head beyond each side of the face's box, as a fraction of the box's width."""


DEFAULT_PRIMARY_FACE_PARAMETERS = PrimaryFaceParameters()


def select_primary_face(
    photo: DetectedPhoto, parameters: PrimaryFaceParameters = DEFAULT_PRIMARY_FACE_PARAMETERS
) -> FaceDetection | None:
    """Return the face that is most prominent by size and position, or None if that is ambiguous."""
    faces = [face for face in photo.faces if face.confidence >= parameters.min_candidate_confidence]
    faces = faces or photo.faces
    size_wh = photo.image.size_wh
    prominences = [_compute_prominence(face, size_wh, parameters) for face in faces]
    if any(
        _compute_center_distance(face, size_wh) <= parameters.max_centered_distance
        and not _is_head_cropped(face, size_wh, parameters)
        for face in faces
    ):
        for index, face in enumerate(faces):
            if _is_head_cropped(face, size_wh, parameters):
                prominences[index] *= parameters.cropped_bystander_factor
    ranking = sorted((prominence, index) for index, prominence in enumerate(prominences))
    if not ranking or (
        len(ranking) > 1 and ranking[-1][0] < parameters.min_prominence_ratio * ranking[-2][0]
    ):
        return None
    return faces[ranking[-1][1]]


def select_central_face(photo: DetectedPhoto) -> FaceDetection | None:
    """Return the face nearest to the image's center, to which the label refers in labeled data sets."""
    image_center = [side / 2 for side in photo.image.size_wh]
    return min(photo.faces, key=lambda face: math.dist(face.box.center, image_center), default=None)


def _compute_prominence(
    face: FaceDetection, size_wh: tuple[int, int], parameters: PrimaryFaceParameters
) -> float:
    """Return the size of `face` in pixels, reduced if it is off center or partly outside the image."""
    *_, visible_width, visible_height = face.box.clip_to_image(size_wh)
    position_factor = 1 - parameters.max_off_center_penalty * min(_compute_center_distance(face, size_wh), 1)
    return visible_width * visible_height / face.box.size * position_factor


def _compute_center_distance(face: FaceDetection, size_wh: tuple[int, int]) -> float:
    """Return 0 for a face at the image's center, and 1 for a face at the middle of an edge."""
    return math.hypot(
        *(2 * coordinate / side - 1 for coordinate, side in zip(face.box.center, size_wh, strict=True))
    )


def _is_head_cropped(
    face: FaceDetection, size_wh: tuple[int, int], parameters: PrimaryFaceParameters
) -> bool:
    box = face.box
    margins_px = box.x, box.y, size_wh[0] - box.x - box.width, size_wh[1] - box.y - box.height
    return min(margins_px) < parameters.head_margin_ratio * face.width_px
