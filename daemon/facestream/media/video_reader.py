"""Reading packets from a video source, and creating the decoders for them."""

import itertools
import time
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Self

import av

from facestream.core.errors import InputError
from facestream.media.ffmpeg_errors import NOT_A_VIDEO_REASON
from facestream.media.frame import Frame, TimestampNormalizer
from facestream.media.interlacing import CombingDetector
from facestream.media.live_stream import DEFAULT_STREAM_TIMEOUTS, StreamTimeouts
from facestream.media.live_stream import Packet as Packet
from facestream.media.stream_properties import PixelAspectRatioResolver, get_timestamp_start
from facestream.media.video_decoder import VideoDecoder
from facestream.media.video_source import VideoSource
from facestream.settings.cameras import Camera

# A new decoder for one of these needs only `_COPIED_CODEC_ATTRIBUTES` to start at any keyframe.
_RESTARTABLE_CODEC_NAMES = frozenset({"h264", "hevc", "mjpeg"})
_COPIED_CODEC_ATTRIBUTES = ("extradata", "colorspace", "color_range")


class VideoReader:
    """An open video source. One thread may run `read_packets` while another decodes."""

    def __init__(self, source: Camera | Path, timeouts: StreamTimeouts = DEFAULT_STREAM_TIMEOUTS) -> None:
        camera = source if isinstance(source, Camera) else None
        self._rotation_degrees = camera.rotate if camera else 0
        self._source = VideoSource(source, timeouts)
        self.is_live, stream = self._source.is_live, self._source.stream
        self.has_source_timestamps = not self.is_live or self._source.is_rtsp
        """False for live MJPEG and V4L2 sources, whose timestamps FFmpeg synthesizes."""
        self._timestamp_start = get_timestamp_start(stream)
        self._codec_context = stream.codec_context
        self.codec_name = self._codec_context.name
        self.is_restartable = (
            self.codec_name in _RESTARTABLE_CODEC_NAMES
            and not self._codec_context.is_hwaccel
            # The container's rotation cannot be copied to another decoder.
            and "display_matrix" not in self._codec_context.coded_side_data
        )
        """True if `create_decoder` may be called more than once."""
        self.frame_rate = self._source.frame_rate
        self._pixel_aspect_ratio_resolver = PixelAspectRatioResolver(
            stream, camera.aspect_ratio if camera else None
        )
        self._combing_detector = CombingDetector()
        self.declared_frame_count = stream.frames
        """The frame count in the container's header, or 0 if it has none."""
        self.decoded_frame_count = 0
        self.corrupt_packet_count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._source.close()

    def read_packets(self) -> Iterator[Packet]:
        """Yield the video stream's packets. The last one is empty, and flushes the decoder."""
        return self._source.read_packets()

    def create_decoder(
        self, timestamp_normalizer: TimestampNormalizer | None = None, *, is_approximate: bool = False
    ) -> VideoDecoder:
        """Return a decoder, which holds several frames of memory until it is deleted.

        Passing one `timestamp_normalizer` to successive decoders keeps their timestamps continuous.
        """
        codec_context = self._copy_codec_context() if self.is_restartable else self._codec_context
        normalizer, indices = timestamp_normalizer or TimestampNormalizer(self.frame_rate), itertools.count()

        def create_frame(av_frame: av.VideoFrame, arrival_time: float) -> Frame:
            source_timestamp = av_frame.time if self.has_source_timestamps else arrival_time
            if source_timestamp is not None and source_timestamp < self._timestamp_start:
                source_timestamp = None
            return Frame(
                av_frame,
                next(indices),
                normalizer.normalize_timestamp(source_timestamp),
                self._rotation_degrees,
                arrival_time,
                self._pixel_aspect_ratio_resolver.resolve_ratio(av_frame, codec_context),
                self._combing_detector,
            )

        return VideoDecoder(codec_context, self.frame_rate, create_frame, is_approximate=is_approximate)

    def decode_frames(self, packets: Iterable[tuple[Packet, float]] | None = None) -> Generator[Frame]:
        """Decode `packets` and yield their frames. Corrupt packets are counted and skipped.

        `packets` pairs each packet with its `time.monotonic()` of arrival, and defaults to `read_packets`.
        """
        if packets is None:
            packets = ((packet, time.monotonic()) for packet in self.read_packets())
        decoder = self.create_decoder()
        for packet, arrival_time in packets:
            frames = decoder.decode_packet(packet, arrival_time)
            self.corrupt_packet_count = decoder.corrupt_packet_count
            for frame in frames:
                self.decoded_frame_count += 1
                yield frame

    def _copy_codec_context(self) -> av.VideoCodecContext:
        codec_context = av.CodecContext.create(self.codec_name, "r")
        assert isinstance(codec_context, av.VideoCodecContext)
        for name in _COPIED_CODEC_ATTRIBUTES:
            setattr(codec_context, name, getattr(self._codec_context, name))
        return codec_context


def read_file_frames(reader: VideoReader) -> Iterator[Frame]:
    """Yield every frame without pacing, then raise `InputError` if there was none or a packet was corrupt."""
    yield from reader.decode_frames()
    if not reader.decoded_frame_count:
        raise InputError(NOT_A_VIDEO_REASON)
    if reader.corrupt_packet_count:
        raise InputError(
            f"the video is damaged; {reader.decoded_frame_count} frames were decoded "
            f"and {reader.corrupt_packet_count} packets were corrupt"
        )
