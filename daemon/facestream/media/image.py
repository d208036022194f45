"""A photo or frame from which regions are sampled without converting the color of the whole image."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray

MAX_PREVIEW_SIDE_PX = 960
PREVIEW_JPEG_QUALITY = 75
# The values of black in the Y (or BGR), U and V planes.
_BLACK_LEVELS = (0, 128, 128)


@dataclass(frozen=True)
class PlanarImage:
    """One interleaved BGR plane; or Y, U and V planes with the (3, 4) matrix that converts them to BGR."""

    planes: tuple[ImageArray, ...]
    yuv_to_bgr: FloatArray | None = None

    @property
    def size_wh(self) -> tuple[int, int]:
        height, width = self.planes[0].shape[:2]
        return width, height

    def resize_to_grayscale(self, size_wh: tuple[int, int]) -> ImageArray:
        """Return the luma of the whole image, resampled to `size_wh`."""
        resized = cv2.resize(self.planes[0], size_wh)
        return resized if resized.ndim == 2 else cv2.cvtColor(resized, cv2.COLOR_BGR2GRAY)

    def crop_and_resize(self, xywh: tuple[int, int, int, int], size_wh: tuple[int, int]) -> ImageArray:
        """Return the rectangle `xywh`, which must be inside the image, as BGR pixels of `size_wh`.

        Bilinear interpolation is fast, but causes aliasing at large reductions.
        """
        x, y, width, height = xywh
        resized_planes = []
        for plane in self.planes:
            step_x, step_y = self._compute_subsampling(plane)
            rows = slice(y // step_y, math.ceil((y + height) / step_y))
            columns = slice(x // step_x, math.ceil((x + width) / step_x))
            resized_planes.append(cv2.resize(plane[rows, columns], size_wh))
        return self._convert_to_bgr(resized_planes)

    def encode_preview(self) -> bytes:
        """Return the whole image as a JPEG whose longer side is at most `MAX_PREVIEW_SIDE_PX`."""
        width, height = self.size_wh
        scale = min(MAX_PREVIEW_SIDE_PX / max(width, height), 1)
        preview_size_wh = math.ceil(width * scale), math.ceil(height * scale)
        return encode_jpeg(self.crop_and_resize((0, 0, width, height), preview_size_wh), PREVIEW_JPEG_QUALITY)

    def warp_affine(self, matrix: FloatArray, size_wh: tuple[int, int]) -> ImageArray:
        """Return BGR pixels of `size_wh` under the (2, 3) `matrix`, which maps image to output coordinates.

        Pixels outside the image are black. A large reduction is preceded by area averaging, so that sensor
        noise does not alias.
        """
        warped_planes = []
        for plane, black_level in zip(self.planes, _BLACK_LEVELS, strict=False):
            plane_matrix = _adapt_transform_to_subsampling(matrix, *self._compute_subsampling(plane))
            plane, plane_matrix = _downsample_for_warp(plane, plane_matrix, size_wh)
            warped_planes.append(cv2.warpAffine(plane, plane_matrix, size_wh, borderValue=(black_level,)))
        return self._convert_to_bgr(warped_planes)

    def warp_luma(self, matrix: FloatArray, size_wh: tuple[int, int]) -> ImageArray:
        """Approximate `warp_affine` at a third of its cost: no averaging, and only the Y plane of YUV."""
        warped = cv2.warpAffine(self.planes[0], matrix, size_wh)
        return warped if self.yuv_to_bgr is None else cv2.cvtColor(warped, cv2.COLOR_GRAY2BGR)

    def _compute_subsampling(self, plane: ImageArray) -> tuple[int, int]:
        """Return the horizontal and vertical number of image pixels per pixel of `plane`."""
        width, height = self.size_wh
        return round(width / plane.shape[1]), round(height / plane.shape[0])

    def _convert_to_bgr(self, planes: list[ImageArray]) -> ImageArray:
        return planes[0] if self.yuv_to_bgr is None else cv2.transform(cv2.merge(planes), self.yuv_to_bgr)


def encode_jpeg(pixels: ImageArray, quality: int) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _adapt_transform_to_subsampling(
    matrix: FloatArray, step_x: int, step_y: int, x: int = 0, y: int = 0
) -> FloatArray:
    """Return `matrix` for a plane with its origin at (`x`, `y`), subsampled by `step_x` and `step_y`."""
    if (step_x, step_y, x, y) == (1, 1, 0, 0):
        return matrix
    return matrix @ np.array(
        [[step_x, 0, x + (step_x - 1) / 2], [0, step_y, y + (step_y - 1) / 2], [0, 0, 1]]
    )


def _downsample_for_warp(
    plane: ImageArray, matrix: FloatArray, size_wh: tuple[int, int]
) -> tuple[ImageArray, FloatArray]:
    """Crop `plane` to the area that `matrix` samples, and reduce it by a power of 2 so no pixel is skipped.

    Return the reduced plane and the equivalent matrix for it.
    """
    scale = math.sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]))
    if scale > 0.5:
        return plane, matrix
    step = 2 ** int(math.log2(1 / scale))
    width, height = size_wh
    corners = cv2.invertAffineTransform(matrix) @ [[0, width, 0, width], [0, 0, height, height], [1] * 4]
    left, top = np.maximum(corners.min(axis=1) - step, 0).astype(int)
    right, bottom = np.maximum(corners.max(axis=1) + 2 * step, 0).astype(int)
    cropped = plane[top:bottom, left:right]
    row_count, column_count = cropped.shape[0] // step, cropped.shape[1] // step
    if not row_count or not column_count:
        return plane, matrix
    downsampled = cv2.resize(
        cropped[: row_count * step, : column_count * step],
        (column_count, row_count),
        interpolation=cv2.INTER_AREA,
    )
    return downsampled, _adapt_transform_to_subsampling(matrix, step, step, left, top)
