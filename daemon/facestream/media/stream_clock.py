"""Placing a stream's packets on the host's monotonic clock, without the network's jitter."""

import math
from typing import NamedTuple

from facestream.media.frame import TimestampNormalizer
from facestream.media.live_stream import DEFAULT_STREAM_TIMEOUTS, Packet

# The estimate runs this much faster than the stream's clock, so that it follows drift and longer delays.
CLOCK_RATE = 1.01


class TimedPacket(NamedTuple):
    packet: Packet
    arrival_time: float
    timestamp: float
    """When the packet would have arrived with the stream's lowest recent delay."""
    size_bytes: int
    is_keyframe: bool


class StreamClock:
    """After a network stall, packets arrive in a burst. Their `timestamp` keeps their original spacing."""

    def __init__(self, frame_rate: float, *, has_source_timestamps: bool) -> None:
        self._normalizer, self._has_source_timestamps = TimestampNormalizer(frame_rate), has_source_timestamps
        self._offset_s = math.inf

    def timestamp_packet(self, packet: Packet, arrival_time: float) -> TimedPacket:
        timestamp = arrival_time
        if self._has_source_timestamps:
            stream_time = CLOCK_RATE * self._normalizer.normalize_timestamp(get_decode_timestamp(packet))
            offset_s = arrival_time - stream_time
            # No stall outlasts the read timeout, so a larger difference is an error in the stream's clock.
            self._offset_s = max(min(self._offset_s, offset_s), offset_s - DEFAULT_STREAM_TIMEOUTS.read_s)
            timestamp = stream_time + self._offset_s
        return TimedPacket(packet, arrival_time, timestamp, packet.size, packet.is_keyframe)


def get_decode_timestamp(packet: Packet) -> float | None:
    """Return the packet's decoding timestamp in seconds, if it has one."""
    dts, time_base = packet.dts, packet.time_base
    return None if dts is None else dts * time_base.numerator / time_base.denominator
