"""Use cases for rules: listing, editing, and replaying the history through them."""

import math
import time
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal

import msgspec

from facestream.application.cameras import load_all_cameras
from facestream.application.databases import open_databases
from facestream.application.errors import NotFoundError
from facestream.application.rule_compiler import ResolvedRule, RuleCompiler, create_rule_engine
from facestream.core.errors import ConflictError, InputError, SetupError
from facestream.events import Alert, Identified, Left, Person, parse_timestamp
from facestream.settings.models import Settings
from facestream.settings.rule_references import generate_rule_errors
from facestream.settings.rules import MAX_RULE_COUNT, Rule
from facestream.settings.validation import suggest_similar_value, validate_settings
from facestream.storage.event_query import EventQuery
from facestream.storage.gallery import Gallery
from facestream.storage.known_cameras import KnownCameraStore
from facestream.storage.site import SiteStore


class RuleDetails(msgspec.Struct, frozen=True):
    name: str
    source: Literal["yaml", "api"]
    """A rule from the YAML file is read-only."""
    revision: int | None
    settings: dict[str, Any]
    """The keys of a rule in the YAML file, with durations in seconds."""
    people: list[Person]
    """The enrolled people whom `people` and `exclude_people` select, with their current names."""
    warnings: list[str]


def list_camera_names(settings: Settings) -> list[str]:
    """Return the cameras that a rule may name: those of this site, and those that the hub knows."""
    return sorted({*load_all_cameras(settings), *KnownCameraStore(settings.state).read_cameras()})


def list_rules(settings: Settings) -> list[RuleDetails]:
    with (
        Gallery(settings.state, create=False) as gallery,
        SiteStore(settings.state, create=False) as site_store,
    ):
        camera_names = list_camera_names(settings)
        return [
            _describe_rule(rule, gallery, settings, camera_names)
            for rule in RuleCompiler(gallery, site_store, settings).compile_rules()
        ]


def save_rule(
    settings: Settings, name: str, values: Any, expected_revision: int | None = None
) -> RuleDetails:
    """Create or replace the rule `name` from `values`, which have the notation of the YAML file.

    Raise `ConflictError` if `expected_revision` is not None and not the current one. A new rule's is 0.
    """
    try:
        rule = validate_settings({"rules": {name: values}}, "in the request", settings.state).rules[name]
    except SetupError as error:
        raise InputError(str(error)) from None
    for message in generate_rule_errors(rule, settings, list_camera_names(settings)):
        raise InputError(f"rules.{name}.{message}")
    with SiteStore(settings.state) as site_store, site_store.begin_transaction():
        stored_rules = site_store.list_rules()
        previous_rule, revision = stored_rules.get(name, (Rule(), 0))
        _require_editable(settings, name, revision, expected_revision)
        if not revision and len(stored_rules) >= MAX_RULE_COUNT:
            raise InputError(f"the limit of {MAX_RULE_COUNT} rules is reached")
        with Gallery(settings.state, create=False) as gallery:
            rule = _replace_names_with_ids(gallery, rule, previous_rule)
            compiled, _, warnings = RuleCompiler(gallery, site_store, settings).compile_rule(
                name, rule, revision
            )
        if rule.enabled and compiled.has_acting_output and compiled.has_unresolved_exclusion:
            raise InputError(f"rules.{name}.{warnings[-1]}")
        site_store.save_rule(name, rule)
    return next(details for details in list_rules(settings) if details.name == name)


def delete_rule(settings: Settings, name: str, expected_revision: int | None = None) -> None:
    with SiteStore(settings.state) as site_store:
        with site_store.begin_transaction():
            stored_rule = site_store.list_rules().get(name)
            if stored_rule is None and name not in settings.rules:
                raise NotFoundError(f"there is no rule named {name}")
            _require_editable(settings, name, stored_rule.revision if stored_rule else 0, expected_revision)
            site_store.delete_rule(name)
        site_store.truncate_wal()  # The rule's name can contain that of a person who is later forgotten.


def replay_history(
    settings: Settings, rule_names: tuple[str, ...], since: str | None, until: str | None
) -> Iterator[Alert]:
    """Yield the alerts that `rule_names`, or all rules, give for the stored events. Nothing is written.

    People have their current groups. A rule in `rule_names` is replayed even if it is disabled.
    """
    with open_databases(settings.state) as (gallery, event_store):
        with SiteStore(settings.state, create=False) as site_store:
            resolved_rules = RuleCompiler(gallery, site_store, settings).compile_rules()
        rules = {rule.compiled.name: rule.compiled for rule in resolved_rules}
        for name in rule_names:
            if name not in rules:
                raise NotFoundError(f"there is no rule named {name}{suggest_similar_value(name, rules)}")
        engine = create_rule_engine()
        engine.set_rules(
            [rule for name, rule in rules.items() if name in rule_names]
            or [rule for rule in rules.values() if rule.settings.enabled],
            settings.zone_info,
        )
        query = EventQuery(since=since, until=until)
        for event in event_store.search_events(query, cache(gallery.get_event_person)):
            if isinstance(event, Identified | Left):
                yield from engine.advance_time(engine.compute_emission_time(event))
                yield from engine.handle_event(event, math.inf)
        yield from engine.advance_time(min(time.time(), parse_timestamp(until) if until else math.inf))


def _describe_rule(
    rule: ResolvedRule, gallery: Gallery, settings: Settings, camera_names: list[str]
) -> RuleDetails:
    compiled = rule.compiled
    person_ids = compiled.excluded.person_ids.union(compiled.included.person_ids if compiled.included else ())
    return RuleDetails(
        name=compiled.name,
        source="yaml" if rule.revision is None else "api",
        revision=rule.revision,
        settings=compiled.settings.model_dump(mode="json"),
        people=list(filter(None, map(gallery.get_event_person, sorted(person_ids)))),
        warnings=[*generate_rule_errors(compiled.settings, settings, camera_names or None), *rule.warnings],
    )


def _require_editable(settings: Settings, name: str, revision: int, expected_revision: int | None) -> None:
    if name in settings.rules:
        raise ConflictError(f"the rule {name} is defined in the configuration file, and is read-only here")
    if expected_revision == 0 and revision:
        raise ConflictError(f"a rule named {name} already exists")
    if expected_revision not in (None, revision):
        raise ConflictError(f"the rule {name} was changed or deleted after revision {expected_revision}")


def _replace_names_with_ids(gallery: Gallery, rule: Rule, previous_rule: Rule) -> Rule:
    """An id in `previous_rule` stays valid after an erasure, so that the rule can still be edited."""
    return rule.model_copy(
        update={
            key: tuple(
                reference
                if reference in previous_rule.person_references
                else gallery.find_person(reference).id
                for reference in getattr(rule, key)
            )
            for key in ("people", "exclude_people")
        }
    )
