"""The timing and the pixel aspect ratio of a video stream, from its container, bitstream or settings."""

import math

import av

DEFAULT_FRAME_RATE = 25
# A larger ratio between a pixel's sides indicates a corrupt header, and would allocate a huge frame.
MAX_PIXEL_ELONGATION = 4.0

# FFmpeg's names of the formats that are only a bitstream, without timestamps.
_RAW_FORMAT_NAMES = frozenset({"h264", "hevc"})
_RECORDER_FORMAT_NAMES = _RAW_FORMAT_NAMES | {"dhav"}
# The frame sizes at which recorders store every second column (1080N and the like) or row (2CIF).
_ASPECT_RATIOS_BY_RECORDER_SIZE_WH = {
    **dict.fromkeys([(640, 720), (944, 1080), (960, 1080), (1280, 1440), (1920, 2160)], 16 / 9),
    **dict.fromkeys([(704, 240), (704, 288), (720, 240), (720, 288), (1296, 1944)], 4 / 3),
}


def get_frame_rate(stream: av.VideoStream) -> float:
    """Return the nominal frames per second. For a raw bitstream, FFmpeg's `average_rate` is always 25."""
    bitstream_rate = stream.container.format.name in _RAW_FORMAT_NAMES and stream.codec_context.framerate
    return float(bitstream_rate or stream.average_rate or stream.guessed_rate or DEFAULT_FRAME_RATE)


def get_timestamp_start(stream: av.VideoStream) -> float:
    """Return the frame time, in seconds, before which the timestamps of `stream` are invalid.

    FFmpeg rounds the start of a DHAV file down to a whole second, and skips ahead at the next one.
    """
    if stream.container.format.name == "dhav" and stream.start_time is not None:
        return float(stream.start_time * stream.time_base) + 1
    return -math.inf


class PixelAspectRatioResolver:
    """Create it before decoding. `aspect_ratio`, a frame's width over its height, overrides the stream."""

    def __init__(self, stream: av.VideoStream, aspect_ratio: float | None) -> None:
        self._aspect_ratio = aspect_ratio
        self._is_recorder_export = stream.container.format.name in _RECORDER_FORMAT_NAMES
        # The container's ratio overrides the bitstream's. If it is only a copy, the bitstream's may change.
        is_overridden = stream.sample_aspect_ratio != stream.codec_context.sample_aspect_ratio
        self._container_ratio = stream.sample_aspect_ratio if is_overridden else None

    def resolve_ratio(self, av_frame: av.VideoFrame, codec_context: av.VideoCodecContext) -> float:
        """Return the pixel aspect ratio of `av_frame`, which `codec_context` has just decoded."""
        declared_ratio = self._container_ratio or codec_context.sample_aspect_ratio
        aspect_ratio = self._aspect_ratio
        if not aspect_ratio and not declared_ratio and self._is_recorder_export:
            aspect_ratio = _ASPECT_RATIOS_BY_RECORDER_SIZE_WH.get((av_frame.width, av_frame.height))
        if aspect_ratio:
            return compute_pixel_aspect_ratio(av_frame, aspect_ratio)
        ratio = float(declared_ratio or 1)
        return ratio if 1 / MAX_PIXEL_ELONGATION <= ratio <= MAX_PIXEL_ELONGATION else 1.0


def compute_pixel_aspect_ratio(av_frame: av.VideoFrame, aspect_ratio: float) -> float:
    """Return the pixel aspect ratio at which `av_frame` has `aspect_ratio`, within the allowed range."""
    ratio = aspect_ratio * av_frame.height / av_frame.width
    return min(max(ratio, 1 / MAX_PIXEL_ELONGATION), MAX_PIXEL_ELONGATION)
