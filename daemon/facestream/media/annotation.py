"""Drawing bounding boxes, names and regions on a photo or video."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import PIL.Image
from msgspec.structs import replace
from numpy.typing import NDArray

from facestream.core.arrays import ImageArray
from facestream.core.errors import InputError
from facestream.core.regions import Point, list_vertices
from facestream.events import Left, LiveTrack
from facestream.media.frame import Frame
from facestream.media.image import PlanarImage
from facestream.media.video_writer import VideoWriter
from facestream.settings.cameras import AnalysisSettings

# Colors are in BGR order.
_KNOWN_COLOR = (110, 220, 90)
_UNKNOWN_COLOR = (60, 180, 250)
_SPOOF_COLOR = (100, 100, 255)
_DEFAULT_COLOR = (190, 190, 190)
_TEXT_COLOR = (0, 0, 0)
# The same as in the dashboard's region editor.
_WATCH_COLOR, _IGNORE_COLOR, _LINE_COLOR = (255, 190, 60), (90, 90, 255), (60, 220, 255)
_REGION_OPACITY = 0.2
_COLORS_BY_STATUS: dict[str | None, tuple[int, int, int]] = {
    "known": _KNOWN_COLOR,
    "unknown": _UNKNOWN_COLOR,
    "spoof": _SPOOF_COLOR,
}


def draw_annotations(image: PlanarImage, faces: Iterable[Left | LiveTrack]) -> ImageArray:
    """Return a BGR copy of `image` with the box of each of `faces`, labeled with its name or status."""
    canvas = image.crop_and_resize((0, 0, *image.size_wh), image.size_wh)
    font, font_size = cv2.FontFace("uni"), max(13, round(max(image.size_wh) / 60))
    label_height = font_size * 3 // 2
    for face in faces:
        x, y, width, height = face.box
        status = "spoof" if face.liveness == "spoof" else face.status
        color = _COLORS_BY_STATUS.get(status, _DEFAULT_COLOR)
        cv2.rectangle(canvas, (x, y), (x + width, y + height), color, max(font_size // 8, 1))
        if label := face.person.name if face.person else status:
            label_width = cv2.getTextSize((0, 0), label, (0, 0), font, font_size)[2] + font_size // 2
            left, bottom = max(min(x, canvas.shape[1] - label_width), 0), max(y, label_height)
            cv2.rectangle(
                canvas, (left, bottom - label_height), (left + label_width, bottom), color, cv2.FILLED
            )
            text_origin = left + font_size // 4, bottom - font_size * 2 // 5
            cv2.putText(canvas, label, text_origin, _TEXT_COLOR, font, font_size)
    return canvas


def draw_regions(pixels: ImageArray, settings: AnalysisSettings) -> ImageArray:
    """Return a copy of the upright BGR frame `pixels` with the regions and the line of `settings`."""
    size_wh, canvas = np.array(pixels.shape[1::-1]), pixels.copy()
    thickness = max(round(size_wh.max() / 400), 2)

    def convert_to_pixels(points: Sequence[Point]) -> NDArray[np.int32]:
        return np.rint(np.array(points) * (size_wh - 1)).astype(np.int32)

    for regions, color in ((settings.watch, _WATCH_COLOR), (settings.ignore, _IGNORE_COLOR)):
        outlines = [convert_to_pixels(list_vertices(region)) for region in regions]
        filled = canvas.copy()
        for outline in outlines:  # In a single call, overlapping polygons would cancel.
            cv2.fillPoly(filled, [outline], color)
        cv2.addWeighted(filled, _REGION_OPACITY, canvas, 1 - _REGION_OPACITY, 0, canvas)
        cv2.polylines(canvas, outlines, True, color, thickness, cv2.LINE_AA)
    if settings.line:
        start, end = convert_to_pixels(settings.line.oriented_segment)
        cv2.line(canvas, start.tolist(), end.tolist(), _LINE_COLOR, thickness, cv2.LINE_AA)
        # The arrow ends on the line, so that it is visible if the inner side is outside the frame.
        normal = np.array([start[1] - end[1], end[0] - start[0]]) / max(math.dist(start, end), 1)
        tip = (start + end) // 2
        tail = (tip - normal * size_wh.max() / 16).astype(int)
        cv2.arrowedLine(
            canvas, tail.tolist(), tip.tolist(), _LINE_COLOR, thickness, cv2.LINE_AA, tipLength=0.3
        )
        label_origin = int(tail[0]) + 3 * thickness, int(tail[1]) - 2 * thickness
        cv2.putText(canvas, "in", label_origin, _LINE_COLOR, cv2.FontFace("uni"), 9 * thickness)
    return canvas


def write_photo(path: Path, pixels: ImageArray) -> None:
    """Write BGR `pixels` in the format that the suffix of `path` selects."""
    try:
        PIL.Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)).save(path, quality=92)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from None


class VideoAnnotator:
    """Writes frames with their tracks, interpolating each box linearly between analyzed frames."""

    def __init__(self, writer: VideoWriter) -> None:
        self._writer = writer
        self._buffered_frames: list[Frame] = []
        self._tracks: Sequence[LiveTrack] = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._flush_frames(())

    def add_frame(self, frame: Frame, tracks: Sequence[LiveTrack] | None) -> None:
        """Buffer `frame` until the next analyzed frame. `tracks` is None if `frame` was not analyzed."""
        if tracks is not None:
            self._flush_frames(tracks)
            self._tracks = tracks
        self._buffered_frames.append(frame)

    def _flush_frames(self, next_tracks: Sequence[LiveTrack]) -> None:
        frames, self._buffered_frames = self._buffered_frames, []
        end_boxes = {track.track: track.box for track in next_tracks}
        for index, frame in enumerate(frames):
            fraction = index / len(frames)
            tracks = [
                replace(
                    track, box=_interpolate_box(track.box, end_boxes.get(track.track, track.box), fraction)
                )
                for track in self._tracks
            ]
            self._writer.write_frame(draw_annotations(frame.image, tracks), frame.timestamp)


def _interpolate_box(start_box: Sequence[int], end_box: Sequence[int], fraction: float) -> tuple[int, ...]:
    return tuple(
        round(start + (end - start) * fraction) for start, end in zip(start_box, end_box, strict=True)
    )
