"""Determining the orientation of the faces in an image that may be rotated by a multiple of 90 degrees.

A detector also accepts many upside-down faces, with the landmarks of an upright one, and their templates are
similar regardless of identity. Its confidence is higher for the same face upright, which decides the
orientation. The image is never rotated: a detection has the source's coordinates, and alignment to its
landmarks makes the face upright.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from facestream.media.image import PlanarImage
from facestream.vision.detection.rotated import create_rotated_detector
from facestream.vision.detection.types import FaceDetection, FaceDetector, OrientationStatus
from facestream.vision.quality import compute_geometric_quality

type FaceSearch = Callable[[FaceDetector], list[FaceDetection]]
"""Returns the faces that a detector finds in one image, with refined landmarks."""


@dataclass(frozen=True)
class OrientationParameters:
    min_conclusive_confidence: float = 0.9
    """A detection this confident is upright or upside down, so only its window is checked.

    Sideways faces reach 0.899.
    """
    min_plausible_confidence: float = 0.8
    """A less confident detection is often a false positive, so it is no evidence against another one."""
    min_confidence_margin: float = 0.005
    """The confidence by which a rotated face must exceed the unrotated one."""
    min_same_face_iou: float = 0.3
    """Detections in two orientations with a lower IoU are different faces."""


DEFAULT_ORIENTATION_PARAMETERS = OrientationParameters()


def search_all_orientations(
    image: PlanarImage,
    detector: FaceDetector,
    search_faces: FaceSearch,
    parameters: OrientationParameters = DEFAULT_ORIENTATION_PARAMETERS,
) -> list[FaceDetection]:
    """Return the faces that `search_faces` finds in the best orientation of `image`, from left to right.

    Rotations are searched only until one orientation has a sufficiently confident detection.
    """
    unrotated_faces = search_faces(detector)
    faces = [_resolve_inversion(image, detector, face, parameters) for face in unrotated_faces]
    confidence = get_max_confidence(unrotated_faces)
    is_unchanged = all(face is unrotated for face, unrotated in zip(faces, unrotated_faces, strict=True))
    if _has_certain_face(unrotated_faces) or (
        is_unchanged and confidence >= parameters.min_conclusive_confidence
    ):
        return faces

    rotated_faces: list[FaceDetection] = []
    may_be_sideways = confidence < max(detector.min_reliable_confidence, parameters.min_conclusive_confidence)
    for quarter_turn_count in (2, 1, 3) if may_be_sideways else (2,):
        candidates = search_faces(create_rotated_detector(detector, quarter_turn_count))
        rotated_faces = max(rotated_faces, candidates, key=get_max_confidence)
        if _has_certain_face(rotated_faces):
            break
    min_confidence = max(confidence + parameters.min_confidence_margin, detector.min_reliable_confidence)
    if get_max_confidence(rotated_faces) >= min_confidence:
        return [_resolve_inversion(image, detector, face, parameters) for face in rotated_faces]
    rotated_faces = [face for face in rotated_faces if face.confidence >= parameters.min_plausible_confidence]
    return [
        _mark_ambiguous(face)
        if any(_is_better_detection(rotated, face, parameters) for rotated in rotated_faces)
        else face
        for face in faces
    ]


def get_max_confidence(faces: Iterable[FaceDetection]) -> float:
    """Return the highest confidence among `faces`, or 0 if there is none."""
    return max((face.confidence for face in faces), default=0.0)


def _resolve_inversion(
    image: PlanarImage, detector: FaceDetector, face: FaceDetection, parameters: OrientationParameters
) -> FaceDetection:
    """Return `face` itself, unless its window gives a better detection when rotated by 180 degrees.

    In that case return the better detection if it is reliable, and otherwise `face` marked as ambiguous.
    """
    if _has_certain_face([face]) or not compute_geometric_quality(face, image.size_wh).is_usable:
        return face
    inverted_detector = create_rotated_detector(detector, face.quarter_turn_count + 2)
    inverted_face = inverted_detector.locate_face(image, face.box)
    if not inverted_face or not _is_better_detection(inverted_face, face, parameters):
        return face
    if inverted_face.confidence < detector.min_reliable_confidence:
        return _mark_ambiguous(face)
    return inverted_detector.refine_landmarks(image, inverted_face)


def _is_better_detection(
    candidate: FaceDetection, face: FaceDetection, parameters: OrientationParameters
) -> bool:
    return (
        candidate.confidence >= face.confidence + parameters.min_confidence_margin
        and candidate.box.compute_iou(face.box) >= parameters.min_same_face_iou
    )


def _has_certain_face(faces: Iterable[FaceDetection]) -> bool:
    return any(face.orientation_status is OrientationStatus.CERTAIN for face in faces)


def _mark_ambiguous(face: FaceDetection) -> FaceDetection:
    return replace(face, orientation_status=OrientationStatus.AMBIGUOUS)
