"""Detecting and repairing a stored portrait whose face is upside down or sideways."""

from typing import NamedTuple

from facestream.vision.detection.orientation import DEFAULT_ORIENTATION_PARAMETERS, OrientationParameters
from facestream.vision.detection.photo import find_faces_in_any_orientation
from facestream.vision.detection.types import FaceDetection, FaceDetector, OrientationStatus
from facestream.vision.portrait import TYPICAL_FACE_BOX, Portrait, locate_portrait_subject
from facestream.vision.quality import compute_quality


class PortraitRepair(NamedTuple):
    upright_portrait: Portrait | None
    """None if the portrait has no upright face of enrollable quality."""
    quality: float


def repair_portrait_orientation(
    portrait: Portrait,
    detector: FaceDetector,
    parameters: OrientationParameters = DEFAULT_ORIENTATION_PARAMETERS,
) -> PortraitRepair | None:
    """Return the repair of `portrait`, or None unless there is strong evidence that its face is rotated.

    Weaker evidence is ignored, because another profile may have enrolled a face that `detector` misses.
    """
    image = portrait.decode_image()
    stored_face = locate_portrait_subject(image, detector)
    if stored_face and stored_face.orientation_status is OrientationStatus.CERTAIN:
        return None
    faces = filter(_is_central_face, find_faces_in_any_orientation(image, detector))
    if not (face := max(faces, key=lambda face: face.confidence, default=None)):
        return None
    is_rotated = face.quarter_turn_count and face.confidence >= parameters.min_conclusive_confidence
    is_ambiguous = (
        face.orientation_status is OrientationStatus.AMBIGUOUS
        and face.confidence >= parameters.min_plausible_confidence
    )
    if not is_rotated and not is_ambiguous:
        return None
    quality = compute_quality(face, image)
    upright_portrait = Portrait.from_detection(image, face) if quality.is_enrollable else None
    return PortraitRepair(upright_portrait, quality.value)


def _is_central_face(face: FaceDetection) -> bool:
    """Test the overlap and not the IoU, because wrong landmarks give a portrait a wrong scale."""
    min_size_px = min(face.box.size, TYPICAL_FACE_BOX.size)
    return face.box.compute_intersection_area(TYPICAL_FACE_BOX) > min_size_px**2 / 3
