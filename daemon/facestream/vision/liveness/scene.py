"""What a fixed camera usually sees, for telling a face that entered the scene from one that came with it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from facestream.core.arrays import FloatArray
from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage


@dataclass(frozen=True)
class SceneParameters:
    """Gray levels are standardized in each frame, which removes changes of exposure."""

    grid_size_wh: tuple[int, int] = (96, 54)
    """The resolution of the background, at which a face that is large enough to test covers several cells."""
    time_constant_s: float = 30.0
    """The memory of the background: far longer than it takes to raise a picture to the lens."""
    max_step_s: float = 1.0
    """The limit on the time that one frame represents, so that a gap in the stream erases no memory."""
    min_scene_correlation: float = 0.5
    """Below this correlation with the background, most of the view shows something else."""
    min_background_contrast: float = 0.75
    """The floor on the background's norm, relative to the frame's. A uniform background, as behind a covered
    lens, would otherwise correlate fully with the first frame that is blended into it."""
    max_unchanged_difference: float = 0.15
    """Mean difference from the background, in standard deviations, up to which a face was already there."""


DEFAULT_SCENE_PARAMETERS = SceneParameters()


class SceneModel:
    """A moving average of the frames. The faces in the first frame are thus part of the scene."""

    def __init__(self, parameters: SceneParameters = DEFAULT_SCENE_PARAMETERS) -> None:
        self._parameters = parameters
        self._cells: FloatArray = np.empty(0, np.float32)
        self._background = self._cells
        self._size_wh, self._timestamp = (0, 0), 0.0

    @property
    def is_replaced(self) -> bool:
        """True if the latest frame does not resemble the background."""
        frame_norm = float(np.linalg.norm(self._cells))
        min_norm = self._parameters.min_background_contrast * frame_norm
        norm_product = frame_norm * max(float(np.linalg.norm(self._background)), min_norm)
        return bool(
            np.vdot(self._cells, self._background) <= self._parameters.min_scene_correlation * norm_product
        )

    def add_frame(self, image: PlanarImage, timestamp: float) -> None:
        parameters, (column_count, row_count) = self._parameters, self._parameters.grid_size_wh
        samples = image.resize_to_grayscale((2 * column_count, 2 * row_count))
        cells = cv2.resize(samples, parameters.grid_size_wh, interpolation=cv2.INTER_AREA).astype(np.float32)
        self._cells = (cells - cells.mean()) / (cells.std() + 1)
        if image.size_wh == self._size_wh:
            step_s = min(max(timestamp - self._timestamp, 0), parameters.max_step_s)
            self._background += step_s / parameters.time_constant_s * (self._cells - self._background)
        else:
            self._size_wh, self._background = image.size_wh, self._cells.copy()
        self._timestamp = timestamp

    def is_unchanged(self, box: BoundingBox) -> bool:
        """Return True if the latest frame equals the background inside `box`."""
        x, y, width, height = box.clip_to_image(self._size_wh)
        scale_x, scale_y = np.divide(self._parameters.grid_size_wh, self._size_wh)
        rows = slice(int(y * scale_y), math.ceil((y + height) * scale_y))
        columns = slice(int(x * scale_x), math.ceil((x + width) * scale_x))
        differences = np.abs(self._cells[rows, columns] - self._background[rows, columns])
        return bool(differences.sum() <= self._parameters.max_unchanged_difference * differences.size)
