"""Deciding how an enrollment request changes a gallery record, and whether it may."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

import msgspec

from facestream.core.errors import InputError
from facestream.enrollment.candidates import EnrollmentFile
from facestream.enrollment.consent import is_consent_declined
from facestream.enrollment.person_lookup import MatchKind, PersonLookup, PersonMatch
from facestream.enrollment.request import EnrollmentRequest
from facestream.storage.former_values import has_former_value
from facestream.storage.gallery import Gallery, generate_person_id
from facestream.storage.records import PersonRecord
from facestream.storage.text_normalization import (
    MAX_NOTE_LENGTH,
    compute_name_key,
    is_similar_name,
    normalize_text,
)


class ForgottenPersonError(InputError):
    """The request denotes a person who was forgotten."""


class RecordChange(NamedTuple):
    requested_person: PersonRecord
    """The record to write."""
    match: PersonMatch | None
    """The gallery's record with the same id; None for a new person."""


def normalize_request(request: EnrollmentRequest) -> EnrollmentRequest:
    """Return `request` with normalized text and an evaluated consent note, or raise `InputError`."""
    return replace(
        request,
        name=normalize_text(request.name, "name"),
        person_id=request.person_id and normalize_text(request.person_id, "id"),
        consent=normalize_text(request.consent, "consent note", MAX_NOTE_LENGTH) if request.consent else None,
        is_consent_declined=request.is_consent_declined or is_consent_declined(request.consent or ""),
    )


def resolve_record_change(
    lookup: PersonLookup, request: EnrollmentRequest, files: Sequence[EnrollmentFile]
) -> RecordChange:
    """Return the record that the normalized `request` writes. Raise `InputError` if it is refused."""
    match = lookup.find_person(request, files)
    person = PersonRecord(
        match.person.id if match else request.person_id or generate_person_id(),
        match.person.name if match and match.kind != MatchKind.ID else request.name,
        request.consent,
        request.expiry_date,
        is_consent_declined=request.is_consent_declined,
        groups=request.added_groups,
    )
    if match is None:
        _verify_new_person(person, lookup, request, files)
    elif match.kind == MatchKind.MERGE:
        person = _resolve_merged_record(match.person, request)
    elif (
        match.kind == MatchKind.FILE and request.person_id and match.person.is_expired and not person.expires
    ):
        # A new id suggests a new contract, which a blank cell would leave expired.
        raise InputError(
            f"{request.person_id} is already enrolled as {match.person.name} ({match.person.id}), "
            f"who expired after {match.person.expires}; specify a new expiry date, or `never`"
        )
    return RecordChange(person, match)


def verify_record_change(
    change: RecordChange, request: EnrollmentRequest, *, has_enrolled_file: bool, has_new_photo: bool
) -> bool:
    """Return True if `change` may be written.

    An id can be mistyped or reused, so a matching photo or the stored name must confirm it. An unconfirmed
    change raises `InputError`, unless the rejections of the request's files already explain it.
    """
    requested_person, match = change
    # A file that is named by a reused id can still show the previous holder of that id.
    is_file_outdated = (
        match
        and request.list_entry
        and not match.person.is_recognizable
        and not is_similar_name(match.person.name, requested_person.name)
    )
    if has_new_photo or (has_enrolled_file and not is_file_outdated):
        return True
    if match and (request.person_id or request.is_consent_declined):
        stored_person = match.person
        if compute_name_key(stored_person.name) == compute_name_key(requested_person.name) or (
            request.allows_rename_by_id and _is_only_rename(stored_person, request)
        ):
            return True
        if request.csv_location or request.is_consent_declined:
            raise InputError(
                f"{stored_person.id} is enrolled as {stored_person.name}, so this row is ignored; "
                f"to change the name, add a new photo of the person or {request.remedies.rename}"
            )
    if not request.paths:
        raise InputError(f"{requested_person.name} has no photo")
    return False


def is_withdrawn_consent(gallery: Gallery, requested_person: PersonRecord) -> bool:
    """Return True if the consent note of `requested_person` was already stored before they declined."""
    note = requested_person.consent
    if not note or requested_person.is_consent_declined:
        return False
    stored_person = gallery.get_person(requested_person.id)
    if not (stored_person and stored_person.is_consent_declined):
        return False
    # An `opt out` cell declines consent without replacing the stored note.
    return compute_name_key(note) == compute_name_key(stored_person.consent or "") or has_former_value(
        gallery.connection, stored_person.id, "consent", note
    )


def _is_only_rename(person: PersonRecord, request: EnrollmentRequest) -> bool:
    """Return True if `request` changes only the name, to a similar one. The id may have been reused."""
    return (
        is_similar_name(person.name, request.name)
        and not (person.left_time or request.is_consent_declined)
        and request.expiry_date in (None, person.expires or date.max)
        and request.consent in (None, person.consent)
        and set(map(compute_name_key, request.listed_groups or ()))
        <= set(map(compute_name_key, person.groups))
    )


def _verify_new_person(
    person: PersonRecord, lookup: PersonLookup, request: EnrollmentRequest, files: Sequence[EnrollmentFile]
) -> None:
    if person.is_consent_declined:
        namesake_ids = ", ".join(namesake.id for namesake in lookup.gallery.list_people_by_name(person.name))
        hint = (
            f" under this id; if they are enrolled as {namesake_ids}, specify that id" if namesake_ids else ""
        )
        raise InputError(f"{person.name} has declined consent, and is not enrolled{hint}")
    if request.is_inactive:
        raise InputError(f"{person.name} has an inactive status, and is not enrolled")
    if not request.allow_forgotten and (label := lookup.find_forgotten_label(request, files)):
        action = "delete the row" if request.csv_location else "delete their files"
        raise ForgottenPersonError(f"{label} was forgotten; {action}, or {request.remedies.allow_forgotten}")
    if person.is_expired:
        raise InputError(f"the expiry date {person.expires} has passed")


def _resolve_merged_record(target: PersonRecord, request: EnrollmentRequest) -> PersonRecord:
    """Return the record to write for a request that predates a merge into `target`.

    Such a request can decline consent, but overrides nothing else of the target.
    """
    if request.is_consent_declined:
        return msgspec.structs.replace(target, consent=request.consent, is_consent_declined=True)
    if request.is_inactive or (request.expiry_date or date.max) < (target.expires or date.max):
        raise InputError(
            f"{request.person_id or request.name} was merged into {target.name} ({target.id}); "
            f"set the {'status' if request.is_inactive else 'expiry date'} on that id"
        )
    return target
