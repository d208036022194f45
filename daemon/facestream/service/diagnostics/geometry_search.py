"""Searching for the `rotate` and `aspect_ratio` settings with which a camera's frames show the most faces."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from facestream.media.frame import Frame
from facestream.media.stream_properties import compute_pixel_aspect_ratio
from facestream.pipeline.visit import DEFAULT_UNKNOWN_STATUS_PARAMETERS
from facestream.vision.detection.photo import find_faces
from facestream.vision.detection.types import FaceDetector
from facestream.vision.quality import compute_quality

_ASPECT_RATIOS_BY_NOTATION = {"16:9": 16 / 9, "4:3": 4 / 3}


@dataclass(frozen=True)
class GeometrySearchParameters:
    frame_count: int = 10
    """The number of frames to search, spread over the test. Each costs up to 12 full-frame detections."""
    min_stretch_ratio: float = 1.2
    """An aspect ratio that is within this ratio of the current one is not tried."""
    min_face_count_gain: int = 3
    """Fewer usable faces, in all frames together, could be false detections."""
    min_face_count_ratio: float = 1.5
    """Stretching enlarges faces, so even a wrong aspect ratio can find about 20% more of them."""


DEFAULT_GEOMETRY_SEARCH_PARAMETERS = GeometrySearchParameters()


class GeometrySuggestion(NamedTuple):
    setting_lines: list[str]
    """The YAML line of each camera setting to change."""
    face_count: int
    current_face_count: int


class _Geometry(NamedTuple):
    """None stands for the current value."""

    rotation_degrees: int | None
    aspect_ratio_notation: str | None

    def apply_to_frame(self, frame: Frame) -> Frame:
        """Return a copy of `frame`, so that only one frame's pixels are in memory at a time."""
        frame = replace(frame)
        if self.rotation_degrees is not None:
            frame.rotation_degrees = self.rotation_degrees
        if self.aspect_ratio_notation:
            aspect_ratio = _ASPECT_RATIOS_BY_NOTATION[self.aspect_ratio_notation]
            frame.pixel_aspect_ratio = compute_pixel_aspect_ratio(frame.av_frame, aspect_ratio)
        return frame

    def format_setting_lines(self) -> list[str]:
        rotation_lines = [] if self.rotation_degrees is None else [f"rotate: {self.rotation_degrees}"]
        notation = self.aspect_ratio_notation
        return rotation_lines + ([f'aspect_ratio: "{notation}"'] if notation else [])


def suggest_geometry(
    frames: Sequence[Frame],
    detector: FaceDetector,
    parameters: GeometrySearchParameters = DEFAULT_GEOMETRY_SEARCH_PARAMETERS,
) -> GeometrySuggestion | None:
    """Return the settings that find clearly more usable faces in `frames` than the current ones, or None.

    The aspect ratio and the rotation are tried together, because a camera may need both.
    """
    current_face_count = len(_list_face_confidences(frames, detector))
    rotations_degrees: list[int | None] = [None]
    if current_face_count < parameters.min_face_count_gain:
        rotations_degrees += [angle for angle in (0, 90, 180, 270) if angle != frames[0].rotation_degrees]
    best_geometry, best_face_count = None, current_face_count
    # Each group must clearly exceed the best so far, so `aspect_ratio` is suggested only if `rotate` is
    # not sufficient.
    for notations in ([None], _list_other_aspect_ratios(frames[0], parameters.min_stretch_ratio)):
        confidences_by_geometry = {
            geometry: _list_face_confidences(map(geometry.apply_to_frame, frames), detector)
            for geometry in itertools.starmap(_Geometry, itertools.product(rotations_degrees, notations))
            if geometry != (None, None)
        }
        geometry, confidences = max(
            confidences_by_geometry.items(), key=lambda item: sum(item[1]), default=(None, [])
        )
        if len(confidences) >= max(
            best_face_count + parameters.min_face_count_gain,
            best_face_count * parameters.min_face_count_ratio,
        ):
            best_geometry, best_face_count = geometry, len(confidences)
    if best_geometry is None:
        return None
    return GeometrySuggestion(best_geometry.format_setting_lines(), best_face_count, current_face_count)


def _list_other_aspect_ratios(frame: Frame, min_stretch_ratio: float) -> list[str]:
    """Return the notations of the aspect ratios that differ from that of `frame` by `min_stretch_ratio`."""
    current_ratio = frame.pixel_aspect_ratio * frame.av_frame.width / frame.av_frame.height
    return [
        notation
        for notation, ratio in _ASPECT_RATIOS_BY_NOTATION.items()
        if max(ratio / current_ratio, current_ratio / ratio) >= min_stretch_ratio
    ]


def _list_face_confidences(frames: Iterable[Frame], detector: FaceDetector) -> list[float]:
    """Return the detection confidence of each usable face in `frames`."""
    return [
        face.confidence
        for frame in frames
        for face in find_faces(frame.image, detector)
        if compute_quality(face, frame.image).value >= DEFAULT_UNKNOWN_STATUS_PARAMETERS.min_quality
    ]
