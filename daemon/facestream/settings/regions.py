"""A camera's regions and direction line. Coordinates are fractions of the upright frame, y downward."""

import itertools
import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, WrapValidator, model_validator

from facestream.core.regions import (
    Point,
    Polygon,
    Rectangle,
    compute_area,
    compute_cross_product,
    find_intersecting_edges,
)
from facestream.settings.secrets import SettingsModel
from facestream.settings.types import LOWERCASE_VALIDATOR

MAX_POLYGON_POINT_COUNT = 64
MAX_POLYGON_COUNT = 32
# A square of 6 by 6 pixels in a 1080p frame is about twice this.
MIN_POLYGON_AREA = 1e-5
MIN_LINE_LENGTH = 0.02
# At a smaller angle between the line and `inward`, a small adjustment would swap the sides.
MIN_INWARD_ANGLE_DEGREES = 10
LineAnchor = Literal["face", "feet"]
"""The point that crosses the line: the face's center, or the floor below it, estimated from its size."""
_INWARD_VECTORS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)


def _is_point_list(value: Any) -> bool:
    return _is_list(value) and any(map(_is_list, value))


def _validate_point_shape(value: Any) -> Any:
    if not _is_list(value) or len(value) != 2:
        raise ValueError("is not a point (a point is [x, y], as fractions of the frame)")
    return value


def _validate_point_range(point: Point) -> Point:
    if not all(0 <= coordinate <= 1 for coordinate in point):
        raise ValueError(
            f"[{point[0]:g}, {point[1]:g}] is outside the frame (allowed: fractions from 0 to 1)"
        )
    return point


def _validate_rectangle(rectangle: Rectangle) -> Rectangle:
    left, top, right, bottom = rectangle
    if left >= right or top >= bottom:
        raise ValueError("is empty (a rectangle is [left, top, right, bottom], as fractions of the frame)")
    return rectangle


def _validate_polygon(points: Polygon) -> Polygon:
    """Return `points` without consecutive duplicates, such as a last point that repeats the first."""
    polygon = tuple(point for point, _ in itertools.groupby(points))
    polygon = polygon[:-1] if polygon[0] == polygon[-1] else polygon
    if len(polygon) < 3:
        raise ValueError("has fewer than 3 different points (a rectangle is [left, top, right, bottom])")
    if edge_indices := find_intersecting_edges(polygon):
        first, second = (f"[{polygon[index][0]:g}, {polygon[index][1]:g}]" for index in edge_indices)
        raise ValueError(
            f"intersects itself: the edges that start at {first} and {second} cross or touch; "
            "list the points in order around an area"
        )
    if compute_area(polygon) < MIN_POLYGON_AREA:
        raise ValueError(f"encloses almost no area (minimum: {MIN_POLYGON_AREA:.3%} of the frame)")
    return polygon


FrameFraction = Annotated[float, Field(ge=0, le=1)]
FramePoint = Annotated[
    tuple[float, float], BeforeValidator(_validate_point_shape), AfterValidator(_validate_point_range)
]
_RectangleSetting = Annotated[
    tuple[FrameFraction, FrameFraction, FrameFraction, FrameFraction], AfterValidator(_validate_rectangle)
]
_PolygonSetting = Annotated[tuple[FramePoint, ...], AfterValidator(_validate_polygon)]
_RECTANGLE_ADAPTER: TypeAdapter[Rectangle] = TypeAdapter(_RectangleSetting, config={"defer_build": True})
_POLYGON_ADAPTER: TypeAdapter[Polygon] = TypeAdapter(_PolygonSetting, config={"defer_build": True})


def _validate_region(value: Any, _union_validator: Any) -> Rectangle | Polygon:
    """Validate only the alternative that `value` resembles, so that the error is about that one."""
    if _is_point_list(value):
        if len(value) > MAX_POLYGON_POINT_COUNT:
            raise ValueError(f"has {len(value)} points (allowed: 3 to {MAX_POLYGON_POINT_COUNT})")
        return _POLYGON_ADAPTER.validate_python(value)
    if _is_list(value) and len(value) == 4:
        return _RECTANGLE_ADAPTER.validate_python(value)
    raise ValueError(
        "is not a region (allowed in the list: [left, top, right, bottom] or [[x, y], [x, y], [x, y], ...])"
    )


def _validate_polygon_count(value: Any) -> Any:
    if _is_list(value) and (polygon_count := sum(map(_is_point_list, value))) > MAX_POLYGON_COUNT:
        raise ValueError(f"has {polygon_count} polygons (allowed: up to {MAX_POLYGON_COUNT})")
    return value


RegionList = Annotated[
    tuple[Annotated[_RectangleSetting | _PolygonSetting, WrapValidator(_validate_region)], ...],
    BeforeValidator(_validate_polygon_count),
]


class DirectionLine(SettingsModel):
    """A segment. A person who crosses it toward `inward` has the direction `in`, and otherwise `out`."""

    start: FramePoint
    end: FramePoint
    inward: Annotated[Literal["up", "down", "left", "right"], LOWERCASE_VALIDATOR]
    anchor: Annotated[LineAnchor, LOWERCASE_VALIDATOR] = "face"

    @model_validator(mode="after")
    def _validate_geometry(self) -> Self:
        length = math.dist(self.start, self.end)
        if length < MIN_LINE_LENGTH:
            raise ValueError(f"is too short (minimum: {MIN_LINE_LENGTH} of the frame from start to end)")
        if abs(self._compute_inward_product()) < length * math.sin(math.radians(MIN_INWARD_ANGLE_DEGREES)):
            alternatives = "left or right" if self.inward in ("up", "down") else "up or down"
            raise ValueError(f"has `inward: {self.inward}`, which is along the line; use {alternatives}")
        return self

    @property
    def oriented_segment(self) -> tuple[Point, Point]:
        """The endpoints, ordered so that `compute_cross_product` is positive on the inner side."""
        return (self.start, self.end) if self._compute_inward_product() > 0 else (self.end, self.start)

    def _compute_inward_product(self) -> float:
        (x, y), (step_x, step_y) = self.start, _INWARD_VECTORS[self.inward]
        return compute_cross_product(self.start, self.end, (x + step_x, y + step_y))
