from facestream.core.backoff import ExponentialBackoff


def test_delay_doubles_up_to_maximum():
    backoff = ExponentialBackoff(initial_delay_s=0.5, max_delay_s=3)
    assert [backoff.compute_next_delay() for _ in range(5)] == [0.5, 1, 2, 3, 3]


def test_reset_restores_initial_delay():
    backoff = ExponentialBackoff(initial_delay_s=0.5, max_delay_s=3)
    for _ in range(3):
        backoff.compute_next_delay()
    backoff.reset()
    assert [backoff.compute_next_delay() for _ in range(2)] == [0.5, 1]
