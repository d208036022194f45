import pytest

from facestream.enrollment.consent import is_consent_declined

REFUSALS = [
    *("No", "NO.", " n ", "FALSE", "False", "f", "0", "0.0", "'No'", "Nein", "FAUX", "✗", "Ｎｏ", "None"),
    *(
        "No, thanks",
        "No - asked on 4 January",
        "No (email)",
        "No. Asked twice",
        "No 2027-01-04",
        "No\nby email",
    ),
    *("withdrawn", "Withdrawn 2027-03-01", "Consent was revoked", "declined to sign", "Refused", "opted-out"),
    *(
        "not given",
        "NOT_GIVEN",
        "not yet signed",
        "no consent",
        "I do not consent",
        "didn’t agree",
        "Pending",
    ),
    *("Consent: no", "She withdrew her consent", "signed 4 January; withdrawn 3 March", "Yes (revoked)"),
    "form of 4 January\nconsent withdrawn by email",
]
OTHER_NOTES = [
    *("", "Yes", "TRUE", "1", "y", "N/A", "2027-01-04", "0042", "November form", "Noted by HR", "Nora asked"),
    *(
        "No. 12",
        "No 12",
        "form no. 12",
        "no objection",
        "No expiry",
        "signed, no conditions",
        "F-12",
        "N. Ng",
    ),
    *("valid until withdrawn", "signed; may be withdrawn at any time", "not withdrawn", "never refused"),
    *("yes; declined the newsletter", "opted in", "Non-disclosure and consent form", "signed, pending scan"),
]


@pytest.mark.parametrize("text", REFUSALS)
def test_refusal_is_recognized(text):
    assert is_consent_declined(text)


@pytest.mark.parametrize("text", OTHER_NOTES)
def test_other_note_is_not_a_refusal(text):
    assert not is_consent_declined(text)
