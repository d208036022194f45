"""Face quality assessment: a score from 0 to 1 that is the product of one factor per possible flaw."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from facestream.core.arrays import FloatArray, ImageArray
from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage
from facestream.vision.alignment import REFERENCE_LANDMARKS, estimate_similarity_transform, transform_points
from facestream.vision.detection.types import FaceDetection, OrientationStatus
from facestream.vision.measurements import FaceMeasurements

# The eyebrows to the lips in the aligned crop, which excludes hair and background.
_INNER_FACE_BOX = BoundingBox(20, 28, 72, 80)
_INNER_FACE_SIZE_WH = (int(_INNER_FACE_BOX.width), int(_INNER_FACE_BOX.height))
_INNER_FACE_LANDMARKS = REFERENCE_LANDMARKS - (_INNER_FACE_BOX.x, _INNER_FACE_BOX.y)
# (height, width, 2): the x and y of each pixel.
_INNER_FACE_POINTS = np.indices(_INNER_FACE_SIZE_WH, np.float32).T


type LinearRamp = tuple[float, float]
"""The (worst, best) values of a measurement, at which its factor is 0 and 1."""


@dataclass(frozen=True)
class QualityParameters:
    """Each ramp's best value is where the similarity between faces of one person starts to fall."""

    min_usable_quality: float = 0.02
    """A face of lower quality is not matched against the gallery."""
    min_enrollment_quality: float = 0.15
    """Higher, because a low-quality face causes false positives for as long as it is in the gallery."""
    width_ramp_px: LinearRamp = (22, 72)
    """The width of the detection's box."""
    confidence_ramp: LinearRamp = (0.72, 0.89)
    """The detection's confidence."""
    yaw_ramp: LinearRamp = (0.85, 0.3)
    """The nose's offset from the facial midline, in interocular distances."""
    pitch_ramp: LinearRamp = (0.35, 0.14)
    """The absolute difference between the nose's position and `frontal_nose_position`."""
    min_pose_factor: float = 0.1
    """The factor of a face in profile or seen from overhead, which keeps it usable as weak evidence."""
    frontal_nose_position: float = 0.55
    """The nose's position in a frontal face, as a fraction of the distance from the eyes to the mouth."""
    visible_fraction_ramp: LinearRamp = (0.75, 0.98)
    """The fraction of the inner face (eyebrows to lips) that is inside the image."""
    inner_face_width_ratio: float = 0.7
    """The side of the inner face, as a fraction of the box's width."""
    sharpness_ramp: LinearRamp = (0.27, 0.55)
    """The ratio of the norms of the high and the low spatial frequency band."""
    sharpness_kernel_sides_px: tuple[int, int, int] = (3, 9, 27)
    """The box filters whose differences are those two bands. The smallest suppresses sensor noise."""
    contrast_ramp: LinearRamp = (2.0, 15.0)
    """The standard deviation in gray levels. Mean brightness would penalize dark skin."""
    saturated_fraction_ramp: LinearRamp = (0.7, 0.25)
    """The fraction of pixels above `saturation_gray_level`."""
    saturation_gray_level: int = 250
    """Below 255, because compression perturbs clipped pixels."""


DEFAULT_QUALITY_PARAMETERS = QualityParameters()


class QualityScore(NamedTuple):
    value: float
    flaw: str
    """The name of the lowest factor. It completes "the face is", and is published in events."""
    yaw: float = 0.0
    """The nose's offset from the facial midline, in interocular distances: 0 if frontal, at most 1."""

    @property
    def is_usable(self) -> bool:
        return self.value >= DEFAULT_QUALITY_PARAMETERS.min_usable_quality

    @property
    def is_enrollable(self) -> bool:
        return self.value >= DEFAULT_QUALITY_PARAMETERS.min_enrollment_quality


def compute_geometric_quality(
    face: FaceDetection, size_wh: tuple[int, int], parameters: QualityParameters = DEFAULT_QUALITY_PARAMETERS
) -> QualityScore:
    """Return an upper bound of `compute_quality`, which reads no pixels of the image of `size_wh`."""
    return score_measurements(_measure_geometry(face, size_wh, parameters), parameters)


def compute_quality(
    face: FaceDetection, image: PlanarImage, parameters: QualityParameters = DEFAULT_QUALITY_PARAMETERS
) -> QualityScore:
    """Return the quality of `face` from its geometry, and from its sharpness and exposure in `image`."""
    return score_measurements(measure_face(face, image, parameters), parameters)


