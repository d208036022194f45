"""The records that storage exchanges with upper layers. Encoded field names are part of the JSON formats."""

from datetime import date
from enum import StrEnum, auto
from typing import NamedTuple

import msgspec

from facestream.core.site_date import get_site_date


class PersonRecord(msgspec.Struct, frozen=True):
    """An enrolled person."""

    id: str
    name: str
    consent: str | None = None
    expires: date | None = None
    """The last date on which the person is recognized."""
    photo_count: int = msgspec.field(default=0, name="photos")
    min_score: float = msgspec.field(default=0.0, name="least_score")
    """The minimum score of a match with this person. A correction raises it."""
    is_consent_declined: bool = msgspec.field(default=False, name="consent_declined")
    """While it is True, the person is not recognized, whatever `expires` is."""
    groups: tuple[str, ...] = ()
    left_time: str | None = msgspec.field(default=None, name="left")
    """When a sync found that the person is no longer on their list. Such a leaver is not recognized."""

    @property
    def is_expired(self) -> bool:
        return self.expires is not None and self.expires < get_site_date()

    @property
    def is_recognizable(self) -> bool:
        return not (self.is_expired or self.is_consent_declined or self.left_time)


def combine_records(source: PersonRecord, target: PersonRecord) -> PersonRecord:
    """Return the default result of merging `source` into `target`.

    It has the id and the name of `target`, all groups and consent notes, either refusal of consent, the
    higher `min_score` and the earlier expiry. It is a leaver only if both records are; otherwise, it does
    not get a leaver's groups.
    """
    records = (target, source)
    current_records = [record for record in records if not record.left_time] or records
    return msgspec.structs.replace(
        target,
        consent="; ".join(dict.fromkeys(record.consent for record in records if record.consent)) or None,
        expires=min((record.expires for record in records if record.expires), default=None),
        min_score=max(source.min_score, target.min_score),
        is_consent_declined=source.is_consent_declined or target.is_consent_declined,
        groups=tuple(name for record in current_records for name in record.groups),
        left_time=source.left_time and target.left_time and max(source.left_time, target.left_time),
    )


class PersonDetails(PersonRecord, frozen=True):
    """An enrolled person, with the ids of their portraits."""

    portrait_ids: tuple[int, ...] = msgspec.field(default=(), name="portraits")
    """In descending order of quality. A portrait has the id of its photo."""
    has_expired: bool = msgspec.field(default=False, name="expired")
    """Whether `expires` is before the current date of the server."""
    revision: int = 0
    """The gallery revision of the person's latest change. An edit that sends an older one is refused."""
    list_names: tuple[str, ...] = msgspec.field(default=(), name="lists")
    namesake_ids: tuple[str, ...] = msgspec.field(default=(), name="namesakes")
    """The other people who have the same name."""


class MemberCount(msgspec.Struct, frozen=True):
    """A group or a list, and the number of people in it."""

    name: str
    person_count: int = msgspec.field(name="people")


class NewPhoto(NamedTuple):
    """A photo to be added to the gallery."""

    digest: bytes
    """The hash of the source file, which prevents duplicate enrollment."""
    quality: float
    portrait: bytes
    packed_template: bytes
    """The result of `templates.pack_template`, for the model that is used for the enrollment."""
    is_primary: bool = True
    """Whether the person is the subject of the source file, and not one face in a group photo."""


class GalleryAction(StrEnum):
    """The type of a change to the gallery."""

    ENROLLED = auto()
    UPDATED = auto()
    RENAMED = auto()
    TIGHTENED = auto()
    """`min_score` was increased."""
    RELAXED = auto()
    """`min_score` was decreased."""
    LEFT = auto()
    """The person is no longer on their list."""
    RETURNED = auto()
    MERGED = auto()
    FORGOTTEN = auto()


class ChangeDetail(StrEnum):
    """One part of an `UPDATED` or `RENAMED` change."""

    RENAMED = auto()
    GROUPS_CHANGED = auto()
    CONSENT_CHANGED = auto()
    CONSENT_DECLINED = auto()
    EXPIRY_CHANGED = auto()
    PHOTOS_ADDED = auto()
    PHOTO_REMOVED = auto()
    PORTRAIT_REPAIRED = auto()


def list_change_details(previous: PersonRecord, person: PersonRecord) -> list[ChangeDetail]:
    """Return how `person` differs from `previous`, except in `min_score` and `left_time`."""
    is_new_refusal = person.is_consent_declined and not previous.is_consent_declined
    consent_detail = ChangeDetail.CONSENT_DECLINED if is_new_refusal else ChangeDetail.CONSENT_CHANGED
    differences = {
        ChangeDetail.RENAMED: person.name != previous.name,
        ChangeDetail.GROUPS_CHANGED: person.groups != previous.groups,
        consent_detail: (person.consent, person.is_consent_declined)
        != (previous.consent, previous.is_consent_declined),
        ChangeDetail.EXPIRY_CHANGED: person.expires != previous.expires,
        ChangeDetail.PHOTOS_ADDED: person.photo_count > previous.photo_count,
    }
    return [detail for detail, is_different in differences.items() if is_different]


class GalleryLogEntry(msgspec.Struct, frozen=True):
    """One change to the gallery. It contains no names, so erasing a person can leave it in the log."""

    revision: int
    time: float
    """Unix time in seconds."""
    action: GalleryAction
    person_id: str = msgspec.field(name="person")
    merged_into_id: str | None = msgspec.field(name="merged_into")
    actor: str | None = None
    """As in the audit log. None for a change from before there was one."""
    details: tuple[ChangeDetail, ...] = ()


class BackupSummary(NamedTuple):
    person_count: int
    event_count: int
