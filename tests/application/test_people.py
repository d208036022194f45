"""The use cases for enrolled people, on a synthetic gallery and history."""

import subprocess
import sys
from datetime import date

import msgspec
import pytest

from facestream.application import corrections, gallery_log, history, people, person_details
from facestream.application.errors import NotFoundError
from facestream.application.person_edit import PersonEdit
from facestream.core.errors import InputError
from facestream.events import Identified, Person
from facestream.storage.event_query import EventQuery
from facestream.storage.gallery import Gallery
from facestream.storage.gallery_reader import PeopleFilter
from facestream.storage.history import EventStore
from facestream.storage.records import GalleryAction, NewPhoto, PersonRecord
from tests.support.system import read_directory_bytes

ADA = PersonRecord("ada-id", "Ada Lovelace", consent="form 1")
BEN = PersonRecord("ben-id", "Ben Okri", consent="form 2", expires=date(2020, 1, 1))


def create_photo(jpeg, quality):
    return NewPhoto(jpeg, quality, msgspec.msgpack.encode({"jpeg": jpeg}), b"template")


def store_identifications(state_directory, track_id, person, *scores):
    """Store an `identified` event of `track_id` for each of `scores`."""
    fields = {"time": "2027-01-04T08:55:00.000Z", "camera": "door", "track": track_id, "box": (1, 2, 30, 40)}
    with EventStore(state_directory) as event_store:
        event_store.append_events(
            [
                Identified(**fields, status="known", person=Person(person.id, person.name), score=score)
                for score in scores
            ]
        )


def read_events(state_directory):
    return list(history.export_events(state_directory, EventQuery()))


@pytest.fixture
def state_directory(tmp_path):
    with Gallery(tmp_path) as gallery:
        gallery.enroll_person(BEN, [create_photo(b"ben-jpeg", 0.7)], "model")
        gallery.enroll_person(ADA, [create_photo(b"ada-low", 0.5), create_photo(b"ada-high", 0.9)], "model")
    store_identifications(tmp_path, "ada-track", ADA, 0.6)
    store_identifications(tmp_path, "ben-track", BEN, 0.7)
    return tmp_path


def test_queries_do_not_create_state_directory(tmp_path):
    missing_directory = tmp_path / "state"
    assert people.list_people(missing_directory) == []
    assert gallery_log.list_gallery_changes(missing_directory) == []
    assert not missing_directory.exists()


@pytest.mark.parametrize(
    ("search_text", "limit", "offset", "expected_count", "expected_ids"),
    [
        ("", 50, 0, 2, [ADA.id, BEN.id]),
        ("", 1, 0, 2, [ADA.id]),
        ("", 1, 1, 2, [BEN.id]),
        ("LOVE", 50, 0, 1, [ADA.id]),
        (BEN.id, 50, 0, 1, [BEN.id]),
        ("Eve", 50, 0, 0, []),
    ],
)
def test_search_filters_and_paginates(
    state_directory, search_text, limit, offset, expected_count, expected_ids
):
    page = person_details.search_people(state_directory, PeopleFilter(search_text), limit, offset)
    assert (page.total_count, [person.id for person in page.people]) == (expected_count, expected_ids)


def test_portraits_are_in_descending_order_of_quality(state_directory):
    portrait_ids = person_details.get_person(state_directory, ADA.id).portrait_ids
    images = [person_details.get_portrait_jpeg(state_directory, portrait_id) for portrait_id in portrait_ids]
    assert images == [b"ada-high", b"ada-low"]


@pytest.mark.parametrize(
    ("use_case", "arguments", "expected_message"),
    [
        (person_details.get_person, ["missing"], "the id missing"),
        (person_details.get_person, [ADA.name], f"the id {ADA.name}"),
        (people.update_person, ["missing"], "the id missing"),
        (people.merge_people, ["missing", ADA.id], "the id missing"),
        (people.merge_people, [ADA.id, "missing"], "the id missing"),
        (person_details.get_portrait_jpeg, [99], "no portrait with the id 99"),
        (corrections.correct_identification, ["ada-track", "missing"], "the id missing"),
        (corrections.correct_identification, ["ben-track", ADA.id], "track ben-track was not identified as"),
    ],
)
def test_unknown_id_raises_not_found_error(state_directory, use_case, arguments, expected_message):
    with pytest.raises(NotFoundError, match=expected_message):
        use_case(state_directory, *arguments)


