"""The hub's background thread for slow database work: gallery changes and history maintenance."""

import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing
from datetime import date
from typing import NamedTuple

from facestream.application.audit_recorder import AuditRecorder
from facestream.core.backoff import ExponentialBackoff
from facestream.core.errors import FacestreamError
from facestream.core.site_date import get_site_date
from facestream.events import parse_timestamp
from facestream.service.hub.audit_retention import AuditRetention
from facestream.service.hub.history_reconciler import HistoryReconciler, list_effective_removals
from facestream.service.hub.retention import RetentionPolicy, compute_startup_delay_s
from facestream.service.hub.template_rebuild import TemplateRebuildError, rebuild_templates_in_subprocess
from facestream.settings.models import Settings
from facestream.storage.erasure import forget_leavers
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.portrait_verification import list_unverified_photos
from facestream.storage.records import GalleryLogEntry
from facestream.storage.templates import GallerySnapshot, list_photos_without_template, load_gallery_snapshot

logger = logging.getLogger(__name__)

POLL_INTERVAL_S = 0.25
# Long enough to kill and reap a rebuild process. The thread is a daemon, so a longer query is abandoned.
STOP_TIMEOUT_S = 1.0
# Each attempt starts an interpreter and loads the models, so a persistent failure is retried with backoff.
INITIAL_REBUILD_DELAY_S = 1.0
MAX_REBUILD_DELAY_S = 30.0


class GalleryChange(NamedTuple):
    changed_person_ids: frozenset[str] | None
    """None means the whole gallery. A changed person who is not in `snapshot` has been removed."""
    snapshot: GallerySnapshot
    log_entries: list[GalleryLogEntry]


def _create_leaver_policy(gallery: Gallery) -> RetentionPolicy:
    left_time = min((person.left_time for person in gallery.list_leavers() if person.left_time), default=None)
    return RetentionPolicy(parse_timestamp(left_time) if left_time else None)


