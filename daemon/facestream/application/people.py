"""Use cases for enrolled people: lookup, updates, merges and erasure.

Each function opens its own connections, so any thread may call it. This module imports no NumPy, OpenCV or
inference runtime, which keeps the startup time and the memory use of its callers low.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from facestream.application.databases import open_databases
from facestream.application.errors import NotFoundError
from facestream.application.person_details import load_person_details, require_person
from facestream.application.person_edit import NO_EDIT, PersonEdit, apply_edit
from facestream.core.audit_context import set_audit_target
from facestream.storage import erasure
from facestream.storage.gallery import Gallery
from facestream.storage.gallery_reader import PeopleFilter
from facestream.storage.records import PersonDetails, PersonRecord


def list_people(state_directory: Path, group: str = "", *, is_unlisted: bool = False) -> list[PersonRecord]:
    """Return the enrolled people sorted by name: all, or only those in `group` or on no synced list."""
    with Gallery(state_directory, create=False) as gallery:
        return gallery.list_people(PeopleFilter(group=group, is_unlisted=is_unlisted))


def find_person(state_directory: Path, name_or_id: str) -> PersonRecord:
    """Return the person with this id, or else this name. Raise `InputError` unless exactly one exists."""
    with Gallery(state_directory, create=False) as gallery:
        person = gallery.find_person(name_or_id)
    set_audit_target("person", person.id)
    return person


def update_person(
    state_directory: Path,
    person_id: str,
    edit: PersonEdit = NO_EDIT,
    expected_revision: int | None = None,
) -> PersonDetails:
    """Apply `edit` atomically. Raise `ConflictError` if the person has changed since `expected_revision`."""
    with Gallery(state_directory, create=False) as gallery, gallery.begin_transaction():
        require_person(gallery, person_id, expected_revision)
        apply_edit(gallery, person_id, edit)
        return load_person_details(gallery, person_id)


def remove_photo(state_directory: Path, photo_id: int) -> PersonDetails:
    """Erase `photo_id` and its templates, and return the details of its person."""
    with open_databases(state_directory) as (gallery, event_store):
        if (person_id := gallery.remove_photo(photo_id)) is None:
            raise NotFoundError(f"there is no portrait with the id {photo_id}")
        erasure.remove_residual_copies(gallery, event_store)
        return load_person_details(gallery, person_id)


def merge_people(
    state_directory: Path,
    source_id: str,
    target_id: str,
    edit: PersonEdit = NO_EDIT,
    *,
    expected_revisions: tuple[int | None, int | None] = (None, None),
    is_preview: bool = False,
) -> PersonDetails:
    """Reassign the photos and events of `source_id` to `target_id`, and return the target's details.

    `edit` overrides the default result. `expected_revisions` are the source's and the target's. If
    `is_preview` is True, nothing is stored.
    """
    with open_databases(state_directory) as (gallery, event_store):

        def merge_records() -> PersonDetails:
            gallery.merge_people(source_id, target_id)
            apply_edit(gallery, target_id, edit)
            return load_person_details(gallery, target_id)

        with gallery.begin_dry_run():  # An invalid merge fails before any event is reassigned.
            for person_id, expected_revision in zip((source_id, target_id), expected_revisions, strict=True):
                require_person(gallery, person_id, expected_revision)
            revision = gallery.get_person_revision(target_id)
            preview = msgspec.structs.replace(merge_records(), revision=revision)
        if is_preview:
            return preview
        # The first call moves the existing events without the gallery's lock, and the second any new ones.
        event_store.merge_people(source_id, target_id)
        with gallery.begin_transaction():
            details = merge_records()
            event_store.merge_people(source_id, target_id)
        return details


def select_people_to_forget(
    state_directory: Path,
    names_or_ids: Iterable[str],
    *,
    include_expired: bool,
    include_leavers: bool = False,
) -> list[PersonRecord]:
    """Return the distinct people in `names_or_ids`, and optionally all expired people or leavers."""
    with Gallery(state_directory, create=False) as gallery:
        people = [gallery.find_person(name_or_id) for name_or_id in names_or_ids]
        if include_expired:
            people += gallery.list_expired_people()
        if include_leavers:
            people += gallery.list_leavers()
    return list({person.id: person for person in people}.values())


def forget_people(state_directory: Path, person_ids: Sequence[str]) -> None:
    """Erase the names, photos, templates and events of `person_ids`.

    Even if `person_ids` is empty, this removes the data that an incomplete erasure left on disk.
    """
    with open_databases(state_directory) as (gallery, event_store):
        erasure.forget_people(gallery, event_store, person_ids)
