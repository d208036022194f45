"""The state machine that decides which packets of a camera's main stream are decoded.

An awake camera decodes and analyzes its stream. A sleeping one holds its packets, and keeps every interval
of `max_gap_s` covered by the cheapest evidence: the substream, the packet sizes, or a scan, which decodes
held packets approximately. On a change it wakes, and decodes from a keyframe before that change.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from facestream.media.stream_clock import TimedPacket
from facestream.pipeline.packet_buffer import PacketBuffer
from facestream.pipeline.wake_signals import (
    DEFAULT_WAKE_SIGNAL_PARAMETERS,
    LagEstimator,
    PacketSizeSignal,
    SignalAudit,
)


@dataclass(frozen=True)
class GateParameters:
    max_gap_s: float = 0.4
    """The longest interval without evidence. A runner who is in view for half a second cannot fit in it."""
    max_gap_frame_count: float = 2.4
    """The same limit in analysis intervals, which applies if `fps` is above its default."""
    gap_tolerance_ratio: float = 0.04
    """The relative tolerance of comparisons with the gap, for rounding and the stream clock's rate."""
    substream_timeout_s: float = 1.0
    """The time without a substream frame after which scans replace it. It allows for network jitter."""
    min_keyframe_check_interval_s: float = 0.9
    """The time between checks of keyframes while the substream is used. In MJPEG every frame is one."""
    still_duration_range_s: tuple[float, float] = (2.0, 32.0)
    """The time without a face or a change before sleeping. It doubles after each sleep that was too short."""
    substream_still_duration_s: float = 0.5
    """The same time while the substream is used. No GOP is then decoded twice, so a short sleep is cheap."""
    min_useful_gop_count: float = 2.0
    """Without a substream, a sleep of fewer GOPs saves less than decoding its last GOP twice costs."""
    max_gop_duration_s: float = 12.0
    """A stream with a longer keyframe interval stays awake, because catching up would take too long."""
    max_buffer_bytes: int = 24 << 20
    """A camera wakes rather than hold more. This is 12 s at 16 Mbit/s."""

    def compute_gap(self, analysis_fps: float) -> float:
        """Return the longest interval without evidence, in seconds."""
        return min(self.max_gap_s, self.max_gap_frame_count / analysis_fps)


DEFAULT_GATE_PARAMETERS = GateParameters()


class Scan(NamedTuple):
    packets: list[TimedPacket]
    """Consecutive packets. They start with a keyframe, or continue the previous scan."""
    shed_packet_count: int = 0
    """Earlier packets that were without evidence, and were skipped because of overload."""


