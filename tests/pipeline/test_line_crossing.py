"""The `direction` of `left` events, for synthetic paths in a frame of 640 by 360 pixels."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import UNSET

from facestream.events import Left, decode, encode
from facestream.pipeline.line_crossing import CrossingLine
from facestream.pipeline.messages import FrameReport
from facestream.service.hub.validation import is_valid_report
from facestream.service.transport.protocol import decode_peer_message, encode_message
from facestream.settings.regions import DirectionLine
from tests.pipeline.harness import PipelineHarness, get_label, observe_face


def create_line(start=(0.25, 0.5), end=(0.75, 0.5), inward="down", anchor="face"):
    """By default, the segment is at y = 180, from x = 160 to 480."""
    line = DirectionLine(start=start, end=end, inward=inward, anchor=anchor)
    return CrossingLine(line.oriented_segment, line.anchor)


def send_path(harness, centers, subject="ada", track_id=1, **options):
    """Each of `centers` is (x, y) or (x, y, size), or a y at x = 320."""
    for center in centers:
        x, y, size = (*center, 40)[:3] if isinstance(center, tuple) else (320, center, 40)
        box = (x - size // 2, y - size // 2, size, size)
        harness.send_frames(observe_face(track_id, subject, box, **options))


def list_directions(harness):
    harness.end_and_summarize_visits()
    left_events = [event for event in harness.events if isinstance(event, Left)]
    return [(get_label(event), event.direction or None) for event in left_events]


@pytest.fixture
def harness():
    return PipelineHarness(line=create_line())


@pytest.mark.parametrize(
    ("centers", "expected_direction"),
    [
        pytest.param([100, 150, 200, 250], "in", id="crossing"),
        pytest.param([100, 180, 180, 250], "in", id="sample exactly on the line"),
        pytest.param([100, 178, 183, 177, 182, 179, 250], "in", id="jitter during a crossing"),
        pytest.param([100, 250, 100, 250], "in", id="three crossings"),
        pytest.param([177, 183, 176, 184], None, id="only jitter"),
        pytest.param([100, 150, 178, 184], None, id="stop on the line"),
        pytest.param([100, 200, 300, 200, 100], None, id="turning back"),
        pytest.param([100, 120, 160], None, id="approach"),
        pytest.param([(100, 100), (100, 170), (100, 250), (320, 250)], None, id="beside the start"),
        pytest.param([100, (500, 170), (500, 190), 250], None, id="around the end"),
        pytest.param([100, 250, (550, 250), (550, 100)], None, id="back around the end"),
        pytest.param([(100, 100), (540, 260)], "in", id="one diagonal step"),
    ],
)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_direction_of_path(harness, centers, expected_direction, is_reversed):
    send_path(harness, centers[::-1] if is_reversed else centers)
    assert list_directions(harness) == [("Ada", expected_direction and ("out" if is_reversed else "in"))]


@pytest.mark.parametrize(
    ("paths", "expected_direction"),
    [
        pytest.param([[100, 140], [220, 260]], "in", id="crossing while hidden"),
        pytest.param([[100, 250], [260, 270]], "in", id="crossing on the first track"),
        pytest.param([[250, 260], [240, 100]], "out", id="crossing on the second track"),
        pytest.param([[100, 250], [240, 100]], None, id="turning back"),
        pytest.param([[100, 210], [150, 100], [110, 250]], "in", id="three tracks"),
        pytest.param([[(100, 100), (100, 140)], [(100, 220), 260]], None, id="beside while hidden"),
    ],
)
def test_reidentified_visit_has_the_direction_of_its_whole_path(harness, paths, expected_direction):
    for track_id, centers in enumerate(paths):
        send_path(harness, centers, track_id=track_id)
        harness.send_frames(frame_count=3)
    assert list_directions(harness) == [("Ada", expected_direction)]


@pytest.mark.parametrize(
    ("subject", "paths", "expected_directions"),
    [
        pytest.param("ada", [[60, 100], [250, 300]], [None, "in"], id="crossing between the visits"),
        pytest.param("ada", [[60, 182], [300, 310]], [None, "in"], id="first visit ends on the line"),
        pytest.param("ada", [[60, 200], [320, 330]], ["in", None], id="crossing is reported once"),
        pytest.param("ada", [[60, 250], [100, 60]], ["in", "out"], id="return between the visits"),
        pytest.param("impostor", [[60, 100], [250, 300]], [None, None], id="unnamed visits are not linked"),
    ],
)
def test_path_continues_in_the_next_visit_of_the_same_person(harness, subject, paths, expected_directions):
    for track_id, centers in enumerate(paths):
        send_path(harness, centers, subject, track_id)
        harness.send_frames(frame_count=3)
    assert [direction for _, direction in list_directions(harness)] == expected_directions


def test_outlier_sample_at_the_line_does_not_lose_the_crossing(harness):
    send_path(harness, [100, 150])
    send_path(harness, [200], "impostor")
    send_path(harness, [220, 250])
    assert list_directions(harness) == [("Ada", "in")]


def test_track_that_switches_to_a_face_beyond_the_line_is_not_a_crossing(harness):
    send_path(harness, [140, 150, 160])
    send_path(harness, [200, 210], "ben", has_sample=False)
    send_path(harness, [220, 230, 240], "ben")
    assert list_directions(harness) == [("Ada", None), ("Ben", None)]


def test_each_visit_of_a_split_track_has_its_own_direction(harness):
    send_path(harness, [100, 200, 250])
    send_path(harness, [240, 200, 100], "ben")
    assert list_directions(harness) == [("Ada", "in"), ("Ben", "out")]


@pytest.mark.parametrize("new_line", [create_line(inward="up"), create_line((0.25, 0.2), (0.75, 0.2)), None])
def test_line_that_changes_during_a_visit_gives_no_direction(harness, new_line):
    send_path(harness, [100, 110])
    harness.line = new_line
    send_path(harness, [110, 100], track_id=2)
    assert list_directions(harness) == [("Ada", None)]


@pytest.mark.parametrize(("anchor", "expected_direction"), [("face", None), ("feet", "in")])
def test_feet_cross_while_a_face_at_camera_height_only_grows(anchor, expected_direction):
    harness = PipelineHarness(line=create_line((0.25, 0.9), (0.75, 0.9), anchor=anchor))
    send_path(harness, [(320, 100, size) for size in (20, 26, 34, 44)])
    assert list_directions(harness) == [("Ada", expected_direction)]


@pytest.mark.parametrize("tops", [[20, 5, -10, -20], [-20, -10, 5, 20]], ids=["leaving", "appearing"])
def test_face_that_the_top_edge_clips_does_not_move_the_feet(tops):
    harness = PipelineHarness(line=create_line((0.25, 0.9), (0.75, 0.9), anchor="feet"))
    for top in tops:
        harness.send_frames(observe_face(1, "ada", (300, max(top, 0), 40, 52 + min(top, 0))))
    assert list_directions(harness) == [("Ada", None)]


def test_crossing_is_kept_if_the_face_then_leaves_through_the_top_edge():
    harness = PipelineHarness(line=create_line((0.25, 0.9), (0.75, 0.9), anchor="feet"))
    for box in [(300, 60, 20, 26), (300, 30, 30, 39), (300, 5, 40, 52), (300, 0, 36, 36)]:
        harness.send_frames(observe_face(1, "ada", box))
    assert list_directions(harness) == [("Ada", "in")]


@pytest.mark.parametrize(("end_y", "expected_direction"), [(0.9, None), (1, "in")])
def test_line_continues_beyond_the_edge_of_the_frame(end_y, expected_direction):
    harness = PipelineHarness(line=create_line((0.5, 0.5), (0.5, end_y), "right", "feet"))
    send_path(harness, [(x, 150) for x in (200, 300, 400)])
    assert list_directions(harness) == [("Ada", expected_direction)]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(20, 620), st.integers(20, 340), st.booleans()), min_size=2, max_size=9))
def test_direction_agrees_with_intersections_of_the_path_however_it_is_split_into_tracks(steps):
    harness, track_id, net_count = PipelineHarness(line=create_line((0.2501, 0.501), (0.7501, 0.501))), 0, 0
    for (x1, y1, _), (x2, y2, starts_track) in zip([steps[0], *steps], steps, strict=False):
        if starts_track:
            track_id += 1
            send_path(harness, [(x1, y1)], track_id=track_id)
        send_path(harness, [(x2, y2)], track_id=track_id)
        if (y1 > 180.36) != (y2 > 180.36):
            crossing_x = x1 + (180.36 - y1) * (x2 - x1) / (y2 - y1)
            net_count += (1 if y2 > y1 else -1) * (160.064 <= crossing_x <= 480.064)
    first_y, last_y = steps[0][1], steps[-1][1]
    is_in = net_count > 0 and first_y <= 172 and last_y >= 189
    is_out = net_count < 0 and last_y <= 172 and first_y >= 189
    assert list_directions(harness) == [("Ada", "in" if is_in else "out" if is_out else None)]


def test_direction_is_encoded_only_if_it_is_set():
    for line, expected_direction in [(create_line(), "in"), (None, UNSET)]:
        harness = PipelineHarness(line=line)
        send_path(harness, [100, 250])
        harness.end_and_summarize_visits()
        assert decode(encode(harness.events[-1])).direction == expected_direction
        assert [b"direction" in encode(event) for event in harness.events] == [False, False, bool(line)]


@pytest.mark.parametrize(
    ("segment", "size_wh", "is_valid"),
    [
        (((0, 0.5), (1, 0.5)), (640, 360), True),
        (((0, 0.5), (1, 0.5)), (0, 360), False),
        (((0.5, 0.5), (0.5, 0.5)), (640, 360), False),
        (((0, math.nan), (1, 0.5)), (640, 360), False),
    ],
)
def test_hub_rejects_a_report_whose_line_cannot_be_evaluated(segment, size_wh, is_valid):
    report = FrameReport("door", 0, 0, size_wh, (), line=CrossingLine(segment, "feet"))
    assert is_valid_report(decode_peer_message(encode_message(report))) == is_valid
