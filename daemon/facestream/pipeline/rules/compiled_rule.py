"""A rule in the form that the engine evaluates: with person ids, group keys and schedule intervals."""

from collections.abc import Set
from dataclasses import dataclass

from facestream.events import AlertStatus, Liveness
from facestream.settings.rules import Rule
from facestream.settings.schedule import WeeklyInterval


@dataclass(frozen=True)
class PersonSelector:
    person_ids: frozenset[str] = frozenset()
    group_keys: frozenset[str] = frozenset()

    def selects_person(self, person_id: str, group_keys: Set[str]) -> bool:
        return person_id in self.person_ids or not self.group_keys.isdisjoint(group_keys)


@dataclass(frozen=True)
class CompiledRule:
    name: str
    settings: Rule
    included: PersonSelector | None
    """None includes everyone. An empty selector, as of names that match no one, includes no one."""
    excluded: PersonSelector
    intervals: tuple[WeeklyInterval, ...]
    """Empty if the rule has no schedule."""
    has_acting_output: bool
    has_unresolved_exclusion: bool
    """True if an excluded group or name has never selected anyone, as if misspelled. No output acts then."""

    def matches_person(self, person_id: str, group_keys: Set[str]) -> bool:
        is_included = self.included is None or self.included.selects_person(person_id, group_keys)
        return is_included and not self.excluded.selects_person(person_id, group_keys)

    def accepts_liveness(self, status: AlertStatus, liveness: Liveness) -> bool:
        """Return True if `liveness` allows an output to act on a visit with `status`."""
        if self.settings.liveness == "any" or liveness == "live":
            return True
        if status == "spoof":  # A rule that also admits known people may open a door.
            return "known" not in self.settings.status
        return liveness == "unchecked" and self.settings.liveness == "auto"
