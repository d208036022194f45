"""Rendering a universal eigenspace as a grid of images: the mean face, then the leading axes."""

from math import isqrt

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.recognition.eigenspace.eigenface import Eigenface
from facestream.recognition.projection import TemplateProjector

GRID_ROW_COUNT = 4
GRID_COLUMN_COUNT = 8
TILE_SIDE_PX = 112
# Enough faces for a low-noise average.
MAX_SAMPLE_COUNT = 5000


def render_eigenfaces(
    projector: TemplateProjector, embeddings: FloatArray, thumbnails: FloatArray
) -> ImageArray:
    """Return the grayscale grid, given (faces, n) `embeddings` and their (faces, pixels) `thumbnails`.

    The axes of a neural embedding are not images, so each is rendered as its covariance with `thumbnails`.
    """
    if isinstance(projector, Eigenface):
        images = np.roll(projector.basis, 1, axis=1).T  # The mean is the last column.
    else:
        sample = slice(None, None, 1 + len(embeddings) // MAX_SAMPLE_COUNT)
        templates = projector.project_embeddings(embeddings[sample])[:, 0]
        mean_thumbnail = thumbnails[sample].mean(axis=0)
        images = np.vstack([mean_thumbnail, templates.T @ (thumbnails[sample] - mean_thumbnail)])
    tile_shape = TILE_SIDE_PX, TILE_SIDE_PX
    tiles = np.zeros((GRID_ROW_COUNT * GRID_COLUMN_COUNT, *tile_shape), np.uint8)
    for tile, image in zip(tiles, images, strict=False):
        resized = cv2.resize(image.reshape(isqrt(len(image)), -1), tile_shape, interpolation=cv2.INTER_CUBIC)
        cv2.normalize(resized, tile, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    grid = tiles.reshape(GRID_ROW_COUNT, GRID_COLUMN_COUNT, *tile_shape).swapaxes(1, 2)
    return grid.reshape(GRID_ROW_COUNT * TILE_SIDE_PX, -1)
