import pytest

from facestream.pipeline.load_shedding import DEFAULT_LOAD_SHEDDING_PARAMETERS, LoadShedder

FRAME_RATE = 30


def list_decoded_indices(delays_s, *, is_catch_up=False, gop_size=FRAME_RATE):
    """Return the indices of the packets that are decoded."""
    shedder, decoded_indices = LoadShedder(), []
    if is_catch_up:
        shedder.start_catch_up(0, delays_s[0])
    for index, delay_s in enumerate(delays_s):
        arrival_time = index / FRAME_RATE
        is_waiting = shedder.is_waiting_for_keyframe(arrival_time, is_keyframe=index % gop_size == 0)
        if not is_waiting and not shedder.should_skip_packet(arrival_time, arrival_time + delay_s):
            decoded_indices.append(index)
    return decoded_indices


def test_transient_delay_skips_no_packet():
    assert list_decoded_indices([max(0.6 - 0.029 * index, 0) for index in range(60)]) == list(range(60))


def test_packet_above_max_delay_skips_to_the_next_keyframe():
    assert list_decoded_indices([0] * 5 + [1.5] + [0] * 26) == [0, 1, 2, 3, 4, 30, 31]


def test_skipping_ends_without_a_keyframe_if_the_stream_has_none():
    resume_index = round(DEFAULT_LOAD_SHEDDING_PARAMETERS.max_keyframe_interval_s * FRAME_RATE) + 1
    assert list_decoded_indices([1.5] + [0] * resume_index, gop_size=10_000) == [resume_index]


def test_catch_up_is_not_shed_while_its_delay_does_not_grow():
    assert list_decoded_indices([10] * 900, is_catch_up=True) == list(range(900))
    assert list_decoded_indices([10] * 900) == []


def test_catch_up_is_abandoned_under_persistent_overload():
    delays_s = [2 + index / 4 for index in range(120)]
    assert list_decoded_indices(delays_s, is_catch_up=True) == list(range(101))


@pytest.mark.parametrize(("on_time_s", "is_shed"), [(5, False), (20, True)])
def test_exemption_ends_once_the_camera_is_on_time_after_a_visit(on_time_s, is_shed):
    shedder = LoadShedder()
    shedder.start_catch_up(-2, 0)
    assert not shedder.should_skip_analysis(on_time_s, on_time_s)
    assert shedder.should_skip_analysis(21, 22) == is_shed
