"""Detecting all faces in a still image."""

import itertools
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import cv2

from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage
from facestream.media.photo_reader import decode_photo
from facestream.vision.detection.orientation import get_max_confidence, search_all_orientations
from facestream.vision.detection.rotated import create_rotated_detector
from facestream.vision.detection.two_stage import search_region, verify_proposals
from facestream.vision.detection.types import FaceDetection, FaceDetector, OrientationStatus


@dataclass(frozen=True)
class PhotoDetectionParameters:
    min_draft_pixel_count: int = 600_000
    """A JPEG is first decoded at a reduced scale that leaves this many pixels, which is faster."""
    min_draft_face_width_px: float = 90
    """A narrower face in that draft lacks detail for recognition, so the photo is decoded in full."""
    min_face_width_px: float = 30
    """The smallest face width to search for. Narrower faces have too low a quality to be recognized."""
    min_face_width_ratio: float = 1 / 56
    """The same limit as a fraction of the longer side, which bounds the search cost in a large photo."""
    close_up_side_px: int = 64
    """The longer side of the thumbnail in which a second search detects a face that fills the photo."""
    close_up_side_in_faces: float = 3
    """The minimum of that side, in multiples of the detector's `min_face_width_px`."""
    close_up_border_px: int = 16
    """The thumbnail's padding, because a detector needs context around a face."""
    large_face_width_ratio: float = 0.25
    """A face this wide, relative to the shorter side, makes the close-up search unnecessary."""
    min_sufficient_confidence: float = 0.8
    """A photo with no face this confident gets the fine search, which finds small faces in a large photo."""
    fine_search_scale: float = 0.35
    """The scale of that search. It leaves a 90-pixel face 32 pixels wide, which is enough at low contrast."""
    tile_side_px: int = 2900
    """The fine search runs on tiles of this side in the photo, which bounds the detector's memory use."""
    tile_overlap_px: int = 400
    """A face up to this size is inside at least one tile. The first search finds larger ones."""


DEFAULT_PHOTO_DETECTION_PARAMETERS = PhotoDetectionParameters()


@dataclass(frozen=True)
class DetectedPhoto:
    image: PlanarImage
    faces: list[FaceDetection]
    """Sorted from left to right, in the coordinates of `image`."""
    scale: float = 1.0
    """The factor from the coordinates of `image` to those of the source file."""


def read_photo(
    source: Path | BinaryIO,
    detector: FaceDetector,
    parameters: PhotoDetectionParameters = DEFAULT_PHOTO_DETECTION_PARAMETERS,
) -> DetectedPhoto:
    """Decode `source` and detect its faces, in any orientation.

    The image has a reduced resolution if all faces are large.
    """
    pixels, scale = decode_photo(source, parameters.min_draft_pixel_count)
    image = PlanarImage((pixels,))
    faces = find_faces_in_any_orientation(image, detector, parameters)
    confidence = get_max_confidence(faces)
    search_scale = detector.min_face_width_px / _compute_min_face_width(image, parameters) / scale
    needs_fine_search = (
        confidence < parameters.min_sufficient_confidence and search_scale < parameters.fine_search_scale
    )
    has_small_face = any(face.width_px < parameters.min_draft_face_width_px for face in faces)
    if scale > 1 and (needs_fine_search or has_small_face):
        image = PlanarImage((decode_photo(source)[0],))
        faces = [_relocate_face(image, detector, face.scale_and_translate(scale, 0, 0)) for face in faces]
        scale = 1.0
    if needs_fine_search:
        small_faces = search_all_orientations(image, detector, partial(_find_small_faces, image, parameters))
        faces = max(faces, small_faces, key=get_max_confidence)
    return DetectedPhoto(image, faces, scale)


def find_faces_in_any_orientation(
    image: PlanarImage,
    detector: FaceDetector,
    parameters: PhotoDetectionParameters = DEFAULT_PHOTO_DETECTION_PARAMETERS,
) -> list[FaceDetection]:
    """Return the faces as `find_faces` does, in an `image` that may be rotated by a multiple of 90°."""
    return search_all_orientations(image, detector, partial(find_faces, image, parameters=parameters))


