"""A decoded video frame, and the normalization of frame timestamps."""

import math
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import av
import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.media.image import PlanarImage
from facestream.media.interlacing import CombingDetector
from facestream.media.orientation import Orientation

# A longer step between two frames is a timestamp reset, or a pause whose duration affects no result.
MAX_TIMESTAMP_STEP_S = 10.0
# Pixels that are square within this ratio are not resampled. Scalers round sizes, and declare the remainder.
MAX_SQUARE_PIXEL_ELONGATION = 1.02

_PLANAR_FORMATS = {f"{prefix}{subsampling}p" for prefix in ("yuv", "yuvj") for subsampling in (420, 422, 444)}
# FFmpeg's AVCOL_SPC_BT709 and AVCOL_RANGE_JPEG.
_COLORSPACE_BT709 = 1
_COLOR_RANGE_FULL = 2


@dataclass
class Frame:
    av_frame: av.VideoFrame
    index: int
    timestamp: float
    """Seconds on the video's clock, which is monotonic."""
    rotation_degrees: int = 0
    """The clockwise rotation to apply in addition to that in the video's metadata."""
    arrival_time: float = 0.0
    """The `time.monotonic()` at which the frame's packet was received."""
    pixel_aspect_ratio: float = 1.0
    """The width over the height of one pixel of `av_frame`."""
    combing_detector: CombingDetector = field(default_factory=CombingDetector)
    """Shared by the frames of one stream."""

    @cached_property
    def image(self) -> PlanarImage:
        """The frame as a player displays it: deinterlaced, with square pixels, and upright.

        It is computed on demand, because most frames are never analyzed.
        """
        av_frame = self.av_frame
        if av_frame.format.name in _PLANAR_FORMATS:
            planes = [_view_as_array(plane) for plane in av_frame.planes]
            is_full_range = (
                av_frame.format.name.startswith("yuvj") or av_frame.color_range == _COLOR_RANGE_FULL
            )
            yuv_to_bgr = _compute_yuv_to_bgr_matrix(av_frame.colorspace == _COLORSPACE_BT709, is_full_range)
        else:
            planes, yuv_to_bgr = [av_frame.to_ndarray(format="bgr24")], None
        size_wh = _compute_display_size(av_frame, self.pixel_aspect_ratio)
        # RGB sources are never interlaced, and the dithering of a GIF resembles combing.
        if not av_frame.format.is_rgb and self.combing_detector.detect_combing(
            planes[0], is_flagged=av_frame.interlaced_frame
        ):
            # The top field alone identifies more faces than a blend of the fields does.
            planes = [plane[::2] for plane in planes]
        if size_wh != planes[0].shape[1::-1]:
            planes = [_resize_plane(plane, planes[0], size_wh) for plane in planes]
        orientation = Orientation.from_display_matrix(av_frame).add_rotation(self.rotation_degrees)
        return PlanarImage(tuple(map(orientation.transform_plane, planes)), yuv_to_bgr)


def _compute_display_size(av_frame: av.VideoFrame, pixel_aspect_ratio: float) -> tuple[int, int]:
    """Return the (width, height) with square pixels. One side grows to an even size, so no detail is lost."""
    width, height = av_frame.width, av_frame.height
    if pixel_aspect_ratio > MAX_SQUARE_PIXEL_ELONGATION:
        width = 2 * round(width * pixel_aspect_ratio / 2)
    elif 1 / pixel_aspect_ratio > MAX_SQUARE_PIXEL_ELONGATION:
        height = 2 * round(height / pixel_aspect_ratio / 2)
    return width, height


def _resize_plane(plane: ImageArray, luma: ImageArray, size_wh: tuple[int, int]) -> ImageArray:
    """Resize `plane` by the factors that give `luma` the size `size_wh`."""
    step_y, step_x = (round(luma.shape[axis] / plane.shape[axis]) for axis in (0, 1))
    plane_size_wh = math.ceil(size_wh[0] / step_x), math.ceil(size_wh[1] / step_y)
    return cv2.resize(plane, plane_size_wh, interpolation=cv2.INTER_CUBIC)


def _view_as_array(plane: Any) -> ImageArray:
    """Return a (height, width) view of a PyAV plane, without its row padding."""
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]


@cache
def _compute_yuv_to_bgr_matrix(is_bt709: bool, is_full_range: bool) -> FloatArray:
    """Return the (3, 4) affine color matrix for BT.709 or BT.601."""
    red_weight, blue_weight = (0.2126, 0.0722) if is_bt709 else (0.299, 0.114)
    green_weight = 1 - red_weight - blue_weight
    u_to_blue, v_to_red = 2 * (1 - blue_weight), 2 * (1 - red_weight)
    matrix = np.array(
        [
            [1, u_to_blue, 0],
            [1, -u_to_blue * blue_weight / green_weight, -v_to_red * red_weight / green_weight],
            [1, 0, v_to_red],
        ]
    )
    if not is_full_range:
        matrix *= [255 / 219, 255 / 224, 255 / 224]
    return np.column_stack([matrix, -matrix @ [0 if is_full_range else 16, 128, 128]])


class TimestampNormalizer:
    """Converts source timestamps, which may be missing or discontinuous, to a monotonic clock from zero."""

    def __init__(self, frame_rate: float) -> None:
        self._frame_interval_s = 1 / frame_rate
        self._timestamp = -self._frame_interval_s
        self._previous_source_timestamp = 0.0

    def normalize_timestamp(self, source_timestamp: float | None) -> float:
        """Return the next frame's timestamp. An invalid step is replaced by the nominal frame interval."""
        if source_timestamp is None or self._timestamp < 0:
            step_s = 0.0
        else:
            step_s = source_timestamp - self._previous_source_timestamp
        self._timestamp += step_s if 0 < step_s < MAX_TIMESTAMP_STEP_S else self._frame_interval_s
        self._previous_source_timestamp = source_timestamp or 0.0
        return self._timestamp
