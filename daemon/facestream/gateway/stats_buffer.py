"""An in-memory ring buffer of the last 15 minutes of `stats` events, for the dashboard's Health page."""

import time
from collections import deque

import msgspec

from facestream.events import Percentiles, Stats

# The hub publishes one `stats` event per second.
MAX_SAMPLE_COUNT = 900
# The hub is considered down after three consecutive `stats` events are missed.
HUB_TIMEOUT_S = 3.5


class StatsSample(msgspec.Struct, frozen=True):
    """The throughput, drops and latency of one second, over all cameras."""

    time: str
    frames_per_s: float
    faces_per_s: float
    drop_counts: dict[str, int] = msgspec.field(name="drops")
    latency_ms: dict[str, Percentiles]


class StatsBuffer:
    def __init__(self) -> None:
        self.samples: deque[StatsSample] = deque(maxlen=MAX_SAMPLE_COUNT)
        self._latest_stats: Stats | None = None
        self._last_receive_time = 0.0

    def add_stats(self, stats: Stats) -> None:
        self._latest_stats, self._last_receive_time = stats, time.monotonic()
        frames_per_s = round(sum(camera.frames_per_s for camera in stats.cameras.values()), 1)
        faces_per_s = round(sum(camera.faces_per_s for camera in stats.cameras.values()), 1)
        self.samples.append(StatsSample(stats.time, frames_per_s, faces_per_s, stats.drops, stats.latency_ms))

    @property
    def latest_stats(self) -> Stats | None:
        """The latest `stats` event, or None if none has arrived within `HUB_TIMEOUT_S`."""
        return self._latest_stats if time.monotonic() - self._last_receive_time < HUB_TIMEOUT_S else None
