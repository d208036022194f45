"""Face detection in video, limited to regions of interest: around tracks, and where there is motion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facestream.core.geometry import BoundingBox
from facestream.core.regions import FULL_REGION, Region, compute_bounds, contains_point, is_polygon
from facestream.media.image import PlanarImage
from facestream.settings.cameras import AnalysisSettings
from facestream.vision.detection.motion import CellMask, MotionDetector
from facestream.vision.detection.region_mask import rasterize_regions
from facestream.vision.detection.two_stage import search_region, verify_proposals
from facestream.vision.detection.types import FaceDetection, FaceDetector
from facestream.vision.tracker import Track

# The limit on detections per frame, which bounds the cost of a crowd.
MAX_FACE_COUNT = 64
# In cells, each of which is much smaller than the padding of the `watch` regions.
WATCH_MASK_SIDE = 64


@dataclass(frozen=True)
class RoiParameters:
    search_interval_s: float = 0.3
    """The minimum time between searches of the motion region while no face is tracked."""
    tracking_search_interval_s: float = 0.6
    """The same while faces are tracked. It is longer, because those faces cause continuous motion."""
    onset_search_count: int = 4
    """The searches after stillness that are made in every frame until a track is confirmed.

    A runner may be in view for only three analyzed frames.
    """
    min_stillness_s: float = 1.0
    """The time without a search after which motion is a new onset."""
    full_search_interval_s: float = 5.0
    """The time between searches regardless of motion, which detect a stationary face that was missed."""
    lost_track_search_timeout_s: float = 0.4
    """A track that is lost for longer gets no local search, because its predicted box is unreliable."""
    min_track_iou: float = 0.2
    """A track gets a local search if no detection has this IoU with its predicted box."""
    local_search_side_ratio: float = 4.0
    """The side of the square of a local search, in multiples of the track's box size."""
    local_search_min_width_ratio: float = 0.46
    """The smallest face width of a local search, relative to the track's box size. It sets the resolution."""
    local_search_size_ratio_range: tuple[float, float] = (0.6, 1.6)
    """The range of proposal sizes, relative to the track's box size, that can be the same face."""
    min_face_width_px: float = 28
    """The smallest face width if `min_face` is not set. Narrower faces are too small to be recognized."""
    min_face_width_ratio: float = 1 / 48
    """The same limit as a fraction of the longer side, which bounds the search cost in a large frame."""
    tracked_width_tolerance: float = 0.8
    """A tracked face is kept down to this fraction of the smallest width, which provides hysteresis."""
    proposal_width_tolerance: float = 0.9
    """A proposal is verified down to this fraction of the smallest width, because its box is approximate."""
    watch_margin_ratio: float = 0.1
    """The padding of the `watch` regions, as a fraction of the frame. They constrain only a face's center."""


DEFAULT_ROI_PARAMETERS = RoiParameters()


def compute_min_face_width(
    settings: AnalysisSettings, size_wh: tuple[int, int], parameters: RoiParameters = DEFAULT_ROI_PARAMETERS
) -> float:
    """Return the width in pixels of the smallest face that is searched for in a frame of `size_wh`."""
    return settings.min_face or max(
        parameters.min_face_width_px, max(size_wh) * parameters.min_face_width_ratio
    )


