"""Motion detection by background subtraction on a low-resolution luma grid."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from facestream.core.arrays import ImageArray
from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage

type CellMask = NDArray[np.bool_]

_NEIGHBORHOOD_KERNEL = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class MotionParameters:
    column_count: int = 64
    """The grid's width in cells. A cell is then narrower than the smallest face that is searched for."""
    samples_per_cell_side: int = 3
    """A cell is the mean of the square of this many samples, which suppresses sensor noise."""
    threshold_gray_levels: float = 7
    """A cell in a uniform area has changed if it differs from the reference by more than this."""
    contrast_threshold_ratio: float = 0.15
    """The fraction of local contrast added to that threshold, because edges flicker and cause glare."""
    margin_cell_count: int = 2
    """The padding of the motion box, because the interior of a moving face changes less than its outline."""


DEFAULT_MOTION_PARAMETERS = MotionParameters()


class MotionDetector:
    def __init__(self, parameters: MotionParameters = DEFAULT_MOTION_PARAMETERS) -> None:
        self._parameters = parameters
        self.cells: ImageArray = np.zeros((0, 0), np.uint8)
        """The luma grid of the latest image."""
        self.differences = self.cells
        """The absolute change of each cell in the latest comparison."""
        self._reference = self.cells
        thresholds = parameters.threshold_gray_levels + parameters.contrast_threshold_ratio * np.arange(256)
        self._thresholds_by_contrast = thresholds.clip(max=255).astype(np.uint8)

    def detect_motion(self, image: PlanarImage) -> BoundingBox | None:
        """Return the box around all changed cells, or None. The first image counts as entirely changed.

        The reference is replaced only where motion is reported, so slow changes accumulate.
        """
        if (motion_mask := self.find_changed_cells(image)) is None:
            return BoundingBox(0, 0, *image.size_wh)
        x, y, box_width, box_height = cv2.boundingRect(motion_mask.view("uint8"))
        if not box_width:
            return None
        self.update_reference(np.s_[y : y + box_height, x : x + box_width])
        margin = self._parameters.margin_cell_count
        cell_box = BoundingBox(x - margin, y - margin, box_width + 2 * margin, box_height + 2 * margin)
        return cell_box.scale_and_translate(image.size_wh[0] / self._parameters.column_count, 0, 0)

    def find_changed_cells(self, image: PlanarImage, *, since_previous: bool = False) -> CellMask | None:
        """Return the mask of cells that differ from the reference, or None if `image` has replaced it.

        With `since_previous`, the previous image takes the place of the reference.
        """
        parameters, (width, height) = self._parameters, image.size_wh
        column_count, sample_count = parameters.column_count, parameters.samples_per_cell_side
        row_count = max(round(column_count * height / width), 1)
        samples = image.resize_to_grayscale((column_count * sample_count, row_count * sample_count))
        reference = self.cells if since_previous else self._reference
        self.cells = cells = cv2.resize(samples, (column_count, row_count), interpolation=cv2.INTER_AREA)
        if reference.shape != cells.shape:
            self._reference = cells
            return None
        changed_mask = self._compare_cells(reference)
        if not changed_mask.any():  # Compensation only reduces differences, and costs more than the rest.
            return changed_mask
        reference = _compensate_exposure(reference, cells)
        self._reference = self._reference if since_previous else reference
        return self._compare_cells(reference)

    def update_reference(self, cell_index: CellMask | tuple[slice, slice]) -> None:
        """Copy the cells at `cell_index` from the latest image to the reference."""
        self._reference[cell_index] = self.cells[cell_index]

    def blend_reference(self, weight: float) -> None:
        """Move the reference toward the latest image, which gets `weight`."""
        self._reference = cv2.addWeighted(self.cells, weight, self._reference, 1 - weight, 0)

    def _compare_cells(self, reference: ImageArray) -> CellMask:
        """Set `differences`, and return the mask of those that exceed their cell's threshold."""
        contrast = cv2.morphologyEx(reference, cv2.MORPH_GRADIENT, _NEIGHBORHOOD_KERNEL)
        self.differences = cv2.absdiff(self.cells, reference)
        return self.differences > cv2.LUT(contrast, self._thresholds_by_contrast)


def _compensate_exposure(reference: ImageArray, cells: ImageArray) -> ImageArray:
    """Return `reference` histogram-matched to `cells`. Exposure and daylight preserve the order of levels."""
    matched = np.empty_like(reference)
    matched.flat[reference.argsort(axis=None, kind="stable")] = np.sort(cells, axis=None, kind="stable")
    # A person who enters also changes the histogram, so a cell is replaced only if its difference shrinks.
    return np.where(cv2.absdiff(matched, cells) < cv2.absdiff(reference, cells), matched, reference)
