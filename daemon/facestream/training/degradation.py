"""Copies of a face as a poor camera would show it: small, blurred, dark, noisy and compressed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from facestream.core.arrays import ImageArray
from facestream.media.image import PlanarImage, encode_jpeg
from facestream.vision.detection.rotated import create_rotated_detector
from facestream.vision.face_extraction import FaceExtraction
from facestream.vision.profile import Profile

type Range = tuple[float, float]


@dataclass(frozen=True)
class DegradationParameters:
    """Each copy draws its values from these ranges, which span barely usable to nearly unharmed faces."""

    copy_count: int = 2
    """Copies per photo."""
    face_width_range_px: Range = (26, 80)
    """Drawn log-uniformly. A face is never enlarged."""
    blur_sigma_range_px: Range = (0.3, 1.2)
    """Drawn separately for each axis, which resembles motion blur."""
    gamma_range: Range = (0.8, 1.6)
    gain_range: Range = (0.45, 1.1)
    channel_gain_range: Range = (0.85, 1.15)
    """The error of the white balance."""
    noise_sigma_range: Range = (0, 5)
    """In gray levels."""
    jpeg_quality_range: Range = (25, 85)
    context_side_in_faces: float = 2.5
    """The side of the copy, in face widths, which leaves the detector a margin."""


DEFAULT_DEGRADATION_PARAMETERS = DegradationParameters()


def generate_degraded_faces(
    profile: Profile,
    face: FaceExtraction,
    rng: np.random.Generator,
    parameters: DegradationParameters = DEFAULT_DEGRADATION_PARAMETERS,
) -> Iterator[FaceExtraction]:
    """Yield the degraded copies of `face` in which the detector still finds a usable face."""
    box = face.detection.box
    detector = create_rotated_detector(profile.detector, face.detection.quarter_turn_count)
    for _ in range(parameters.copy_count):
        width_px = min(math.exp(rng.uniform(*np.log(parameters.face_width_range_px))), box.width)
        side_px = math.ceil(parameters.context_side_in_faces * width_px)
        matrix, (scale, offset_x, offset_y) = box.compute_window_transform(
            width_px * box.size / box.width, side_px
        )
        pixels = face.image.warp_affine(matrix, (side_px, side_px))
        image = PlanarImage((_degrade_pixels(pixels, rng, parameters),))
        expected_box = box.scale_and_translate(1 / scale, -offset_x / scale, -offset_y / scale)
        if detection := detector.locate_face(image, expected_box):
            degraded_face = FaceExtraction(profile, image, detector.refine_landmarks(image, detection))
            if degraded_face.quality.is_usable:
                yield degraded_face


def _degrade_pixels(
    pixels: ImageArray, rng: np.random.Generator, parameters: DegradationParameters
) -> ImageArray:
    sigma_x, sigma_y = rng.uniform(*parameters.blur_sigma_range_px, 2)
    blurred = cv2.GaussianBlur(pixels, (0, 0), sigma_x, sigmaY=sigma_y)
    gains = rng.uniform(*parameters.gain_range) * rng.uniform(*parameters.channel_gain_range, 3)
    levels = 255 * gains * (blurred / 255) ** rng.uniform(*parameters.gamma_range)
    levels += rng.normal(0, rng.uniform(*parameters.noise_sigma_range), levels.shape)
    jpeg_quality = round(rng.uniform(*parameters.jpeg_quality_range))
    jpeg = encode_jpeg(levels.clip(0, 255).astype(np.uint8), jpeg_quality)
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))
