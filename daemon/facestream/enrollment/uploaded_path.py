"""An in-memory directory tree of uploaded files, so that uploads go through the same code as local paths."""

import errno
import io
import os
import stat
from collections.abc import Generator, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NoReturn, Self

from facestream.core.errors import InputError

MAX_PATH_LENGTH = 1024
MAX_PATH_DEPTH = 32

type _Node = bytes | dict[str, _Node] | None
"""A file's content, a directory's entries, or None for a file that is listed but not uploaded."""


class UploadedPath(Path):
    """A read-only path in an upload. No operation on it can reach the file system."""

    def __init__(self, *segments: str | os.PathLike[str], root: dict[str, _Node]) -> None:
        super().__init__(*segments)
        self._root_node = root

    @classmethod
    def create_root(cls, contents_by_path: Mapping[str, bytes], other_paths: Iterable[str] = ()) -> Self:
        """Return the root of the tree of `contents_by_path`, which also lists the files `other_paths`."""
        root: dict[str, _Node] = {}
        for path_text, content in (dict.fromkeys(other_paths) | dict(contents_by_path)).items():
            *directory_names, file_name = split_upload_path(path_text)
            node: _Node = root
            for name in directory_names:
                node = node.setdefault(name, {}) if isinstance(node, dict) else None
            if not isinstance(node, dict) or isinstance(node.get(file_name), dict):
                raise InputError(f"the upload uses a part of {path_text} as both a file and a directory")
            node[file_name] = content
        return cls(root=root)

    @property
    def is_uploaded(self) -> bool:
        """Whether the path is a file whose content is in the upload."""
        return self.exists() and isinstance(self._get_node(), bytes)

    def with_segments(self, *segments: str | os.PathLike[str]) -> Self:
        return type(self)(*segments, root=self._root_node)

    def __fspath__(self) -> NoReturn:
        raise TypeError(f"the upload {self} is not in the file system")

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        try:
            self._get_node()
        except FileNotFoundError:
            return False
        return True

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self.exists() and isinstance(self._get_node(), dict)

    def iterdir(self) -> Generator[Self]:
        if isinstance(node := self._get_node(), dict):
            yield from (self / name for name in node)

    def resolve(self, strict: bool = False) -> Self:
        return self

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat_result((stat.S_IFREG, 0, 0, 1, 0, 0, len(self._get_content()), 0, 0, 0))

    def open(self, *_: Any, **__: Any) -> Any:
        return io.BytesIO(self._get_content())

    def _get_content(self) -> bytes:
        if not isinstance(content := self._get_node(), bytes):
            raise _create_missing_file_error()
        return content

    def _get_node(self) -> _Node:
        node: _Node = self._root_node
        for name in self.parts:
            if not isinstance(node, dict) or name not in node:
                raise _create_missing_file_error()
            node = node[name]
        return node


def split_upload_path(path_text: str) -> list[str]:
    """Return the directory names and the file name in `path_text`, as a client has sent it."""
    names = [name for name in PurePosixPath(path_text.replace("\\", "/")).parts if name.strip("/.")]
    if len(path_text) > MAX_PATH_LENGTH or len(names) > MAX_PATH_DEPTH:
        raise InputError(
            f"a path exceeds the limit of {MAX_PATH_LENGTH} characters or {MAX_PATH_DEPTH} levels"
        )
    return names or ["photo"]


def _create_missing_file_error() -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, "the file was not uploaded")
