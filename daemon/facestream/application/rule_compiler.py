"""Resolving the rules of the YAML file and of `site.db` against the gallery."""

from functools import cached_property
from typing import NamedTuple

from facestream.pipeline.rules.compiled_rule import CompiledRule, PersonSelector
from facestream.pipeline.rules.engine import RuleEngine
from facestream.settings.models import Settings
from facestream.settings.rule_references import has_acting_output
from facestream.settings.rules import Rule
from facestream.settings.schedule import parse_schedule
from facestream.settings.validation import suggest_similar_value
from facestream.storage.gallery import Gallery
from facestream.storage.group_renames import list_successor_keys
from facestream.storage.groups import count_group_members
from facestream.storage.site import SiteStore
from facestream.storage.text_normalization import compute_name_key
lazy from facestream.pipeline.visits import DEFAULT_VISIT_PARAMETERS

UNRESOLVED_EXCLUSION_NOTE = "(no relay or MQTT acts on the rule while this is so)"


class ResolvedRule(NamedTuple):
    compiled: CompiledRule
    revision: int | None
    """None for a rule of the YAML file."""
    warnings: list[str]
    """The groups and people that select no one. Each message starts with the key, and errors come last."""


def create_rule_engine() -> RuleEngine:
    return RuleEngine(compute_name_key, DEFAULT_VISIT_PARAMETERS.lost_timeout_s)


class RuleCompiler:
    """A name in a YAML rule means the people who had it when it first matched anyone.

    It therefore survives a rename or a merge, and never includes a namesake.
    """

    def __init__(self, gallery: Gallery, site_store: SiteStore, settings: Settings) -> None:
        self._gallery, self._site_store, self._settings = gallery, site_store, settings
        self.new_bindings: dict[str, list[str]] = {}
        """The ids for each name that has matched for the first time. The hub stores them."""
        self.new_group_keys: set[str] = set()
        """The excluded groups that have a member for the first time. The hub stores them."""

    @cached_property
    def _verified_group_keys(self) -> set[str]:
        return self._site_store.list_verified_group_keys()

    @cached_property
    def _groups_by_key(self) -> dict[str, str]:
        groups = count_group_members(self._gallery.connection)
        return {compute_name_key(group.name): group.name for group in groups}

    def compile_rules(self) -> list[ResolvedRule]:
        """Return the YAML rules, then the stored ones. A YAML rule hides a stored rule with its name."""
        yaml_rules = self._settings.rules
        return [self.compile_rule(name, rule, None) for name, rule in yaml_rules.items()] + [
            self.compile_rule(name, *stored_rule)
            for name, stored_rule in self._site_store.list_rules().items()
            if name not in yaml_rules
        ]

    def compile_rule(self, name: str, rule: Rule, revision: int | None) -> ResolvedRule:
        """`revision` is None for a rule of the YAML file, which alone may contain names."""
        warnings: list[str] = []
        included = self._build_included_selector(rule, warnings, allow_name=revision is None)
        excluded, is_resolved = self._build_excluded_selector(rule, warnings, allow_name=revision is None)
        compiled_rule = CompiledRule(
            name,
            rule,
            included,
            excluded,
            intervals=parse_schedule(rule.schedule),
            has_acting_output=has_acting_output(rule, self._settings),
            has_unresolved_exclusion=not is_resolved,
        )
        return ResolvedRule(compiled_rule, revision, warnings)

    def _build_included_selector(
        self, rule: Rule, warnings: list[str], *, allow_name: bool
    ) -> PersonSelector | None:
        """Append to `warnings` for each entry that selects no one, as an ambiguous name does."""
        if not (rule.people or rule.groups):
            return None
        person_ids: set[str] = set()
        for reference in rule.people:
            matching_ids, warning = self._resolve_reference(reference, allow_name=allow_name)
            if warning:
                warnings.append(f"people: {warning}")
            else:
                person_ids |= matching_ids
        warnings += [
            f"groups: {self._describe_empty_group(group)}"
            for group in rule.groups
            if compute_name_key(group) not in self._groups_by_key
        ]
        return PersonSelector(frozenset(person_ids), frozenset(map(compute_name_key, rule.groups)))

    def _build_excluded_selector(
        self, rule: Rule, warnings: list[str], *, allow_name: bool
    ) -> tuple[PersonSelector, bool]:
        """Return the selector, and False if an entry has never selected anyone. Append to `warnings`."""
        person_ids: set[str] = set()
        errors = []
        for reference in rule.exclude_people:
            matching_ids, warning = self._resolve_reference(reference, allow_name=allow_name)
            if not matching_ids:
                errors.append(f"exclude_people: {warning}")
                continue
            # Otherwise, forgetting an excluded person and enrolling them again would end the exclusion.
            namesakes = self._gallery.list_people_by_name(reference) if allow_name else []
            if namesake_ids := {person.id for person in namesakes} - matching_ids:
                warning = f"{reference} also excludes a later namesake: {', '.join(sorted(namesake_ids))}"
            if warning:
                warnings.append(f"exclude_people: {warning}")
            person_ids |= matching_ids | namesake_ids
        group_keys = set(map(compute_name_key, rule.exclude_groups))
        for group in rule.exclude_groups:
            is_verified = (group_key := compute_name_key(group)) in self._verified_group_keys
            if successor_keys := list_successor_keys(self._gallery.connection, group):
                group_keys.update(successor_keys)
                names = ", ".join(self._groups_by_key.get(key, key) for key in successor_keys)
                warnings.append(f"exclude_groups: {group} also excludes {names}, to which a list renamed it")
            elif group_key not in self._groups_by_key:
                (warnings if is_verified else errors).append(
                    f"exclude_groups: {self._describe_empty_group(group)}"
                )
            elif not is_verified:
                self.new_group_keys.add(group_key)
        warnings += [f"{error} {UNRESOLVED_EXCLUSION_NOTE}" for error in errors]
        return PersonSelector(frozenset(person_ids), frozenset(group_keys)), not errors

    def _describe_empty_group(self, group: str) -> str:
        return f"no one is in the group {group}{suggest_similar_value(group, self._groups_by_key.values())}"

    def _resolve_reference(self, reference: str, *, allow_name: bool) -> tuple[set[str], str | None]:
        """Return the ids that the name or id `reference` means, and a warning unless it means one person.

        The ids of forgotten people are included, so the set is empty only if `reference` never matched.
        """
        gallery = self._gallery
        bound_ids = self._site_store.list_bound_ids(reference) if allow_name else []
        if not bound_ids and allow_name and not gallery.get_latest_change(reference):
            bound_ids = [person.id for person in gallery.list_people_by_name(reference)]
            if not bound_ids:
                return set(), f"no one is enrolled with the name or id {reference}"
            self.new_bindings[reference] = bound_ids
        people = [gallery.resolve_id(person_id) for person_id in bound_ids or [reference]]
        person_ids = {person.id for person in people if person}
        if not person_ids:
            message = f"{reference} is no longer enrolled; to select someone else, specify their id"
            return set(bound_ids or [reference]), message
        if len(person_ids) > 1 or not all(people):
            # The id of an erased namesake stays in the set, which keeps the name ambiguous.
            message = (
                f"{reference} was the name of several people; specify an id: {', '.join(sorted(person_ids))}"
            )
            return person_ids.union(bound_ids), message
        return person_ids, None
