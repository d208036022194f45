"""Rasterizing regions on a grid of cells."""

from collections.abc import Iterable

import numpy as np

from facestream.core.arrays import FloatArray
from facestream.core.regions import Region, Segment, compute_bounds, contains_point, is_polygon, list_edges
from facestream.vision.detection.motion import CellMask


def rasterize_regions(regions: Iterable[Region], shape: tuple[int, ...], margin: float = 0) -> CellMask:
    """Return the cells whose centers are within `margin` of one of `regions`, in both x and y.

    `margin` is a fraction of the frame. A region that is narrower than a cell still gets its margin.
    """
    y, x = np.ix_(*((np.arange(count) + 0.5) / max(count, 1) for count in shape))
    mask = np.zeros(shape, bool)
    for region in regions:
        if not is_polygon(region):
            mask |= _is_near_bounds(region, x, y, margin)
            continue
        mask |= contains_point(region, x, y)
        for edge in list_edges(region) if margin else ():
            mask |= _is_near_bounds(edge, x, y, margin) & _is_near_line(edge, x, y, margin)
    return mask


def _is_near_bounds(region: Region, x: FloatArray, y: FloatArray, margin: float) -> CellMask:
    left, top, right, bottom = compute_bounds([region])
    return np.asarray(contains_point((left - margin, top - margin, right + margin, bottom + margin), x, y))


def _is_near_line(edge: Segment, x: FloatArray, y: FloatArray, margin: float) -> CellMask:
    """Return True where the line through `edge` intersects the square of half-side `margin` at a point."""
    (x1, y1), (x2, y2) = edge
    return np.abs((x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)) <= margin * (abs(x2 - x1) + abs(y2 - y1))
