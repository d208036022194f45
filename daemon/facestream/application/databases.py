"""Opening the gallery and the history together for one use case."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore


@contextmanager
def open_databases(state_directory: Path, *, create: bool = False) -> Iterator[tuple[Gallery, EventStore]]:
    """Yield connections for the calling thread only. Unless `create` is True, no file is created."""
    with (
        Gallery(state_directory, create=create) as gallery,
        EventStore(state_directory, create=create) as event_store,
    ):
        yield gallery, event_store
