"""Synchronizing the hub's camera registry with the stored list of known cameras."""

import logging
import math

from facestream.core.errors import SetupError
from facestream.service.hub.cameras import CameraRegistry
from facestream.storage.known_cameras import KnownCameraStore

logger = logging.getLogger(__name__)

# The maximum delay before `facestream cameras retire` takes effect.
SYNC_INTERVAL_S = 1.0


class KnownCameraSync:
    """The file is written only when a camera is added, removed, or moved to another capture process."""

    def __init__(self, store: KnownCameraStore, registry: CameraRegistry) -> None:
        self._store, self._registry = store, registry
        self._stored_names: set[str] = set()
        self._last_sync_time = -math.inf
        self._has_logged_error = False

    def synchronize_if_due(self, now: float) -> None:
        if now - self._last_sync_time >= SYNC_INTERVAL_S or self._registry.has_unsaved_changes:
            self._last_sync_time, self._registry.has_unsaved_changes = now, False
            try:
                self._synchronize_cameras(now)
                self._has_logged_error = False
            except (SetupError, OSError) as error:
                if not self._has_logged_error:
                    logger.warning("cannot update the list of known cameras: %s", error)
                self._has_logged_error = True

    def _synchronize_cameras(self, now: float) -> None:
        registry, stored_ids = self._registry, self._store.read_cameras()
        for name in stored_ids.keys() - self._stored_names:
            registry.add_expected_camera(name, stored_ids[name], now)
        for name in self._stored_names - stored_ids.keys():
            registry.retire_camera(name)
        self._stored_names = set(stored_ids)
        current_ids = registry.get_instance_ids()
        if current_ids != stored_ids:
            changed_ids = dict(current_ids.items() - stored_ids.items())
            self._store.update_cameras(changed_ids, stored_ids.keys() - current_ids.keys())
            self._stored_names = set(current_ids)
