"""The classic profile's detector: a Haar cascade (Viola and Jones, 2001), then landmark regression."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.core.files import SHIPPED_MODELS_DIRECTORY
from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage
from facestream.vision.alignment import estimate_similarity_transform
from facestream.vision.detection.landmarks import regress_landmarks
from facestream.vision.detection.types import FaceDetection, OrientationStatus

CASCADE_PATH = Path(cv2.__file__).parent / "data" / "haarcascade_frontalface_alt2.xml"
LANDMARK_REGRESSORS_PATH = SHIPPED_MODELS_DIRECTORY / "landmarks.npy"

MEAN_LANDMARKS_IN_BOX = np.array([[0.31, 0.40], [0.69, 0.40], [0.5, 0.62], [0.34, 0.79], [0.66, 0.79]])
"""(5, 2): the mean landmark positions, as fractions of the cascade's square box."""

# The window on which the landmark regressors were trained. It has a margin for position error, and enough
# resolution for landmarks.
WINDOW_SIDE_PX = 104
WINDOW_FACE_SIZE_PX = 56


@dataclass(frozen=True)
class HaarParameters:
    """A hit is a sliding window that the cascade accepts. A face has many, and clutter one or two."""

    min_face_width_px: float = 24
    """The smallest reliably detected face: slightly above the cascade's 20-pixel window."""
    min_hit_count: int = 2
    """The hits that a proposal or detection needs. Weak ones pass with a low confidence."""
    hit_count_range: tuple[int, int] = (1, 12)
    """The hit counts that are mapped linearly to `confidence_range`. A frontal face reaches the upper one."""
    confidence_range: tuple[float, float] = (0.7, 0.9)
    """On the scale of `FaceDetection.confidence`, so that both profiles share their thresholds."""
    min_reliable_confidence: float = 0.8
    """Seven hits, which few false positives reach."""
    min_upright_hit_count: int = 12
    """False positives in an upside-down face reach 10 hits."""
    proposal_scale_factor: float = 1.15
    """The ratio between pyramid levels for proposals. It is coarse, because they are approximate."""
    proposal_border_ratio: float = 1 / 8
    """The maximum padding of the input, as a fraction of its shorter side.

    The cascade's box is wider than a face, so it would miss the face in a tightly cropped photo.
    """
    verification_scale_factor: float = 1.05
    """The ratio between pyramid levels for verification. It is fine, to resolve the hit count."""
    verification_face_size_px: int = 28
    """The size of the aligned face for verification: slightly above the cascade's 20-pixel window."""
    verification_window_side_px: int = 42
    """The side of the verification window, which leaves a margin for the sliding window."""
    verification_min_size_ratio: float = 0.8
    """The smallest counted hit, relative to the aligned face, which excludes hits on parts of the face."""


DEFAULT_HAAR_PARAMETERS = HaarParameters()


class HaarDetector:
    def __init__(self, parameters: HaarParameters = DEFAULT_HAAR_PARAMETERS) -> None:
        self._parameters = parameters
        self.min_face_width_px = parameters.min_face_width_px
        self.min_reliable_confidence = parameters.min_reliable_confidence

    @cached_property
    def _cascade(self) -> cv2.CascadeClassifier:
        return cv2.CascadeClassifier(str(CASCADE_PATH))

    @cached_property
    def _landmark_regressors(self) -> FloatArray:
        return np.load(LANDMARK_REGRESSORS_PATH)

    def propose_boxes(self, pixels: ImageArray) -> list[BoundingBox]:
        parameters = self._parameters
        border_px = int(min(min(pixels.shape[:2]) * parameters.proposal_border_ratio, self.min_face_width_px))
        padded = cv2.copyMakeBorder(
            _convert_to_grayscale(pixels), border_px, border_px, border_px, border_px, cv2.BORDER_REPLICATE
        )
        boxes, hit_counts = self._cascade.detectMultiScale2(
            padded, scaleFactor=parameters.proposal_scale_factor, minNeighbors=parameters.min_hit_count - 1
        )
        # Descending hit count: a weak box around the whole head would otherwise suppress the face's box.
        return [
            BoundingBox(*map(float, boxes[index])).scale_and_translate(1, -border_px, -border_px)
            for index in np.argsort(hit_counts)[::-1]
        ]

    def locate_face(self, image: PlanarImage, approximate_box: BoundingBox) -> FaceDetection | None:
        parameters = self._parameters
        window, window_to_image = extract_window(image, approximate_box)
        landmarks = regress_landmarks(window, get_initial_landmarks(), self._landmark_regressors)
        window_to_box = estimate_similarity_transform(landmarks, MEAN_LANDMARKS_IN_BOX)
        hit_count = self._count_hits(window, window_to_box)
        if hit_count < parameters.min_hit_count:
            return None
        box_to_window = cv2.invertAffineTransform(window_to_box)
        side = float(np.hypot(*box_to_window[:, 0]))
        left, top = (box_to_window @ [0.5, 0.5, 1] - side / 2).tolist()
        confidence = float(np.interp(hit_count, parameters.hit_count_range, parameters.confidence_range))
        is_certain = hit_count >= parameters.min_upright_hit_count
        status = OrientationStatus.CERTAIN if is_certain else OrientationStatus.ASSUMED
        face = FaceDetection(
            BoundingBox(left, top, side, side), landmarks, confidence, orientation_status=status
        )
        return face.scale_and_translate(*window_to_image)

    def refine_landmarks(self, image: PlanarImage, face: FaceDetection) -> FaceDetection:
        """Return `face` unchanged, because `locate_face` already regresses on an aligned face."""
        return face

    def _count_hits(self, window: ImageArray, window_to_box: FloatArray) -> int:
        """Return the cascade's hit count on the aligned face. It is also low if the landmarks are wrong."""
        parameters = self._parameters
        face_size_px, side_px = parameters.verification_face_size_px, parameters.verification_window_side_px
        matrix = window_to_box * face_size_px
        matrix[:, 2] += (side_px - face_size_px) / 2
        # Warping at twice the size and then downsampling avoids aliasing.
        aligned = cv2.pyrDown(
            cv2.warpAffine(window, 2 * matrix, (2 * side_px,) * 2, borderMode=cv2.BORDER_REPLICATE)
        )
        min_size_px = round(parameters.verification_min_size_ratio * face_size_px)
        hits = self._cascade.detectMultiScale(
            aligned, parameters.verification_scale_factor, 0, minSize=(min_size_px, min_size_px)
        )
        return len(hits)


def extract_window(image: PlanarImage, box: BoundingBox) -> tuple[ImageArray, tuple[float, float, float]]:
    """Return the grayscale window centered on `box`, and the scale and offsets from window to image."""
    matrix, window_to_image = box.compute_window_transform(WINDOW_FACE_SIZE_PX, WINDOW_SIDE_PX)
    window = PlanarImage(image.planes[:1]).warp_affine(matrix, (WINDOW_SIDE_PX, WINDOW_SIDE_PX))
    return _convert_to_grayscale(window), window_to_image


def get_initial_landmarks() -> FloatArray:
    """Return the (5, 2) landmarks of the mean face, in the coordinates of `extract_window`."""
    return (MEAN_LANDMARKS_IN_BOX - 0.5) * WINDOW_FACE_SIZE_PX + WINDOW_SIDE_PX / 2


def _convert_to_grayscale(pixels: ImageArray) -> ImageArray:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
