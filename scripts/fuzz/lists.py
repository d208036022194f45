"""Fuzz targets for staff lists. They are read as uploads, so no input can select a file on this host."""

import io
from datetime import date, datetime

import xlsxwriter

from facestream.enrollment.directory_import import build_requests
from facestream.enrollment.request import EnrollmentRequest
from facestream.enrollment.uploaded_path import UploadedPath
from scripts.fuzz.mutation import mutate_xml, mutate_zip_member, overwrite_bytes
from scripts.fuzz.target import FuzzTarget


def import_list(file_name, data):
    root = UploadedPath.create_root({file_name: data, "z.jpg": b"jpeg"})
    items = list(build_requests([root / file_name]))
    assert items, "the list gave neither a request nor a rejection"
    return any(isinstance(item, EnrollmentRequest) for item in items)


def fuzz_csv_list(data):
    return import_list("staff.csv", data)


def fuzz_xlsx_list(data):
    return import_list("staff.xlsx", data)


def build_csv_seed():
    return (
        b"Staff\nid;name;photo;team;expires;End Date;consent\n"
        b'7;"Ng; Z";z.jpg;HR;25 March 2099;;"signed\nin person"\n007;"ng; z";.;;;2099-01-01;No\n'
    )


def build_xlsx_seed():
    """Return a workbook with a number format, a date, a formula, merged cells and a hidden row."""
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        workbook.set_properties({"created": datetime(2027, 1, 4)})
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["id", "name", "photo", "expires", "team"])
        sheet.write_row(1, 1, ["Ada", "z.jpg", date(2099, 3, 25)])
        sheet.write_number(1, 0, 7, workbook.add_format({"num_format": '"E"0000'}))
        sheet.write_row(2, 1, ["Ben", "z.jpg"])
        sheet.write_formula(2, 0, "=A2+1", value=8)
        sheet.merge_range(1, 4, 2, 4, "Lab")
        sheet.set_row(2, options={"hidden": True})
    return output.getvalue()


def mutate_xlsx(data):
    # The other members, such as the theme, are never parsed.
    return mutate_zip_member(data, mutate_xml, r"xl/(?!theme)") | overwrite_bytes(data)


FUZZ_TARGETS = {
    "csv": FuzzTarget(fuzz_csv_list, build_csv_seed),
    "xlsx": FuzzTarget(fuzz_xlsx_list, build_xlsx_seed, mutate_xlsx),
}
