"""The direction in which a visit crossed its camera's line.

Each observation carries its track's running count of signed crossings, so crossings in opposite directions
cancel, and any two observations of a track give the net count between them without a stored path.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from facestream.core.geometry import BoundingBox
from facestream.core.regions import Point, Segment, compute_cross_product
from facestream.events import Direction, PixelBox
from facestream.settings.regions import LineAnchor


@dataclass(frozen=True)
class LineCrossingParameters:
    min_face_distance_face_sizes: float = 0.2
    """A visit must start and end at least this far from the line. A box's center jitters by less."""
    min_feet_distance_face_sizes: float = 0.5
    """The same for the anchor `feet`, which multiplies the jitter of the box's height."""
    feet_offset_face_heights: float = 7.0
    """From the center of an adult's face to the floor: 7.5 box heights, seen from about 20 degrees above."""
    face_aspect_ratio: float = 1.3
    """The height of a whole face's box over its width."""
    edge_tolerance: float = 0.01
    """An endpoint within this fraction of the frame from its edge is on the edge."""
    edge_extension_lengths: float = 100.0
    """The extension of the segment at such an endpoint, because the feet may be outside the frame."""


DEFAULT_LINE_CROSSING_PARAMETERS = LineCrossingParameters()


class CrossingLine(NamedTuple):
    """A camera's `DirectionLine`, as capture sends it to the hub."""

    segment: Segment
    """As in `DirectionLine.oriented_segment`."""
    anchor: LineAnchor


class LinePosition(NamedTuple):
    """Where a person is relative to `line`."""

    line: CrossingLine
    point: Point
    """The position of the line's anchor, in fractions of the frame."""
    distance_face_sizes: float
    """From the infinite line. It is positive on the inner side."""
    crossing_count: int = 0
    """The track's inward crossings of the segment so far, minus its outward crossings."""


def compute_line_position(
    line: CrossingLine, box: PixelBox, size_wh: tuple[int, int], previous: LinePosition | None
) -> LinePosition:
    """Return the position of `box` in a frame of `size_wh`. `previous` is its track's previous position."""
    face_box, (width, height) = BoundingBox(*box), size_wh
    x_px, y_px = face_box.center
    if line.anchor == "feet":
        y_px = _estimate_feet_y(face_box, previous.point[1] * height if previous else None)
    start_px, end_px = ((x * width, y * height) for x, y in line.segment)
    distance_px = compute_cross_product(start_px, end_px, (x_px, y_px)) / math.dist(start_px, end_px)
    position = LinePosition(line, (x_px / width, y_px / height), distance_px / max(face_box.size, 1))
    return position._replace(crossing_count=_extend_crossing_count(previous, position))


def compute_count_offset(last: LinePosition | None, first: LinePosition | None) -> int:
    """Return what to add to the counts of a track that starts at `first`, for it to continue from `last`.

    The face is assumed to have moved in a straight line while it was not tracked.
    """
    return _extend_crossing_count(last, first) - first.crossing_count if first else 0


def determine_direction(
    first: LinePosition | None, last: LinePosition | None, count_offset: int
) -> Direction | None:
    """Return the direction of a path that starts on one side and, through the segment, ends on the other."""
    if not first or not last or first.line != last.line:
        return None
    net_count = last.crossing_count + count_offset - first.crossing_count
    sign = (net_count > 0) - (net_count < 0)
    distance = min(-sign * first.distance_face_sizes, sign * last.distance_face_sizes)
    parameters, is_face = DEFAULT_LINE_CROSSING_PARAMETERS, last.line.anchor == "face"
    min_distance = (
        parameters.min_face_distance_face_sizes if is_face else parameters.min_feet_distance_face_sizes
    )
    if distance < min_distance:
        return None
    return "in" if sign > 0 else "out"


def _estimate_feet_y(box: BoundingBox, previous_y_px: float | None) -> float:
    """A box that the frame's top edge clips is too short, which would place the feet farther away."""
    parameters, height_px = DEFAULT_LINE_CROSSING_PARAMETERS, box.height
    is_clipped = box.y <= 0
    if is_clipped and previous_y_px is None:
        height_px = max(height_px, parameters.face_aspect_ratio * box.width)
    y_px = box.y + box.height + (parameters.feet_offset_face_heights - 0.5) * height_px
    return max(y_px, previous_y_px) if is_clipped and previous_y_px is not None else y_px


def _extend_crossing_count(previous: LinePosition | None, position: LinePosition) -> int:
    """Return the count of `previous` after a straight step to `position`."""
    if not previous:
        return 0
    start, end = position.line.segment
    start_side, end_side = (
        compute_cross_product(previous.point, position.point, endpoint)
        for endpoint in (_extend_beyond_frame(start, end), _extend_beyond_frame(end, start))
    )
    if start_side * end_side > 0:  # The step passes beside the segment.
        return previous.crossing_count
    return previous.crossing_count + (position.distance_face_sizes > 0) - (previous.distance_face_sizes > 0)


def _extend_beyond_frame(endpoint: Point, opposite_endpoint: Point) -> Point:
    """Return `endpoint`, moved outward along the line if the line leaves the frame there."""
    parameters, (x, y) = DEFAULT_LINE_CROSSING_PARAMETERS, endpoint
    step_x, step_y = x - opposite_endpoint[0], y - opposite_endpoint[1]
    tolerance = parameters.edge_tolerance
    is_leaving_frame = any(
        (coordinate <= tolerance and step < -tolerance) or (coordinate >= 1 - tolerance and step > tolerance)
        for coordinate, step in ((x, step_x), (y, step_y))
    )
    scale = parameters.edge_extension_lengths if is_leaving_frame else 0
    return x + scale * step_x, y + scale * step_y
