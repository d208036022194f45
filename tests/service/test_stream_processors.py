"""Sleeping, waking and failover, with real decoders and networks on a simulated clock."""

from contextlib import ExitStack
from unittest.mock import patch

import cv2
import numpy as np
import pytest

from facestream.media.demo_data import FRAME_RATE, FRAME_SIZE_WH
from facestream.media.video_decoder import VideoDecoder
from facestream.pipeline.load_shedding import CatchUp
from facestream.service.capture.substream import (
    DIFFERENT_SCENE_PROBLEM,
    MISSED_FACE_PROBLEM,
    NARROW_VIEW_PROBLEM,
)
from facestream.settings.cameras import Camera
from tests.support.cameras import encode_clip
from tests.support.idle_scenes import FACE_CENTER_XY, generate_room_frames, shrink_frames
from tests.support.replay import CameraReplay

DURATION_S = 14
# Half a second, between two keyframes.
SHORT_VISIT_S = (8.25, 8.75)
CONSTANT_BIT_RATE_OPTIONS = {"x264-params": "bitrate=800:vbv-maxrate=800:vbv-bufsize=800:nal-hrd=cbr"}


@pytest.fixture
def start_replay(profile, tmp_path):
    """A function that returns a `CameraReplay` of the given frames."""
    with ExitStack() as stack:

        def start(frames, substream_frames=None, codec="libx264", options=None, **settings):
            source = encode_clip(tmp_path / "main.ts", frames, codec, options)
            if substream_frames:
                settings["substream"] = str(encode_clip(tmp_path / "substream.ts", substream_frames))
            return stack.enter_context(CameraReplay(Camera(source=str(source), **settings), profile))

        yield start


def list_face_times(replay):
    return [report.arrival_timestamp for _, report in replay.reports if report.observations]


def count_reports(replay, start_s, end_s):
    return sum(start_s <= report.arrival_timestamp < end_s for _, report in replay.reports)


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx264", {}),
        ("libx264", CONSTANT_BIT_RATE_OPTIONS),
        ("libx264", {"x264-params": "bframes=2:b-adapt=0"}),
        ("libx265", {}),
    ],
    ids=["H.264", "constant bit rate", "B-frames", "H.265"],
)
def test_short_visit_wakes_a_camera_without_a_substream(start_replay, codec, options):
    replay = start_replay(generate_room_frames(DURATION_S, SHORT_VISIT_S), None, codec, options)
    replay.process_packets(replay.read_packets())
    assert count_reports(replay, 2, 7) == 0
    assert list_face_times(replay)
    assert list_face_times(replay) == pytest.approx([8.5] * len(list_face_times(replay)), abs=0.4)
    assert replay.main.gate.is_asleep
    assert replay.reporter.counts["shed_frames"] == 0


def test_every_frame_is_analyzed_as_before_if_sleep_is_disabled(start_replay):
    replay = start_replay(generate_room_frames(6), sleep_when_idle=False)
    replay.process_packets(replay.read_packets())
    assert count_reports(replay, 2, 6) == pytest.approx(24, abs=1)


def test_stream_with_intra_refresh_stays_awake(start_replay):
    replay = start_replay(generate_room_frames(6), options={"intra-refresh": "1"})
    replay.process_packets(replay.read_packets())
    assert count_reports(replay, 2, 6) == pytest.approx(24, abs=1)


@pytest.mark.parametrize("lag_s", [-0.5, 1.5])
def test_face_too_small_for_the_substream_wakes_the_camera_with_its_true_time(start_replay, lag_s):
    frames = generate_room_frames(DURATION_S, SHORT_VISIT_S, scale=1)
    replay = start_replay(frames, shrink_frames(frames), options=CONSTANT_BIT_RATE_OPTIONS)
    replay.process_packets(replay.read_packets(lag_s))
    send_time, report = next(item for item in replay.reports if item[1].observations)
    x, _, width, _ = report.observations[0].box
    assert (x + width / 2, report.size_wh) == (pytest.approx(FACE_CENTER_XY[0], abs=5), FRAME_SIZE_WH)
    assert SHORT_VISIT_S[0] <= report.arrival_timestamp < SHORT_VISIT_S[1]
    assert send_time >= SHORT_VISIT_S[0] + lag_s
    assert count_reports(replay, 2, 4) == 0
    assert replay.substream.problem == ""


