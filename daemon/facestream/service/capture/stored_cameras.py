"""Following the cameras in site.db, in exactly one of the capture processes that share a state directory."""

import logging
import math
import os
import sqlite3
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from facestream.core.errors import SetupError
from facestream.core.files import lock_file
from facestream.settings.cameras import Camera
from facestream.storage.site import CameraRecord, SiteStore

logger = logging.getLogger(__name__)

# The maximum delay before an edit takes effect, or another process takes over.
POLL_INTERVAL_S = 1.0


class StoredCameraWatcher(ExitStack):
    """`cameras` is empty unless this process holds `capture.lock`, which it keeps until the context exits."""

    def __init__(self, state_directory: Path) -> None:
        super().__init__()
        self._state_directory = state_directory
        self._records: dict[str, CameraRecord] = {}
        self.resaved_names: list[str] = []
        """The cameras that were saved with unchanged settings. Valid after `poll_if_due` returns True."""
        self._has_lock, self._camera_hash, self._logged_error = False, 0, ""
        self._last_poll_time = -math.inf

    @property
    def cameras(self) -> dict[str, Camera]:
        return {name: record.camera for name, record in self._records.items()}

    def poll_if_due(self) -> bool:
        """Return True if a camera was saved or deleted. After an error, the previous ones stay in effect."""
        if (now := time.monotonic()) - self._last_poll_time < POLL_INTERVAL_S:
            return False
        self._last_poll_time, previous_records = now, self._records
        try:
            if os.access(self._state_directory / "site.db", os.F_OK) and self._try_lock():
                self._read_cameras()
            self._logged_error = ""
        except (SetupError, sqlite3.Error, OSError) as error:
            if str(error) != self._logged_error:
                logger.error("cannot read the cameras from the dashboard: %s", error)
            self._logged_error = str(error)
        if self._records is previous_records:
            return False
        self.resaved_names = [
            name
            for name, (camera, revision) in self._records.items()
            if (previous := previous_records.get(name))
            and previous.revision != revision
            and previous.camera == camera
        ]
        return self._records != previous_records

    def _try_lock(self) -> bool:
        if not self._has_lock:
            with suppress(SetupError):
                self.enter_context(lock_file(self._state_directory / "capture.lock", "the lock is held"))
                self._has_lock = True
        return self._has_lock

    def _read_cameras(self) -> None:
        """No connection is kept open, because `restore` may replace the file while this process runs."""
        with SiteStore(self._state_directory, create=False) as site_store:
            if (camera_hash := site_store.compute_camera_hash()) != self._camera_hash:
                self._records, self._camera_hash = site_store.list_cameras(), camera_hash
