"""`DecodeGate` on simulated packets."""

import math
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.media.stream_clock import TimedPacket
from facestream.pipeline.decode_gate import DEFAULT_GATE_PARAMETERS, DecodeGate

KEYFRAME_BYTES = 100_000
QUIET_BYTES, NOISY_BYTES = 50, 15_000
# The frames of every simulated stream are at multiples of this step.
STEPS_PER_S = 30


@dataclass
class Simulation:
    """`visits` are (start, end) times. The substream shows nothing new after `substream_freeze_s`."""

    visits: tuple = ()
    gop_duration_s: int = 2
    frame_rate: int = 30
    idle_bytes: int = NOISY_BYTES
    visit_bytes: int = NOISY_BYTES
    substream_lag_s: float | None = None
    substream_end_s: float = math.inf
    substream_freeze_s: float = math.inf
    is_overloaded: bool = False
    substream_shed_s: tuple = (0, 0)
    substream_frame_rate: int = 5

    def run(self, duration_s):
        self.gate, self.analyzed_times, self.scanned_times = DecodeGate(analysis_fps=6), [], []
        self.gate.size_signal.face_area_fraction = 0.001
        self._was_occupied, substream_step_count = False, STEPS_PER_S // self.substream_frame_rate
        for step in range(duration_s * STEPS_PER_S):
            timestamp = step / STEPS_PER_S
            if step % (STEPS_PER_S // self.frame_rate) == 0:
                self._process_packet(timestamp, is_keyframe=step % (self.gop_duration_s * STEPS_PER_S) == 0)
            if self.substream_shed_s[0] <= timestamp < self.substream_shed_s[1]:
                self.gate.record_shed_substream(timestamp)
            elif (
                self.substream_lag_s is not None
                and step % substream_step_count == 0
                and timestamp < self.substream_end_s
            ):
                has_changed = timestamp < self.substream_freeze_s and self._is_occupied(
                    timestamp - self.substream_lag_s
                )
                self._analyze_packets(self.gate.record_substream_check(timestamp, has_changed=has_changed))
        return self

    def count_analyzed_frames(self, start_s, end_s):
        return sum(start_s <= timestamp < end_s for timestamp in self.analyzed_times)

    def _is_occupied(self, timestamp):
        return any(start_s <= timestamp < end_s for start_s, end_s in self.visits)

    def _process_packet(self, timestamp, is_keyframe):
        gate, size_bytes = self.gate, self.visit_bytes if self._is_occupied(timestamp) else self.idle_bytes
        packet = TimedPacket(
            None, timestamp, timestamp, KEYFRAME_BYTES if is_keyframe else size_bytes, is_keyframe
        )
        gate.add_packet(packet)
        if not gate.is_asleep:
            if gate.is_sleep_due(packet) and not (is_keyframe and self._is_occupied(timestamp)):
                gate.enter_sleep(packet)
            else:
                self._analyze_packets([packet])
        elif gate.is_wake_due:
            self._analyze_packets(gate.wake_up())
        elif scan := gate.select_scan(is_overloaded=self.is_overloaded):
            first = scan.packets[0]
            assert first.is_keyframe or first.timestamp - self.scanned_times[-1] < 1.5 / self.frame_rate
            self.scanned_times += [item.timestamp for item in scan.packets]
            if any(self._is_occupied(item.timestamp) for item in gate.select_checked_packets(scan.packets)):
                self._analyze_packets(gate.wake_up())
            else:
                gate.finish_scan(packet)
        if gate.is_asleep and is_keyframe and timestamp not in self.scanned_times[-1:]:
            self.scanned_times.append(timestamp)

    def _analyze_packets(self, packets):
        for packet in packets:
            is_occupied = self._is_occupied(packet.timestamp)
            self.analyzed_times.append(packet.timestamp)
            self.gate.record_analysis(
                packet.timestamp, has_changed=is_occupied != self._was_occupied, has_faces=is_occupied
            )
            self._was_occupied = is_occupied


@given(
    start_s=st.floats(25, 36),
    duration_s=st.sampled_from([0.5, 1.5, 12]),
    gop_duration_s=st.sampled_from([1, 2, 3, 10]),
    frame_rate=st.sampled_from([10, 15, 30]),
    sizes=st.sampled_from([(NOISY_BYTES, NOISY_BYTES), (QUIET_BYTES, 500)]),
    substream_lag_s=st.sampled_from([None, -0.5, 0, 1.5]),
)
def test_every_frame_of_a_visit_is_analyzed_once_and_in_order(
    start_s, duration_s, gop_duration_s, frame_rate, sizes, substream_lag_s
):
    visit = start_s, start_s + duration_s
    simulation = Simulation((visit,), gop_duration_s, frame_rate, *sizes, substream_lag_s).run(52)
    assert simulation.count_analyzed_frames(*visit) == pytest.approx(duration_s * frame_rate, abs=1)
    assert simulation.analyzed_times == sorted(set(simulation.analyzed_times))
    assert len(simulation.analyzed_times) < 52 * frame_rate


@given(start_s=st.floats(20, 24))
def test_scans_take_over_without_a_gap_when_the_substream_ends(start_s):
    visit = start_s, start_s + 0.5
    simulation = Simulation((visit,), substream_lag_s=0, substream_end_s=21.7).run(30)
    assert simulation.count_analyzed_frames(*visit) == pytest.approx(15, abs=1)


@pytest.mark.parametrize(
    ("options", "expected_fraction"),
    [
        ({"substream_lag_s": 0}, 1 / 60),
        ({"idle_bytes": QUIET_BYTES}, 1 / 60),
        ({}, 49 / 60),
        ({"gop_duration_s": 1}, 19 / 30),
        ({"is_overloaded": True}, 1 / 60),
    ],
    ids=["substream", "small packets", "constant bit rate", "short GOP", "overload"],
)
def test_idle_camera_decodes_only_what_its_evidence_requires(options, expected_fraction):
    simulation = Simulation(**options).run(30)
    assert simulation.count_analyzed_frames(10, 30) == 0
    assert sum(timestamp >= 10 for timestamp in simulation.scanned_times) == round(600 * expected_fraction)


@pytest.mark.parametrize(
    "options",
    [
        {"substream_lag_s": 0, "substream_freeze_s": 0},
        {"idle_bytes": QUIET_BYTES, "visit_bytes": QUIET_BYTES},
    ],
    ids=["frozen substream", "uninformative sizes"],
)
def test_signal_that_misses_a_visit_loses_none_of_it_and_is_no_longer_used(options):
    walker, runner = (10.5, 13), (30.5, 31)
    simulation = Simulation((walker, runner), **options).run(35)
    assert simulation.count_analyzed_frames(*walker) == 75
    assert simulation.count_analyzed_frames(*runner) == 15
    assert Simulation((runner,), **options).run(35).count_analyzed_frames(*runner) == 0


def test_overloaded_camera_catches_up_on_the_gop_before_a_changed_keyframe():
    assert Simulation(((10.5, 13),), is_overloaded=True).run(15).count_analyzed_frames(10.5, 13) == 75


@pytest.mark.parametrize(
    "options", [{"gop_duration_s": 13}, {"idle_bytes": DEFAULT_GATE_PARAMETERS.max_buffer_bytes // 10}]
)
def test_stream_that_cannot_be_held_is_decoded_in_full(options):
    assert Simulation(**options).run(40).count_analyzed_frames(0, 38) == 38 * 30


def test_shed_substream_is_neither_replaced_by_scans_nor_distrusted():
    simulation = Simulation(((11.9, 12.5),), substream_lag_s=0.5, substream_shed_s=(12, 21)).run(40)
    assert simulation.count_analyzed_frames(11.9, 12.5) == 18
    assert [timestamp for timestamp in simulation.scanned_times if timestamp > 17] == list(range(18, 40, 2))


def test_measured_lag_shortens_the_catch_up():
    visits = tuple((start_s + 1, start_s + 2) for start_s in range(10, 60, 10))
    simulation = Simulation(visits, substream_lag_s=0).run(60)
    assert simulation.count_analyzed_frames(8, 10) == 60
    assert simulation.count_analyzed_frames(48, 50) == 0


@pytest.mark.parametrize(("substream_lag_s", "sleep_time_s"), [(0, 13.5 + 1 / 30), (None, 16)])
def test_camera_with_a_substream_sleeps_sooner_after_a_visit(substream_lag_s, sleep_time_s):
    simulation = Simulation(((10.5, 13),), substream_lag_s=substream_lag_s).run(20)
    assert simulation.analyzed_times[-1] == pytest.approx(sleep_time_s - 1 / 30)


@given(
    pause_s=st.floats(0.3, 6),
    gop_duration_s=st.sampled_from([2, 5, 10]),
    substream_lag_s=st.sampled_from([-0.5, 0, 1.5]),
    substream_end_s=st.sampled_from([math.inf, 33, 34]),
)
def test_runner_is_analyzed_once_and_in_order_after_a_sleep_that_starts_within_a_gop(
    pause_s, gop_duration_s, substream_lag_s, substream_end_s
):
    visits = (30.2, 31), (31 + pause_s, 31.5 + pause_s)
    simulation = Simulation(
        visits, gop_duration_s, substream_lag_s=substream_lag_s, substream_end_s=substream_end_s
    ).run(45)
    assert simulation.count_analyzed_frames(*visits[1]) == pytest.approx(15, abs=1)
    assert simulation.analyzed_times == sorted(set(simulation.analyzed_times))


@pytest.mark.parametrize("substream_frame_rate", [1, 2])
def test_camera_stays_asleep_although_its_substream_is_too_slow_to_cover_the_gap(substream_frame_rate):
    simulation = Simulation(((10.5, 13),), substream_lag_s=0, substream_frame_rate=substream_frame_rate)
    assert simulation.run(60).count_analyzed_frames(20, 60) == 0


@given(
    start_s=st.floats(20, 22),
    pause_s=st.floats(0.4, 8),
    gop_duration_s=st.sampled_from([1, 2, 4]),
    lead_s=st.sampled_from([0.5, 0.9, 1.2, 2]),
)
def test_camera_does_not_sleep_before_it_shows_the_changes_of_an_earlier_substream(
    start_s, pause_s, gop_duration_s, lead_s
):
    visits = (start_s, start_s + 0.5), (start_s + 0.5 + pause_s, start_s + 1 + pause_s)
    simulation = Simulation(visits, gop_duration_s, substream_lag_s=-lead_s).run(45)
    for visit in visits:
        assert simulation.count_analyzed_frames(*visit) == pytest.approx(15, abs=1)
    assert simulation.gate.is_asleep
