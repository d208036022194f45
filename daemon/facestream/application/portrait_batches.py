"""Processing stored portraits in threads, in batches that a caller commits one at a time."""

import itertools
from collections.abc import Callable, Iterator, Sequence

lazy from tqdm import tqdm

from facestream.storage.gallery import Gallery
from facestream.storage.templates import iterate_portraits
lazy from facestream.core.concurrency import map_in_threads


def process_portrait_batches[Result](
    gallery: Gallery,
    photo_ids: Sequence[int],
    process_portrait: Callable[[int, bytes], Result],
    *,
    batch_size: int,
    progress_label: str,
) -> Iterator[tuple[Result, ...]]:
    """Yield the results of `process_portrait(photo_id, encoded_portrait)`, skipping deleted photos.

    A batch is complete when it is yielded, so the caller's transaction waits for no inference.
    """
    results = map_in_threads(lambda row: process_portrait(*row), iterate_portraits(gallery, photo_ids))
    progress_bar = tqdm(results, progress_label, len(photo_ids), unit="photo", disable=None)
    return itertools.batched(progress_bar, batch_size, strict=False)
