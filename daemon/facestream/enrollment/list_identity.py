"""Deciding which stored list a file is a new version of.

Weekly exports differ in name, directory and format, so a list is recognized by its people.
"""

import hashlib
import itertools
import os
import re
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from facestream.storage.text_normalization import MAX_NAME_LENGTH, compute_name_key

# The dates and the counters in `staff 2027-01-04 (2)`.
_VERSION_PATTERN = re.compile(r"[\W_]*\d[\W\d_]*")


@dataclass(frozen=True)
class ListOverlap:
    """The people whom a file shares with one stored list."""

    list_name: str
    shared_count: int
    file_count: int
    member_count: int

    @property
    def jaccard_index(self) -> float:
        return self.shared_count / (self.file_count + self.member_count - self.shared_count)

    @property
    def is_same_list(self) -> bool:
        """They share most of the smaller one, as after truncation or growth, or half of both."""
        smaller_count, larger_count = sorted((self.file_count, self.member_count))
        return 2 * self.shared_count > smaller_count or 2 * self.shared_count >= larger_count

    @property
    def may_be_sublist(self) -> bool:
        """The list may be one team of a much longer file, whose sync would end the team's other members."""
        return self.is_same_list and self.shared_count < self.member_count < self.file_count / 2

    @property
    def is_ambiguous(self) -> bool:
        """A quarter of both is more than a few transfers between two lists explain."""
        return self.may_be_sublist or (
            self.shared_count > 1 and 4 * self.shared_count >= max(self.file_count, self.member_count)
        )


def rank_overlaps(
    member_ids_by_list: dict[str, set[str]], file_ids: Set[str], file_count: int
) -> list[ListOverlap]:
    """Return the lists that contain any of `file_ids`, best match first. The file has `file_count` people."""
    overlaps = [
        ListOverlap(list_name, shared_count, max(file_count, len(file_ids)), len(member_ids))
        for list_name, member_ids in member_ids_by_list.items()
        if (shared_count := len(member_ids & file_ids))
    ]
    return sorted(overlaps, key=lambda overlap: (overlap.is_same_list, overlap.jaccard_index), reverse=True)


def derive_list_name(path: Path) -> str:
    """Return the stem of `path` without numbers."""
    stem = "".join(filter(str.isprintable, path.stem))[:MAX_NAME_LENGTH]
    return _VERSION_PATTERN.sub(" ", stem).strip() or "list"


def create_list_name(path: Path, stored_names: Set[str]) -> str:
    """Return a name for the new list at `path` that differs from `stored_names`."""
    base_name, used_keys = derive_list_name(path), set(map(compute_name_key, stored_names))
    names = itertools.chain([base_name], (f"{base_name} {number}" for number in itertools.count(2)))
    return next(name for name in names if compute_name_key(name) not in used_keys)


def compute_path_digest(path: Path) -> bytes:
    return hashlib.sha256(os.fsencode(str(path.resolve()))).digest()
