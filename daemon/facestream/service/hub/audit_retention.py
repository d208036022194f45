"""Applying `audit_retention_days`."""

import logging
import math
import sqlite3
import time
from pathlib import Path

from facestream.application.audit_recorder import complete_open_records
from facestream.core.errors import FacestreamError
from facestream.events import parse_timestamp
from facestream.service.hub.retention import RetentionPolicy
from facestream.storage.audit_log import AuditLog

logger = logging.getLogger(__name__)

# Each deletion appends a record, so it is rare.
DELETION_INTERVAL_S = 3600
# About 50 ms, during which requests wait for the write lock.
BATCH_SIZE = 5000


class AuditRetention:
    def __init__(self, state_directory: Path) -> None:
        self._state_directory = state_directory
        self._policy: RetentionPolicy | None = None
        self._pending_cutoff, self._next_deletion_time = "", -math.inf
        self._retry_time = -math.inf

    def erase_expired_batch(self, retention_days: float) -> None:
        """Erase at most one batch. Once a minute, also add any finished open records to the chain."""
        if (now := time.monotonic()) < self._retry_time:
            return
        try:
            self._erase_batch(now, retention_days)
        except (sqlite3.Error, FacestreamError) as error:
            self._retry_time = now + DELETION_INTERVAL_S
            logger.error("cannot apply audit_retention_days: %s", error)

    def _erase_batch(self, now: float, retention_days: float) -> None:
        self._policy = self._policy or self._create_policy()
        if cutoff_time := self._policy.compute_cutoff_if_due(time.time(), now, retention_days):
            complete_open_records(self._state_directory)
            if now >= self._next_deletion_time:
                self._pending_cutoff = cutoff_time
        if not self._pending_cutoff:
            return
        cutoff_time, self._pending_cutoff = self._pending_cutoff, ""
        with AuditLog(self._state_directory, create=False) as audit_log:
            erased_count = audit_log.delete_expired_records(cutoff_time, BATCH_SIZE)
        if erased_count == BATCH_SIZE:
            self._pending_cutoff = cutoff_time
        if erased_count:
            self._next_deletion_time = now + DELETION_INTERVAL_S

    def _create_policy(self) -> RetentionPolicy:
        with AuditLog(self._state_directory, create=False) as audit_log:
            oldest_time = audit_log.oldest_record_time
        return RetentionPolicy(parse_timestamp(oldest_time) if oldest_time else None)
