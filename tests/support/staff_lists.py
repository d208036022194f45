"""Writing staff lists of the sample photos, and syncing them."""

import functools

import xlsxwriter

from facestream.enrollment import enroller
from facestream.media.demo_data import get_sample_photo_path

SUBJECTS = {"Ada": 2, "Ben": 5, "Cy": 6, "Di": 8, "Ed": 9, "Fay": 10, "Gil": 11}
STAFF = ["Ada", "Ben", "Cy", "Di"]
read_cached_file = functools.cache(enroller.read_enrollment_file)


def build_row(key, photo_number=1, **cells):
    photo_path = get_sample_photo_path(SUBJECTS[key], photo_number)
    return {
        "id": f"00{SUBJECTS[key]}",
        "name": key,
        "photo": photo_path,
        "department": "Lab",
        "expires": "",
    } | cells


def write_list(site, rows, file_name="staff.csv", omitted_column=None):
    """Write `rows`, each a key of `SUBJECTS` or a result of `build_row`, and return the path."""
    rows = [build_row(row) if isinstance(row, str) else row for row in rows]
    all_labels = dict.fromkeys(label for row in (build_row("Ada"), *rows) for label in row)
    labels = [label for label in all_labels if label != omitted_column]
    lines = [labels, *([str(row.get(label, "")) for label in labels] for row in rows)]
    (path := site.directory / file_name).parent.mkdir(exist_ok=True)
    if path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as workbook:
            sheet = workbook.add_worksheet()
            for index, cells in enumerate(lines):
                sheet.write_row(index, 0, cells)
    else:
        path.write_text("\n".join(map(",".join, lines)))
    return path


def sync_rows(site, rows, file_name="staff.csv", omitted_column=None, **options):
    """Sync `rows`, and return the kind of each change by name."""
    plan = site.sync_list(write_list(site, rows, file_name, omitted_column), **options)
    return {change.person.name: change.kind for change in plan.changes}
