"""An operator's changes to one person's record."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from facestream.enrollment.consent import is_consent_declined
from facestream.storage.gallery import Gallery
from facestream.storage.groups import normalize_groups
from facestream.storage.list_members import delete_memberships
from facestream.storage.text_normalization import MAX_NOTE_LENGTH, compute_name_key, normalize_text
lazy from facestream.enrollment.dates import parse_expiry_date


@dataclass(frozen=True)
class PersonEdit:
    """Unvalidated input. None keeps the stored value."""

    name: str | None = None
    groups: Sequence[str] | None = None
    """Replaces all groups, before `added_groups` and `removed_groups` apply."""
    added_groups: Sequence[str] = ()
    removed_groups: Sequence[str] = ()
    consent: str | None = None
    """A note or a refusal. A blank value deletes the note, but does not end a refusal."""
    expiry_text: str | None = None
    """A date. `never` or a blank value removes the expiry."""
    min_score: float | None = None
    is_reinstatement: bool = False
    """A leaver is recognized again, and belongs to no list."""


NO_EDIT = PersonEdit()


def apply_edit(gallery: Gallery, person_id: str, edit: PersonEdit) -> None:
    """Apply `edit` within the caller's transaction. Raise `InputError` if a value is invalid."""
    person = gallery.find_person(person_id)
    removed_keys = set(map(compute_name_key, edit.removed_groups))
    groups = (*(person.groups if edit.groups is None else edit.groups), *edit.added_groups)
    person = replace(
        person, groups=normalize_groups(name for name in groups if compute_name_key(name) not in removed_keys)
    )
    if edit.name is not None:
        person = replace(person, name=normalize_text(edit.name, "name"))
    if edit.consent is not None:
        note = normalize_text(edit.consent, "consent note", MAX_NOTE_LENGTH) if edit.consent.strip() else None
        # A refusal from an `opt out` column keeps the earlier note, so sending that again must not end it.
        if note and note != person.consent:
            person = replace(person, is_consent_declined=is_consent_declined(note))
        person = replace(person, consent=note)
    if edit.expiry_text is not None:
        person = replace(person, expires=parse_expiry_date(edit.expiry_text.strip() or "never"))
    if edit.min_score is not None:
        person = replace(person, min_score=edit.min_score)
    if edit.is_reinstatement and person.left_time:
        person = replace(person, left_time=None)
        delete_memberships(gallery.connection, person_id)
    gallery.update_person(person)
