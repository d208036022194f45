from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.core.errors import InputError
from facestream.enrollment.dates import parse_expiry_date
from facestream.enrollment.request import EnrollmentRequest, InputNotice, RejectedInput
from facestream.media.discovery import require_nonempty_file
from tests.support.csv_files import import_csv

VALID_CSV = 'id,name,photo,expires\n007,"Ng, Zoë",photos/zoë.jpg,2099-03-25\ne2,Null,photos/b.jpg,\n'


@pytest.mark.parametrize(
    "content",
    [
        VALID_CSV,
        VALID_CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        VALID_CSV.replace("\n", "\r"),
        "id\tname\tphoto\texpires\n007\tNg, Zoë\tphotos/zoë.jpg\t25.03.2099\ne2\tNull\tphotos/b.jpg".encode(
            "utf-16"
        ),
        "sep=;\nEmployee ID;Full Name;Photo;Expiry date\n"
        "007;Ng, Zoë;PHOTOS\\Zoe\u0308.JPG;25 March 2099\ne2;Null;photos/b.jpg;N/A",
        'Staff, "all"\n,,\n\n' + VALID_CSV.replace("\n", ",,\n,,,\n"),
        "team, PHOTO , name, id, expires\n"
        'x, photos/zoë.jpg, " Ng,  Zoë", 007, 3/25/2099\ny,photos/b.jpg,Null,e2,\n',
    ],
    ids=["lf", "crlf-bom", "cr", "utf-16-tabs", "semicolons-windows-path", "preamble", "spaces-extra-column"],
)
def test_dialects_and_encodings_give_the_same_requests(directory, content):
    assert [item for item in import_csv(directory, content) if not isinstance(item, InputNotice)] == [
        EnrollmentRequest("Ng, Zoë", (directory / "photos/zoë.jpg",), "007", None, date(2099, 3, 25)),
        EnrollmentRequest("Null", (directory / "photos/b.jpg",), "e2"),
    ]


@pytest.mark.parametrize(
    ("row", "expected_reason"),
    [
        ("e3,Cy,c.jpg,01/02/2099", "is ambiguous"),
        ("e3,Cy,c.jpg,71957", "serial number"),
        (",Cy,c.jpg,", "has no id"),
        ("e3,,c.jpg,", "has no name"),
        ("1.23E+11,Cy,c.jpg,", "rounded the id"),
        ("e2,Cy,c.jpg,", "assigned to both Null and Cy"),
        pytest.param("e3,Cy,c.jpg," + "1 " * 999, "1997 characters", id="long-date"),
        ("e3,Cy,Jr,c.jpg,2099-01-01", "more cells"),
        ("e3,Cy,https://example.org/c.jpg,", "URLs are not downloaded"),
    ],
)
def test_invalid_row_is_rejected_with_its_line_number(directory, row, expected_reason):
    rejection, *requests = import_csv(directory, VALID_CSV + row)
    assert rejection.source.endswith("line 4")
    assert expected_reason in rejection.reason
    assert [request.person_id for request in requests] == ["007", "e2"]


@pytest.mark.parametrize(
    ("content", "expected_reason"),
    [
        ("", "empty"),
        ("id,name,photo\n", "no data rows"),
        ("1,Ada,a.jpg", "no header"),
        pytest.param("name,photo" + "\n" * 600_000, "limit of 500,000 lines", id="too-many-lines"),
        ("name,photo\nAda,", "Ada has no photo"),
        ("name,photo,picture\nAda,a.jpg,b.jpg", "more than one column matches `photo` (photo, picture)"),
        (VALID_CSV.encode("cp1252"), "not UTF-8"),
    ],
)
def test_unusable_file_is_rejected_with_a_reason(directory, content, expected_reason):
    (rejection,) = import_csv(directory, content)
    assert expected_reason in rejection.reason


@pytest.mark.parametrize("photo_path", ["a" * 300, "a/" * 60_000], ids=["name", "path"])
def test_overlong_photo_path_fails_only_when_the_photo_is_read(directory, photo_path):
    requests = import_csv(directory, f"{VALID_CSV}e3,Cy,{photo_path},")
    assert [request.person_id for request in requests] == ["007", "e2", "e3"]
    with pytest.raises(InputError, match="too long"):
        require_nonempty_file(*requests[-1].paths)


def test_file_with_ids_and_expiry_dates_needs_no_photo_column(directory):
    requests = import_csv(directory, "Employee ID,Full Name,Valid Until\n7,Ada,2099-01-01")
    assert requests == [
        EnrollmentRequest("Ada", (), "7", expiry_date=date(2099, 1, 1), allows_rename_by_id=True)
    ]


def test_rows_of_one_person_are_merged(directory):
    (request,) = import_csv(directory, "first name,last name,photo\nAda,L,a.jpg\nada,l,b.jpg")
    assert (request.name, [path.name for path in request.paths]) == ("Ada L", ["a.jpg", "b.jpg"])


@given(st.text(',;"\n\r\t\0 \\/.aë1-', max_size=60))
def test_arbitrary_text_gives_valid_requests_or_rejections(tmp_path_factory, rows):
    items = import_csv(tmp_path_factory.mktemp("csv"), "id,name,photo,expires\n" + rows)
    assert items
    assert all(isinstance(item, RejectedInput) or (item.name and item.person_id) for item in items)


@pytest.mark.parametrize(
    "text", ["2099", "March 2099", "25 March", "99-03-25", "soon", "9" * 30, "9" * 40 + "m", "73000"]
)
def test_invalid_or_ambiguous_expiry_date_is_rejected(text):
    with pytest.raises(InputError, match="YYYY-MM-DD"):
        parse_expiry_date(text)
