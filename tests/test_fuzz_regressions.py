"""Malformed inputs that once caused a failure, and their variants. scripts/fuzz generates more."""

import io
import zipfile

import pytest

from facestream.application.camera_edit import build_stored_camera
from facestream.core.errors import InputError, SetupError
from facestream.core.network_url import parse_allowed_url
from facestream.enrollment.directory_import import build_requests
from facestream.storage.encryption import parse_recipient
from scripts.fuzz.lists import build_xlsx_seed

SHEET_MEMBER_NAME = "xl/worksheets/sheet1.xml"


@pytest.mark.parametrize("host", ["[22001:db8::1]", "[:]", "[1:2]"])
def test_malformed_ipv6_address_is_rejected(host):
    with pytest.raises(ValueError, match="has an invalid IPv6 address"):
        parse_allowed_url(f"rtsp://{host}/live")


@pytest.mark.parametrize("key", ["username", "password", "certificate_name"])
@pytest.mark.parametrize("text", ["a\udc80", "a\0"], ids=["surrogate", "NUL"])
def test_camera_text_that_cannot_be_stored_or_sent_is_rejected(key, text):
    with pytest.raises(InputError, match=f"invalid character in {key}"):
        build_stored_camera("door", {"source": "rtsps://camera.invalid/", key: text}, None)


def test_public_key_that_is_not_utf8_is_rejected():
    with pytest.raises(SetupError, match="--recipient is not a public key"):
        parse_recipient("age1\udc80", "--recipient")


def replace_in_sheet(data, old_text, new_text):
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(output, "w") as target:
        assert old_text in source.read(SHEET_MEMBER_NAME)
        for name in source.namelist():
            content = source.read(name)
            target.writestr(
                name, content.replace(old_text, new_text) if name == SHEET_MEMBER_NAME else content
            )
    return output.getvalue()


# ALL5100 is the corner of 5.1 million cells, which is over the limit.
@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_reason"),
    [
        (b"UTF-8", b"NaN", "damaged"),
        (b'r="C3"', b'r="ALL00005100"', "damaged"),
        (b"</sheetData>", b'<c r="ALL5100"><v>1</v></c></sheetData>', "damaged"),
        (b"<v>8</v></c>", b'<v>8</v></c><x><c r="ALL5100"><v>1</v></c></x>', "damaged"),
        (b'<c r="C3"', b'<row r="5100"/><c r="ALL3"/><c', "damaged"),
        (b'<c r="C3"', b'<c r="A5100"><v>1</v></c><c r="ALL3"', "exceeds the limit"),
    ],
    ids=["encoding", "long reference", "cell outside a row", "nested cell", "nested row", "unordered cells"],
)
def test_malformed_workbook_is_rejected(tmp_path, old_text, new_text, expected_reason):
    path = tmp_path / "staff.xlsx"
    path.write_bytes(replace_in_sheet(build_xlsx_seed(), old_text, new_text))
    (rejection,) = build_requests([path])
    assert expected_reason in rejection.reason
