"""Reading an .xlsx workbook into the same header and text rows as a CSV file."""

import io
import zlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from facestream.core.errors import InputError
from facestream.enrollment.csv_columns import Header
from facestream.enrollment.csv_table import (
    ENROLLMENT_FORMAT,
    MAX_HEADER_LINE_NUMBER,
    Row,
    read_table_bytes,
    select_data_rows,
)
from facestream.enrollment.request import EnrollmentOptions
from facestream.enrollment.xlsx_layout import SheetLayout, read_sheet_layout

# The decompressed size of the workbook, without its pictures. 100,000 rows of 20 columns take about 100 MB.
MAX_XML_BYTES = 200_000_000
# A spreadsheet keeps 15 significant digits, so it has rounded any larger integer.
MAX_EXACT_INTEGER = 10**15 - 1
# The container of .xls files, and of workbooks that are encrypted with a password.
_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_FORMAT_ERRORS = (
    BadZipFile,
    CalamineError,
    EOFError,
    LookupError,
    ParseError,
    RuntimeError,
    ValueError,
    zlib.error,
)


class Worksheet(NamedTuple):
    name: str
    header: Header
    rows: list[Row]
    notices: list[str]


def read_worksheet(path: Path, options: EnrollmentOptions) -> Worksheet:
    """Return the sheet `options.sheet_name`, or else the only visible sheet that has a valid header."""
    content = read_table_bytes(path)
    if content.startswith(_COMPOUND_FILE_SIGNATURE):
        raise InputError(
            "the workbook has a password or the .xls format; save it as .xlsx without a password"
        )
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            members = (member for member in archive.infolist() if not member.filename.startswith("xl/media/"))
            if sum(member.file_size for member in members) > MAX_XML_BYTES:
                raise InputError(
                    f"the workbook exceeds the limit of {MAX_XML_BYTES // 10**6} MB decompressed"
                )
            archive.getinfo("xl/workbook.xml")  # calamine would also open other formats.
            with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
                return _select_worksheet(workbook, archive, options)
    except _FORMAT_ERRORS:
        raise InputError("not an .xlsx workbook, or damaged; save it as .xlsx or as CSV UTF-8") from None


def _select_worksheet(workbook: CalamineWorkbook, archive: ZipFile, options: EnrollmentOptions) -> Worksheet:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.sheet_name is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    elif not (
        names := [sheet.name for sheet in sheets if sheet.name.casefold() == options.sheet_name.casefold()]
    ):
        raise InputError(f"there is no sheet {options.sheet_name}, only {', '.join(workbook.sheet_names)}")
    worksheets = [worksheet for name in names if (worksheet := _read_sheet(workbook, archive, name))]
    if not worksheets:
        raise InputError(f"no sheet has a header with {ENROLLMENT_FORMAT.required_columns_description}")
    worksheet, *others = [worksheet for worksheet in worksheets if worksheet.rows] or worksheets[:1]
    if others:
        raise InputError(
            f"several sheets list people ({', '.join(sheet.name for sheet in (worksheet, *others))}); "
            f"select one with {options.remedies.sheet_name}"
        )
    if unused_names := [sheet.name for sheet in sheets if sheet.name != worksheet.name]:
        worksheet.notices.append(f"unused sheets: {', '.join(unused_names)}")
    return worksheet


def _read_sheet(workbook: CalamineWorkbook, archive: ZipFile, name: str) -> Worksheet | None:
    """Return None if the sheet has no valid header."""
    layout = read_sheet_layout(archive, name)  # It limits the size before calamine allocates the cells.
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    values_by_row: Sequence[Sequence[object]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid = [
        [_format_cell(value, layout.id_formats.get((row_index, index))) for index, value in enumerate(values)]
        for row_index, values in enumerate(values_by_row)
    ]
    for header_index, labels in enumerate(grid[:MAX_HEADER_LINE_NUMBER]):
        if header := ENROLLMENT_FORMAT.parse_header(labels):
            _require_calculated_formulas(layout, header, header_index)
            # A value that is merged across data rows, such as a department, applies to each of them.
            for (first_index, column_index), (last_index, _) in sheet.merged_cell_ranges:
                if first_index > header_index and column_index < len(labels):
                    for cells in grid[first_index + 1 : last_index + 1]:
                        cells[column_index] = grid[first_index][column_index]
            rows = select_data_rows(header, map(Row._make, enumerate(grid[header_index:], header_index + 1)))
            hidden_count = sum(row.line_number - 1 in layout.hidden_row_indices for row in rows)
            notices = [f"hidden or filtered rows are read too: {hidden_count:,}"] if hidden_count else []
            return Worksheet(name, header, rows, notices)
    return None


def _require_calculated_formulas(layout: SheetLayout, header: Header, header_index: int) -> None:
    used_indices = {index for indices in header.indices_by_column.values() for index in indices}
    for row_index, column_index in sorted(layout.uncalculated_cells):
        if row_index > header_index and column_index in used_indices:
            raise InputError(
                f"the formula in row {row_index + 1}, column {header.labels[column_index]}, has no stored "
                "result; recalculate the workbook in a spreadsheet program and save it"
            )


def _format_cell(value: object, id_format: tuple[str, int] | None) -> str:
    """Return `value` as a CSV export would contain it, except that a date is in ISO 8601."""
    match value:
        case CellError():
            return value.value
        case bool():
            return str(value).upper()
        case int() | float() if abs(value) > MAX_EXACT_INTEGER:
            return f"{value:.5E}"
        case int() | float() if value.is_integer():
            prefix, digit_count = id_format or ("", 1)
            return f"{prefix}{int(value):0{digit_count}}"
        case datetime():
            return str(value.date())
        case _:
            return str(value)
