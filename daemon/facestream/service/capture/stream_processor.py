"""What the processing of a camera's main stream and of its substream have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

from facestream.core.errors import InputError
from facestream.media.frame import Frame, TimestampNormalizer
from facestream.media.stream_clock import StreamClock, TimedPacket
from facestream.media.video_decoder import VideoDecoder
from facestream.media.video_reader import Packet, VideoReader
from facestream.pipeline.load_shedding import LoadShedder
from facestream.service.capture.frame_reporter import FrameReporter
from facestream.settings.cameras import Camera

# A stream whose packets produce no frame for this long is treated as offline.
DECODE_TIMEOUT_S = 15.0


class StreamProcessor(ABC):
    """It reads no source, and has no clock but the scheduler's, so it also runs faster than real time."""

    def __init__(self, camera: Camera, reporter: FrameReporter) -> None:
        self._camera, self._reporter, self._scheduler = camera, reporter, reporter.scheduler
        self._shedder = LoadShedder()
        self._normalizer: TimestampNormalizer | None = None
        self._decoder: VideoDecoder | None = None
        self._has_frames = False
        self.last_frame_time = -math.inf
        """The arrival time of the latest packet that produced a frame, or was held or shed."""

    def open_stream(self, video_reader: VideoReader, on_first_frame: Callable[[], object]) -> None:
        self._video_reader, self._on_first_frame, self._has_frames = video_reader, on_first_frame, False
        self._clock = StreamClock(
            video_reader.frame_rate, has_source_timestamps=video_reader.has_source_timestamps
        )
        self._normalizer = self._normalizer or TimestampNormalizer(video_reader.frame_rate)
        self._first_arrival_time = math.inf

    def close_stream(self, *, is_looping: bool = False) -> None:
        """`is_looping` is True if the stream is a file that is opened again at once."""
        self._decoder = None

    def process_packet(self, packet: Packet, arrival_time: float) -> None:
        """Process the open stream's next packet. Raise `InputError` if the stream cannot be decoded."""
        self._first_arrival_time = min(self._first_arrival_time, arrival_time)
        self._handle_packet(self._clock.timestamp_packet(packet, arrival_time))
        if arrival_time - max(self.last_frame_time, self._first_arrival_time) > DECODE_TIMEOUT_S:
            codec_name = self._video_reader.codec_name
            raise InputError(f"no decodable frame in {DECODE_TIMEOUT_S:g} s of {codec_name} packets")

    @abstractmethod
    def _handle_packet(self, packet: TimedPacket) -> None: ...

    def _decode_packet(self, packet: TimedPacket) -> list[Frame]:
        self._decoder = self._decoder or self._video_reader.create_decoder(self._normalizer)
        frames = self._decoder.decode_packet(packet.packet, packet.arrival_time)
        self._reporter.counts["corrupt_packets"] += self._decoder.corrupt_packet_count
        self._decoder.corrupt_packet_count = 0
        if frames:
            self._mark_online(packet)
        return frames

    def _mark_online(self, packet: TimedPacket) -> None:
        self.last_frame_time = max(self.last_frame_time, packet.arrival_time)
        if not self._has_frames:
            self._has_frames = True
            self._on_first_frame()

    def _shed_packet(self, packet: TimedPacket) -> None:
        self._reporter.counts["shed_frames"] += 1
        self._mark_online(packet)

    def _is_analysis_shed(self, packet: TimedPacket) -> bool:
        """The delay is that of `packet`, so that the reordering of B-frames does not count."""
        is_shed = self._shedder.should_skip_analysis(packet.arrival_time, self._scheduler.get_time())
        self._reporter.counts["shed_frames"] += is_shed
        return is_shed
