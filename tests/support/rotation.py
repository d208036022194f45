"""Rotated images, and the boxes in them."""

from functools import cache

import numpy as np

from facestream.core.geometry import BoundingBox
from tests.support.cameras import decode_clip
from tests.support.faces import get_carphone_path


@cache
def load_invertible_frame():
    """Return an upright frame whose face the neural detector also accepts upside down."""
    return decode_clip(get_carphone_path())[60]


def rotate_pixels(pixels, quarter_turn_count):
    """Rotate counterclockwise."""
    return np.ascontiguousarray(np.rot90(pixels, quarter_turn_count))


def rotate_box(box, pixels, quarter_turn_count):
    """Return the position in `rotate_pixels(pixels, quarter_turn_count)` of `box` in `pixels`."""
    (x, y, width, height), (image_height, image_width) = box, pixels.shape[:2]
    for _ in range(quarter_turn_count):
        x, y, width, height = y, image_width - x - width, height, width
        image_width, image_height = image_height, image_width
    return BoundingBox(x, y, width, height)
