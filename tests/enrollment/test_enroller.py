import shutil
import unicodedata
from dataclasses import replace
from datetime import date
from pathlib import Path
from unittest.mock import Mock

import cv2
import pytest

from facestream.application.enrollment import CachedEnroller, create_enroller
from facestream.enrollment.dates import parse_expiry_date
from facestream.enrollment.directory_import import build_requests
from facestream.enrollment.request import EnrollmentRequest, InputNotice
from facestream.media.demo_data import compose_frame, get_sample_photo_path
from facestream.storage.gallery import Gallery
from tests.support.faces import create_people_directory, load_face_image

PAST_DATE = date(2001, 1, 1)


@pytest.fixture
def gallery(directory):
    with Gallery(directory / "state") as gallery:
        yield gallery


@pytest.fixture
def enroll_people(gallery, profile):
    """A function that applies requests with a new `Enroller`, and returns rejection reasons by file name."""

    def apply_requests(*requests):
        results = create_enroller(gallery, profile).enroll_people(requests, use_threads=False)
        return {Path(source).name: reason for result in results for source, reason in result.rejections}

    return apply_requests


def get_photo_paths(subject, *photo_numbers):
    return tuple(get_sample_photo_path(subject, photo_number) for photo_number in photo_numbers)


def list_photo_counts(gallery):
    return [(person.name, person.photo_count) for person in gallery.list_people()]


