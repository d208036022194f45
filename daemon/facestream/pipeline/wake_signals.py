"""The signals that show a scene to be unchanged without decoding its main stream, and their audit."""

import math
import statistics
from collections import deque
from dataclasses import dataclass

from facestream.media.stream_clock import TimedPacket


@dataclass(frozen=True)
class WakeSignalParameters:
    baseline_packet_count: int = 30
    """The baseline is the median size of this many recent packets that are not keyframes."""
    max_face_area_fraction: float = 0.001
    """The limit on the smallest face's share of the frame. It is the default share in 16:9 video."""
    max_baseline_ratio: float = 4.0
    """The largest usable baseline, in multiples of a face's size in bytes.

    Larger packets contain noise or padding, which rate control can exchange for a face at a constant size.
    """
    audit_lead_s: float = 1.0
    """A signal passes if it reports a change at most this long before a face appears."""
    max_lag_s: float = 3.0
    """It also passes up to this long afterward: the longest supported delay of a substream."""
    distrust_duration_s: float = 3600.0
    """The time for which a signal is not used after it has failed an audit."""
    initial_lag_s: float = 2.0
    """The assumed delay of the substream behind the main stream, until visits have measured it."""
    lag_margin_s: float = 0.3
    """Added to each measured delay, because both streams are sampled."""
    lag_decay: float = 0.5
    """The fraction of the assumed delay that remains after a visit with a shorter one."""


DEFAULT_WAKE_SIGNAL_PARAMETERS = WakeSignalParameters()


class SignalAudit:
    """Checks a signal against every face that appears in decoded frames."""

    def __init__(self, parameters: WakeSignalParameters = DEFAULT_WAKE_SIGNAL_PARAMETERS) -> None:
        self._parameters = parameters
        self.last_change_timestamp = -math.inf
        self._deadline = math.inf
        self._distrust_end_timestamp = -math.inf

    @property
    def is_change_expected(self) -> bool:
        return self._deadline < math.inf

    def record_change(self, timestamp: float) -> None:
        """Record that the signal has reported a change."""
        self.last_change_timestamp = timestamp
        if timestamp <= self._deadline:
            self._deadline = math.inf

    def expect_change(self, timestamp: float) -> None:
        """Record that a face has appeared at `timestamp`."""
        if self.last_change_timestamp < timestamp - self._parameters.audit_lead_s:
            self._deadline = min(self._deadline, timestamp + self._parameters.max_lag_s)

    def is_trusted(self, timestamp: float) -> bool:
        if timestamp > self._deadline:
            self._deadline = math.inf
            self._distrust_end_timestamp = timestamp + self._parameters.distrust_duration_s
        return timestamp >= self._distrust_end_timestamp


class PacketSizeSignal:
    """A face that enters costs at least its share of a keyframe's bytes, so a smaller packet has none."""

    def __init__(self, parameters: WakeSignalParameters = DEFAULT_WAKE_SIGNAL_PARAMETERS) -> None:
        self._parameters = parameters
        self.audit = SignalAudit(parameters)
        self.face_area_fraction = 0.0
        """The smallest face's share of the frame. No packet counts as unchanged until it is set."""
        self._keyframe_size_bytes = 0
        self._recent_sizes: deque[int] = deque(maxlen=parameters.baseline_packet_count)

    def check_packet(self, packet: TimedPacket) -> bool:
        """Return True if `packet`, the stream's next one, is too small to show a change."""
        if packet.is_keyframe:
            self._keyframe_size_bytes = packet.size_bytes
            return False
        parameters = self._parameters
        self._recent_sizes.append(packet.size_bytes)
        area_fraction = min(self.face_area_fraction, parameters.max_face_area_fraction)
        face_bytes, baseline_bytes = (
            self._keyframe_size_bytes * area_fraction,
            statistics.median_low(self._recent_sizes),
        )
        is_baseline_usable = baseline_bytes <= parameters.max_baseline_ratio * face_bytes
        if is_baseline_usable and packet.size_bytes < baseline_bytes + face_bytes:
            return self.audit.is_trusted(packet.timestamp)
        self.audit.record_change(packet.timestamp)
        return False


class LagEstimator:
    """How long after the main stream the substream shows a change. An overestimate costs only latency."""

    def __init__(self, parameters: WakeSignalParameters = DEFAULT_WAKE_SIGNAL_PARAMETERS) -> None:
        self._parameters = parameters
        self.lag_s = parameters.initial_lag_s
        self.lead_s = 0.0
        """The same for a substream that is ahead. An overestimate only delays sleep."""

    def record_lag(self, lag_s: float) -> None:
        parameters = self._parameters
        new_lag_s = max(max(lag_s, 0) + parameters.lag_margin_s, self.lag_s * parameters.lag_decay)
        self.lag_s = min(new_lag_s, parameters.max_lag_s)
        self.lead_s = min(max(-lag_s, self.lead_s * parameters.lag_decay), parameters.max_lag_s)
