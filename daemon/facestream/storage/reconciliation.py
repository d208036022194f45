"""Applying to a backup's gallery what a restore must not undo: erasures, expiry, refusals and leaving.

`restored` is the gallery of the backup, and `current` is the gallery that it replaces. One person can have
different ids in the two, so people are matched by their files as well as by their ids.
"""

import time
from datetime import date

import msgspec

from facestream.events import timestamp
from facestream.storage.former_values import copy_former_values
from facestream.storage.gallery import Gallery
from facestream.storage.list_members import copy_memberships
from facestream.storage.records import PersonRecord
from facestream.storage.tombstones import get_tombstone_time


def list_forgotten_ids(restored: Gallery, current: Gallery) -> list[str]:
    """Return the ids that were forgotten after the backup. This reads only the change log of `current`.

    Ids that were both enrolled and forgotten after the backup are included, so that a later CSV import
    does not enroll them again.
    """
    return [
        person_id
        for person_id, erasure_time in current.get_erasure_times().items()
        if (
            backup_change.time < erasure_time
            if (backup_change := restored.get_latest_change(person_id))
            else _get_change_time(current, person_id) <= erasure_time
        )
    ]


def list_ids_with_forgotten_files(restored: Gallery, current: Gallery) -> list[str]:
    """Return the ids in `restored` of the people who were forgotten under another id after the backup."""
    return [
        person_id
        for person_id, digests in _get_unmatched_digests(restored, current).items()
        if any(
            (get_tombstone_time(current.connection, digest) or 0) > _get_change_time(restored, person_id)
            for digest in digests
        )
    ]


def apply_restrictions(restored: Gallery, current: Gallery) -> int:
    """Copy earlier expiry dates, refusals and leaver status to `restored`. Return the count of changes.

    A person who is no longer recognized and is not in `restored` is copied whole. Otherwise the next import
    would enroll them without the restriction.
    """
    _restart_leaver_retention(restored, current)
    # If the backup has a person's latest change, it is at least as recent as `current` for that person.
    backup_changes = {(change.person_id, change.time) for change in restored.list_changes()}
    restricted_people = {
        person.id: person
        for person in current.list_restricted_people()
        if (person.id, _get_change_time(current, person.id)) not in backup_changes
    }
    if not restricted_people:
        return 0
    matched_ids, changed_ids = set(), set()
    for restored_id, current_id in _match_people(restored, current):
        matched_ids.add(current_id)
        if restriction := restricted_people.get(current_id):
            copy_former_values(current.connection, restriction, restored.connection, restored_id)
            copy_memberships(current.connection, current_id, restored.connection, restored_id)
            if _apply_restriction(restored, restored_id, restriction):
                changed_ids.add(restored_id)
    for person in restricted_people.values():
        if person.id not in matched_ids and not person.is_recognizable:
            restored.copy_person(current, person)
            changed_ids.add(person.id)
    return len(changed_ids)


def _restart_leaver_retention(restored: Gallery, current: Gallery) -> None:
    """Prevent the immediate erasure of a leaver in `restored` who has returned since the backup."""
    for leaver in restored.list_leavers():
        if (person := current.resolve_id(leaver.id)) and not person.left_time:
            restored.update_person(msgspec.structs.replace(leaver, left_time=timestamp(time.time())))


def _apply_restriction(restored: Gallery, person_id: str, restriction: PersonRecord) -> bool:
    """Give `person_id` the stricter of its own values and those of `restriction`. Return True on a change."""
    person = restored_person = restored.find_person(person_id)
    if (restriction.expires or date.max) < (person.expires or date.max):
        person = msgspec.structs.replace(person, expires=restriction.expires)
    if restriction.is_consent_declined and not person.is_consent_declined:
        person = msgspec.structs.replace(person, consent=restriction.consent, is_consent_declined=True)
    if restriction.left_time:
        person = msgspec.structs.replace(person, left_time=restriction.left_time)
    restored.update_person(person)
    return person != restored_person


def _match_people(restored: Gallery, current: Gallery) -> set[tuple[str, str]]:
    """Return the (id in `restored`, id in `current`) pairs of each person, following merges in both."""
    pairs = {
        (person.id, match.id) for person in restored.list_people() if (match := current.resolve_id(person.id))
    }
    pairs |= {
        (match.id, person.id) for person in current.list_people() if (match := restored.resolve_id(person.id))
    }
    return pairs | {
        (person_id, owner_id)
        for person_id, digests in _get_unmatched_digests(restored, current).items()
        for digest in digests
        for owner_id in current.list_file_owner_ids(digest)
        if digest in current.get_photo_digests(owner_id, primary_only=True)
    }


def _get_unmatched_digests(restored: Gallery, current: Gallery) -> dict[str, set[bytes]]:
    """Return, by id, the digests that identify a person in `restored` and that the id lacks in `current`."""
    digests_by_id = {}
    for person in restored.list_people():
        match = current.resolve_id(person.id)
        matched_digests = current.get_photo_digests(match.id) if match else set()
        if restored.get_photo_digests(person.id) - matched_digests:
            digests = restored.get_photo_digests(person.id, primary_only=True)
            # Format 1 did not record which files are group photos, so a shared file is only a fallback.
            own_digests = {digest for digest in digests if len(restored.list_file_owner_ids(digest)) == 1}
            digests_by_id[person.id] = (own_digests or digests) - matched_digests
    return digests_by_id


def _get_change_time(gallery: Gallery, person_id: str) -> float:
    change = gallery.get_latest_change(person_id)
    return change.time if change else 0
