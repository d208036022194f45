"""Selection of the work that a camera skips under overload."""

import math
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class LoadSheddingParameters:
    max_frame_delay_s: float = 0.3
    """Delay above which a decoded frame is not analyzed."""
    max_packet_delay_s: float = 1.0
    """Delay above which an awake camera skips to its next keyframe. It bounds the latency of events."""
    max_scan_delay_s: float = 2.0
    """Delay above which a sleeping camera checks only keyframes. It exceeds other cameras' bursts."""
    max_keyframe_interval_s: float = 20.0
    """A stream without a keyframe for this long uses intra refresh, so decoding can resume at any packet."""
    min_catch_up_duration_s: float = 15.0
    """Time after waking in which nothing is shed, even if the camera was on time. It covers a visit."""
    max_catch_up_delay_s: float = 25.0
    """Growth of the delay since waking at which a catch-up is abandoned.

    Visits that coincide on many cameras then cost latency, and only lasting overload loses them.
    """
    min_catch_up_margin_s: float = 15.0
    """Time to the abandonment of any catch-up below which all sleeping cameras check only keyframes.

    They may then miss a short visit, which is better than dropping one that is known to exist.
    """


DEFAULT_LOAD_SHEDDING_PARAMETERS = LoadSheddingParameters()


class CatchUp(NamedTuple):
    wake_time: float
    max_delay_s: float
    """The delay at which it is abandoned."""


class LoadShedder:
    """A delay is the time from a packet's arrival to its processing."""

    def __init__(self, parameters: LoadSheddingParameters = DEFAULT_LOAD_SHEDDING_PARAMETERS) -> None:
        self._parameters = parameters
        self._is_skipping = False
        self._keyframe_arrival_time = -math.inf
        self.catch_up: CatchUp | None = None

    def start_catch_up(self, first_arrival_time: float, now: float) -> None:
        """Exempt the held packets from `first_arrival_time` onward, and those that queue behind them."""
        self._is_skipping = False
        self.catch_up = CatchUp(now, now - first_arrival_time + self._parameters.max_catch_up_delay_s)

    def is_waiting_for_keyframe(self, arrival_time: float, *, is_keyframe: bool) -> bool:
        """Return True if this packet depends on a skipped one. A keyframe ends the skipping."""
        if is_keyframe:
            self._keyframe_arrival_time = arrival_time
        keyframe_age_s = arrival_time - self._keyframe_arrival_time
        self._is_skipping &= not is_keyframe and keyframe_age_s <= self._parameters.max_keyframe_interval_s
        return self._is_skipping

    def should_skip_packet(self, arrival_time: float, now: float) -> bool:
        """Return True to skip the packet that is about to be decoded, and all up to the next keyframe."""
        self._is_skipping = self._is_late(arrival_time, now, self._parameters.max_packet_delay_s)
        return self._is_skipping

    def skip_to_keyframe(self) -> None:
        self._is_skipping = True

    def should_skip_analysis(self, arrival_time: float, now: float) -> bool:
        return self._is_late(arrival_time, now, self._parameters.max_frame_delay_s)

    def should_skip_scan(self, arrival_time: float, now: float) -> bool:
        return self._is_late(arrival_time, now, self._parameters.max_scan_delay_s)

    def should_yield_to_catch_up(self, deadline: float, now: float) -> bool:
        """Return True if a sleeping camera must shed, because a catch-up is abandoned at `deadline`."""
        return deadline - now < self._parameters.min_catch_up_margin_s

    def _is_late(self, arrival_time: float, now: float, max_delay_s: float) -> bool:
        delay_s, parameters = now - arrival_time, self._parameters
        if catch_up := self.catch_up:
            is_recent = now <= catch_up.wake_time + parameters.min_catch_up_duration_s
            if delay_s <= catch_up.max_delay_s and (is_recent or delay_s > parameters.max_frame_delay_s):
                return False
            self.catch_up = None
        return delay_s > max_delay_s
