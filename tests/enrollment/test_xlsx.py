from datetime import date, datetime

import pytest
import xlsxwriter

from facestream.enrollment.directory_import import build_requests
from facestream.enrollment.request import EnrollmentOptions, InputNotice, RejectedInput

LABELS = ["Employee ID", "Name", "Department", "End Date", "Consent"]


@pytest.fixture
def workbook(tmp_path):
    """A workbook whose sheet `Staff` has a merged title, and the header in row 3."""
    workbook = xlsxwriter.Workbook(tmp_path / "staff.xlsx", {"default_date_format": "dd/mm/yy"})
    workbook.add_worksheet("Notes").write(0, 0, "Exported on Monday")
    workbook.sheet = workbook.add_worksheet("Staff")
    workbook.sheet.merge_range("A1:E1", "Staff list")
    workbook.sheet.write_row("A3", LABELS)
    return workbook


def import_workbook(workbook, **options):
    workbook.close()
    return list(build_requests([workbook.filename], EnrollmentOptions(**options)))


def test_cells_are_read_as_they_are_displayed(workbook):
    sheet = workbook.sheet
    sheet.write_row("A4", [42, "Ada", "", datetime(2099, 2, 1, 17), True])
    sheet.write_row("A5", ["007", "Ben", "", date(9999, 12, 31), "form 7"])
    sheet.merge_range("C4:C5", "Research, Development")
    sheet.write("A6", 123, workbook.add_format({"num_format": '"E"00000'}))
    sheet.write_formula("B6", '="C"&"y"', None, "Cy")
    sheet.write("E6", False)
    sheet.set_row(5, options={"hidden": True})
    *notices, ada, ben, cy = import_workbook(workbook)
    assert [notice.message for notice in notices] == [
        "hidden or filtered rows are read too: 1",
        "unused sheets: Notes",
    ]
    assert [(item.person_id, item.name, item.expiry_date, item.listed_groups) for item in (ada, ben, cy)] == [
        ("42", "Ada", date(2099, 2, 1), ("Research, Development",)),
        ("007", "Ben", date.max, ("Research, Development",)),
        ("E00123", "Cy", None, None),
    ]
    assert (ada.is_consent_declined, cy.is_consent_declined) == (False, True)


@pytest.mark.parametrize(
    ("cell", "arguments", "expected_reason"),
    [
        ("A4", [12345678901234567], "rounded the id"),
        ("D4", [72716], "serial number"),
        ("C4", ["=1/0", None, "#DIV/0!"], "spreadsheet error #DIV/0!"),
        ("E4", ["=Notes!B1"], "row 4, column Consent, has no stored result"),
        ("E4", ["=Notes!B1", None, ""], "has no stored result"),
        ("XFD1048576", ["x"], "limit of 5,000,000 cells"),
    ],
)
def test_unreadable_cell_is_rejected(workbook, cell, arguments, expected_reason):
    workbook.sheet.write_row("A4", [1, "Ada"])
    workbook.sheet.write(cell, *arguments)
    (rejection,) = [item for item in import_workbook(workbook) if not isinstance(item, InputNotice)]
    assert expected_reason in rejection.reason


@pytest.mark.parametrize(
    ("is_hidden", "sheet_name", "expected_text"),
    [
        (False, None, "several sheets list people (Staff, Leavers); select one with --sheet"),
        (False, "leavers", "Ben"),
        (False, "Other", "there is no sheet Other, only Notes, Staff, Leavers"),
        (True, None, "Ada"),
    ],
)
def test_sheet_is_never_guessed(workbook, is_hidden, sheet_name, expected_text):
    workbook.sheet.write_row("A4", [1, "Ada"])
    other_sheet = workbook.add_worksheet("Leavers")
    other_sheet.write_row("B2", LABELS)
    other_sheet.write_row("B3", [2, "Ben"])
    if is_hidden:
        other_sheet.hide()
    item = import_workbook(workbook, sheet_name=sheet_name)[-1]
    assert (item.reason if isinstance(item, RejectedInput) else item.name) == expected_text


def test_truncated_or_corrupt_workbook_is_rejected_or_read_unchanged(workbook):
    workbook.sheet.write_row("A4", [1, "Ada"])
    expected_item, path = import_workbook(workbook)[-1], workbook.filename
    content = path.read_bytes()
    for index in range(1, len(content), 41):
        for damaged_content in (content[:index], content[:index] + b"\xff" + content[index + 1 :]):
            path.write_bytes(damaged_content)
            *_, item = build_requests([path])
            assert isinstance(item, RejectedInput) or item == expected_item
    path.write_bytes(b"\xd0\xcf\x11\xe0" + content)
    assert "password" in next(build_requests([path])).reason
