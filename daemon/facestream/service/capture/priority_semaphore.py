"""A semaphore that serves its waiters by priority. `threading.Semaphore` can starve one indefinitely."""

import bisect
import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class PrioritySemaphore:
    def __init__(self, permit_count: int) -> None:
        self._free_permit_count = permit_count
        self._lock = threading.Lock()
        self._waiters: list[tuple[float, int, threading.Condition]] = []
        self._sequence_numbers = itertools.count()

    @property
    def waiter_count(self) -> int:
        return len(self._waiters)

    @contextmanager
    def hold_permit(self, priority: float, timeout_s: float | None = None) -> Iterator[bool]:
        """Wait until a permit is free and no waiter has a lower `priority` value. Yield False on timeout."""
        with self._lock:
            waiter = priority, next(self._sequence_numbers), threading.Condition(self._lock)
            bisect.insort(self._waiters, waiter)
            is_acquired = waiter[2].wait_for(
                lambda: self._free_permit_count > 0 and self._waiters[0] is waiter, timeout_s
            )
            self._waiters.remove(waiter)
            self._change_free_permit_count(-is_acquired)
        try:
            yield is_acquired
        finally:
            with self._lock:
                self._change_free_permit_count(is_acquired)

    def _change_free_permit_count(self, increment: int) -> None:
        self._free_permit_count += increment
        if self._free_permit_count and self._waiters:
            self._waiters[0][2].notify()
