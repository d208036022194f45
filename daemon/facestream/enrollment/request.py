"""The input and output records of enrollment."""

from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from facestream.core.site_date import get_site_date
from facestream.storage.records import PersonRecord


class Remedies(NamedTuple):
    """The phrases by which a rejection refers to the options of one user interface."""

    allow_forgotten: str
    person_id: str
    rename: str
    force: str
    list_name: str
    sheet_name: str
    allow_mass_leaving: str


CLI_REMEDIES = Remedies(
    allow_forgotten="specify --bring-back",
    person_id="--id",
    rename="use `people rename`",
    force="enroll it with --force",
    list_name="--list",
    sheet_name="--sheet",
    allow_mass_leaving="specify --allow-mass-leaving",
)
API_REMEDIES = Remedies(
    allow_forgotten="enroll the person individually, as an admin",
    person_id="id",
    rename="edit the person",
    force="enroll it with `force`",
    list_name="a list name",
    sheet_name="a sheet name",
    allow_mass_leaving="allow mass leaving",
)


class ListEntry(NamedTuple):
    """What a list states about one person, beyond the fields of their request."""

    list_path: Path
    groups: tuple[str, ...] | None
    """None if the list has no group column, or if a lookup formula in that column has failed."""
    has_blank_expiry: bool
    """The list has an expiry column, and the person's cells in it are blank."""


@dataclass(frozen=True)
class EnrollmentRequest:
    """One person's details, and the paths of the photos and videos to enroll them from."""

    name: str
    paths: tuple[Path, ...]
    person_id: str | None = None
    consent: str | None = None
    expiry_date: date | None = None
    may_split_by_file: bool = False
    """`paths` are one directory's files. If their faces differ, each is a person, named by its file stem."""
    csv_location: str = field(default="", compare=False)
    """The list file and the line or row number of the request; empty if it has another source."""
    allow_forgotten: bool = False
    """The request may enroll a person whose id or files were forgotten, or reuse a withdrawn consent."""
    is_consent_declined: bool = False
    """A new person is not enrolled, and an enrolled one is no longer recognized."""
    is_inactive: bool = False
    """The row has an inactive status. A new person is not enrolled, and an enrolled one leaves."""
    is_synced: bool = False
    """A sync applies the request, and then sets the groups and the leaver status of an enrolled person."""
    allows_rename_by_id: bool = False
    """`person_id` alone confirms a similar `name`, unless the request changes anything else."""
    added_groups: tuple[str, ...] = ()
    list_entry: ListEntry | None = field(default=None, compare=False)
    is_forced: bool = False
    """The subject of each file is accepted, even if it does not match the person's other photos."""
    expected_revision: int | None = None
    """If the person with `person_id` has another revision, the request raises `ConflictError`."""
    remedies: Remedies = CLI_REMEDIES

    @property
    def listed_groups(self) -> tuple[str, ...] | None:
        """The groups that replace those from earlier lists, or None for no change."""
        return (self.list_entry.groups or None) if self.list_entry else None

    @property
    def is_ending(self) -> bool:
        """Whether the request states that the person must not be recognized."""
        return (
            self.is_inactive or self.is_consent_declined or (self.expiry_date or date.max) < get_site_date()
        )


@dataclass(frozen=True)
class EnrollmentOptions:
    """The operator's input that applies to every request of one command. A list's values take precedence."""

    consent: str | None = None
    expiry_date: date | None = None
    added_groups: tuple[str, ...] = ()
    allow_forgotten: bool = False
    is_forced: bool = False
    sheet_name: str | None = None
    remedies: Remedies = CLI_REMEDIES

    def apply_to_request(self, request: EnrollmentRequest) -> EnrollmentRequest:
        return replace(
            request,
            consent=request.consent or (None if request.is_consent_declined else self.consent),
            expiry_date=request.expiry_date or self.expiry_date,
            added_groups=self.added_groups,
            allow_forgotten=self.allow_forgotten,
            is_forced=self.is_forced,
            remedies=self.remedies,
        )


DEFAULT_OPTIONS = EnrollmentOptions()


class InputNotice(NamedTuple):
    """Information about an input that is not an error, such as an unused column or a skipped file."""

    source: str
    message: str


class RejectedInput(NamedTuple):
    """A file, directory or CSV row that was not enrolled."""

    source: str
    reason: str


@dataclass
class EnrollmentResult:
    request: EnrollmentRequest
    person: PersonRecord | None = None
    """The stored record after enrollment; None if the request was not applied."""
    previous_person: PersonRecord | None = None
    """The stored record before enrollment; None if the person was not enrolled."""
    added_photo_count: int = 0
    rejections: list[RejectedInput] = field(default_factory=list)
    similar_person: PersonRecord | None = None
    """Another enrolled person whom the added photos match."""
    notices: list[InputNotice] = field(default_factory=list)
    is_forgotten: bool = False
    """The request was rejected because it denotes a forgotten person."""

    @property
    def is_unchanged(self) -> bool:
        """Whether the person was already enrolled with an identical record."""
        return self.person is not None and self.person == self.previous_person


def describe_changes(previous: PersonRecord | None, person: PersonRecord) -> str:
    """Return how `person` differs from `previous`, which is None for a new person."""
    previous = previous or PersonRecord(person.id, person.name, person.consent, person.expires)
    changes = []
    if previous.left_time != person.left_time:
        changes.append("left the list, so no longer recognized" if person.left_time else "on the list again")
    if (photo_count := person.photo_count - previous.photo_count) > 0:
        changes.append(f"added {photo_count} photo{'s' * (photo_count > 1)}")
    if previous.name != person.name:
        changes.append(f"renamed from {previous.name}")
    changes += [f"added to {name}" for name in person.groups if name not in previous.groups]
    changes += [f"removed from {name}" for name in previous.groups if name not in person.groups]
    if previous.expires != person.expires:
        changes.append(f"last day {person.expires}" if person.expires else "no expiry")
    if previous.is_consent_declined != person.is_consent_declined:
        changes.append(
            "consent declined, so no longer recognized"
            if person.is_consent_declined
            else "consent given again"
        )
    elif previous.consent != person.consent:
        changes.append("new consent note" if person.consent else "no consent note")
    return ", ".join(changes) or "nothing new"