def find_faces(
    image: PlanarImage,
    detector: FaceDetector,
    parameters: PhotoDetectionParameters = DEFAULT_PHOTO_DETECTION_PARAMETERS,
) -> list[FaceDetection]:
    """Return the faces in `image` from left to right, with refined landmarks. It is assumed upright."""
    width, height = image.size_wh
    min_width_px = _compute_min_face_width(image, parameters)
    faces = verify_proposals(
        detector, image, search_region(detector, image, (0, 0, width, height), min_width_px)
    )
    if all(face.width_px < min(width, height) * parameters.large_face_width_ratio for face in faces):
        faces += verify_proposals(
            detector, image, _propose_close_up_boxes(image, detector, parameters), faces
        )
    return _refine_and_sort_faces(image, detector, faces)


def _compute_min_face_width(image: PlanarImage, parameters: PhotoDetectionParameters) -> float:
    return max(parameters.min_face_width_px, max(image.size_wh) * parameters.min_face_width_ratio)


def _refine_and_sort_faces(
    image: PlanarImage, detector: FaceDetector, faces: list[FaceDetection]
) -> list[FaceDetection]:
    return [detector.refine_landmarks(image, face) for face in sorted(faces, key=lambda face: face.box.x)]


def _relocate_face(image: PlanarImage, detector: FaceDetector, face: FaceDetection) -> FaceDetection:
    """Return `face`, which was detected in a draft, with the accuracy of the full-resolution `image`."""
    if face.orientation_status is OrientationStatus.AMBIGUOUS:
        return face
    detector = create_rotated_detector(detector, face.quarter_turn_count)
    return detector.refine_landmarks(image, detector.locate_face(image, face.box) or face)


def _find_small_faces(
    image: PlanarImage, parameters: PhotoDetectionParameters, detector: FaceDetector
) -> list[FaceDetection]:
    """Search `image` in tiles at `parameters.fine_search_scale`."""
    min_width_px = detector.min_face_width_px / parameters.fine_search_scale
    columns, rows = (_split_into_tiles(side_px, parameters) for side_px in image.size_wh)
    proposals = [
        box
        for (x, width), (y, height) in itertools.product(columns, rows)
        for box in search_region(detector, image, (x, y, width, height), min_width_px)
    ]
    return _refine_and_sort_faces(image, detector, verify_proposals(detector, image, proposals))


def _split_into_tiles(side_px: int, parameters: PhotoDetectionParameters) -> list[tuple[int, int]]:
    """Return the (start, length) of the fewest equal, overlapping tiles that cover `side_px`."""
    overlap_px = parameters.tile_overlap_px
    tile_count = max(math.ceil((side_px - overlap_px) / (parameters.tile_side_px - overlap_px)), 1)
    length_px = math.ceil((side_px - overlap_px) / tile_count) + overlap_px
    starts = (min(index * (length_px - overlap_px), side_px - length_px) for index in range(tile_count))
    return [(start, length_px) for start in starts]


def _propose_close_up_boxes(
    image: PlanarImage, detector: FaceDetector, parameters: PhotoDetectionParameters
) -> list[BoundingBox]:
    width, height = image.size_wh
    side_px = max(parameters.close_up_side_px, parameters.close_up_side_in_faces * detector.min_face_width_px)
    scale, border_px = side_px / max(width, height), parameters.close_up_border_px
    thumbnail = image.crop_and_resize(
        (0, 0, width, height), (math.ceil(width * scale), math.ceil(height * scale))
    )
    padded = cv2.copyMakeBorder(thumbnail, border_px, border_px, border_px, border_px, cv2.BORDER_CONSTANT)
    offset = -border_px / scale
    return [box.scale_and_translate(1 / scale, offset, offset) for box in detector.propose_boxes(padded)]
