import math

import pytest
import yaml

from facestream.core.errors import SetupError
from facestream.core.regions import compute_cross_product
from facestream.settings.cameras import Camera
from facestream.settings.regions import DirectionLine
from facestream.settings.validation import validate_settings

TRIANGLE = [[0, 0], [1, 0], [0, 1]]


def create_circle(point_count):
    angles = [2 * math.pi * index / point_count for index in range(point_count)]
    return [[0.5 + 0.4 * math.cos(angle), 0.5 + 0.4 * math.sin(angle)] for angle in angles]


def load_camera(text, directory):
    values = {"cameras": {"door": {"source": "door.mp4"} | yaml.safe_load(text)}}
    return validate_settings(values, "in site.yaml", directory).cameras["door"]


@pytest.mark.filterwarnings("error")
def test_rectangles_polygons_and_line_survive_json_round_trip(tmp_path):
    camera = load_camera(
        f"""
        watch: [[0, 0, 0.5, 1], [[0, 0], [1, 0], [1, 1], [0.5, 0.2], [0, 1]], {create_circle(64)}]
        ignore: [[[0, 0], [0.5, 0], [1, 0], [1, 0], [1, 1], [0, 0]]]
        line: {{start: [0.1, 0.5], end: [0.9, 0.6], inward: Down}}
        presence: line
        """,
        tmp_path,
    )
    assert camera.watch[0] == (0, 0, 0.5, 1)
    assert camera.ignore == (((0, 0), (0.5, 0), (1, 0), (1, 1)),)
    assert Camera.model_validate_json(camera.model_dump_json()) == camera


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("watch: [[[0, 0], [1, 1], [1, 0], [0, 1]]]", "watch.0: intersects itself: the edges that start at"),
        ("watch: [[[0, 0], [1, 0], [1, 1], [0.5, 0], [0, 1]]]", "intersects itself"),
        ("watch: [[[0.1, 0.1], [0.2, 0.2], [0.7, 0.7]]]", "intersects itself"),
        ("watch: [[[0, 0], [1, 0], [0.5, 0.000001]]]", "encloses almost no area"),
        ("watch: [[[0, 0], [1, 1]]]", "has fewer than 3 different points"),
        ("watch: [[[0, 0], [0, 0], [0, 0]]]", "has fewer than 3 different points"),
        ("ignore: [[[0, 0], [640, 0], [0, 1]]]", "ignore.0.1: [640, 0] is outside the frame"),
        ("ignore: [[[0, 0], [.nan, 0], [0, 1]]]", "is outside the frame"),
        ("ignore: [[[0, 0], [1, 0, 0], [0, 1]]]", "ignore.0.1: is not a point"),
        ("ignore: [[[0, 0], [1, top], [0, 1]]]", "ignore.0.1.1: top is not a valid number"),
        (f"watch: {TRIANGLE}", "watch.0: is not a region"),
        ("watch: [[0.5, 0, 0.5, 1]]", "is empty"),
        pytest.param(f"watch: [{create_circle(65)}]", "has 65 points (allowed: 3 to 64)", id="points"),
        pytest.param(f"watch: {[TRIANGLE] * 33}", "has 33 polygons (allowed: up to 32)", id="polygons"),
        ("line: {start: [0.5, 0.5], end: [0.5, 0.5], inward: up}", "line: is too short"),
        ("line: {start: [0.5, 0], end: [0.55, 1], inward: up}", "along the line; use left or right"),
        ("line: {start: [0, 0.5], end: [1, 0.5]}", "line.inward: is missing"),
        ("presence: line", "has `presence: line`, but no line"),
    ],
)
def test_invalid_value_is_rejected_with_its_cause(tmp_path, text, expected_message):
    with pytest.raises(SetupError) as error:
        load_camera(text, tmp_path)
    assert expected_message in str(error.value)


@pytest.mark.parametrize(
    ("inward", "inner_point"), [("down", (0, 1)), ("left", (0, 1)), ("up", (1, 0)), ("right", (1, 0))]
)
def test_inner_side_does_not_depend_on_endpoint_order(inward, inner_point):
    for start, end in [((0, 0), (1, 1)), ((1, 1), (0, 0))]:
        line = DirectionLine(start=start, end=end, inward=inward)
        assert compute_cross_product(*line.oriented_segment, inner_point) > 0
