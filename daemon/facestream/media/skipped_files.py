"""Recording the files that a directory traversal skips, and summarizing them in a bounded number of lines."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path

MAX_LISTED_PATH_COUNT = 10
MAX_LISTED_SUFFIX_COUNT = 5


class SkipReason(StrEnum):
    UNSUPPORTED_SUFFIX = "not a supported photo or video suffix"
    HIDDEN = "hidden"
    SYSTEM_METADATA = "operating-system metadata"
    LINK_CYCLE = "a link to a directory that contains it"
    VIDEO = "a video, where only photos are used"
    OUTSIDE_PERSON_DIRECTORY = "not in a person's subdirectory"
    NO_USABLE_FACE = "no usable face"


class SkippedFiles:
    """The paths that one command skipped. A skipped directory counts as one path."""

    def __init__(self) -> None:
        self._paths_by_reason: dict[SkipReason, set[Path]] = {}

    def add_path(self, path: Path, reason: SkipReason) -> None:
        self._paths_by_reason.setdefault(reason, set()).add(path)

    def summarize_paths(self) -> Iterator[tuple[str, str]]:
        """Yield (source, message) pairs that name or count every path.

        For each reason, up to `MAX_LISTED_PATH_COUNT` paths are named, and the others are counted by suffix.
        Operating-system metadata is only counted.
        """
        for reason in SkipReason:
            paths = self._paths_by_reason.get(reason, set())
            message = f"skipped: {reason}"
            if reason is SkipReason.SYSTEM_METADATA:
                if paths:
                    yield _format_file_count(len(paths)), message
                continue
            # Rare suffixes come first, so that many sidecar files do not hide one unsupported video.
            suffix_counts = Counter(map(_get_suffix, paths))
            sorted_paths = sorted(paths, key=lambda path: (suffix_counts[_get_suffix(path)], path))
            for path in sorted_paths[:MAX_LISTED_PATH_COUNT]:
                yield str(path), message
            if unlisted_paths := sorted_paths[MAX_LISTED_PATH_COUNT:]:
                file_count = _format_file_count(len(unlisted_paths), "more ")
                yield f"{file_count} ({_format_suffix_counts(unlisted_paths)})", message


def _get_suffix(path: Path) -> str:
    return path.suffix.lower() or "without a suffix"


def _format_file_count(count: int, qualifier: str = "") -> str:
    return f"{count:,} {qualifier}{'file' if count == 1 else 'files'}"


def _format_suffix_counts(paths: list[Path]) -> str:
    """Return the most frequent suffixes of `paths` with their counts, as in `480 .json, 3 .txt, 2 other`."""
    counts = dict(Counter(map(_get_suffix, paths)).most_common(MAX_LISTED_SUFFIX_COUNT))
    counts["other"] = len(paths) - sum(counts.values())
    return ", ".join(f"{count:,} {suffix}" for suffix, count in counts.items() if count)
