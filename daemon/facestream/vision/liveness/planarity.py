"""A test of whether a face and its surround move as one plane, as they do on a print or a poster."""

from dataclasses import dataclass

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage
from facestream.vision.alignment import transform_points
from facestream.vision.liveness.types import DepthStatus


@dataclass(frozen=True)
class DistanceLimit:
    """A limit on a percentile of distances, which ignores a few mistracked corners."""

    percentile: float
    max_distance_px: float

    def is_exceeded(self, offsets: FloatArray) -> bool:
        """`offsets` is (n, 2)."""
        return bool(np.percentile(np.linalg.norm(offsets, axis=1), self.percentile) > self.max_distance_px)


@dataclass(frozen=True)
class PlanarityParameters:
    """Lengths are in pixels of the window, which is centered on the face."""

    window_side_px: int = 160
    """It extends to the shoulders and the background, against which a live head moves."""
    face_size_px: int = 64
    """The size of the face's box in the window."""
    max_corner_count: int = 100
    """Corners that are tracked by optical flow. The cost is proportional to it."""
    min_corner_count: int = 20
    """With fewer tracked corners, the two frames do not show the same surface."""
    min_face_corner_count: int = 8
    """With fewer corners inside the face's box, it is not known whether the face is stationary."""
    min_corner_strength: float = 0.02
    """Relative to the strongest corner. The flow of weaker ones is mostly noise."""
    flow_window_side_px: int = 13
    """The patch that optical flow matches: about the size of an eye."""
    max_round_trip_error_px: float = 0.5
    """A corner that does not return this close to its origin when it is tracked backward is discarded."""
    stationary_limit: DistanceLimit = DistanceLimit(85, 0.4)
    """The motion of a stationary face's corners. Sensor noise and compression cause about half of it."""
    planar_limit: DistanceLimit = DistanceLimit(85, 0.5)
    """The distance of all corners from the homography. A moving head exceeds it."""
    rigid_face_limit: DistanceLimit = DistanceLimit(95, 0.75)
    """The same for the face's corners. Speech or a blink moves only a few of them, but farther."""


DEFAULT_PLANARITY_PARAMETERS = PlanarityParameters()


class PlanarityTest:
    """Compares later frames with the frame in which the face was at `box`."""

    def __init__(
        self,
        image: PlanarImage,
        box: BoundingBox,
        parameters: PlanarityParameters = DEFAULT_PLANARITY_PARAMETERS,
    ) -> None:
        self._parameters = parameters
        self._reference, mask, self._reference_matrix = self._extract_window(image, box)
        corners = cv2.goodFeaturesToTrack(
            self._reference,
            parameters.max_corner_count,
            parameters.min_corner_strength,
            parameters.flow_window_side_px // 2 + 1,
            mask=mask,
        )
        self._corners = np.asarray([] if corners is None else corners, np.float32).reshape(-1, 2)

    def classify_motion(self, image: PlanarImage, box: BoundingBox) -> DepthStatus | None:
        """Return STATIONARY, PLANAR or PLAUSIBLE for the motion of the face that is now at `box`.

        Return None if too few corners can be tracked, which blur causes on a picture as on a person.
        """
        parameters, (sources, targets) = self._parameters, self._match_corners(image, box)
        if len(sources) < parameters.min_corner_count:
            return None
        is_in_face = np.abs(sources - parameters.window_side_px / 2).max(axis=1) < parameters.face_size_px / 2
        has_face_corners = np.count_nonzero(is_in_face) >= parameters.min_face_corner_count
        # This comes first, because someone who passes a poster adds motion that no homography explains.
        face_motion = self._map_to_reference_window(targets, box)[is_in_face] - sources[is_in_face]
        if has_face_corners and not parameters.stationary_limit.is_exceeded(face_motion):
            return DepthStatus.STATIONARY
        homography, _ = cv2.findHomography(sources, targets, cv2.LMEDS)
        if homography is None:
            return None
        residuals = cv2.perspectiveTransform(sources[None], homography)[0] - targets
        is_deformed = has_face_corners and parameters.rigid_face_limit.is_exceeded(residuals[is_in_face])
        is_solid = is_deformed or parameters.planar_limit.is_exceeded(residuals)
        return DepthStatus.PLAUSIBLE if is_solid else DepthStatus.PLANAR

    def _map_to_reference_window(self, points: FloatArray, box: BoundingBox) -> FloatArray:
        """Convert (n, 2) `points` in the window of `box` to the same frame pixels in the reference window."""
        parameters = self._parameters
        _, (scale, left, top) = box.compute_window_transform(
            parameters.face_size_px, parameters.window_side_px
        )
        return transform_points(points * scale + np.array([left, top]), self._reference_matrix)

    def _match_corners(self, image: PlanarImage, box: BoundingBox) -> tuple[FloatArray, FloatArray]:
        """Return the (n, 2) positions of the tracked corners in the reference window and in the new one."""
        corners = self._corners
        if not len(corners):
            return corners, corners
        window, mask, _ = self._extract_window(image, box)
        moved_corners = self._track_corners(self._reference, window, corners)
        returned_corners = self._track_corners(window, self._reference, moved_corners)
        columns, rows = np.clip(moved_corners, 0, len(mask) - 1).astype(int).T
        round_trip_errors_px = np.linalg.norm(returned_corners - corners, axis=1)
        is_tracked = (round_trip_errors_px < self._parameters.max_round_trip_error_px) & (
            mask[rows, columns] > 0
        )
        return corners[is_tracked], moved_corners[is_tracked]

    def _track_corners(self, first: ImageArray, second: ImageArray, corners: FloatArray) -> FloatArray:
        """Return the positions of `corners` in `second`. A lost corner is at (0, 0), which is masked."""
        size_wh = (self._parameters.flow_window_side_px,) * 2
        moved_corners, status, _ = cv2.calcOpticalFlowPyrLK(
            first, second, corners, corners.copy(), winSize=size_wh, maxLevel=2
        )
        return np.asarray(moved_corners * status, np.float32)

    def _extract_window(
        self, image: PlanarImage, box: BoundingBox
    ) -> tuple[ImageArray, ImageArray, FloatArray]:
        """Return the grayscale window, a mask that excludes the frame's border, and the transform to it."""
        side_px = self._parameters.window_side_px
        matrix, _ = box.compute_window_transform(self._parameters.face_size_px, side_px)
        window = cv2.cvtColor(image.warp_affine(matrix, (side_px, side_px)), cv2.COLOR_BGR2GRAY)
        frame_box = BoundingBox(0, 0, *image.size_wh).scale_and_translate(matrix[0, 0], *matrix[:, 2])
        x, y, width, height = frame_box.clip_to_image((side_px, side_px))
        mask, margin = np.zeros_like(window), self._parameters.flow_window_side_px // 2 + 1
        mask[y + margin : max(y + height - margin, 0), x + margin : max(x + width - margin, 0)] = 1
        return window, mask, matrix
