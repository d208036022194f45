"""Assigning a dataset's people to groups from a CSV file. The groups are for measurement, and not stored."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from facestream.core.errors import InputError, SetupError
from facestream.enrollment.csv_columns import Column, Header, compute_label_key
from facestream.enrollment.csv_table import TableFormat, read_table

_GROUP_COLUMN = "group"
# By descending priority. The last group pattern accepts any label, if it is the only other one.
_PERSON_LABEL_PATTERNS = (
    r"(?:person)?(?:directory|dir|folder)(?:name)?",
    r"person|subject|identity",
    r"(?:person|subject|full)?name",
    r"(?:person|subject)?id",
)
_GROUP_LABEL_PATTERNS = (r"group(?:name)?", r"sex|gender|age(?:group)?|skin(?:tone|type)?|ethnicity", r".+")


class GroupRow(NamedTuple):
    line_number: int
    directory_name: str
    group: str
    """Empty if the cell is."""


@dataclass(frozen=True)
class GroupAssignment:
    labels_by_group: dict[str, list[int]]
    """Person labels, by group in alphabetical order. A group has the spelling of its first row."""
    ungrouped_names: list[str]
    """The directory names of the people who have no group."""
    unmatched_rows: list[GroupRow]
    """The rows that name no person's directory."""


def read_group_assignment(path: Path, names_by_label: Mapping[int, str]) -> GroupAssignment:
    """Match the rows of the CSV file at `path` to the directory names in `names_by_label`.

    Letter case is ignored, except between directories that differ in nothing else. Raise `SetupError` if the
    file is invalid, or assigns no one to a group.
    """
    try:
        return _assign_groups(list(_read_rows(path)), names_by_label)
    except InputError as error:
        raise SetupError(f"{path}: {error}") from None


def _read_rows(path: Path) -> Iterator[GroupRow]:
    table_format = TableFormat(_parse_header, "the columns person and group", "correct it")
    header, rows = read_table(path, table_format)
    header.require_unambiguous_columns()
    if not rows:
        raise InputError("the file has a header but no data rows")
    for line_number, cells in rows:
        if header.has_surplus_cells(cells):
            raise InputError(
                f"line {line_number} has more cells than the header; quote cells that contain a delimiter"
            )
        directory_name = header.get_value(cells, Column.NAME).rstrip("/")
        yield GroupRow(line_number, directory_name, " ".join(header.get_value(cells, _GROUP_COLUMN).split()))


def _parse_header(labels: list[str]) -> Header | None:
    keys_by_index = dict(enumerate(map(compute_label_key, labels)))
    indices_by_column: dict[str, list[int]] = {}
    for column, patterns in ((Column.NAME, _PERSON_LABEL_PATTERNS), (_GROUP_COLUMN, _GROUP_LABEL_PATTERNS)):
        for pattern in patterns:
            if indices := [index for index, key in keys_by_index.items() if re.fullmatch(pattern, key)]:
                break
        else:
            return None
        indices_by_column[column] = indices
        keys_by_index = {index: key for index, key in keys_by_index.items() if index not in indices}
    return Header(labels, indices_by_column)


def _assign_groups(rows: list[GroupRow], names_by_label: Mapping[int, str]) -> GroupAssignment:
    labels_by_name = {name: label for label, name in names_by_label.items()}
    labels_by_key: dict[str, list[int]] = {}
    for label, name in names_by_label.items():
        labels_by_key.setdefault(_compute_caseless_key(name), []).append(label)

    groups_by_key: dict[str, str] = {}
    first_rows_by_label: dict[int, GroupRow] = {}
    unmatched_rows = []
    for row in rows:
        labels = labels_by_key.get(_compute_caseless_key(row.directory_name), [])
        if row.directory_name in labels_by_name:
            labels = [labels_by_name[row.directory_name]]
        if len(labels) > 1:
            names = " and ".join(names_by_label[label] for label in labels)
            raise InputError(f"line {row.line_number} matches the directories {names}; write the exact name")
        if not labels:
            unmatched_rows.append(row)
        elif row.group:
            group = groups_by_key.setdefault(_compute_caseless_key(row.group), row.group)
            first_row = first_rows_by_label.setdefault(labels[0], row._replace(group=group))
            if first_row.group != group:
                raise InputError(
                    f"{row.directory_name} is in the group {first_row.group} on line {first_row.line_number} "
                    f"and in {group} on line {row.line_number}; keep only one"
                )
    if not first_rows_by_label:
        raise InputError(
            "no row has both a group and the name of a person's directory, "
            f"such as {next(iter(names_by_label.values()))}"
        )

    labels_by_group: dict[str, list[int]] = {group: [] for _, group in sorted(groups_by_key.items())}
    for label, row in first_rows_by_label.items():
        labels_by_group[row.group].append(label)
    ungrouped_names = [name for label, name in names_by_label.items() if label not in first_rows_by_label]
    return GroupAssignment(labels_by_group, ungrouped_names, unmatched_rows)


def _compute_caseless_key(text: str) -> str:
    return unicodedata.normalize("NFD", text.strip()).casefold()
