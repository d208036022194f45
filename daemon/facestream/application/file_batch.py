"""Identification in a list of photo and video files, with optional annotated copies."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

lazy from tqdm import tqdm

from facestream.application.identification import FileIdentifier
from facestream.core.concurrency import map_in_threads
from facestream.core.errors import InputError, SetupError
from facestream.events import Left, TrackEvent
from facestream.media.discovery import is_video, require_nonempty_file
from facestream.media.image import PlanarImage
from facestream.media.photo_reader import decode_photo
from facestream.media.video_reader import VideoReader
lazy from facestream.media.annotation import VideoAnnotator, draw_annotations, write_photo
lazy from facestream.media.video_writer import VideoWriter


class FileResult(NamedTuple):
    path: Path
    is_video: bool
    events: Iterator[TrackEvent]
    """Iteration raises InputError if the file is unusable. A video is decoded during iteration."""


def prepare_annotation_paths(files: Sequence[Path], output_path: Path | None) -> dict[Path, Path]:
    """Return the path of the annotated copy of each of `files`, and create the parent directories.

    For a single input, an `output_path` with a suffix is the output file. Otherwise it is a directory that
    mirrors the inputs' tree below their common ancestor.
    """
    if output_path is None or not files:
        return {}
    if len(files) == 1 and output_path.suffix and not output_path.is_dir():
        annotation_paths = {files[0]: output_path}
    else:
        input_root = os.path.commonpath([file.resolve().parent for file in files])
        annotation_paths = {file: output_path / file.resolve().relative_to(input_root) for file in files}
    resolved_outputs = {path.resolve() for path in annotation_paths.values()}
    for file in files:
        if file.resolve() in resolved_outputs:
            raise SetupError(
                f"--annotate {output_path} would overwrite the input file {file}; specify another path"
            )
    try:
        for path in annotation_paths.values():
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"--annotate: cannot create directory {error.filename}: {error.strerror}") from None
    return annotation_paths


def identify_files(
    identifier: FileIdentifier, files: Sequence[Path], annotation_paths: Mapping[Path, Path]
) -> Iterator[FileResult]:
    """Yield one result for each of `files`, in order, and write the copies in `annotation_paths`.

    Photos are processed ahead in a thread pool, and videos on the calling thread.
    """

    def process_photo(file: Path) -> list[Left] | InputError | None:
        if is_video(file):
            return None
        try:
            return _identify_photo_file(identifier, file, annotation_paths.get(file))
        except InputError as error:
            return error

    for file, photo_result in zip(files, map_in_threads(process_photo, files), strict=True):
        if photo_result is None:
            yield FileResult(file, True, _identify_video_file(identifier, file, annotation_paths.get(file)))
        else:
            yield FileResult(file, False, _iterate_photo_events(photo_result))


def _identify_photo_file(identifier: FileIdentifier, file: Path, annotation_path: Path | None) -> list[Left]:
    require_nonempty_file(file)
    events = identifier.identify_photo(file, _format_source(file))
    if annotation_path:
        pixels, _ = decode_photo(file)
        write_photo(annotation_path, draw_annotations(PlanarImage((pixels,)), events))
    return events


def _iterate_photo_events(photo_result: list[Left] | InputError) -> Iterator[TrackEvent]:
    if isinstance(photo_result, InputError):
        raise photo_result
    yield from photo_result


def _identify_video_file(
    identifier: FileIdentifier, file: Path, annotation_path: Path | None
) -> Iterator[TrackEvent]:
    with ExitStack() as stack:
        video = stack.enter_context(VideoReader(file))
        annotator = None
        if annotation_path:
            writer = stack.enter_context(VideoWriter(annotation_path, video.frame_rate))
            annotator = stack.enter_context(VideoAnnotator(writer))
        results = identifier.identify_video(video, _format_source(file))
        frame_count = video.declared_frame_count or None
        for result in tqdm(results, file.name, frame_count, unit="frame", disable=None, leave=False):
            if annotator and result.frame:
                annotator.add_frame(result.frame, result.tracks)
            yield from result.events


def _format_source(file: Path) -> str:
    """Return `file` as text that JSON can encode: bytes that are not valid UTF-8 become U+FFFD."""
    return str(file).encode(errors="surrogateescape").decode(errors="replace")