class DecodeGate:
    def __init__(self, analysis_fps: float, parameters: GateParameters = DEFAULT_GATE_PARAMETERS) -> None:
        self._parameters = parameters
        self._gap_s = parameters.compute_gap(analysis_fps)
        self._tolerance_s = self._gap_s * parameters.gap_tolerance_ratio
        self._check_interval_s = self._gap_s - self._tolerance_s
        self.min_substream_interval_s = self._gap_s / 2 - self._tolerance_s
        """The time between checks of the substream, at which one late frame leaves no gap."""
        self.size_signal, self.substream_audit = PacketSizeSignal(), SignalAudit()
        self._lag_estimator = LagEstimator()
        self._buffer: PacketBuffer | None = None
        self._still_duration_s = parameters.still_duration_range_s[0]
        self._gop_duration_s = self._substream_interval_s = math.inf
        self._has_faces = False
        self._last_scanned_packet: TimedPacket | None = None
        self._substream_wake_timestamp = math.inf
        self._packet_timestamp = self._keyframe_timestamp = self._substream_timestamp = -math.inf
        self._activity_timestamp = self._change_timestamp = self._sleep_timestamp = -math.inf
        self._overload_end_timestamp = self._substream_change_timestamp = -math.inf
        self._check_timestamp = -math.inf
        """The latest frame of the main stream that was analyzed, or was scanned without a change."""
        self._covered_timestamp = -math.inf
        """The time up to which a sleeping camera has evidence without a gap."""

    @property
    def is_asleep(self) -> bool:
        return self._buffer is not None

    @property
    def is_substream_used(self) -> bool:
        return self._packet_timestamp - self._substream_timestamp < self._parameters.substream_timeout_s

    @property
    def needs_substream(self) -> bool:
        """False while faces keep the camera awake, once the substream has passed its audit."""
        return not self._has_faces or self.substream_audit.is_change_expected

    @property
    def has_partial_gop(self) -> bool:
        """True if the first held packets need the decoder that was in use when the camera fell asleep."""
        return self._buffer is not None and self._buffer.has_partial_gop

    @property
    def is_wake_due(self) -> bool:
        """True if no more packets can be held, or if a scan would have to start in a partial GOP."""
        return self._buffer is not None and (
            self._buffer.size_bytes > self._parameters.max_buffer_bytes
            or self._packet_timestamp - self._keyframe_timestamp > self._parameters.max_gop_duration_s
            or (self.has_partial_gop and not self._is_covered_by_substream)
        )

    @property
    def _is_covered_by_substream(self) -> bool:
        """True if the substream's next frame is expected to continue the evidence."""
        return self.is_substream_used and self._covered_timestamp >= self._substream_timestamp

    def add_packet(self, packet: TimedPacket, *, needs_previews: bool = False) -> None:
        """Record the main stream's next packet, and hold it if the camera is asleep."""
        is_unchanged = self.size_signal.check_packet(packet) and not needs_previews
        if is_unchanged and self._covered_timestamp >= self._packet_timestamp:
            self._covered_timestamp = max(self._covered_timestamp, packet.timestamp)
        self._packet_timestamp = packet.timestamp
        if packet.is_keyframe:
            self._gop_duration_s = packet.timestamp - self._keyframe_timestamp
            self._keyframe_timestamp = packet.timestamp
        if self._buffer:
            self._buffer.append_packet(packet)
            lag_s = DEFAULT_WAKE_SIGNAL_PARAMETERS.max_lag_s * (self._substream_timestamp > -math.inf)
            self._buffer.discard_before(min(self._check_timestamp, self._covered_timestamp - lag_s))

    def record_analysis(self, timestamp: float, *, has_changed: bool, has_faces: bool) -> None:
        """Record the result of an awake camera's frame."""
        if has_changed:
            self._change_timestamp = timestamp
            if self._substream_wake_timestamp < math.inf:
                self._lag_estimator.record_lag(self._substream_wake_timestamp - timestamp)
                self._substream_wake_timestamp = math.inf
        if has_faces and not self._has_faces and timestamp - self._change_timestamp <= self._gap_s:
            self.size_signal.audit.expect_change(timestamp)
            if self.is_substream_used:
                self.substream_audit.expect_change(timestamp)
        if has_changed or has_faces:
            self._activity_timestamp = max(self._activity_timestamp, timestamp)
        self._check_timestamp, self._has_faces = timestamp, has_faces

    def record_substream_check(self, timestamp: float, *, has_changed: bool) -> list[TimedPacket]:
        """Record a frame of a substream that shows the watched area. Return the packets to catch up on."""
        if not self.substream_audit.is_trusted(timestamp):
            return []
        previous_timestamp, self._substream_timestamp = self._substream_timestamp, timestamp
        self._substream_interval_s = timestamp - previous_timestamp
        if has_changed:
            self.substream_audit.record_change(timestamp)
            self._substream_change_timestamp = timestamp
            if self._buffer:
                self._substream_wake_timestamp = timestamp
                return self._wake_from(
                    min(previous_timestamp, self._covered_timestamp) - self._lag_estimator.lag_s
                )
        elif timestamp - self._covered_timestamp <= self._gap_s + self._tolerance_s:
            self._covered_timestamp = max(self._covered_timestamp, timestamp)
        return []

    def record_shed_substream(self, timestamp: float) -> None:
        """Record that overload has shed a substream packet. Scans would cost more, so none replaces it."""
        self.substream_audit.record_change(timestamp)  # An unchecked frame must not fail the audit.
        self._overload_end_timestamp = timestamp + self._parameters.max_gop_duration_s

    def is_sleep_due(self, packet: TimedPacket) -> bool:
        """Return True if an awake camera can sleep from `packet`, which was the last to be added."""
        still_duration_s = (
            self._parameters.substream_still_duration_s if self.is_substream_used else self._still_duration_s
        )
        # The substream may be ahead, so a change that it has shown may be yet to show in this stream.
        unconfirmed_s = self._packet_timestamp - self._substream_wake_timestamp
        if -math.inf < unconfirmed_s < DEFAULT_WAKE_SIGNAL_PARAMETERS.max_lag_s:
            return False
        activity_timestamp = max(
            self._activity_timestamp, self._substream_change_timestamp + self._lag_estimator.lead_s
        )
        return (
            (packet.is_keyframe or self._can_sleep_within_gop())
            and self._gop_duration_s <= self._parameters.max_gop_duration_s
            and self._check_timestamp - activity_timestamp >= still_duration_s
        )

    def enter_sleep(self, packet: TimedPacket) -> None:
        """Start holding packets at `packet`. If it is a keyframe, it has been scanned without a change."""
        self._buffer, self._sleep_timestamp = PacketBuffer(packet), packet.timestamp
        self._substream_wake_timestamp, self._covered_timestamp = math.inf, -math.inf
        if packet.is_keyframe:
            self.finish_scan(packet)
        else:
            self._covered_timestamp = max(self._check_timestamp, self._substream_timestamp)

    def select_scan(self, *, is_overloaded: bool = False) -> Scan | None:
        """Return the scan that is due after the latest packet. Under overload, only keyframes are scanned."""
        assert self._buffer
        latest_packet = self._buffer.latest_packet
        is_overloaded |= latest_packet.timestamp < self._overload_end_timestamp
        if latest_packet is self._last_scanned_packet:
            return None
        if not (self._is_keyframe_check_due() if is_overloaded else self._is_scan_due()):
            return None
        if self._is_covered_by_substream:
            return Scan([latest_packet])
        packets = self._buffer.list_packets(self._covered_timestamp + self._gap_s + self._tolerance_s)
        for index, packet in enumerate(packets):
            if packet is self._last_scanned_packet and packet.timestamp <= self._covered_timestamp:
                packets = packets[index + 1 :]
                break
        return Scan([latest_packet], len(packets) - 1) if is_overloaded else Scan(packets)

    def select_checked_packets(self, packets: list[TimedPacket]) -> list[TimedPacket]:
        """Return those of a scan's `packets` whose frames must be checked for a change."""
        checked_packets, previous_timestamp = (
            [],
            -math.inf if packets[0].is_keyframe else self._check_timestamp,
        )
        for packet in packets:
            if packet is packets[-1] or packet.timestamp - previous_timestamp >= self._check_interval_s:
                checked_packets.append(packet)
                previous_timestamp = packet.timestamp
        return checked_packets

    def finish_scan(self, last_packet: TimedPacket) -> None:
        """Record that the scan up to `last_packet` showed no change."""
        self._last_scanned_packet, self._check_timestamp = last_packet, last_packet.timestamp
        if (
            not self._is_covered_by_substream
            or last_packet.timestamp - self._covered_timestamp <= self._gap_s
        ):
            self._covered_timestamp = max(self._covered_timestamp, last_packet.timestamp)

    def wake_up(self) -> list[TimedPacket]:
        """Wake for a reason other than the substream. Return the packets since the last unchanged frame."""
        # The substream's evidence describes the scene as it was `lag_s` earlier.
        lag_s = self._lag_estimator.lag_s if self.is_substream_used else 0
        return self._wake_from(min(self._check_timestamp, self._covered_timestamp - lag_s))

    def _wake_from(self, timestamp: float) -> list[TimedPacket]:
        assert self._buffer
        packets, parameters = self._buffer.list_packets(timestamp), self._parameters
        self._buffer = self._last_scanned_packet = None
        self._activity_timestamp = max(self._activity_timestamp, self._packet_timestamp)
        min_duration_s, max_duration_s = parameters.still_duration_range_s
        sleep_duration_s = self._packet_timestamp - self._sleep_timestamp
        was_useful = sleep_duration_s >= parameters.min_useful_gop_count * self._gop_duration_s
        self._still_duration_s = (
            min_duration_s
            if was_useful or self.is_substream_used
            else min(2 * self._still_duration_s, max_duration_s)
        )
        return packets

    def _can_sleep_within_gop(self) -> bool:
        """The substream must cover the rest of the GOP, and an earlier sleep shows that keyframes work."""
        oldest_timestamp = min(self._check_timestamp, self._substream_timestamp)
        return (
            self._sleep_timestamp > -math.inf
            and self._substream_interval_s <= self._gap_s + self._tolerance_s
            and self._packet_timestamp - oldest_timestamp <= self._gap_s
            and self._packet_timestamp - self._keyframe_timestamp < self._gop_duration_s
        )

    def _is_keyframe_check_due(self) -> bool:
        unchecked_s = self._packet_timestamp - self._check_timestamp
        return (
            self._packet_timestamp == self._keyframe_timestamp
            and max(unchecked_s, self._gop_duration_s) >= self._parameters.min_keyframe_check_interval_s
        )

    def _is_scan_due(self) -> bool:
        if self._is_keyframe_check_due():
            return True
        if self._is_covered_by_substream:
            return False
        # Scans are timed backward from the expected keyframe, so that the GOP's last gap is never decoded.
        remaining_s = self._keyframe_timestamp + self._gop_duration_s - self._covered_timestamp
        remaining_s -= self._tolerance_s
        interval_s = remaining_s % self._gap_s if remaining_s > self._gap_s else self._gap_s
        return self._packet_timestamp - self._covered_timestamp >= min(interval_s, self._check_interval_s)
