"""Resolving the photo paths of a list, which may have been written on Windows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from pathlib import Path

from facestream.core.errors import InputError
from facestream.enrollment.uploaded_path import MAX_PATH_DEPTH, UploadedPath, split_upload_path
from facestream.storage.text_normalization import compute_name_key


def create_path_resolver(base_directory: Path, path_texts: Iterable[str]) -> Callable[[str], Path]:
    """Return the function that resolves one of `path_texts`, which are the photo cells of one list."""
    if isinstance(base_directory, UploadedPath):
        return _UploadResolver(base_directory, path_texts).resolve_path
    return partial(_resolve_local_path, base_directory)


class _UploadResolver:
    """A browser sends a file with all, some or none of its directories, so paths match by their end."""

    def __init__(self, base_directory: UploadedPath, path_texts: Iterable[str]) -> None:
        self._base_directory = base_directory
        self._paths_by_suffix: defaultdict[tuple[str, ...], list[Path]] = defaultdict(list)
        pending_paths = list(base_directory.with_segments().iterdir())
        for path in pending_paths:
            pending_paths.extend(path.iterdir())
            key = _compute_path_key(str(path))
            for index in range(len(key)):
                self._paths_by_suffix[key[index:]].append(path)
        cell_keys = {_compute_path_key(text) for text in path_texts}
        self._cell_counts = Counter(key[index:] for key in cell_keys for index in range(len(key)))

    def resolve_path(self, path_text: str) -> Path:
        literal_path = self._base_directory.joinpath(*split_upload_path(path_text))
        key = _compute_path_key(path_text)
        # The end of a cell identifies a file only if no other cell has the same end.
        suffixes = [
            key,
            *(key[index:] for index in range(1, len(key)) if self._cell_counts[key[index:]] == 1),
        ]
        # `ben/1.jpg` is not `ada/1.jpg`: of the two paths, one must be the end of the other.
        paths = [
            path
            for suffix in suffixes
            for path in self._paths_by_suffix.get(suffix, ())
            if suffix == key or len(path.parts) == len(suffix)
        ]
        return paths[0] if len(paths) == 1 and not literal_path.exists() else literal_path


def _compute_path_key(path_text: str) -> tuple[str, ...]:
    return tuple(compute_name_key(path_text).replace("\\", "/").strip("/").split("/")[-MAX_PATH_DEPTH:])


def _resolve_local_path(base_directory: Path, path_text: str) -> Path:
    """Resolve `path_text`, falling back to Windows semantics: case-insensitive, with backslash separators."""
    if "://" in path_text or "\0" in path_text:
        raise InputError("the photo must be a local file path; URLs are not downloaded")
    literal_path = base_directory / path_text
    if literal_path.exists(follow_symlinks=False):
        return literal_path
    path = base_directory
    for part in Path(path_text.replace("\\", "/")).parts:
        if (path / part).exists(follow_symlinks=False):
            path /= part
        elif entry := _find_entry_ignoring_case(path, part):
            path = entry
        else:
            return literal_path
    return path


def _find_entry_ignoring_case(directory: Path, name: str) -> Path | None:
    try:
        return _index_directory(directory, directory.stat().st_mtime_ns).get(compute_name_key(name))
    except OSError:
        return None


@lru_cache(maxsize=4)
def _index_directory(directory: Path, _mtime_ns: int) -> dict[str, Path]:
    """Return the entries of `directory` by name key. `_mtime_ns` invalidates the cache.

    Names that differ only in case are ambiguous, so they are omitted.
    """
    entries = [(compute_name_key(path.name), path) for path in directory.iterdir()]
    key_counts = Counter(key for key, _ in entries)
    return {key: path for key, path in entries if key_counts[key] == 1}
