from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from facestream.media.stream_clock import StreamClock

FRAME_RATE = 10


def compute_timestamps(arrival_times):
    clock, time_base = StreamClock(FRAME_RATE, has_source_timestamps=True), Fraction(1, FRAME_RATE)
    return [
        clock.timestamp_packet(
            SimpleNamespace(dts=index, time_base=time_base, size=1, is_keyframe=False), arrival_time
        ).timestamp
        for index, arrival_time in enumerate(arrival_times)
    ]


def test_packets_that_arrive_in_a_burst_keep_their_spacing():
    send_times = np.arange(60) / FRAME_RATE
    arrival_times = np.where((send_times > 1) & (send_times < 4), 4, send_times)
    assert compute_timestamps(arrival_times) == pytest.approx(send_times, abs=0.04)


@pytest.mark.parametrize(("clock_ratio", "max_error_s"), [(0.999, 0), (1.001, 0), (2, 5)])
def test_timestamps_follow_arrivals_if_the_stream_clock_is_wrong(clock_ratio, max_error_s):
    arrival_times = np.arange(3000) / FRAME_RATE * clock_ratio
    assert compute_timestamps(arrival_times) == pytest.approx(arrival_times, abs=max_error_s + 1e-6)
