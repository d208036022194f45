import threading
from contextlib import closing

import pytest

from facestream.core import concurrency
from facestream.core.concurrency import BUFFERED_TASKS_PER_THREAD, map_in_threads
from tests.support.system import TIMEOUT_S

THREAD_COUNT = 2


@pytest.fixture(autouse=True)
def fixed_cpu_count(monkeypatch):
    monkeypatch.setattr(concurrency, "get_cpu_count", lambda: THREAD_COUNT)


def test_tasks_run_concurrently_and_results_keep_input_order():
    third_task_started = threading.Event()

    def run_task(index):
        # Task 0 occupies one thread until task 2 starts on the other, so task 1 finishes first.
        if index == 0:
            assert third_task_started.wait(TIMEOUT_S)
        elif index == 2:
            third_task_started.set()
        return index * 10

    assert list(map_in_threads(run_task, range(3))) == [0, 10, 20]


def test_input_is_consumed_incrementally_on_calling_thread():
    consumer_threads = []

    def generate_items():
        for index in range(1000):
            consumer_threads.append(threading.current_thread())
            yield index

    with closing(map_in_threads(str, generate_items())) as results:
        assert next(results) == "0"
    assert len(consumer_threads) <= BUFFERED_TASKS_PER_THREAD * THREAD_COUNT + 1
    assert set(consumer_threads) == {threading.current_thread()}


def test_task_exception_propagates_after_earlier_results():
    results = map_in_threads(int, ["1", "invalid", "3"])
    assert next(results) == 1
    with pytest.raises(ValueError, match="'invalid'"):
        next(results)
