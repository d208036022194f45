"""Returning the free pages of glibc's heap to the operating system.

Each restart of a camera starts threads that may use other malloc arenas, and an arena keeps the pages of the
frames that it has freed. The resident size would otherwise grow until every arena has served a camera.
"""

import ctypes
import math

# A trim takes a few milliseconds, during which it blocks allocations in one arena at a time.
TRIM_INTERVAL_S = 30.0


class HeapTrimmer:
    def __init__(self) -> None:
        self._malloc_trim = ctypes.CDLL(None).malloc_trim
        self._last_trim_time = -math.inf

    def trim_if_due(self, now: float) -> None:
        if now - self._last_trim_time >= TRIM_INTERVAL_S:
            self._last_trim_time = now
            self._malloc_trim(ctypes.c_size_t(0))
