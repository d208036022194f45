"""The meaning of a CSV file's consent, end date and id columns, and the notice of its unused ones."""

from datetime import date

import pytest

from tests.support.csv_files import import_csv


@pytest.mark.parametrize(
    ("label", "refusal", "agreement"),
    [
        ("consent", "No", "Yes"),
        ("Consent Given?", "FALSE", "TRUE"),
        ("Biometric consent (Y/N)", "N", "Y"),
        ("consent_status", "withdrawn", "form no. 12"),
        ("Opted Out", "Yes", "No"),
        ("Consent Withdrawn On", "2027-01-04", ""),
    ],
)
def test_consent_column_declines_only_the_refusing_person(directory, label, refusal, agreement):
    requests = import_csv(directory, f"name,photo,{label}\nAda,a.jpg,{refusal}\nBen,b.jpg,{agreement}")
    assert [request.is_consent_declined for request in requests] == [True, False]


@pytest.mark.parametrize("rows", [("Yes,form", "No,"), ("No,", "Yes,form"), ("Yes,withdrawn", ",")])
def test_refusal_in_any_row_or_column_applies_to_the_person(directory, rows):
    content = "id,name,photo,Consent Given,Consent Note\n7,Ada,a.jpg,{}\n007,Ada,b.jpg,{}".format(*rows)
    (request,) = import_csv(directory, content)
    assert request.is_consent_declined


@pytest.mark.parametrize("cells", [",", "https://example.org/a.jpg,", "a.jpg,01/02/2099"])
def test_refusal_applies_without_a_valid_photo_or_date(directory, cells):
    (request,) = import_csv(directory, f"name,photo,expires,consent\nAda,{cells},No")
    assert (request.name, request.is_consent_declined) == ("Ada", True)


@pytest.mark.parametrize(
    "label",
    [
        *("End Date", "Termination Date", "termination_date", "TermDate", "Leaving Date", "Date of Leaving"),
        *("Contract End", "Employment End Date", "Last Working Day", "Valid To", "End date (YYYY-MM-DD)"),
    ],
)
def test_end_date_column_sets_the_expiry_date(directory, label):
    (request,) = import_csv(directory, f"name,photo,{label}\nAda,a.jpg,2099-03-25")
    assert request.expiry_date == date(2099, 3, 25)


def test_earliest_of_several_end_dates_applies(directory):
    requests = import_csv(
        directory,
        "id,name,expires,End Date,Termination Date\n"
        "1,Ada,never,2099-01-01,2098-01-01\n2,Ben,2097-01-01,,2098-01-01\n3,Cy,,0000-00-00,N/A",
    )
    assert [request.expiry_date for request in requests] == [date(2098, 1, 1), date(2097, 1, 1), None]


def test_placeholder_date_is_rejected_instead_of_expiring_the_person(directory):
    (rejection,) = import_csv(directory, "id,name,End Date\n1,Ada,1900-01-01 00:00:00")
    assert "1900-01-01 is a placeholder" in rejection.reason


def test_every_unused_column_is_named(directory):
    notice, request = import_csv(
        directory,
        "Location,name,,photo,Probation End Date,Consent (marketing),,\nHR,Ada,x,a.jpg,2020-01-01,No,,",
    )
    assert notice.message == "unused columns: Location, column 3, Probation End Date, Consent (marketing)"
    assert (request.expiry_date, request.is_consent_declined) == (None, False)


@pytest.mark.parametrize(("header", "expected"), [("id,name", True), ("id,name,photo", False)])
def test_only_a_file_without_a_photo_column_renames_by_id(directory, header, expected):
    (request,) = import_csv(directory, f"{header}\n7,Ada King")
    assert (request.person_id, request.name, request.allows_rename_by_id) == ("7", "Ada King", expected)


@pytest.mark.parametrize("ids", [("00123", "123"), ("E77", "e77"), ("1042", "1042.0")])
def test_ids_that_a_spreadsheet_confuses_are_one_person_if_the_names_are_equal(directory, ids):
    (request,) = import_csv(directory, "id,name,photo\n{},Ada,a.jpg\n{},Ada,b.jpg".format(*ids))
    assert (request.person_id, len(request.paths)) == (ids[0], 2)
    requests = import_csv(directory, "id,name,photo\n{},Ada,a.jpg\n{},Ben,b.jpg".format(*ids))
    assert tuple(request.person_id for request in requests) == ids
