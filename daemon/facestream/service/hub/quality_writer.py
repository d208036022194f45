"""The hub's background thread that stores and expires the counters of the camera quality report."""

import logging
import queue
import sqlite3
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime

from facestream.core.errors import FacestreamError
from facestream.events import timestamp
from facestream.service.hub.retention import RetentionPolicy
from facestream.settings.models import Settings
from facestream.storage.quality_counts import QualityStore

logger = logging.getLogger(__name__)

# One transaction covers all visits of this interval. A crash loses their counts.
WRITE_INTERVAL_S = 3.0
STOP_TIMEOUT_S = 1.0

type VisitCounterQueue = queue.SimpleQueue[tuple[str, list[str]]]
"""The camera and the counter names of each ended visit."""


class QualityWriter(threading.Thread):
    """A storage error discards counts, and never affects recognition."""

    def __init__(self, get_settings: Callable[[], Settings], visit_counters: VisitCounterQueue) -> None:
        super().__init__(name="quality-writer", daemon=True)
        self._get_settings, self._visit_counters = get_settings, visit_counters
        self._retention_policy = RetentionPolicy()
        self._stop_event = threading.Event()
        self._store: QualityStore | None = None
        self._last_error_message = ""

    def run(self) -> None:
        self._update_store()
        is_stopping = False
        while not is_stopping:
            is_stopping = self._stop_event.wait(WRITE_INTERVAL_S)
            self._update_store()
        if self._store:
            self._store.close()

    def stop(self) -> None:
        """Store the remaining counts, and end the thread."""
        self._stop_event.set()
        self.join(STOP_TIMEOUT_S)

    def _update_store(self) -> None:
        settings, now = self._get_settings(), time.time()
        counts_by_camera: defaultdict[str, Counter[str]] = defaultdict(Counter)
        while not self._visit_counters.empty():
            camera, counter_names = self._visit_counters.get()
            counts_by_camera[camera].update(counter_names)
        cutoff_time = self._retention_policy.compute_cutoff_if_due(
            now, time.monotonic(), settings.retention_days
        )
        if not (counts_by_camera or cutoff_time):
            return
        today = datetime.fromtimestamp(now, settings.zone_info).date()
        try:
            store = self._store = self._store or QualityStore(settings.state)
            with store.begin_transaction():
                if cutoff_time:
                    store.delete_expired_counts(cutoff_time)
                for camera, counts in counts_by_camera.items():
                    store.add_counts(camera, today, counts, timestamp(now))
            if cutoff_time:
                store.try_truncate_wal()  # The log holds the expired rows, and each single increment.
        except (sqlite3.Error, FacestreamError, OSError) as error:
            if str(error) != self._last_error_message:
                self._last_error_message = str(error)
                logger.warning("cannot update the camera quality counts: %s", error)
