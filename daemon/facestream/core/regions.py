"""Geometry of rectangular and polygonal regions, whose coordinates are fractions of a frame."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeIs

type Point = tuple[float, float]
type Segment = tuple[Point, Point]
type Rectangle = tuple[float, float, float, float]
"""left, top, right and bottom."""
type Polygon = tuple[Point, ...]
type Region = Rectangle | Polygon

FULL_REGION: Rectangle = (0.0, 0.0, 1.0, 1.0)
# A smaller cross product is rounding error: about a millionth of a pixel over the length of a frame.
_COLLINEARITY_TOLERANCE = 1e-10


def is_polygon(region: Region) -> TypeIs[Polygon]:
    return isinstance(region[0], Sequence)


def list_vertices(region: Region) -> Polygon:
    if is_polygon(region):
        return region
    left, top, right, bottom = region
    return (left, top), (right, top), (right, bottom), (left, bottom)


def list_edges(polygon: Polygon) -> list[Segment]:
    return list(itertools.pairwise((*polygon, polygon[0])))


def compute_bounds(regions: Sequence[Region]) -> Rectangle:
    """Return the smallest rectangle that contains all of `regions`."""
    xs, ys = zip(*(vertex for region in regions for vertex in list_vertices(region)), strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def compute_cross_product(start: Point, end: Point, point: Point) -> float:
    """Return (`end` - `start`) x (`point` - `start`), whose sign is the side that `point` is on."""
    return (end[0] - start[0]) * (point[1] - start[1]) - (end[1] - start[1]) * (point[0] - start[0])


def compute_area(polygon: Polygon) -> float:
    return abs(sum(compute_cross_product(polygon[0], *edge) for edge in list_edges(polygon))) / 2


def contains_point(region: Region, x: Any, y: Any) -> Any:
    """Return True if (`x`, `y`) is in `region`. For arrays that broadcast, the result is an array."""
    if not is_polygon(region):
        left, top, right, bottom = region
        return (left <= x) & (x <= right) & (top <= y) & (y <= bottom)
    is_inside = False  # The even-odd rule, for a ray from the point to the right.
    for (x1, y1), (x2, y2) in list_edges(region):
        if y1 != y2:
            is_inside = is_inside ^ (((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1)))
    return is_inside


def find_intersecting_edges(polygon: Polygon) -> tuple[int, int] | None:
    """Return the indices of two edges that cross, touch or overlap, or None if `polygon` is simple."""
    edges = list_edges(polygon)
    for (first_index, first), (second_index, second) in itertools.combinations(enumerate(edges), 2):
        # Adjacent edges share a vertex, so their second contact is an overlap.
        is_adjacent = second_index - first_index in (1, len(edges) - 1)
        if _is_crossing(first, second) or len(set(_generate_contacts(first, second))) > is_adjacent:
            return first_index, second_index
    return None


def _compute_side(segment: Segment, point: Point) -> int:
    product = compute_cross_product(*segment, point)
    return (product > _COLLINEARITY_TOLERANCE) - (product < -_COLLINEARITY_TOLERANCE)


def _is_crossing(first: Segment, second: Segment) -> bool:
    return all(
        _compute_side(segment, start) * _compute_side(segment, end) < 0
        for segment, (start, end) in ((first, second), (second, first))
    )


def _generate_contacts(first: Segment, second: Segment) -> Iterator[Point]:
    """Yield the endpoints of each segment that lie on the other."""
    for segment, endpoints in ((first, second), (second, first)):
        for point in endpoints:
            if _compute_side(segment, point) == 0 and contains_point(compute_bounds([segment]), *point):
                yield point
