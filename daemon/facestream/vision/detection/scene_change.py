"""Deciding whether a scene has changed by as much as the smallest face, which wakes a sleeping camera."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from facestream.core.arrays import ImageArray
from facestream.core.regions import FULL_REGION
from facestream.media.image import PlanarImage
from facestream.settings.cameras import AnalysisSettings
from facestream.vision.detection.clock_overlay import ClockLocator
from facestream.vision.detection.motion import CellMask, MotionDetector, MotionParameters
from facestream.vision.detection.region_mask import rasterize_regions
from facestream.vision.detection.roi import DEFAULT_ROI_PARAMETERS, compute_min_face_width
from facestream.vision.detection.view_matching import View


@dataclass(frozen=True)
class SceneChangeParameters:
    cells_per_face_width: float = 2
    """The grid's resolution relative to the smallest face, so that such a face fills several cells."""
    column_count_range: tuple[int, int] = (96, 256)
    """The limits of the grid's width. The upper one bounds the cost."""
    min_changed_cell_count: int = 4
    """The changed cells that a square of 3 by 3 must contain. Noise and flickering edges cause fewer."""
    adaptation_s: float = 1.0
    """The time constant with which the reference follows the scene, so that glare does not accumulate.

    A face that appears more slowly than that stays long enough for the periodic search.
    """
    max_faint_gray_levels: int = 32
    """The largest change of a cell that drift causes. Most faces differ more from their background."""
    max_faint_cell_count: int = 48
    """The most cells that drift changes at once. The body below the smallest face covers about 100."""


DEFAULT_SCENE_CHANGE_PARAMETERS = SceneChangeParameters()


class SceneChangeDetector:
    """Compares the frames of one stream. `main_size_wh` is the frame size to which `settings` refer."""

    def __init__(
        self,
        settings: AnalysisSettings,
        main_size_wh: tuple[int, int],
        parameters: SceneChangeParameters = DEFAULT_SCENE_CHANGE_PARAMETERS,
    ) -> None:
        self._settings, self._parameters, self.main_size_wh = settings, parameters, main_size_wh
        faces_per_row = main_size_wh[0] / compute_min_face_width(settings, main_size_wh)
        column_count = np.clip(
            faces_per_row * parameters.cells_per_face_width, *parameters.column_count_range
        )
        self._motion_detector = MotionDetector(MotionParameters(column_count=int(column_count)))
        self._view, self._reference_timestamp = View(), -math.inf
        self.is_change_faint = False
        """True if the latest change was so small and weak that it may be drift."""
        self._reset_masks()

    @property
    def cells(self) -> ImageArray:
        """The luma grid of the latest image."""
        return self._motion_detector.cells

    def set_view(self, view: View) -> None:
        """Set how the `watch` and `ignore` regions map to this stream."""
        self._view = view
        self._watched_mask = self._compute_watched_mask()

    def detect_change(self, image: PlanarImage, timestamp: float, *, is_drifting: bool = False) -> bool:
        """Return True if the watched area differs from the reference. The first image is the reference.

        An image that `is_drifting` has an accumulated decoding error, so it is compared with the previous
        image, and does not affect the reference.
        """
        has_reference, self.is_change_faint = self.cells.size > 0, False
        changed_mask = self._motion_detector.find_changed_cells(image, since_previous=is_drifting)
        if changed_mask is None:
            self._reset_masks()
            self._reference_timestamp = timestamp
            return has_reference
        if not is_drifting:
            elapsed_s, self._reference_timestamp = max(timestamp - self._reference_timestamp, 0), timestamp
            self._motion_detector.blend_reference(1 - math.exp(-elapsed_s / self._parameters.adaptation_s))
        if not changed_mask.any():
            return False
        relevant_mask = self._watched_mask & ~self._clock_locator.compute_mask(timestamp)
        neighbor_counts = cv2.boxFilter(
            (changed_mask & relevant_mask).view(np.uint8),
            -1,
            (3, 3),
            normalize=False,
            borderType=cv2.BORDER_CONSTANT,
        )
        has_changed = bool(neighbor_counts.max() >= self._parameters.min_changed_cell_count)
        differences = self._motion_detector.differences[changed_mask & relevant_mask]
        self.is_change_faint = (
            has_changed
            and differences.size <= self._parameters.max_faint_cell_count
            and differences.max() <= self._parameters.max_faint_gray_levels
        )
        replaced_mask = changed_mask if has_changed else changed_mask & ~relevant_mask
        if not is_drifting:
            self._motion_detector.update_reference(replaced_mask)
        self._clock_locator.record_change(replaced_mask, timestamp)
        return has_changed

    def _reset_masks(self) -> None:
        self._watched_mask = self._compute_watched_mask()
        self._clock_locator = ClockLocator(self.cells.shape)

    def _compute_watched_mask(self) -> CellMask:
        """The regions constrain only a face's center, so `watch` is padded and `ignore` is shrunk."""
        settings, transform_region = self._settings, self._view.transform_region
        watched_regions = [transform_region(region) for region in settings.watch or [FULL_REGION]]
        ignored_regions = [transform_region(region) for region in settings.ignore]
        shape = self.cells.shape
        watched_mask = rasterize_regions(watched_regions, shape, DEFAULT_ROI_PARAMETERS.watch_margin_ratio)
        if not watched_mask.size:
            return watched_mask
        ignored_mask = rasterize_regions(ignored_regions, shape).view(np.uint8)
        return watched_mask & (cv2.erode(ignored_mask, np.ones((3, 3), np.uint8)) == 0)
