"""Thread-based parallelism. Decoders and inference release the GIL, so threads use every CPU."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

# Each thread loads its own inference sessions (about 100 MB), and the GIL limits any further gain.
MAX_THREAD_COUNT = 8
# Submitted tasks per thread. The bound keeps memory use constant and the response to SIGINT prompt.
BUFFERED_TASKS_PER_THREAD = 4


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may use."""
    return os.process_cpu_count() or 1


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order. `items` is consumed on the calling thread."""
    thread_count = min(get_cpu_count(), MAX_THREAD_COUNT)
    with threadpool_limits(1), ThreadPoolExecutor(thread_count) as executor:
        yield from executor.map(function, items, buffersize=BUFFERED_TASKS_PER_THREAD * thread_count)
