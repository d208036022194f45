"""The classic profile's embedding: grayscale pixels after the paper's three-point alignment (Section 4.1)."""

from dataclasses import dataclass

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.media.image import PlanarImage

CROP_SIDE_PX = 64
REFERENCE_POINTS = np.array([[0.27, 0.27], [0.73, 0.27], [0.5, 0.77]]) * (CROP_SIDE_PX - 1)
"""(3, 2): the centers of the eyes and of the mouth in the crop, which excludes hair and background."""


@dataclass(frozen=True)
class LocalContrastParameters:
    """A trained eigenspace is valid only for the values with which it was trained."""

    noise_sigma_px: float = 0.7
    """The inner Gaussian of the band-pass filter. Finer detail is noise."""
    illumination_sigma_px: float = 3.0
    """The outer Gaussian of the band-pass filter. Coarser detail is illumination."""
    contrast_sigma_px: float = 4.0
    """The neighborhood in which contrast is normalized: about the width of an eye."""
    gray_level_offset: float = 8.0
    """Added before the logarithm, so that noise in shadows is not amplified."""
    contrast_floor_ratio: float = 0.3
    """The fraction of the mean contrast added to the divisor, which limits the gain on smooth skin."""


DEFAULT_LOCAL_CONTRAST_PARAMETERS = LocalContrastParameters()


class LocalContrastAligner:
    crop_shape: tuple[int, ...] = (CROP_SIDE_PX, CROP_SIDE_PX)

    def align_face(self, image: PlanarImage, landmarks: FloatArray) -> ImageArray:
        points = np.vstack([landmarks[:2], landmarks[3:].mean(axis=0)])
        matrix = cv2.getAffineTransform(points.astype(np.float32), REFERENCE_POINTS.astype(np.float32))
        crop = image.warp_affine(np.asarray(matrix, float), (CROP_SIDE_PX, CROP_SIDE_PX))
        return cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)


class LocalContrastEmbedder:
    """Maps each pixel to its local contrast (0.5 to 1.5), which is robust to shading, exposure and glare."""

    dimension = CROP_SIDE_PX**2

    def __init__(self, parameters: LocalContrastParameters = DEFAULT_LOCAL_CONTRAST_PARAMETERS) -> None:
        self._parameters = parameters

    def embed_faces(self, crops: ImageArray) -> FloatArray:
        embeddings = np.empty((len(crops), self.dimension), np.float32)
        for index, crop in enumerate(crops):
            np.add(1, np.tanh(self._normalize_contrast(crop)).ravel() / 2, out=embeddings[index])
        return embeddings

    def _normalize_contrast(self, crop: ImageArray) -> FloatArray:
        """Return the band-passed log intensity of `crop`, divided by its local root mean square."""
        parameters = self._parameters
        log_intensity = np.log(crop.astype(np.float32) + parameters.gray_level_offset)
        denoised = _apply_gaussian_blur(log_intensity, parameters.noise_sigma_px)
        detail = denoised - _apply_gaussian_blur(log_intensity, parameters.illumination_sigma_px)
        contrast = np.sqrt(_apply_gaussian_blur(detail * detail, parameters.contrast_sigma_px))
        return detail / (contrast + parameters.contrast_floor_ratio * contrast.mean() + 1e-4)


def _apply_gaussian_blur(values: FloatArray, sigma_px: float) -> FloatArray:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma_px), np.float32)
