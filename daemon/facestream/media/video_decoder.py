"""Decoding the packets of one video stream into frames."""

from collections import deque
from collections.abc import Callable

import av

from facestream.media.frame import Frame
from facestream.media.intra_refresh import INTRA_REFRESH_DECODER_OPTIONS, RefreshFilter
from facestream.media.live_stream import Packet
from facestream.media.video_source import DECODER_OPTIONS

# The maximum size of the decoded picture buffer in H.264 and H.265.
MAX_REORDERED_FRAME_COUNT = 16
# Without the loop filter, decoding takes 0.7 of the time. The error accumulates until the next keyframe.
_APPROXIMATE_DECODER_OPTIONS = {"skip_loop_filter": "nokey"}


class VideoDecoder:
    """`create_frame` takes a frame and its packet's arrival time. `codec_context` must be unopened."""

    def __init__(
        self,
        codec_context: av.VideoCodecContext,
        frame_rate: float,
        create_frame: Callable[[av.VideoFrame, float], Frame],
        *,
        is_approximate: bool = False,
    ) -> None:
        self._codec_context, self._create_frame = codec_context, create_frame
        self._refresh_filter = RefreshFilter(frame_rate) if codec_context.name == "hevc" else None
        # With B-frames, the decoder outputs a frame several packets after the packet that contained it.
        self._recent_arrivals: deque[tuple[int | None, float]] = deque(maxlen=MAX_REORDERED_FRAME_COUNT)
        # Frame threading would delay frames and increase total CPU time.
        codec_context.thread_count = 1
        codec_context.options = {
            **DECODER_OPTIONS,
            **(INTRA_REFRESH_DECODER_OPTIONS if self._refresh_filter else {}),
            **(_APPROXIMATE_DECODER_OPTIONS if is_approximate else {}),
        }
        self.corrupt_packet_count = 0

    def decode_packet(self, packet: Packet, arrival_time: float) -> list[Frame]:
        """Return the frames that `packet` completes. A corrupt packet is counted and skipped."""
        self._recent_arrivals.append((packet.pts, arrival_time))
        return self._decode(packet)

    def drain_frames(self) -> list[Frame]:
        """Return the frames that are buffered for reordering. Decoding must then resume at a keyframe."""
        if not self._recent_arrivals:
            return []
        frames = self._decode(None)
        self._codec_context.flush_buffers()
        self._recent_arrivals.clear()
        return frames

    def _decode(self, packet: Packet | None) -> list[Frame]:
        try:
            av_frames = self._codec_context.decode(packet)
        except av.FFmpegError:
            self.corrupt_packet_count += 1
            return []
        return [
            self._create_frame(av_frame, self._find_arrival_time(av_frame.pts))
            for av_frame in av_frames
            if not self._refresh_filter or self._refresh_filter.is_frame_complete(av_frame)
        ]

    def _find_arrival_time(self, frame_pts: int | None) -> float:
        """Return the arrival time of the latest packet with `frame_pts`, or else of the latest packet."""
        for packet_pts, arrival_time in reversed(self._recent_arrivals):
            if packet_pts == frame_pts:
                return arrival_time
        return self._recent_arrivals[-1][1]
