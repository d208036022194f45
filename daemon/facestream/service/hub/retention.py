"""Erasing expired events and snapshots, with protection against wall clock steps."""

import math
import time
from collections import deque

from facestream.events import timestamp
from facestream.settings.durations import SECONDS_PER_DAY
from facestream.settings.rules import Snapshots
from facestream.storage.history import WRITE_BATCH_SIZE, EventStore

CHECK_INTERVAL_S = 60
# An event that expired longer ago than this at startup suggests a wrong clock rather than a long downtime.
MAX_PLAUSIBLE_DOWNTIME_S = 366 * SECONDS_PER_DAY
# Erasure then waits this long for a clock correction. It is under a working day, so that a machine that is
# switched off every night still erases.
CLOCK_GRACE_PERIOD_S = 6 * 3600
# After a start more than a day after the latest event, nothing expires for this long. The clock may be wrong
# until NTP has corrected it.
CLOCK_SYNC_DELAY_S = 15 * 60
# Bounds the excess over the snapshots' size limit to what the hub stores in this time.
SNAPSHOT_CHECK_INTERVAL_S = 2
# About 2 MB are overwritten per transaction.
SNAPSHOT_BATCH_SIZE = 100


def compute_startup_delay_s(latest_event_time: float | None, wall_time: float) -> float:
    """Return the time from the hub's start until it may erase anything for its age."""
    is_clock_plausible = latest_event_time is None or wall_time - latest_event_time <= SECONDS_PER_DAY
    return 0 if is_clock_plausible else CLOCK_SYNC_DELAY_S


class RetentionPolicy:
    """A forward clock step takes effect only after one day, so a step that is corrected erases nothing."""

    def __init__(self, oldest_event_time: float | None = None) -> None:
        self._clock_offsets_s: deque[float] = deque(maxlen=SECONDS_PER_DAY // CHECK_INTERVAL_S)
        self._next_check_time, self._oldest_event_time = -math.inf, oldest_event_time
        self._pending_cutoff, self._batch_size = "", WRITE_BATCH_SIZE
        self._next_snapshot_check_time = -math.inf

    def erase_expired_batch(self, event_store: EventStore, retention_days: float) -> int:
        """Erase at most one batch, and return its size. Later calls erase the remaining events and alerts."""
        new_cutoff = self.compute_cutoff_if_due(time.time(), time.monotonic(), retention_days)
        self._pending_cutoff = new_cutoff or self._pending_cutoff
        erased_count = 0
        if self._pending_cutoff:
            # Deleting needs disk space too, so if it raises, the next batch is smaller.
            batch_size, self._batch_size = self._batch_size, max(self._batch_size // 4, 1)
            erased_count = event_store.delete_expired_events(self._pending_cutoff, batch_size)
            self._batch_size = min(2 * batch_size, WRITE_BATCH_SIZE)
            if erased_count < batch_size:
                self._pending_cutoff = ""
                event_store.checkpoint_wal()  # The deleted rows stay in the database file until a checkpoint.
        return erased_count

    def erase_snapshot_batch(self, event_store: EventStore, settings: Snapshots) -> int:
        """Erase at most one batch of those that are too old or exceed `max_size`, and return its size."""
        now = time.monotonic()
        if now < self._next_snapshot_check_time:
            return 0
        self._next_snapshot_check_time = now + SNAPSHOT_CHECK_INTERVAL_S
        cutoff_time = self._compute_cutoff(now, settings.retention_days) if self._clock_offsets_s else ""
        erased_count = event_store.snapshots.delete_excess_snapshots(
            cutoff_time, settings.max_size, SNAPSHOT_BATCH_SIZE
        )
        if erased_count == SNAPSHOT_BATCH_SIZE:
            self._next_snapshot_check_time = now
        elif erased_count:
            event_store.checkpoint_wal()
        return erased_count

    def compute_cutoff_if_due(
        self, wall_time: float, monotonic_time: float, retention_days: float
    ) -> str | None:
        """Return the timestamp before which events expire, once per `CHECK_INTERVAL_S`; otherwise None."""
        if monotonic_time < self._next_check_time:
            return None
        retention_s = retention_days * SECONDS_PER_DAY
        oldest_event_time, self._oldest_event_time = self._oldest_event_time, None
        if (
            oldest_event_time is not None
            and wall_time - oldest_event_time > retention_s + MAX_PLAUSIBLE_DOWNTIME_S
        ):
            self._next_check_time = monotonic_time + CLOCK_GRACE_PERIOD_S
            return None
        self._next_check_time = monotonic_time + CHECK_INTERVAL_S
        self._clock_offsets_s.append(wall_time - monotonic_time)
        return self._compute_cutoff(monotonic_time, retention_days)

    def _compute_cutoff(self, monotonic_time: float, retention_days: float) -> str:
        return timestamp(
            max(monotonic_time + min(self._clock_offsets_s) - retention_days * SECONDS_PER_DAY, 0)
        )