class RoiDetector:
    """Detects the faces in successive frames of one camera."""

    def __init__(
        self,
        detector: FaceDetector,
        settings: AnalysisSettings,
        parameters: RoiParameters = DEFAULT_ROI_PARAMETERS,
    ) -> None:
        self.detector = detector
        """A caller that changes threads must assign the current thread's detector before each frame."""
        self._settings, self._parameters = settings, parameters
        self._watched_bounds = compute_bounds(settings.watch or [FULL_REGION])
        self._motion_detector = MotionDetector()
        self._last_search_timestamp = self._last_full_search_timestamp = -math.inf
        self._search_count = 0
        """The searches since the scene was last still."""

    def detect_faces(
        self, image: PlanarImage, tracks: Sequence[Track], timestamp: float
    ) -> list[FaceDetection]:
        """Return the faces of `tracks`, then new faces if a search is due. Landmarks are not refined."""
        parameters = self._parameters
        min_width_px = compute_min_face_width(self._settings, image.size_wh, parameters)
        faces = [
            face
            for face in self._redetect_tracks(image, tracks, timestamp)
            if self._is_eligible(face.box, image, min_width_px * parameters.tracked_width_tolerance)
        ]
        interval_s = parameters.tracking_search_interval_s if faces else parameters.search_interval_s
        elapsed_s = timestamp - self._last_search_timestamp
        if elapsed_s >= parameters.min_stillness_s:
            self._search_count = 0
        is_onset = self._search_count < parameters.onset_search_count
        is_search_due = elapsed_s >= interval_s or (
            is_onset and not any(track.is_confirmed for track in tracks)
        )
        if is_search_due and (region := self._select_search_region(image, timestamp)):
            self._search_count += 1
            proposals = [
                box
                for box in search_region(self.detector, image, region, min_width_px)
                if self._is_eligible(box, image, min_width_px * parameters.proposal_width_tolerance)
            ]
            new_faces = verify_proposals(self.detector, image, proposals[:MAX_FACE_COUNT], faces)
            faces += [face for face in new_faces if self._is_eligible(face.box, image, min_width_px)]
        return faces[:MAX_FACE_COUNT]

    def _redetect_tracks(
        self, image: PlanarImage, tracks: Sequence[Track], timestamp: float
    ) -> list[FaceDetection]:
        """Verify each active track's predicted box, then search locally for each track without a face."""
        parameters = self._parameters
        predicted_boxes = (track.predict_box(timestamp) for track in tracks if not track.is_lost)
        faces = verify_proposals(self.detector, image, predicted_boxes)
        for track in tracks:
            if (
                track.is_lost
                and timestamp - track.last_seen_timestamp > parameters.lost_track_search_timeout_s
            ):
                continue
            predicted_box = track.predict_box(timestamp)
            if all(predicted_box.compute_iou(face.box) < parameters.min_track_iou for face in faces):
                faces += verify_proposals(
                    self.detector, image, self._search_locally(image, predicted_box), faces
                )
        return faces

    def _search_locally(self, image: PlanarImage, predicted_box: BoundingBox) -> list[BoundingBox]:
        """Return the proposals near `predicted_box` that have a similar size."""
        parameters, (x, y), size = self._parameters, predicted_box.center, predicted_box.size
        side = parameters.local_search_side_ratio * size
        xywh = BoundingBox(x - side / 2, y - side / 2, side, side).clip_to_image(image.size_wh)
        if not xywh[2] or not xywh[3]:
            return []
        proposals = search_region(self.detector, image, xywh, size * parameters.local_search_min_width_ratio)
        min_ratio, max_ratio = parameters.local_search_size_ratio_range
        return [box for box in proposals if min_ratio < box.size / size < max_ratio]

    def _select_search_region(self, image: PlanarImage, timestamp: float) -> tuple[int, int, int, int] | None:
        """Return the (x, y, width, height) to search, or None. Update the schedule."""
        motion_box = self._motion_detector.detect_motion(image)
        region = self._compute_watched_box(image.size_wh)
        if timestamp - self._last_full_search_timestamp >= self._parameters.full_search_interval_s:
            self._last_full_search_timestamp = timestamp
        elif (
            motion_box
            and motion_box.compute_intersection_area(region)
            and self._is_near_polygons(motion_box, image.size_wh)
        ):
            region = region.compute_intersection(motion_box)
        else:
            return None
        self._last_search_timestamp = timestamp
        xywh = region.clip_to_image(image.size_wh)
        return xywh if xywh[2] and xywh[3] else None

    def _compute_watched_box(self, size_wh: tuple[int, int]) -> BoundingBox:
        """Return the padded box, in pixels, around all `watch` regions (by default, the whole frame)."""
        (width, height), margin = size_wh, self._parameters.watch_margin_ratio
        left, top, right, bottom = self._watched_bounds
        left, top, right, bottom = left - margin, top - margin, right + margin, bottom + margin
        return BoundingBox(left * width, top * height, (right - left) * width, (bottom - top) * height)

    def _is_near_polygons(self, box: BoundingBox, size_wh: tuple[int, int]) -> bool:
        """Return False if there is a `watch` polygon, and `box` intersects no padded `watch` region."""
        if self._watched_mask is None:
            return True
        x, y, width, height = np.array(box) / (size_wh * 2) * WATCH_MASK_SIDE
        rows, columns = (
            slice(max(math.floor(start), 0), math.ceil(start + length))
            for start, length in ((y, height), (x, width))
        )
        return bool(self._watched_mask[rows, columns].any())

    @cached_property
    def _watched_mask(self) -> CellMask | None:
        """Only for polygons, whose bounds may be much larger than they are."""
        regions, shape = self._settings.watch, (WATCH_MASK_SIDE, WATCH_MASK_SIDE)
        has_polygon = any(map(is_polygon, regions))
        return rasterize_regions(regions, shape, self._parameters.watch_margin_ratio) if has_polygon else None

    def _is_eligible(self, box: BoundingBox, image: PlanarImage, min_width_px: float) -> bool:
        """Return True if `box` has at least `min_width_px`, and its center is watched and not ignored."""
        x, y = (coordinate / side for coordinate, side in zip(box.center, image.size_wh, strict=True))
        settings = self._settings
        return (
            box.width >= min_width_px
            and (not settings.watch or _is_point_in_regions(x, y, settings.watch))
            and not _is_point_in_regions(x, y, settings.ignore)
        )


def _is_point_in_regions(x: float, y: float, regions: Sequence[Region]) -> bool:
    return any(contains_point(region, x, y) for region in regions)
