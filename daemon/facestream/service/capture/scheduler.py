"""What the cameras of one process share: the clock, permits to use the CPU, and the inference threads."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from facestream.core.concurrency import get_cpu_count
from facestream.pipeline.load_shedding import CatchUp
from facestream.service.capture.priority_semaphore import PrioritySemaphore


class Scheduler:
    def __init__(self) -> None:
        # Without a limit, overload would delay every frame and starve the hub and the workers. The extra
        # permit keeps one hung camera from blocking the others.
        permit_count = get_cpu_count() + 1
        self._awake_semaphore = threading.Semaphore(permit_count)
        # These are fewer, which leaves a permit for the cameras that are on time.
        self._catch_up_semaphore = PrioritySemaphore(max(get_cpu_count(), 2))
        # Sleeping cameras have their own permits, so that they never hold up a camera with faces in view.
        self.scan_semaphore = threading.Semaphore(max(get_cpu_count(), 2))
        self._executor = ThreadPoolExecutor(permit_count, "inference")
        self._catch_up_deadlines: list[float] = []

    @property
    def next_catch_up_deadline(self) -> float:
        """The earliest time at which a camera that needs a permit abandons its catch-up."""
        return min(self._catch_up_deadlines.copy(), default=math.inf)

    def get_time(self) -> float:
        return time.monotonic()

    @contextmanager
    def hold_awake_permit(self, catch_up: CatchUp | None = None, arrival_time: float = 0.0) -> Iterator[None]:
        """Serve catch-ups in order of waking. One stops waiting when its packet of `arrival_time` expires."""
        with ExitStack() as stack:
            if catch_up:
                deadline = arrival_time + catch_up.max_delay_s
                self._catch_up_deadlines.append(deadline)
                stack.callback(self._catch_up_deadlines.remove, deadline)
                timeout_s = deadline - self.get_time()
                stack.enter_context(self._catch_up_semaphore.hold_permit(catch_up.wake_time, timeout_s))
            stack.enter_context(self._awake_semaphore)
            yield

    def run_inference[T](self, function: Callable[[], T]) -> T:
        """Call `function` on a shared thread. A `Profile` loads its networks once for each thread."""
        return self._executor.submit(function).result()
