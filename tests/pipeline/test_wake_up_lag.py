"""A lagging substream has not yet covered the latest packets when another signal wakes the camera."""

from tests.pipeline.test_decode_gate import Simulation


def test_keyframe_wake_up_includes_a_visit_that_the_substream_has_not_shown_yet():
    visits = (20.2, 20.7), (21.9, 24)
    simulation = Simulation(visits, gop_duration_s=1, substream_lag_s=1.9).run(30)
    assert simulation.count_analyzed_frames(*visits[0]) > 0
