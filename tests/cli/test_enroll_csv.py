"""The effect of a CSV file's consent, end date and name columns on the gallery."""

import pytest

from facestream.media.demo_data import get_sample_photo_path
from tests.support.faces import ENROLLED_SUBJECTS

ADA_PHOTO, BEN_PHOTO = (get_sample_photo_path(ENROLLED_SUBJECTS[name], 1) for name in ("Ada", "Ben"))


@pytest.fixture
def enroll_csv(cli, directory):
    def run_enroll_command(content, **options):
        (directory / "staff.csv").write_text(content)
        return cli("enroll", directory / "staff.csv", **options)

    return run_enroll_command


def test_unclosed_quote_stores_nothing(cli, enroll_csv):
    content = f'id,name,photo,consent\n1,Ada,{ADA_PHOTO},"form\n2,Ben,{BEN_PHOTO},form"\n'
    assert "line 2 has an unclosed quote" in enroll_csv(content, expected_exit_code=1).stderr
    assert cli.list_people() == []


def test_refusal_end_date_and_rename_reach_the_gallery(cli, enroll_csv):
    result = enroll_csv(
        "id,name,photo,Consent Given,Termination Date\n"
        f"1,Ada,{ADA_PHOTO},TRUE,2099-03-25\n2,Ben,{BEN_PHOTO},FALSE,\n",
        expected_exit_code=1,
    )
    assert "line 3" in result.stderr
    enroll_csv("id,name\n1,Ada King\n")
    people = [(person["name"], person["expires"]) for person in cli.list_people()]
    assert people == [("Ada King", "2099-03-25")]
