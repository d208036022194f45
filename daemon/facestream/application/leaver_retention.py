"""Applying `leaver_retention_days` after a sync, for a site on which no service is running."""

import time
from pathlib import Path

from facestream.application.databases import open_databases
from facestream.events import timestamp
from facestream.settings.durations import SECONDS_PER_DAY
from facestream.storage.erasure import forget_leavers


def compute_leaver_cutoff(retention_days: float | None) -> str:
    """Return the timestamp before which a person must have left to be erased; "" if none is erased."""
    return "" if retention_days is None else timestamp(max(time.time() - retention_days * SECONDS_PER_DAY, 0))


def erase_leavers(state_directory: Path, cutoff_time: str) -> None:
    with open_databases(state_directory) as (gallery, event_store):
        forget_leavers(gallery, event_store, cutoff_time)
