"""Listing photo and video files, which are classified by suffix."""

import re
from collections.abc import Iterator
from pathlib import Path

from facestream.core.errors import InputError
from facestream.media.skipped_files import SkippedFiles, SkipReason

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif"}
    | {".tif", ".tiff", ".bmp", ".pgm", ".ppm"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".flv", ".wmv", ".3gp"}
    | {".gif", ".mjpg", ".mjpeg", ".m2ts", ".asf"}
    # Recorder exports: Dahua's container, and raw H.264 and H.265 streams.
    | {".dav", ".264", ".h264", ".avc", ".265", ".h265", ".hevc"}
)
EMPTY_DIRECTORY_REASON = "the directory contains no photos or videos"

# Metadata files and directories that macOS, Synology and Windows create.
_SYSTEM_METADATA_PATTERN = re.compile(
    r"(?i)\._.*|\.ds_store|__macosx|\.spotlight-v100|\.fseventsd|\.trashes|\.localized|@eadir"
    r"|\$recycle\.bin|thumbs\.db|desktop\.ini"
)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def list_media_entries(directory: Path, skipped_files: SkippedFiles | None = None) -> list[Path]:
    """Return the subdirectories, photos and videos in `directory`, sorted by name, without hidden ones.

    Every other entry is added to `skipped_files`.
    """
    entries = []
    try:
        for path in directory.iterdir():
            if not (reason := _get_skip_reason(path)):
                entries.append(path)
            elif skipped_files:
                skipped_files.add_path(path, reason)
    except OSError as error:
        raise InputError(f"cannot list {directory}: {error.strerror}") from None
    return sorted(entries)


def _get_skip_reason(path: Path) -> SkipReason | None:
    if _SYSTEM_METADATA_PATTERN.fullmatch(path.name):
        return SkipReason.SYSTEM_METADATA
    if path.name.startswith("."):
        return SkipReason.HIDDEN
    if path.suffix.lower() in PHOTO_SUFFIXES or is_video(path) or path.is_dir():
        return None
    return SkipReason.UNSUPPORTED_SUFFIX


def find_media_files(
    path: Path, skipped_files: SkippedFiles | None = None, ancestor_directories: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """Yield every photo and video under the directory `path`, recursively; or `path` if it is no directory.

    Every other entry is added to `skipped_files`. `ancestor_directories` holds the resolved directories being
    traversed, to detect symbolic link cycles.
    """
    if not path.is_dir():
        yield path
    elif (resolved_path := path.resolve()) not in ancestor_directories:
        for entry in list_media_entries(path, skipped_files):
            yield from find_media_files(entry, skipped_files, ancestor_directories | {resolved_path})
    elif skipped_files:
        skipped_files.add_path(path, SkipReason.LINK_CYCLE)


def require_nonempty_file(path: Path) -> None:
    """Raise `InputError` if `path` is missing, inaccessible or empty. The message does not include `path`."""
    try:
        if not path.stat().st_size:
            raise InputError("the file is empty")
    except OSError as error:
        raise InputError(str(error.strerror).lower()) from None
