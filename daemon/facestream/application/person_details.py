"""Queries for people with their portraits, lists and namesakes, and for the groups and lists themselves.

Like `people`, this module imports no NumPy, OpenCV or inference runtime.
"""

from pathlib import Path
from typing import NamedTuple

import msgspec

from facestream.application.errors import NotFoundError
from facestream.core.audit_context import set_audit_target
from facestream.storage import list_members
from facestream.storage.gallery import Gallery
from facestream.storage.gallery_reader import PeopleFilter
from facestream.storage.groups import count_group_members
from facestream.storage.records import MemberCount, PersonDetails, PersonRecord

# Per person in a response, which bounds the size of a page.
MAX_NAMESAKE_COUNT = 20


class PeoplePage(NamedTuple):
    total_count: int
    """The number of matches on all pages."""
    people: list[PersonDetails]
    revision: int


class _PortraitJpeg(msgspec.Struct):
    """The part of a serialized portrait that can be used without OpenCV."""

    jpeg: bytes


def search_people(state_directory: Path, people_filter: PeopleFilter, limit: int, offset: int) -> PeoplePage:
    """Return a page of the people who match `people_filter`, sorted by name."""
    with Gallery(state_directory, create=False) as gallery, gallery.begin_transaction("DEFERRED"):
        people = [
            _add_details(gallery, record) for record in gallery.list_people(people_filter, limit, offset)
        ]
        return PeoplePage(gallery.count_people(people_filter), people, gallery.revision)


def list_groups(state_directory: Path) -> list[MemberCount]:
    with Gallery(state_directory, create=False) as gallery:
        return count_group_members(gallery.connection)


def list_person_lists(state_directory: Path) -> list[MemberCount]:
    with Gallery(state_directory, create=False) as gallery:
        return list_members.count_list_members(gallery.connection)


def get_person(state_directory: Path, person_id: str, expected_revision: int | None = None) -> PersonDetails:
    """Return the details of `person_id`. Raise `NotFoundError`, or `ConflictError` for another revision."""
    with Gallery(state_directory, create=False) as gallery, gallery.begin_transaction("DEFERRED"):
        return load_person_details(gallery, person_id, expected_revision)


def get_portrait_jpeg(state_directory: Path, portrait_id: int) -> bytes:
    """Return the JPEG image of `portrait_id`, or raise `NotFoundError`."""
    with Gallery(state_directory, create=False) as gallery:
        portrait, person_id = gallery.get_portrait(portrait_id), gallery.get_photo_owner_id(portrait_id)
    if not (portrait and person_id):
        raise NotFoundError(f"there is no portrait with the id {portrait_id}")
    set_audit_target("person", person_id)
    return msgspec.msgpack.decode(portrait, type=_PortraitJpeg).jpeg


def require_person(gallery: Gallery, person_id: str, expected_revision: int | None = None) -> PersonRecord:
    gallery.require_person_revision(person_id, expected_revision)
    if (record := gallery.get_person(person_id)) is None:
        raise NotFoundError(f"no one is enrolled with the id {person_id}")
    set_audit_target("person", record.id)
    return record


def load_person_details(
    gallery: Gallery, person_id: str, expected_revision: int | None = None
) -> PersonDetails:
    return _add_details(gallery, require_person(gallery, person_id, expected_revision))


def _add_details(gallery: Gallery, record: PersonRecord) -> PersonDetails:
    return PersonDetails(
        **msgspec.structs.asdict(record),
        portrait_ids=tuple(gallery.list_photo_ids(record.id)),
        has_expired=record.is_expired,
        revision=gallery.get_person_revision(record.id),
        list_names=list_members.list_person_lists(gallery.connection, record.id),
        namesake_ids=tuple(gallery.list_namesake_ids(record, MAX_NAMESAKE_COUNT)),
    )
