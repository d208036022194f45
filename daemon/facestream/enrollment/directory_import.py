"""Building enrollment requests from file paths and directory layouts."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from facestream.core.errors import InputError
from facestream.enrollment.list_import import is_list_file, read_person_list
from facestream.enrollment.request import (
    DEFAULT_OPTIONS,
    EnrollmentOptions,
    EnrollmentRequest,
    InputNotice,
    RejectedInput,
)
from facestream.media.discovery import EMPTY_DIRECTORY_REASON, find_media_files, list_media_entries
from facestream.media.skipped_files import SkippedFiles

# File stems that describe the photo (IMG_0042, badge 2) and are not a person's name.
_GENERIC_STEM_PATTERN = re.compile(
    r"(?i)(?:img|image|dsc[nf]?|pxl|vid|video|clip|frame|photo|pic|picture|portrait|face|front|headshot|badge|selfie)"
    r"[\W\d_]*|\d{1,2}"
)
# Subdirectories that hold photos, and are not named after a person.
_GENERIC_DIRECTORY_PATTERN = re.compile(r"(?i)(?:image|img|photo|pic|picture|portrait|headshot|video|clip)s?")


def build_requests(
    paths: Sequence[Path], options: EnrollmentOptions = DEFAULT_OPTIONS
) -> Iterator[EnrollmentRequest | RejectedInput | InputNotice]:
    """Yield the requests for `paths`: directories, lists, or media files named after their person.

    Notices account for the unused columns of a list, and for the files that are skipped in directories.
    """
    skipped_files = SkippedFiles()
    for path in paths:
        try:
            if path.is_dir():
                yield from _build_directory_requests(path, skipped_files)
            elif is_list_file(path):
                person_list = read_person_list(path, options, skipped_files)
                if not (person_list.requests or person_list.rejections):
                    raise InputError("the file has a header but no data rows")
                yield from person_list.notices
                yield from person_list.rejections
                yield from person_list.requests
            else:
                yield EnrollmentRequest(path.stem, (path,))
        except InputError as error:
            yield RejectedInput(str(path), str(error))
    yield from itertools.starmap(InputNotice, skipped_files.summarize_paths())


def build_named_request(
    name: str, person_id: str | None, paths: Sequence[Path]
) -> Iterator[EnrollmentRequest | RejectedInput | InputNotice]:
    """Yield a rejection for each unusable path, then one request for all media files under the others."""
    media_paths: list[Path] = []
    skipped_files = SkippedFiles()
    for path in paths:
        item = _build_person_request(path, skipped_files)
        if isinstance(item, RejectedInput):
            yield item
        else:
            media_paths += item.paths
    yield from itertools.starmap(InputNotice, skipped_files.summarize_paths())
    if media_paths:
        yield EnrollmentRequest(name, tuple(media_paths), person_id)


def _build_directory_requests(
    directory: Path, skipped_files: SkippedFiles
) -> Iterator[EnrollmentRequest | RejectedInput]:
    paths = tuple(list_media_entries(directory, skipped_files))
    directory_name = Path(os.path.abspath(str(directory))).name  # noqa: PTH100 (`resolve` follows symlinks)
    subdirectories = [path for path in paths if path.is_dir()]
    is_nested = bool(subdirectories) and all(
        _GENERIC_DIRECTORY_PATTERN.fullmatch(path.name) for path in subdirectories
    )
    if is_nested:
        paths = tuple(find_media_files(directory, skipped_files))
    if not paths:
        raise InputError(EMPTY_DIRECTORY_REASON)
    if subdirectories and not is_nested:
        yield from (_build_person_request(path, skipped_files) for path in paths)
    elif len(paths) > 1:
        has_named_files = not all(_GENERIC_STEM_PATTERN.fullmatch(path.stem) for path in paths)
        yield EnrollmentRequest(directory_name, paths, may_split_by_file=has_named_files)
    else:
        stem = paths[0].stem
        # In `Ada/photos/x.jpg` the directory names the person, unless the file has a name of several words.
        use_directory_name = (
            _GENERIC_STEM_PATTERN.fullmatch(stem)
            or stem.startswith(directory_name)
            or (is_nested and " " not in stem)
        )
        yield EnrollmentRequest(directory_name if use_directory_name else stem, paths)


def _build_person_request(path: Path, skipped_files: SkippedFiles) -> EnrollmentRequest | RejectedInput:
    """Return the request for a file or directory that is named after one person."""
    try:
        media_paths = tuple(find_media_files(path, skipped_files))
    except InputError as error:
        return RejectedInput(str(path), str(error))
    if not media_paths:
        return RejectedInput(str(path), EMPTY_DIRECTORY_REASON)
    return EnrollmentRequest(path.stem if media_paths == (path,) else path.name, media_paths)
