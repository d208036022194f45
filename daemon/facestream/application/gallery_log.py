"""Reading the gallery's change log."""

import logging
import sqlite3
from pathlib import Path
from typing import Self

from facestream.storage.gallery import Gallery
from facestream.storage.records import GalleryLogEntry

logger = logging.getLogger(__name__)


def list_gallery_changes(state_directory: Path) -> list[GalleryLogEntry]:
    """Return the gallery's complete change log, oldest first."""
    with Gallery(state_directory, create=False) as gallery:
        return gallery.list_changes()


def get_gallery_revision(state_directory: Path) -> int:
    """Return the revision of the gallery's latest change, creating the database if it does not exist."""
    with Gallery(state_directory) as gallery:
        return gallery.revision


class GalleryLogReader:
    """Polls the change log on one connection, which only the constructing thread may use."""

    def __init__(self, state_directory: Path, after_revision: int) -> None:
        self._gallery = Gallery(state_directory)
        self._revision = after_revision

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._gallery.close()

    def read_new_changes(self) -> list[GalleryLogEntry]:
        """Return the changes that no earlier call has returned, or none if the database is unreadable."""
        try:
            changes = self._gallery.list_changes(self._revision)
        except sqlite3.Error as error:
            logger.debug("cannot read the gallery's change log: %s", error)  # The hub reports this error.
            return []
        if changes:
            self._revision = changes[-1].revision
        return changes
