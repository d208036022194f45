"""Region geometry, compared with OpenCV's."""

import itertools

import cv2
import numpy as np
import pytest

from facestream.core.regions import contains_point, find_intersecting_edges, list_vertices
from facestream.vision.detection.region_mask import rasterize_regions

SHAPE = (18, 32)


def create_star_polygon(seed):
    """Return a simple polygon, which is concave for most seeds."""
    rng = np.random.default_rng(seed)
    angles, radii = (np.arange(9) + rng.random(9)) * 2 * np.pi / 9, rng.uniform(0.05, 0.5, 9)
    return tuple(
        zip((0.5 + radii * np.cos(angles)).tolist(), (0.5 + radii * np.sin(angles)).tolist(), strict=True)
    )


@pytest.mark.parametrize("seed", range(10))
def test_polygon_mask_equals_the_reference(seed):
    polygon, margin = create_star_polygon(seed), 0.1
    contour = np.array(polygon, np.float32)
    assert find_intersecting_edges(polygon) is None
    outline = np.linspace(contour, np.roll(contour, 1, axis=0), 500).reshape(-1, 2)
    mask, padded_mask = rasterize_regions([polygon], SHAPE), rasterize_regions([polygon], SHAPE, margin)
    for row, column in itertools.product(*map(range, SHAPE)):
        point = (column + 0.5) / SHAPE[1], (row + 0.5) / SHAPE[0]
        is_inside = cv2.pointPolygonTest(contour, point, False) > 0
        assert mask[row, column] == contains_point(polygon, *point) == is_inside
        distance = 0 if is_inside else np.abs(outline - point).max(axis=1).min()
        assert padded_mask[row, column] == (distance <= margin) or abs(distance - margin) < 0.001


@pytest.mark.parametrize("margin", [0, 0.1])
def test_rectangle_has_the_same_mask_as_its_polygon(margin):
    rectangle = (0.21, 0.33, 0.62, 0.71)
    mask = rasterize_regions([rectangle], SHAPE, margin)
    assert mask.any()
    assert (mask == rasterize_regions([list_vertices(rectangle)], SHAPE, margin)).all()