@pytest.mark.parametrize(
    ("codec", "options"),
    [("libx264", {}), ("libx264", {"x264-params": "bframes=2:b-adapt=0"}), ("libx265", {})],
    ids=["H.264", "B-frames", "H.265"],
)
def test_camera_that_sleeps_within_a_gop_resumes_its_decoder_for_the_next_visit(start_replay, codec, options):
    frames = [*generate_room_frames(9, (6.25, 7)), *generate_room_frames(5, (1.5, 2))]
    replay = start_replay(frames, shrink_frames(frames), codec, options | {"g": str(4 * FRAME_RATE)})
    packets = replay.read_packets()
    replay.process_packets(item for item in packets if item.arrival_time < 10)
    assert replay.main.gate.has_partial_gop
    replay.process_packets(item for item in packets if item.arrival_time >= 10)
    assert sum(10.3 < time_s < 11.2 for time_s in list_face_times(replay)) >= 2
    frame_indices = [report.frame_index for _, report in replay.reports if report.observations]
    assert frame_indices == sorted(set(frame_indices))
    assert replay.reporter.counts["corrupt_packets"] == 0


def test_substream_is_not_decoded_while_faces_are_tracked_but_can_still_replace_the_main_stream(start_replay):
    frames = generate_room_frames(DURATION_S, (4.5, DURATION_S))
    replay = start_replay(frames, shrink_frames(frames))
    packets = replay.read_packets()
    replay.process_packets(item for item in packets if item.arrival_time < 6)
    with patch.object(
        VideoDecoder, "decode_packet", autospec=True, side_effect=VideoDecoder.decode_packet
    ) as decode_packet:
        replay.process_packets(item for item in packets if 6 <= item.arrival_time < 10.5)
    assert decode_packet.call_count == sum(
        6 <= item.arrival_time < 10.5 for item in packets if not item.is_substream
    )
    replay.main.close_stream()
    replay.process_packets(item for item in packets if item.is_substream and item.arrival_time >= 10.5)
    assert any(10.5 <= time_s < 10.9 for time_s in list_face_times(replay))
    assert (replay.substream.problem, replay.reporter.counts["corrupt_packets"]) == ("", 0)


def test_substream_with_b_frames_reports_no_frame_from_before_its_discarded_packets(profile, tmp_path):
    frames = generate_room_frames(11, (4.5, 11))
    options = {"x264-params": "bframes=2:b-adapt=0"}
    camera = Camera(
        source=str(encode_clip(tmp_path / "main.ts", frames)),
        substream=str(encode_clip(tmp_path / "substream.ts", shrink_frames(frames), options=options)),
    )
    with CameraReplay(camera, profile) as replay:
        packets = replay.read_packets()
        replay.process_packets(item for item in packets if item.arrival_time < 10.05)
        replay.main.close_stream()
        replay.reports.clear()
        replay.process_packets(item for item in packets if item.is_substream and item.arrival_time >= 10.05)
    assert min(report.arrival_timestamp for _, report in replay.reports) > 9.5


def test_person_who_stands_still_keeps_one_track(start_replay):
    frames = generate_room_frames(DURATION_S, (4.5, DURATION_S))
    replay = start_replay(frames, shrink_frames(frames))
    replay.process_packets(replay.read_packets())
    assert len({item.track_id for _, report in replay.reports for item in report.observations}) == 1
    assert max(list_face_times(replay)) > DURATION_S - 0.3


@pytest.mark.parametrize(
    ("columns", "seed", "settings", "expected_problem"),
    [
        (slice(None), 1, {}, DIFFERENT_SCENE_PROBLEM),
        (slice(80, 560), 0, {}, NARROW_VIEW_PROBLEM),
        (slice(80, 560), 0, {"watch": [(0.2, 0, 0.8, 1)]}, ""),
    ],
    ids=["other scene", "cropped", "cropped outside the watched area"],
)
def test_substream_is_used_only_if_it_shows_the_watched_area(
    start_replay, columns, seed, settings, expected_problem
):
    substream_frames = shrink_frames(generate_room_frames(DURATION_S, seed=seed), columns)
    replay = start_replay(generate_room_frames(DURATION_S), substream_frames, **settings)
    replay.process_packets(replay.read_packets())
    assert (replay.substream.problem, replay.main.gate.is_substream_used) == (
        expected_problem,
        not expected_problem,
    )


def test_frozen_substream_loses_no_walker_and_is_reported(start_replay):
    frames = generate_room_frames(DURATION_S, (6.25, 8))
    replay = start_replay(
        frames, shrink_frames(generate_room_frames(DURATION_S)), options=CONSTANT_BIT_RATE_OPTIONS
    )
    replay.process_packets(replay.read_packets())
    assert min(list_face_times(replay)) < 6.6
    assert replay.substream.problem == MISSED_FACE_PROBLEM