def test_invalid_input_is_distinct_from_not_found_and_changes_nothing(state_directory):
    original_people = people.list_people(state_directory)
    assert len(original_people) == 2
    with pytest.raises(InputError, match="must have 1 to 200 characters") as name_error:
        people.update_person(state_directory, ADA.id, PersonEdit(name=" ", min_score=0.5))
    with pytest.raises(InputError, match="into the same person") as merge_error:
        people.merge_people(state_directory, ADA.id, ADA.id)
    assert name_error.type is merge_error.type is InputError
    assert people.list_people(state_directory) == original_people


def test_update_sets_normalized_name_and_min_score(state_directory):
    details = people.update_person(state_directory, ADA.id, PersonEdit(name=" Ada  King ", min_score=0.5))
    assert (details.name, details.min_score) == ("Ada King", 0.5)
    assert people.find_person(state_directory, "ada king").id == ADA.id
    assert [event.person.name for event in read_events(state_directory)] == ["Ada King", BEN.name]


def test_merge_reassigns_photos_and_events_and_keeps_stricter_limits(state_directory):
    people.update_person(state_directory, BEN.id, PersonEdit(min_score=0.8))
    target = people.merge_people(state_directory, BEN.id, ADA.id)
    assert (target.name, target.photo_count, target.consent) == (ADA.name, 3, "form 1; form 2")
    assert (target.expires, target.min_score) == (BEN.expires, 0.8)
    assert [person.id for person in people.list_people(state_directory)] == [ADA.id]
    assert [event.person.id for event in read_events(state_directory)] == [ADA.id, ADA.id]


@pytest.mark.parametrize(
    ("names_or_ids", "include_expired", "expected_ids"),
    [
        ([ADA.name, ADA.id], False, [ADA.id]),
        ([], True, [BEN.id]),
        ([BEN.name, ADA.name], True, [BEN.id, ADA.id]),
    ],
)
def test_selection_for_erasure_has_no_duplicates(
    state_directory, names_or_ids, include_expired, expected_ids
):
    selection = people.select_people_to_forget(state_directory, names_or_ids, include_expired=include_expired)
    assert [person.id for person in selection] == expected_ids


def test_erasure_removes_name_portrait_and_events_from_disk(state_directory):
    erased_values = [BEN.name.encode(), b"ben-jpeg"]
    assert all(value in read_directory_bytes(state_directory) for value in erased_values)
    people.forget_people(state_directory, [BEN.id])
    assert not any(value in read_directory_bytes(state_directory) for value in erased_values)
    assert [event.track for event in read_events(state_directory)] == ["ada-track"]


@pytest.mark.parametrize(
    ("initial_min_score", "track_scores", "expected_min_score"),
    [
        pytest.param(0.0, [0.55, 0.6123, 0.58], 0.642, id="highest-score-plus-margin"),
        pytest.param(0.9, [0.6], 0.9, id="never-decreases"),
        pytest.param(0.0, [0.99], 1.0, id="at-most-one"),
    ],
)
def test_correction_raises_min_score_and_marks_only_its_track(
    state_directory, initial_min_score, track_scores, expected_min_score
):
    people.update_person(state_directory, ADA.id, PersonEdit(min_score=initial_min_score))
    store_identifications(state_directory, "impostor-track", ADA, *track_scores)
    details = corrections.correct_identification(state_directory, "impostor-track", ADA.id)
    assert details.min_score == expected_min_score
    assert {event.track for event in read_events(state_directory) if event.corrected} == {"impostor-track"}
    summaries = history.summarize_tracks(state_directory, ["impostor-track", "missing-track", "ada-track"])
    assert [(summary.track_id, summary.status, summary.person) for summary in summaries] == [
        ("impostor-track", None, None),
        ("ada-track", "known", Person(ADA.id, ADA.name)),
    ]


def test_log_reader_returns_each_new_change_once(state_directory):
    with gallery_log.GalleryLogReader(
        state_directory, gallery_log.get_gallery_revision(state_directory)
    ) as reader:
        assert reader.read_new_changes() == []
        people.merge_people(state_directory, BEN.id, ADA.id)
        (change,) = reader.read_new_changes()
        assert reader.read_new_changes() == []
    assert (change.action, change.person_id, change.merged_into_id) == (GalleryAction.MERGED, BEN.id, ADA.id)
    assert gallery_log.list_gallery_changes(state_directory)[-1] == change


def test_use_case_modules_import_no_numerical_library():
    script = (
        "import sys; from facestream.application import backup, history, people, tokens; print(*sys.modules)"
    )
    module_names = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "facestream.application.people" in module_names
    assert not module_names & {"numpy", "cv2", "openvino"}
