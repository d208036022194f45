"""The two detection stages: box proposal at low resolution, then verification of each proposal."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage
from facestream.vision.detection.types import FaceDetection, FaceDetector


@dataclass(frozen=True)
class VerificationParameters:
    duplicate_overlap_ratio: float = 0.6
    """Two boxes are one face if their intersection exceeds this fraction of the smaller box's area."""
    min_proposal_iou: float = 0.35
    """A face with a lower IoU with its proposal is located a second time.

    Landmarks are accurate only if the window contained the whole face at about the expected scale.
    """


DEFAULT_VERIFICATION_PARAMETERS = VerificationParameters()


def search_region(
    detector: FaceDetector, image: PlanarImage, xywh: tuple[int, int, int, int], min_face_width_px: float
) -> list[BoundingBox]:
    """Return proposals in the region `xywh`, searched at the lowest resolution for `min_face_width_px`."""
    x, y, width, height = xywh
    scale = min(detector.min_face_width_px / min_face_width_px, 1.0)
    pixels = image.crop_and_resize(xywh, (math.ceil(width * scale), math.ceil(height * scale)))
    return [box.scale_and_translate(1 / scale, x, y) for box in detector.propose_boxes(pixels)]


def verify_proposals(
    detector: FaceDetector,
    image: PlanarImage,
    proposals: Iterable[BoundingBox],
    existing_faces: Sequence[FaceDetection] = (),
    parameters: VerificationParameters = DEFAULT_VERIFICATION_PARAMETERS,
) -> list[FaceDetection]:
    """Return the faces at `proposals`, without duplicates of each other or of `existing_faces`."""
    faces, overlap_ratio = list(existing_faces), parameters.duplicate_overlap_ratio
    for proposal in proposals:
        if proposal.size < 1 or _is_duplicate(proposal, faces, overlap_ratio):
            continue
        face = detector.locate_face(image, proposal)
        if face and face.box.compute_iou(proposal) < parameters.min_proposal_iou:
            face = detector.locate_face(image, face.box)
        if face and face.box.size >= 1 and not _is_duplicate(face.box, faces, overlap_ratio):
            faces.append(face)
    return faces[len(existing_faces) :]


def _is_duplicate(box: BoundingBox, faces: Sequence[FaceDetection], overlap_ratio: float) -> bool:
    return any(
        box.compute_intersection_area(face.box) > overlap_ratio * min(box.size, face.box.size) ** 2
        for face in faces
    )
