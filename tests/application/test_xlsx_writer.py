"""The xlsx writer, read back by an independent parser."""

import io
import zipfile
from datetime import date, datetime
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from facestream.application.reports.xlsx_writer import MAX_ROW_COUNT, ColumnStyle, encode_xlsx
from facestream.core.errors import InputError

STYLES = {
    "day": ColumnStyle(12, "yyyy-mm-dd"),
    "time": ColumnStyle(20, "yyyy-mm-dd hh:mm:ss"),
    "text": ColumnStyle(20, "@"),
    "count": ColumnStyle(9, "0"),
}


@settings(max_examples=40)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\ufffe\uffff")), max_size=5))
@example([])
@example(["007", "=1+1", "<r>A & B</r>", "</sheetData>", r"\1", "_x0041_", " a\r\n", "https://lab.example"])
def test_cells_keep_their_values_and_types(texts):
    rows = [[date(2026, 6, 1), datetime(2026, 6, 1, 23, 59, 59), *row[::-1]] for row in enumerate(texts)]
    content = encode_xlsx("Sheet", STYLES, rows)
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python() == [list(STYLES), *rows]
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        worksheet = ElementTree.fromstring(archive.read("xl/worksheets/sheet1.xml"))
    assert worksheet.find("{*}dimension").get("ref") == f"A1:D{len(rows) + 1}"


def test_too_many_rows_are_rejected():
    with pytest.raises(InputError, match="use CSV"):
        encode_xlsx("Sheet", STYLES, [()] * (MAX_ROW_COUNT + 1))