class GallerySyncThread(threading.Thread):
    """Puts a `GalleryChange` on `changes` at startup, at each new revision, and when the date changes."""

    def __init__(self, get_settings: Callable[[], Settings], model_id: str) -> None:
        super().__init__(name="gallery-sync", daemon=True)
        self._get_settings, self._model_id = get_settings, model_id
        self.changes: queue.SimpleQueue[GalleryChange] = queue.SimpleQueue()
        self._stop_event = threading.Event()
        self._history_reconciler = HistoryReconciler()
        self._synced_revision, self._synced_date = 0, date.min
        self._rebuild_backoff = ExponentialBackoff(INITIAL_REBUILD_DELAY_S, MAX_REBUILD_DELAY_S)
        self._next_rebuild_time = 0.0
        self._audit_recorder = AuditRecorder(get_settings().state)

    def run(self) -> None:
        state_directory, last_error_message = self._get_settings().state, ""
        with (
            Gallery(state_directory) as gallery,
            EventStore(state_directory) as event_store,
            closing(self._audit_recorder),
        ):
            retention_policy = RetentionPolicy(event_store.oldest_event_timestamp)
            leaver_policy = _create_leaver_policy(gallery)
            audit_retention = AuditRetention(state_directory)
            delay_s = compute_startup_delay_s(event_store.latest_event_timestamp, time.time())
            retention_start_time = time.monotonic() + delay_s
            while not self._stop_event.is_set():
                is_retention_active = time.monotonic() >= retention_start_time
                try:
                    self._sync_gallery(gallery)
                    self._erase_expired_history(event_store, retention_policy, is_retention_active)
                    self._history_reconciler.apply_next_batch(event_store)
                    if is_retention_active:
                        self._forget_leavers(gallery, event_store, leaver_policy)
                    self._verify_portraits(gallery)
                    if is_retention_active:
                        audit_retention.erase_expired_batch(self._get_settings().audit_retention_days)
                except (sqlite3.Error, FacestreamError) as error:
                    if str(error) != last_error_message:
                        last_error_message = str(error)
                        logger.error("cannot load gallery changes or erase expired events: %s", error)
                self._stop_event.wait(POLL_INTERVAL_S)

    def acknowledge_change(self, change: GalleryChange, last_seq: int) -> None:
        """Report that the hub has applied `change`, and that events up to `last_seq` may predate it."""
        self._history_reconciler.enqueue_removals(change.log_entries, last_seq)

    def stop(self) -> None:
        self._stop_event.set()
        self.join(STOP_TIMEOUT_S)

    def _sync_gallery(self, gallery: Gallery) -> None:
        revision, today = gallery.revision, get_site_date()
        if (revision, today) == (self._synced_revision, self._synced_date):
            return
        if self._synced_date == date.min:
            log_entries, person_ids = list_effective_removals(gallery), None
        else:
            log_entries = [
                entry for entry in gallery.list_changes(self._synced_revision) if entry.revision <= revision
            ]
            person_ids = frozenset(
                person_id
                for entry in log_entries
                for person_id in (entry.person_id, entry.merged_into_id)
                if person_id
            ).union(gallery.list_expiring_ids(*sorted((today, self._synced_date))))
        if self._ensure_templates(gallery, person_ids):
            snapshot = load_gallery_snapshot(gallery, self._model_id, person_ids)
            self.changes.put(GalleryChange(person_ids, snapshot, log_entries))
            self._synced_revision, self._synced_date = revision, today

    def _erase_expired_history(
        self, event_store: EventStore, policy: RetentionPolicy, is_retention_active: bool
    ) -> None:
        """Until `is_retention_active`, only the snapshots' size limit applies."""
        settings, record_expiry = self._get_settings(), self._audit_recorder.record_expiry
        if is_retention_active:
            record_expiry("history.expired", policy.erase_expired_batch(event_store, settings.retention_days))
        record_expiry("snapshots.expired", policy.erase_snapshot_batch(event_store, settings.snapshots))

    def _forget_leavers(self, gallery: Gallery, event_store: EventStore, policy: RetentionPolicy) -> None:
        """Erase the people who left their list more than `leaver_retention_days` ago, if that is set."""
        if (retention_days := self._get_settings().leaver_retention_days) is None:
            return
        cutoff_time = policy.compute_cutoff_if_due(time.time(), time.monotonic(), retention_days)
        if cutoff_time and gallery.list_leavers(cutoff_time):
            with self._audit_recorder.record_system_change("person.forgotten"):
                person_count = forget_leavers(gallery, event_store, cutoff_time)
            logger.info("leavers erased after leaver_retention_days=%g: %d", retention_days, person_count)

    def _ensure_templates(self, gallery: Gallery, person_ids: frozenset[str] | None) -> bool:
        """Rebuild the templates of photos that were enrolled under another model.

        Return False if the sync must be retried later.
        """
        if not (photo_ids := list_photos_without_template(gallery, self._model_id, person_ids)):
            return True
        if not self._run_rebuild_process():
            return False
        if not set(photo_ids).isdisjoint(list_photos_without_template(gallery, self._model_id, person_ids)):
            logger.error(
                "the rebuild stored no templates for the hub's model %s, so some people cannot be "
                "recognized; if the eigenspace file has changed, restart the service",
                self._model_id,
            )
        return True

    def _verify_portraits(self, gallery: Gallery) -> None:
        """Check one batch of unverified portraits. The next sync loads each repair from the change log."""
        if list_unverified_photos(gallery, max_count=1):
            self._run_rebuild_process()

    def _run_rebuild_process(self) -> bool:
        """Return False if the backoff or a stop request prevents a complete run."""
        if time.monotonic() < self._next_rebuild_time:
            return False
        try:
            rebuild_templates_in_subprocess(self._get_settings(), self._stop_event)
        except TemplateRebuildError:
            self._next_rebuild_time = time.monotonic() + self._rebuild_backoff.compute_next_delay()
            raise
        self._rebuild_backoff.reset()
        return not self._stop_event.is_set()
