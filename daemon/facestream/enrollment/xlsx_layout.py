"""The properties of an .xlsx worksheet that calamine does not expose, read from the workbook's XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

from facestream.core.errors import InputError

# calamine allocates the whole rectangle up to the last value. This fits 100,000 rows of 50 columns.
MAX_CELL_COUNT = 5_000_000

_CELL_REFERENCE_PATTERN = re.compile(r"([A-Z]{1,3})([0-9]{1,7})")
# A number format of a literal prefix and zeros, such as `00000` or `"E"0000`.
_ID_FORMAT_PATTERN = re.compile(r'((?:"[^"]*"|\\.)*)(0{2,20})')
_TRUE_VALUES = ("1", "true")

type CellIndex = tuple[int, int]
"""The row and the column, from 0."""


@dataclass
class SheetLayout:
    hidden_row_indices: set[int] = field(default_factory=set)
    uncalculated_cells: set[CellIndex] = field(default_factory=set)
    """The formulas that were saved without a result."""
    id_formats: dict[CellIndex, tuple[str, int]] = field(default_factory=dict)
    """The prefix and the digit count of each cell whose number format has leading zeros."""


def read_sheet_layout(archive: ZipFile, sheet_name: str) -> SheetLayout:
    """Return the layout of `sheet_name`. Raise `InputError` if it has more than `MAX_CELL_COUNT` cells."""
    workbook = _parse_member(archive, "xl/workbook.xml")
    # A library that cannot calculate formulas sets this flag, and stores 0 as their result.
    needs_calculation = any(
        element.get("fullCalcOnLoad") in _TRUE_VALUES for element in workbook.iterfind("{*}calcPr")
    )
    formats_by_style, layout = _read_id_formats(archive), SheetLayout()
    row_index, row_count, column_count = -1, 1, 1
    with archive.open(_find_sheet_member(archive, workbook, sheet_name)) as member:
        for row, cells in _iterate_rows(member):
            row_index, column_index = int(row.get("r", row_index + 2)) - 1, -1
            if row.get("hidden") in _TRUE_VALUES:
                layout.hidden_row_indices.add(row_index)
            for cell in cells:
                index = _parse_cell_reference(cell.get("r", "")) or (row_index, column_index + 1)
                column_index = index[1]
                if not len(cell):
                    continue
                row_count, column_count = max(row_count, index[0] + 1), max(column_count, column_index + 1)
                if row_count * column_count > MAX_CELL_COUNT:
                    raise InputError(f"the sheet {sheet_name} exceeds the limit of {MAX_CELL_COUNT:,} cells")
                if id_format := formats_by_style.get(cell.get("s", "0")):
                    layout.id_formats[index] = id_format
                if _get_local_name(cell[0]) == "f" and cell.get("t", "n") == "n":
                    result = cell.findtext("{*}v")
                    if not result or (needs_calculation and result == "0"):
                        layout.uncalculated_cells.add(index)
    return layout


def _iterate_rows(member: IO[bytes]) -> Iterator[tuple[ElementTree.Element, list[ElementTree.Element]]]:
    """Yield each row with its cells. Raise `ValueError` for a row or a cell with the wrong parent.

    calamine would read those too, and so could exceed `MAX_CELL_COUNT`.
    """
    row_count, pending_cell_count = 0, 0
    for _, element in ElementTree.iterparse(member):
        match _get_local_name(element):
            case "c":
                pending_cell_count += 1
            case "row":
                cells = _list_children(element, "c")
                row_count, pending_cell_count = row_count + 1, pending_cell_count - len(cells)
                yield element, cells
                element.clear()
            case "sheetData" if pending_cell_count or row_count != len(_list_children(element, "row")):
                raise ValueError("a row or a cell has the wrong parent element")


def _get_local_name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _list_children(element: ElementTree.Element, local_name: str) -> list[ElementTree.Element]:
    return [child for child in element if _get_local_name(child) == local_name]


def _parse_member(archive: ZipFile, name: str) -> ElementTree.Element:
    return ElementTree.fromstring(archive.read(name))


def _find_sheet_member(archive: ZipFile, workbook: ElementTree.Element, sheet_name: str) -> str:
    sheets = {sheet.get("name"): sheet for sheet in workbook.iterfind("{*}sheets/{*}sheet")}
    (relationship_id,) = (value for key, value in sheets[sheet_name].items() if key.endswith("}id"))
    targets = {
        relationship.get("Id"): relationship.get("Target", "")
        for relationship in _parse_member(archive, "xl/_rels/workbook.xml.rels")
    }
    return "xl/" + targets[relationship_id].removeprefix("/").removeprefix("xl/")


def _read_id_formats(archive: ZipFile) -> dict[str, tuple[str, int]]:
    """Return the (prefix, digit count) of each style that matches `_ID_FORMAT_PATTERN`, by style index."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = _parse_member(archive, "xl/styles.xml")
    formats_by_id = {
        element.get("numFmtId"): (re.sub(r'["\\]', "", match[1]), len(match[2]))
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
        if (match := _ID_FORMAT_PATTERN.fullmatch(element.get("formatCode", "")))
    }
    return {
        str(index): id_format
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if (id_format := formats_by_id.get(style.get("numFmtId")))
    }


def _parse_cell_reference(reference: str) -> CellIndex | None:
    """Return the index of a `reference` such as `AB12`, or None if it is empty."""
    if not reference:
        return None
    if not (match := _CELL_REFERENCE_PATTERN.fullmatch(reference.upper())):
        raise ValueError(f"invalid cell reference {reference!r}")
    column_number = 0
    for letter in match[1]:
        column_number = column_number * 26 + ord(letter) - ord("A") + 1
    return int(match[2]) - 1, column_number - 1
