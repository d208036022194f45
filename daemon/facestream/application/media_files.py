"""Expanding command-line paths into the photos and videos to process."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from facestream.core.errors import InputError
from facestream.media.discovery import EMPTY_DIRECTORY_REASON, find_media_files
from facestream.media.skipped_files import SkippedFiles


class MediaListing(NamedTuple):
    files: list[Path]
    errors: list[tuple[Path, InputError]]
    """Each unusable input path, with its error."""
    skipped_files: SkippedFiles


def list_media_files(paths: Iterable[Path]) -> MediaListing:
    """Replace each directory among `paths` by the photos and videos under it."""
    listing = MediaListing([], [], SkippedFiles())
    for path in paths:
        try:
            if not (media_files := list(find_media_files(path, listing.skipped_files))):
                raise InputError(EMPTY_DIRECTORY_REASON)
            listing.files.extend(media_files)
        except InputError as error:
            listing.errors.append((path, error))
    return listing
