"""Axis-aligned bounding boxes."""

from typing import NamedTuple

import numpy as np

from facestream.core.arrays import FloatArray


class BoundingBox(NamedTuple):
    """A rectangle in pixels, with (`x`, `y`) as its top-left corner."""

    x: float
    y: float
    width: float
    height: float

    @property
    def center(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def size(self) -> float:
        """The geometric mean of `width` and `height`."""
        return (self.width * self.height) ** 0.5

    def compute_intersection(self, other: BoundingBox) -> BoundingBox:
        """Return the intersection with `other`, which has zero area if the boxes are disjoint."""
        left, top = max(self.x, other.x), max(self.y, other.y)
        width = min(self.x + self.width, other.x + other.width) - left
        height = min(self.y + self.height, other.y + other.height) - top
        return BoundingBox(left, top, max(width, 0), max(height, 0))

    def compute_intersection_area(self, other: BoundingBox) -> float:
        *_, width, height = self.compute_intersection(other)
        return width * height

    def compute_iou(self, other: BoundingBox) -> float:
        """Return the intersection over union with `other`."""
        area = self.compute_intersection_area(other)
        return area and area / (self.width * self.height + other.width * other.height - area)

    def scale_and_translate(self, scale: float, offset_x: float, offset_y: float) -> BoundingBox:
        """Return the box scaled by `scale` about the origin, then translated by the offsets."""
        return BoundingBox(
            self.x * scale + offset_x, self.y * scale + offset_y, self.width * scale, self.height * scale
        )

    def compute_window_transform(
        self, target_size: float, window_side: int
    ) -> tuple[FloatArray, tuple[float, float, float]]:
        """Return the transform that centers the box, at `target_size`, in a square of `window_side` pixels.

        The result is the (2, 3) affine matrix from image to window coordinates, and its inverse as the
        arguments of `scale_and_translate`.
        """
        scale = target_size / self.size
        left, top = (coordinate - window_side / 2 / scale for coordinate in self.center)
        return np.array([[scale, 0, -left * scale], [0, scale, -top * scale]]), (1 / scale, left, top)

    def clip_to_image(self, size_wh: tuple[int, int]) -> tuple[int, int, int, int]:
        """Return the integer (x, y, width, height) of the part inside an image of `size_wh`."""
        left, right = (min(max(round(x), 0), size_wh[0]) for x in (self.x, self.x + self.width))
        top, bottom = (min(max(round(y), 0), size_wh[1]) for y in (self.y, self.y + self.height))
        return left, top, right - left, bottom - top
