"""The changes that a sync makes, and the limits beyond which it is refused."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from facestream.enrollment.request import InputNotice, RejectedInput, describe_changes
from facestream.storage.records import PersonRecord


@dataclass(frozen=True)
class SyncParameters:
    max_ending_fraction: float = 0.1
    """The share of a list's recognized people whom one sync may end. Weekly turnover is far lower."""
    min_implausible_count: int = 6
    """The people from which that share applies, since a few leavers exceed it in a short list."""
    max_absent_fraction: float = 0.5
    """The share of absent people that is refused in a list of any length, if they are several or everyone."""

    def is_implausible(self, ending_count: int, absent_count: int, member_count: int) -> bool:
        """Return True if the counts, of `member_count` recognized people, suggest an incomplete file."""
        return (
            ending_count >= self.min_implausible_count
            and ending_count > self.max_ending_fraction * member_count
        ) or 0 < min(2, member_count) <= absent_count >= self.max_absent_fraction * member_count


DEFAULT_SYNC_PARAMETERS = SyncParameters()


class SyncOptions(NamedTuple):
    list_name: str | None = None
    """None selects the stored list that the file resembles, or a new one."""
    allow_mass_leaving: bool = False


class ChangeKind(StrEnum):
    JOINED = auto()
    UPDATED = auto()
    RETURNED = auto()
    LEFT = auto()


class PersonChange(NamedTuple):
    previous_person: PersonRecord | None
    person: PersonRecord
    has_generated_id: bool
    """The id is random, so it differs between the plan and its application."""

    @property
    def kind(self) -> ChangeKind:
        if self.previous_person is None:
            return ChangeKind.JOINED
        if self.previous_person.left_time == self.person.left_time:
            return ChangeKind.UPDATED
        return ChangeKind.LEFT if self.person.left_time else ChangeKind.RETURNED

    @property
    def removes_all_groups(self) -> bool:
        return bool(self.previous_person and self.previous_person.groups and not self.person.groups)

    @property
    def description(self) -> str:
        return describe_changes(self.previous_person, self.person)


@dataclass
class SyncPlan:
    list_name: str
    is_new_list: bool
    revision: int
    """The gallery revision on which the plan is based."""
    changes: list[PersonChange] = field(default_factory=list)
    unchanged_count: int = 0
    unlisted_count: int = 0
    """The recognized people who are on no synced list, and whom no sync changes."""
    skipped_count: int = 0
    """The rows of past leavers, of forgotten people and of those who declined, none of whom is enrolled."""
    rejections: list[RejectedInput] = field(default_factory=list)
    notices: list[InputNotice] = field(default_factory=list)
    refusal_reason: str | None = None
    """Why the plan cannot be applied without `allow_mass_leaving`."""