def measure_face(
    face: FaceDetection, image: PlanarImage, parameters: QualityParameters = DEFAULT_QUALITY_PARAMETERS
) -> FaceMeasurements:
    matrix = estimate_similarity_transform(face.landmarks, _INNER_FACE_LANDMARKS)
    inner_face = _crop_to_image(image.warp_affine(matrix, _INNER_FACE_SIZE_WH), matrix, image.size_wh)
    grayscale = cv2.cvtColor(inner_face, cv2.COLOR_BGR2GRAY).astype(np.float32)
    fine, medium, coarse = (
        cv2.blur(grayscale, (side, side)) for side in parameters.sharpness_kernel_sides_px
    )
    saturated_pixel_count = int(np.count_nonzero(grayscale > parameters.saturation_gray_level))
    return replace(
        _measure_geometry(face, image.size_wh, parameters),
        sharpness=cv2.norm(fine, medium) / (cv2.norm(medium, coarse) + 1e-6),
        contrast=float(grayscale.std()),
        saturated_fraction=saturated_pixel_count / grayscale.size,
    )


def score_measurements(
    measurements: FaceMeasurements, parameters: QualityParameters = DEFAULT_QUALITY_PARAMETERS
) -> QualityScore:
    pose_factor = min(
        _apply_ramp(parameters.yaw_ramp, measurements.yaw),
        _apply_ramp(parameters.pitch_ramp, abs(measurements.pitch)),
    )
    factors = {
        "too small": _apply_ramp(parameters.width_ramp_px, measurements.width_px),
        "not clearly a face": _apply_ramp(parameters.confidence_ramp, measurements.confidence),
        "turned away": max(pose_factor, parameters.min_pose_factor),
        "cut off by the edge": _apply_ramp(parameters.visible_fraction_ramp, measurements.visible_fraction),
    }
    # Upscaling blurs a small face, so only the lower of the size and sharpness factors applies.
    sharpness_factor = _apply_ramp(parameters.sharpness_ramp, measurements.sharpness)
    if sharpness_factor < factors["too small"]:
        factors["too small"], factors["blurred"] = 1.0, sharpness_factor
    factors["too dark"] = _apply_ramp(parameters.contrast_ramp, measurements.contrast)
    factors["overexposed"] = _apply_ramp(parameters.saturated_fraction_ramp, measurements.saturated_fraction)
    flaw = min(factors, key=factors.__getitem__)
    return QualityScore(math.prod(factors.values()), flaw, measurements.yaw)


def _crop_to_image(inner_face: ImageArray, matrix: FloatArray, size_wh: tuple[int, int]) -> ImageArray:
    """Remove the rows or columns outside the image. Their black edge would inflate the sharpness."""
    inverse = cv2.invertAffineTransform(matrix)

    def is_inside(points: FloatArray) -> NDArray[np.bool]:
        source_points = transform_points(points, inverse)
        return np.asarray(((source_points >= 0) & (source_points <= np.subtract(size_wh, 1))).all(axis=-1))

    if is_inside(_INNER_FACE_POINTS[:: len(inner_face) - 1, :: inner_face.shape[1] - 1]).all():
        return inner_face
    mask = is_inside(_INNER_FACE_POINTS)
    cropped = max(inner_face[mask.all(axis=1)], inner_face[:, mask.all(axis=0)], key=np.size)
    return np.ascontiguousarray(cropped) if cropped.size else inner_face


def _measure_geometry(
    face: FaceDetection, size_wh: tuple[int, int], parameters: QualityParameters
) -> FaceMeasurements:
    """Measure size, confidence, pose and truncation."""
    left_eye, right_eye, nose, mouth_left, mouth_right = (
        complex(*point) for point in face.landmarks.tolist()
    )
    eye_center, mouth_center = (left_eye + right_eye) / 2, (mouth_left + mouth_right) / 2
    # Dividing by the interocular vector removes roll and scale.
    interocular_vector = (right_eye - left_eye) or 1
    nose_offset = (nose - eye_center) / interocular_vector
    mouth_offset = (mouth_center - eye_center) / interocular_vector
    nose_position = nose_offset.imag / max(mouth_offset.imag, 1e-3)

    center, side = (eye_center + mouth_center) / 2, parameters.inner_face_width_ratio * face.width_px
    inner_box = BoundingBox(center.real - side / 2, center.imag - side / 2, side, side)
    is_ambiguous = face.orientation_status is OrientationStatus.AMBIGUOUS
    return FaceMeasurements(
        width_px=float(face.width_px),
        confidence=0.0 if is_ambiguous else float(face.confidence),
        yaw=min(abs(nose_offset.real - mouth_offset.real * nose_position), 1.0),
        pitch=min(max(nose_position - parameters.frontal_nose_position, -1.0), 1.0),
        visible_fraction=float(inner_box.compute_intersection_area(BoundingBox(0, 0, *size_wh)) / side**2),
    )


def _apply_ramp(ramp: LinearRamp, measurement: float) -> float:
    """Return the position of `measurement` between the ends of `ramp`, clamped to [0, 1]."""
    worst_value, best_value = ramp
    return min(max(float(measurement - worst_value) / (best_value - worst_value), 0.0), 1.0)
