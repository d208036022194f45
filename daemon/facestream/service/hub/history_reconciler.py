"""Applying merges and erasures to the events that the hub stored before it received those gallery changes."""

from collections import deque
from collections.abc import Iterable

from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.records import GalleryAction, GalleryLogEntry

_REMOVAL_ACTIONS = (GalleryAction.MERGED, GalleryAction.FORGOTTEN)


def list_effective_removals(gallery: Gallery) -> list[GalleryLogEntry]:
    """Return the latest merge or erasure of each id that is not enrolled, in order of revision.

    A previous hub process may have exited before it applied them. Applying one again has no effect.
    """
    removals = {
        entry.person_id: entry for entry in gallery.list_changes() if entry.action in _REMOVAL_ACTIONS
    }
    return sorted(
        (entry for entry in removals.values() if not gallery.get_event_person(entry.person_id)),
        key=lambda entry: entry.revision,
    )


class HistoryReconciler:
    """One thread may call `enqueue_removals` while another calls `apply_next_batch`."""

    def __init__(self) -> None:
        self._pending_removals: deque[tuple[GalleryLogEntry, int]] = deque()
        self._has_erased_rows = False

    def enqueue_removals(self, log_entries: Iterable[GalleryLogEntry], last_seq: int) -> None:
        """Schedule the merges and erasures among `log_entries`, for the events up to `last_seq`.

        A later event with the same person id belongs to a new enrollment under that id.
        """
        self._pending_removals.extend(
            [(entry, last_seq) for entry in log_entries if entry.action in _REMOVAL_ACTIONS]
        )

    def apply_next_batch(self, event_store: EventStore) -> None:
        """Commit at most one batch. If it raises, the next call retries it."""
        while self._pending_removals:
            entry, last_seq = self._pending_removals[0]
            if entry.merged_into_id:
                has_written = event_store.reassign_event_batch(
                    entry.person_id, entry.merged_into_id, last_seq
                )
            else:
                has_written = event_store.delete_visit_batch([entry.person_id], last_seq)
                self._has_erased_rows |= has_written
            if has_written:
                return
            self._pending_removals.popleft()
        if self._has_erased_rows:  # The write-ahead log may still contain an erased snapshot.
            self._has_erased_rows = not event_store.try_truncate_wal()
