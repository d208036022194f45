"""The eight orientations of a video frame: four rotations, each with or without mirroring."""

import math
from typing import NamedTuple

import av
import cv2
import numpy as np

from facestream.core.arrays import ImageArray

_ROTATE_CODES_BY_DEGREES = {
    90: cv2.ROTATE_90_CLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_COUNTERCLOCKWISE,
}


class Orientation(NamedTuple):
    """The transform that makes a frame upright: an optional left-right flip, then a clockwise rotation."""

    is_mirrored: bool = False
    rotation_degrees: int = 0

    @classmethod
    def from_display_matrix(cls, av_frame: av.VideoFrame) -> Orientation:
        """Return the orientation that is nearest to the display matrix of `av_frame`, if it has one."""
        side_data = av_frame.side_data.get("DISPLAYMATRIX")
        if side_data is None:
            return cls()
        # The matrix maps (x, y) to (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(side_data, np.int32, 5).tolist()
        is_mirrored = a * d < b * c
        angle_radians = math.atan2(-b, -a) if is_mirrored else math.atan2(b, a)
        return cls(is_mirrored, round(angle_radians / (math.pi / 2)) * 90 % 360)

    def add_rotation(self, degrees: int) -> Orientation:
        return Orientation(self.is_mirrored, (self.rotation_degrees + degrees) % 360)

    def transform_plane(self, plane: ImageArray) -> ImageArray:
        if self.is_mirrored:
            plane = cv2.flip(plane, 1)
        if self.rotation_degrees:
            plane = cv2.rotate(plane, _ROTATE_CODES_BY_DEGREES[self.rotation_degrees])
        return plane
