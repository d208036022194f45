"""Erasing people from both the gallery and the history."""

import sqlite3
from collections.abc import Sequence

from facestream.core.errors import FacestreamError
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.person_tables import delete_person_rows
from facestream.storage.staging import delete_staging_directories


class IncompleteErasureError(FacestreamError):
    """The rows were deleted, but their bytes may remain in a database file or a write-ahead log."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"the records are deleted, but copies of their data may remain on disk ({cause}); "
            "fix the cause, then run `facestream people forget --expired`"
        )


def forget_people(gallery: Gallery, event_store: EventStore, person_ids: Sequence[str]) -> None:
    """Erase `person_ids`, so that neither database file contains their names, portraits or templates."""
    delete_people(gallery, event_store, person_ids)
    remove_residual_copies(gallery, event_store)


def delete_people(gallery: Gallery, event_store: EventStore, person_ids: Sequence[str]) -> None:
    """Delete the rows of `person_ids`. Their bytes remain on disk until `remove_residual_copies`."""
    # Erase from `event_store` before `gallery`: after an interruption, the person can be forgotten again.
    event_store.forget_people(person_ids)
    delete_person_rows(event_store, person_ids)
    with gallery.begin_transaction():
        gallery.forget_people(person_ids)
        delete_person_rows(gallery, person_ids)


def forget_leavers(gallery: Gallery, event_store: EventStore, cutoff_time: str) -> int:
    """Erase the people who left their list before `cutoff_time`, and return their count."""
    if not gallery.list_leavers(cutoff_time):
        return 0
    with gallery.begin_transaction():  # No sync can reinstate a leaver between the query and the erasure.
        person_ids = [person.id for person in gallery.list_leavers(cutoff_time)]
        delete_people(gallery, event_store, person_ids)
    remove_residual_copies(gallery, event_store)
    return len(person_ids)


def remove_residual_copies(gallery: Gallery, event_store: EventStore) -> None:
    """Remove the bytes of deleted rows from the state directory, or raise `IncompleteErasureError`."""
    try:
        try:  # Rows that SQLite has moved between pages can leave copies that `secure_delete` misses.
            gallery.vacuum_file()
        finally:  # A failed VACUUM leaves a write-ahead log that may have filled the disk.
            busy_paths = [database.path for database in (gallery, event_store) if not database.truncate_wal()]
        delete_staging_directories(gallery.path.parent)
    except (sqlite3.Error, OSError) as error:
        raise IncompleteErasureError(str(error)) from None
    if busy_paths:
        raise IncompleteErasureError(
            f"cannot truncate the write-ahead log of {busy_paths[0]}, because another process is reading it"
        )
