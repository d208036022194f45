"""Encoding a table as an xlsx workbook."""

import io
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

lazy import xlsxwriter

from facestream.core.errors import InputError

type Cell = str | int | date
"""A `datetime` must be naive."""

# A worksheet has 2**20 rows, of which one is the header.
MAX_ROW_COUNT = 2**20 - 1


class ColumnStyle(NamedTuple):
    width_characters: int
    number_format: str


def encode_xlsx(
    sheet_name: str, styles_by_title: Mapping[str, ColumnStyle], rows: Sequence[Sequence[Cell]]
) -> bytes:
    """Return a workbook with one worksheet. A string is never read as a formula, a link or a number."""
    if len(rows) > MAX_ROW_COUNT:
        raise InputError(f"{len(rows):,} rows exceed the xlsx limit of {MAX_ROW_COUNT:,}; use CSV")
    output = io.BytesIO()
    # `in_memory` keeps names out of temporary files, which XlsxWriter otherwise uses.
    with xlsxwriter.Workbook(output, {"in_memory": True}) as workbook:
        worksheet = workbook.add_worksheet(sheet_name)
        formats = [
            workbook.add_format({"num_format": style.number_format}) for style in styles_by_title.values()
        ]
        for index, style in enumerate(styles_by_title.values()):
            worksheet.set_column(index, index, style.width_characters, formats[index])
        worksheet.write_row(0, 0, styles_by_title, workbook.add_format({"bold": True}))
        worksheet.freeze_panes(1, 0)
        worksheet.autofilter(0, 0, len(rows), len(formats) - 1)
        for row_index, row in enumerate(rows, 1):
            for column_index, (cell, cell_format) in enumerate(zip(row, formats, strict=True)):
                if isinstance(cell, str):
                    worksheet.write_string(row_index, column_index, cell, cell_format)
                elif isinstance(cell, date):
                    worksheet.write_datetime(row_index, column_index, cell, cell_format)
                else:
                    worksheet.write_number(row_index, column_index, cell, cell_format)
    return output.getvalue()