def test_substream_replaces_a_stalled_main_stream_with_boxes_in_its_pixels(start_replay):
    frames = generate_room_frames(DURATION_S, (8, 10))
    replay = start_replay(frames, shrink_frames(frames))
    replay.process_packets(
        item for item in replay.read_packets() if item.is_substream or not 5 <= item.arrival_time < 9
    )
    reports = [report for _, report in replay.reports if report.observations]
    assert reports[0].arrival_timestamp < 8.5 < 9.5 < reports[-1].arrival_timestamp
    for report in reports:
        x, _, width, _ = report.observations[0].box
        assert (x + width / 2, report.size_wh) == (pytest.approx(FACE_CENTER_XY[0], abs=10), FRAME_SIZE_WH)


@pytest.mark.parametrize("has_substream", [False, True])
def test_sleeping_camera_sends_previews_and_counts_its_frames(start_replay, has_substream):
    frames = generate_room_frames(6)
    replay = start_replay(frames, has_substream and shrink_frames(frames))
    replay.reporter.is_preview_enabled = True
    replay.process_packets(replay.read_packets())
    reports = [report for _, report in replay.reports if report.arrival_timestamp >= 2]
    assert len(reports) >= 8
    assert all(report.is_preview_only and report.size_wh == FRAME_SIZE_WH for report in reports)
    height, width = cv2.imdecode(
        np.frombuffer(reports[-1].preview_jpeg, np.uint8), cv2.IMREAD_GRAYSCALE
    ).shape
    assert width / height == pytest.approx(16 / 9, abs=0.02)
    assert replay.reporter.counts["frames"] == len(frames)
    assert replay.reporter.last_frame_time == pytest.approx(6 - 1 / FRAME_RATE)


def test_stream_that_ends_during_a_visit_is_analyzed_to_its_last_packet(start_replay):
    replay = start_replay(generate_room_frames(6, (5.7, 6)), options=CONSTANT_BIT_RATE_OPTIONS)
    replay.process_packets(replay.read_packets())
    assert not list_face_times(replay)
    replay.main.close_stream()
    assert list_face_times(replay)


def test_late_camera_sheds_its_substream_and_still_catches_up_on_a_walker(start_replay):
    frames = generate_room_frames(DURATION_S, (8.25, 10))
    replay = start_replay(frames, shrink_frames(frames), options=CONSTANT_BIT_RATE_OPTIONS)
    for item in replay.read_packets():
        replay.scheduler.advance_to(item.arrival_time + 3 * (item.arrival_time > 5))
        replay.process_packets([item])
        if item.arrival_time == 8:
            assert not replay.main.gate.is_substream_used
    assert replay.reporter.counts["shed_frames"] > 3 * FRAME_RATE
    assert min(list_face_times(replay)) < 8.5 < 9.7 < max(list_face_times(replay))


@pytest.mark.parametrize(("max_delay_s", "is_shed"), [(15, True), (40, False)])
def test_sleeping_camera_yields_only_to_a_catch_up_that_is_about_to_be_abandoned(
    start_replay, max_delay_s, is_shed
):
    frames = generate_room_frames(DURATION_S, (8.25, 10))
    replay = start_replay(frames, shrink_frames(frames), options=CONSTANT_BIT_RATE_OPTIONS)
    packets = replay.read_packets()
    replay.process_packets(item for item in packets if item.arrival_time < 5)
    with replay.scheduler.hold_awake_permit(CatchUp(0, max_delay_s)):
        replay.process_packets(item for item in packets if item.arrival_time >= 5)
    assert (replay.reporter.counts["shed_frames"] > 0) == is_shed
    assert min(list_face_times(replay)) < 8.5 < 9.7 < max(list_face_times(replay))
    assert replay.substream.problem == ""


def test_stream_is_online_although_overload_sheds_every_packet(start_replay):
    replay = start_replay(generate_room_frames(2))
    replay.scheduler.advance_to(60)
    replay.process_packets(replay.read_packets())
    assert (replay.reporter.counts["shed_frames"], replay.reports) == (2 * FRAME_RATE, [])
    assert replay.online_processors == [replay.main]


def test_looping_file_does_not_wake_a_camera_that_sleeps_within_a_gop(start_replay):
    frames = generate_room_frames(4)
    replay = start_replay(frames, shrink_frames(frames), options={"g": str(len(frames))})
    packets = replay.read_packets()
    for start_s in range(0, 24, 4):
        replay.process_packets(item._replace(arrival_time=start_s + item.arrival_time) for item in packets)
        if start_s == 8:
            replay.main.catch_up(replay.main.gate.wake_up())
        for processor, reader in zip((replay.main, replay.substream), replay.readers, strict=True):
            processor.close_stream(is_looping=True)
            processor.open_stream(reader, lambda: None)
    assert count_reports(replay, 12, 13) > 0
    assert count_reports(replay, 13, 24) == 0
