"""Limiting the number of glibc's malloc arenas.

Requests run on many threads, and each thread's arena keeps the pages of its largest request. With the default
of eight arenas per core, the resident size grows for a long time although the allocated bytes do not.
"""

import ctypes

# The threads mostly hold the GIL while they allocate, so more arenas would not reduce contention.
MAX_ARENA_COUNT = 2
_M_ARENA_MAX = -8


def limit_malloc_arenas() -> None:
    """Call this before the process starts its threads."""
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, MAX_ARENA_COUNT)