def copy_sample_photos(directory, samples_by_path):
    """Copy each (subject, photo number) to its relative path in `directory`, and return `directory`."""
    for relative_path, sample in samples_by_path.items():
        (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(get_sample_photo_path(*sample), directory / relative_path)
    return directory


@pytest.mark.parametrize(
    ("samples_by_path", "input_path", "expected_counts"),
    [
        ({"Ada/1.PGM": (2, 1), "Ada/more/2.pgm": (2, 2), "Ben.pgm": (5, 1)}, ".", [("Ada", 2), ("Ben", 1)]),
        ({"J. R. O'Neil.pgm": (2, 1), "e1001.pgm": (5, 1)}, ".", [("e1001", 1), ("J. R. O'Neil", 1)]),
        ({"Ada/smiling.pgm": (2, 1), "Ada/badge 2.pgm": (2, 2)}, "Ada", [("Ada", 2)]),
        ({"Ada/IMG_0042.pgm": (2, 1)}, "Ada", [("Ada", 1)]),
        ({"new/Ada.pgm": (2, 1)}, "new", [("Ada", 1)]),
        (
            {"1001.pgm": (2, 1), "1002.pgm": (5, 1), "1003.pgm": (6, 1)},
            ".",
            [("1001", 1), ("1002", 1), ("1003", 1)],
        ),
        (
            {"Ada.pgm": (2, 1), ".DS_Store": (5, 1), "._Ada.pgm": (5, 1), "Thumbs.db": (5, 1)},
            ".",
            [("Ada", 1)],
        ),
    ],
)
def test_directory_layouts_are_imported_idempotently(
    directory, gallery, enroll_people, samples_by_path, input_path, expected_counts
):
    input_directory = copy_sample_photos(directory / "staff", samples_by_path) / input_path
    for _ in range(2):
        items = [item for item in build_requests([input_directory]) if not isinstance(item, InputNotice)]
        assert enroll_people(*items) == {}
        assert (list_photo_counts(gallery), gallery.revision) == (expected_counts, len(expected_counts))


def test_only_the_photos_of_another_person_are_rejected(gallery, enroll_people):
    enroll_people(EnrollmentRequest("Ben", get_photo_paths(5, 1, 2)))
    reasons = enroll_people(EnrollmentRequest("Ada", get_photo_paths(5, 7) + get_photo_paths(2, 1, 2)))
    assert reasons == {
        "7.pgm": "rejected: the face does not match the other photos of Ada (it looks like Ben); "
        "if it does show Ada, enroll it with --force"
    }
    assert "does not match" in enroll_people(EnrollmentRequest("Ada", get_photo_paths(30, 8, 9)))["9.pgm"]
    assert list_photo_counts(gallery) == [("Ada", 2), ("Ben", 2)]


def test_two_photos_of_different_people_are_both_rejected(gallery, enroll_people):
    reasons = enroll_people(EnrollmentRequest("Ada", get_photo_paths(2, 1) + get_photo_paths(5, 2)))
    assert reasons.keys() == {"1.pgm", "2.pgm"}
    assert list_photo_counts(gallery) == []


def test_group_photo_requires_a_matching_reference_photo(directory, gallery, enroll_people):
    group_path = directory / "group.png"
    placements = [(load_face_image(subject), x, 180) for subject, x in [(5, 110), (30, 320), (2, 530)]]
    cv2.imwrite(str(group_path), compose_frame(placements))
    assert "several faces" in enroll_people(EnrollmentRequest("Ada", (group_path,)))["group.png"]
    reasons = enroll_people(EnrollmentRequest("Zoë", (group_path, *get_photo_paths(6, 1))))
    assert "several faces" in reasons["group.png"]
    assert enroll_people(EnrollmentRequest("Ada", (group_path, *get_photo_paths(2, 1)))) == {}
    assert list_photo_counts(gallery) == [("Ada", 2), ("Zoë", 1)]


def test_people_with_the_same_name_are_distinguished_by_id(gallery, enroll_people):
    first_request = EnrollmentRequest("Sam Lee", get_photo_paths(2, 1), "e1")
    second_request = EnrollmentRequest("Sam Lee", get_photo_paths(5, 1), "e2")
    assert enroll_people(first_request, second_request) == {}
    assert "--id (e1, e2)" in enroll_people(EnrollmentRequest("Sam Lee", get_photo_paths(5, 2)))["2.pgm"]
    assert enroll_people(EnrollmentRequest("Sam Lee", get_photo_paths(5, 2), "e2")) == {}
    assert [(person.id, person.photo_count) for person in gallery.list_people()] == [("e1", 1), ("e2", 2)]


def test_reused_id_does_not_rename_the_enrolled_person(directory, gallery, enroll_people):
    enroll_people(EnrollmentRequest("Ada", get_photo_paths(2, 1), "7"))
    reasons = enroll_people(EnrollmentRequest("Ben", get_photo_paths(5, 2), "7", "Ben's form"))
    assert "other photos of Ada" in reasons["2.pgm"]
    enroll_people(EnrollmentRequest("Ben", (directory / "missing.jpg",), "7"))
    assert [(person.name, person.consent) for person in gallery.list_people()] == [("Ada", None)]


def test_past_expiry_date_is_rejected_for_a_new_person_but_expires_an_enrolled_one(
    directory, gallery, enroll_people
):
    request = EnrollmentRequest("Ada", get_photo_paths(2, 1), "7")
    assert "has passed" in enroll_people(replace(request, expiry_date=PAST_DATE))["1.pgm"]
    enroll_people(request)
    enroll_people(replace(request, paths=(directory / "missing.jpg",), expiry_date=PAST_DATE))
    assert gallery.find_person("7").is_expired


def test_csv_row_without_a_photo_updates_only_an_enrolled_person(gallery, enroll_people):
    request = EnrollmentRequest("Ada", (), "7", csv_location="line 2")
    assert enroll_people(request) == {"line 2": "Ada has no photo"}
    enroll_people(EnrollmentRequest("Ada", get_photo_paths(2, 1), "7"))
    reasons = enroll_people(replace(request, name="Ben", expiry_date=PAST_DATE))
    assert "7 is enrolled as Ada" in reasons["line 2"]
    for expiry_date, expected_date in [
        (PAST_DATE, PAST_DATE),
        (None, PAST_DATE),
        (parse_expiry_date("Never"), None),
    ]:
        assert enroll_people(replace(request, expiry_date=expiry_date)) == {}
        assert gallery.find_person("7").expires == expected_date


def test_outdated_csv_file_undoes_neither_a_merge_nor_an_erasure(gallery, enroll_people):
    requests = [
        EnrollmentRequest("Ada", get_photo_paths(2, 1), "1", csv_location="line 2"),
        EnrollmentRequest("A. L.", get_photo_paths(2, 2), "2", csv_location="line 3"),
    ]
    enroll_people(*requests)
    gallery.merge_people("2", "1")
    assert (enroll_people(*requests), list_photo_counts(gallery)) == ({}, [("Ada", 2)])
    assert "merged into Ada (1)" in enroll_people(replace(requests[1], expiry_date=PAST_DATE))["line 3"]

    gallery.forget_people(["1"])
    assert gallery.get_erasure_times().keys() == {"1", "2"}
    assert ["was forgotten" in reason for reason in enroll_people(*requests).values()] == [True, True]
    assert list_photo_counts(gallery) == []
    assert enroll_people(replace(requests[0], allow_forgotten=True)) == {}
    assert (enroll_people(*requests), list_photo_counts(gallery)) == ({}, [("Ada", 2)])


def test_nfc_and_nfd_forms_of_a_name_are_one_person(gallery, enroll_people):
    name = 'Zoë "Z" O\'Ng/../李'
    enroll_people(
        EnrollmentRequest(unicodedata.normalize("NFD", name), get_photo_paths(6, 1)),
        EnrollmentRequest(name, get_photo_paths(6, 2)),
    )
    assert list_photo_counts(gallery) == [(name, 2)]


def test_duplicate_enrollment_reports_the_similar_person(directory, gallery, profile):
    people_directory = create_people_directory(directory / "staff", {"Ada": 2, "Ben": 5})
    create_people_directory(people_directory, {"Ada Again": 2}, (4, 5, 6))
    results = create_enroller(gallery, profile).enroll_people(list(build_requests([people_directory])))
    assert [result.similar_person and result.similar_person.name for result in results] == [None, "Ada", None]


def test_cached_enroller_reloads_only_after_a_change_by_another_writer(
    gallery, profile, enroll_people, monkeypatch
):
    create_enroller_spy = Mock(wraps=create_enroller)
    monkeypatch.setattr("facestream.application.enrollment.create_enroller", create_enroller_spy)
    enroller = CachedEnroller(gallery, profile)
    enroller.enroll_person(EnrollmentRequest("Ada", get_photo_paths(2, 1)))
    enroller.enroll_person(EnrollmentRequest("Zoë", get_photo_paths(6, 1)))
    assert create_enroller_spy.call_count == 1

    enroll_people(EnrollmentRequest("Ben", get_photo_paths(5, 1)))
    result = enroller.enroll_person(EnrollmentRequest("Ben Again", get_photo_paths(5, 2)))
    assert (result.similar_person.name, create_enroller_spy.call_count) == ("Ben", 2)
