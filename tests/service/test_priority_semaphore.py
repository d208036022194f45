import threading

from facestream.service.capture.priority_semaphore import PrioritySemaphore
from tests.support.system import wait_until


def start_waiter(semaphore, priority, function):
    def run():
        with semaphore.hold_permit(priority):
            function(priority)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def test_waiters_are_served_by_priority():
    semaphore, served_priorities = PrioritySemaphore(1), []
    with semaphore.hold_permit(9):
        for priority in (3, 1, 4, 2):
            start_waiter(semaphore, priority, served_priorities.append)
        wait_until(lambda: semaphore.waiter_count == 4)
    with semaphore.hold_permit(9):  # The thread that has just released must not overtake them.
        assert served_priorities == [1, 2, 3, 4]


def test_all_permits_are_used_at_once():
    semaphore, barrier = PrioritySemaphore(2), threading.Barrier(3, timeout=30)
    with semaphore.hold_permit(0), semaphore.hold_permit(0):
        for priority in (1, 2):
            start_waiter(semaphore, priority, lambda _: barrier.wait())
        wait_until(lambda: semaphore.waiter_count == 2)
    barrier.wait()
    assert not barrier.broken


def test_waiter_that_times_out_neither_takes_nor_adds_a_permit():
    semaphore = PrioritySemaphore(1)
    with semaphore.hold_permit(0):
        for _ in range(2):
            with semaphore.hold_permit(1, timeout_s=0.01) as is_acquired:
                assert not is_acquired
    with semaphore.hold_permit(2, timeout_s=0) as is_acquired:
        assert is_acquired
