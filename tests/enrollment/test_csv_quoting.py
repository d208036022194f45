"""Distinguishing an unclosed quote from a cell that spans several lines."""

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from facestream.enrollment.request import EnrollmentRequest
from tests.support.csv_files import import_csv

HEADER = "id,name,photo,consent\n"


@pytest.mark.parametrize(
    ("content", "line_number"),
    [
        pytest.param(HEADER + '1,Ada,a.jpg,ok\n2,Ben,b.jpg,"form\n3,Cy,c.jpg,ok\n', 3, id="never-closed"),
        pytest.param(HEADER + '1,Ada,a.jpg,"form\n2,Ben,b.jpg,"form, signed"\n', 2, id="quoted-cell"),
        pytest.param(HEADER + '1,Ada,a.jpg,"form\n2,Ben,b.jpg,form"\n3,Cy,c.jpg,\n', 2, id="stray-quote"),
        pytest.param(HEADER + '1,Ada,a.jpg,"form\n2,Ben,b.jpg,""\n', 2, id="empty-quoted-cell"),
        pytest.param(HEADER + '1,Ada,a.jpg,"for', 2, id="truncated"),
        pytest.param(HEADER + '1,Ada,a.jpg,"form\n' + "2,Ben,b.jpg,\n" * 20_000, 2, id="large-file"),
        pytest.param('Staff\n\nid;name;team\r1;Ada;"HR\r2;Ben;IT"\r', 4, id="unused-column"),
        pytest.param('id, name, consent\n1, Ada, "form\n2, Ben, form"\n', 2, id="spaces"),
        pytest.param('name,photo,consent\nAda,ada,"form\nBen Ng,ben ng,form"\n', 2, id="photo-directories"),
        pytest.param('id,consent,name,photo\n1,"form,Ada,a.jpg\n2,form",Ben,b.jpg\n', 2, id="middle-column"),
        pytest.param('consent,id,name\n"form,1,Ada\nform",2,Ben\n', 2, id="first-column"),
        pytest.param('id,name,photo,"team\n1,Ada,a.jpg,HR"\n2,Ben,b.jpg,IT\n', 1, id="header"),
        pytest.param('id,name,team\n1,"Ada,"HR"\n', 2, id="closed-on-the-same-line"),
    ],
)
def test_unclosed_quote_rejects_the_file_with_its_line_number(directory, content, line_number):
    (rejection,) = import_csv(directory, content)
    assert rejection.reason.startswith(f"line {line_number} has an unclosed quote")


@pytest.mark.parametrize(
    "template",
    [
        HEADER + "1,Ada,a.jpg,{}\n2,Ben,b.jpg,\n",
        "id,consent,name,photo\n1,{},Ada,a.jpg\n2,,Ben,b.jpg\n",
        "id,name,consent,expires,End Date,Exit Date\n1,Ada,{},2099-01-01,2099-01-01,2099-01-01\n2,Ben\n",
        "name,consent,photo\nAda,{},a.jpg\nBen,,b.jpg\n",
        'id,name,consent,"End\nDate"\n1,Ada,{} ,2099-01-01\n2,Ben,,\n',
    ],
)
@pytest.mark.parametrize(
    "note",
    [
        "signed\nin person",
        "Signed on 4 January,\r\n\r\nwitnessed by HR, Legal, Security, and IT,\r\nin Leeds, UK",
        'form "B"\n2027, at reception, with HR, in person',
        "scanned as\nform.jpg",
    ],
)
def test_multi_line_note_is_stored_whole(directory, template, note):
    quoted_note = '"{}"'.format(note.replace('"', '""'))
    requests = import_csv(directory, template.format(quoted_note))
    assert [(request.name, request.consent) for request in requests] == [("Ada", note), ("Ben", None)]


@seed(0)
@given(
    st.permutations(["id", "name", "photo", "consent", "team"]),
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4), st.sampled_from(['"{}', '{}"'])), max_size=3),
)
def test_stray_quotes_never_drop_a_row_silently(tmp_path_factory, labels, stray_quotes):
    rows = [[f"{label}{index}.jpg" for label in labels] for index in range(4)]
    for row_index, column_index, template in stray_quotes:
        rows[row_index][column_index] = template.format(rows[row_index][column_index])
    items = import_csv(tmp_path_factory.mktemp("csv"), "\n".join(map(",".join, [labels, *rows])))
    requests = [item for item in items if isinstance(item, EnrollmentRequest)]
    assert len(requests) == len(rows) or any(hasattr(item, "reason") for item in items)
    assert not any("\n" in (request.consent or "") for request in requests)
