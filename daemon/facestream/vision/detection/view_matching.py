"""Finding where a camera's main stream lies in its substream, which may be stretched, cropped or padded."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.core.regions import FULL_REGION, Point, Region, compute_bounds, is_polygon
from facestream.media.image import PlanarImage


@dataclass(frozen=True)
class ViewMatchingParameters:
    grid_size_wh: tuple[int, int] = (96, 54)
    """The resolution at which the pictures are compared."""
    scale_step: float = 1.025
    """The ratio between candidate scales. The error at the frame's edge is then under one cell."""
    max_step_count: int = 14
    """The steps in each direction. 14 reach 1.41, which exceeds the ratio of 16:9 to 4:3."""
    blur_sigmas: tuple[float, float] = (1.0, 3.0)
    """The band-pass filter, in cells. Smooth gradients would correlate at any scale."""
    min_correlation: float = 0.7
    """The correlation of the filtered pictures at which they show the same scene."""
    min_detail_gray_levels: float = 0.5
    """Two filtered pictures with a lower standard deviation are blank, and count as the same view."""
    coverage_tolerance: float = 0.02
    """The fraction of the frame that may be missing at each edge. It is less than a face's width."""


DEFAULT_VIEW_MATCHING_PARAMETERS = ViewMatchingParameters()


class View(NamedTuple):
    """The main frame's size in fractions of the substream's frame. Both have the same center."""

    scale_x: float = 1.0
    scale_y: float = 1.0

    def transform_region(self, region: Region) -> Region:
        """Convert `region` from fractions of the main frame to fractions of the substream's frame."""
        if is_polygon(region):
            return tuple(map(self._transform_point, region))
        return *self._transform_point(region[:2]), *self._transform_point(region[2:])

    def _transform_point(self, point: Point) -> Point:
        return 0.5 + (point[0] - 0.5) * self.scale_x, 0.5 + (point[1] - 0.5) * self.scale_y

    def covers_regions(self, regions: tuple[Region, ...]) -> bool:
        """Return True if the substream shows the main frame's `regions`, which default to all of it."""
        tolerance = DEFAULT_VIEW_MATCHING_PARAMETERS.coverage_tolerance
        bounds = compute_bounds([self.transform_region(region) for region in regions or (FULL_REGION,)])
        return all(-tolerance <= value <= 1 + tolerance for value in bounds)

    def align_image(self, image: PlanarImage, main_size_wh: tuple[int, int]) -> PlanarImage:
        """Return the substream's `image` with the main frame's view and shape, and about as many pixels."""
        area_px = math.prod(image.size_wh) * self.scale_x * self.scale_y
        scale = math.sqrt(area_px / math.prod(main_size_wh))
        size_wh = round(main_size_wh[0] * scale), round(main_size_wh[1] * scale)
        if self == View() and size_wh == image.size_wh:
            return image
        return PlanarImage((image.warp_affine(self.compute_matrix(image.size_wh, size_wh), size_wh),))

    def compute_matrix(self, source_size_wh: tuple[int, int], target_size_wh: tuple[int, int]) -> FloatArray:
        """Return the (2, 3) affine matrix from substream pixels to pixels of the main frame."""
        source_size, target_size = np.array(source_size_wh), np.array(target_size_wh)
        scales = target_size / (source_size * np.array(self))
        return np.column_stack([np.diag(scales), (target_size - 1 - scales * (source_size - 1)) / 2])


def match_view(
    main_luma: ImageArray,
    substream_luma: ImageArray,
    parameters: ViewMatchingParameters = DEFAULT_VIEW_MATCHING_PARAMETERS,
) -> View | None:
    """Return the view under which the pictures correlate best, or None if they show different scenes."""
    main_detail, substream_detail = (
        _extract_detail(luma, parameters) for luma in (main_luma, substream_luma)
    )
    if max(main_detail.std(), substream_detail.std()) < parameters.min_detail_gray_levels:
        return View()
    size_wh = parameters.grid_size_wh

    def compute_correlation(view: View) -> float:
        warped = cv2.warpAffine(
            substream_detail, view.compute_matrix(size_wh, size_wh), size_wh, borderValue=(math.nan,)
        )
        is_shared = np.isfinite(warped)
        first, second = main_detail[is_shared], warped[is_shared]
        return float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-6))

    steps = range(-parameters.max_step_count, parameters.max_step_count + 1)
    scales = [parameters.scale_step**step for step in steps]
    views = {view for scale in scales for view in (View(scale, 1), View(1, scale), View(scale, scale))}
    correlation, view = max((compute_correlation(view), view) for view in views)
    return view if correlation >= parameters.min_correlation else None


def _extract_detail(luma: ImageArray, parameters: ViewMatchingParameters) -> FloatArray:
    grid = cv2.resize(luma, parameters.grid_size_wh, interpolation=cv2.INTER_AREA).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(grid, (0, 0), sigma) for sigma in parameters.blur_sigmas)
    return np.subtract(fine, coarse, dtype=np.float32)
