"""Arrays larger than memory: stored in a temporary file, and processed in blocks of rows."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facestream.core.arrays import FloatArray

MAX_BLOCK_ROW_COUNT = 512


def split_into_blocks(array: NDArray[Any], max_row_count: int = MAX_BLOCK_ROW_COUNT) -> list[NDArray[Any]]:
    """Split `array` along axis 0 into views of at most `max_row_count` rows."""
    return np.split(array, range(max_row_count, len(array), max_row_count))


class RowSpool(ExitStack):
    """Collects rows of equal length in an unlinked file in TMPDIR."""

    def __init__(self) -> None:
        super().__init__()
        self._file = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._column_count = 0

    def append_rows(self, block: FloatArray) -> None:
        """Append an (n,) or (rows, n) `block`."""
        self._column_count = block.shape[-1]
        self._file.write(np.ascontiguousarray(block, np.float32).tobytes())

    def map_rows(self) -> FloatArray:
        """Return all rows as a float32 array, which stays valid after the spool is closed."""
        self._file.flush()
        if not self._file.tell():  # An empty file cannot be mapped.
            return np.zeros((0, self._column_count))
        return np.memmap(self._file, np.float32, "r").reshape(-1, self._column_count)


def spool_to_memmap(blocks: Iterable[FloatArray]) -> FloatArray:
    """Stack (n,) or (rows, n) `blocks` into one memory-mapped float32 array."""
    with RowSpool() as spool:
        for block in blocks:
            spool.append_rows(block)
        return spool.map_rows()
