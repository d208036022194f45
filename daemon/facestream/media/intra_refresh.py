"""Deciding when an H.265 stream that was joined without a keyframe yields a fully refreshed frame.

With intra refresh, a stream has no keyframe after its first. FFmpeg substitutes a gray frame for the missing
reference, and flags every later frame as corrupt, even after the refresh has replaced all of the gray.
"""

from dataclasses import dataclass

import av
import numpy as np

# Without this flag, FFmpeg drops every frame that depends on a missing reference.
INTRA_REFRESH_DECODER_OPTIONS = {"flags": "+output_corrupt"}

_SUBSTITUTE_LUMA = 128
_SAMPLE_SIDE_PX = 64


@dataclass(frozen=True)
class RefreshParameters:
    max_gray_share: float = 0.1
    """Fraction of a refreshed frame's pixels that may have the substitute's luma. A scene has about 0.02."""
    luma_tolerance: int = 2
    """Luma levels by which residuals move the substitute where it has not been refreshed."""
    settling_factor: float = 2.0
    """Further wait, in multiples of the time that the gray lasted. Blocks that were predicted from the gray
    keep a wrong brightness until later refreshes."""
    max_refresh_duration_s: float = 10.0
    """Time after which a frame is accepted in any case, because the scene itself may be gray."""


DEFAULT_REFRESH_PARAMETERS = RefreshParameters()


class RefreshFilter:
    def __init__(self, frame_rate: float, parameters: RefreshParameters = DEFAULT_REFRESH_PARAMETERS) -> None:
        self._parameters = parameters
        self._max_wait_frame_count = parameters.max_refresh_duration_s * frame_rate
        self._corrupt_frame_count = 0
        self._wait_frame_count = 0.0

    def is_frame_complete(self, av_frame: av.VideoFrame) -> bool:
        """Return False if `av_frame`, the next decoded frame, may still show the substitute reference."""
        if not av_frame.is_corrupt:
            self._corrupt_frame_count, self._wait_frame_count = 0, 0.0
            return True
        # After one frame is accepted, no other is measured, so gray content cannot interrupt the stream.
        is_waiting, parameters = self._corrupt_frame_count <= self._wait_frame_count, self._parameters
        self._corrupt_frame_count += 1
        if is_waiting and self._measure_gray_share(av_frame) > parameters.max_gray_share:
            settled_frame_count = self._corrupt_frame_count * (1 + parameters.settling_factor)
            self._wait_frame_count = min(settled_frame_count, self._max_wait_frame_count)
        return self._corrupt_frame_count > self._wait_frame_count

    def _measure_gray_share(self, av_frame: av.VideoFrame) -> float:
        pixel_format = "yuvj420p" if av_frame.format.name.startswith("yuvj") else "yuv420p"
        sample = av_frame.reformat(_SAMPLE_SIDE_PX, _SAMPLE_SIDE_PX, pixel_format, interpolation="POINT")
        luma = sample.to_ndarray()[:_SAMPLE_SIDE_PX].astype(np.int16)
        return float(np.mean(np.abs(luma - _SUBSTITUTE_LUMA) <= self._parameters.luma_tolerance))
