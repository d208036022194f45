"""Checking a rule against the other settings: its cameras, outputs, cooldown and snapshots."""

from collections.abc import Callable, Collection, Iterator

from facestream.core.errors import SetupError
from facestream.settings.durations import SECONDS_PER_DAY
from facestream.settings.models import Settings
from facestream.settings.rules import MQTT_OUTPUT_NAME, Rule
from facestream.settings.validation import suggest_similar_value

type StoredNameLister = Callable[[Settings], Collection[str] | None]
"""Returns the names of the cameras from the dashboard, or None if they are unknown."""


def validate_rule_references(settings: Settings, origin: str, list_stored_names: StoredNameLister) -> None:
    """Raise a `SetupError` that ends with `origin` for the first invalid reference in `settings`."""
    for message in _generate_settings_errors(settings, list_stored_names):
        raise SetupError(f"{message}, {origin}")


def generate_rule_errors(
    rule: Rule, settings: Settings, camera_names: Collection[str] | None
) -> Iterator[str]:
    """Yield a message that starts with the key for each conflict. None for `camera_names` allows any."""
    if camera_names is not None:
        yield from _generate_name_errors("cameras", "a camera", rule.cameras, camera_names)
    yield from _generate_name_errors("outputs", "an output", rule.outputs, settings.output_kinds)
    if rule.cooldown > settings.retention_days * SECONDS_PER_DAY:
        yield f"cooldown: is longer than retention_days ({settings.retention_days:g}), which erases the alert"
    if rule.needs_snapshot and "known" not in rule.status and not settings.snapshots.strangers:
        key = "picture" if rule.picture else "snapshot"
        yield f"{key}: would store strangers' pictures, which needs `snapshots: {{strangers: true}}`"


def list_acting_outputs(outputs: Collection[str], settings: Settings) -> list[str]:
    """Return those of `outputs` that are a relay or MQTT, or that `settings` does not define."""
    return [output for output in outputs if settings.output_kinds.get(output) != "notification"]


def has_acting_output(rule: Rule, settings: Settings) -> bool:
    return bool(list_acting_outputs(rule.outputs, settings))


def _list_camera_names(settings: Settings, list_stored_names: StoredNameLister) -> Collection[str] | None:
    """Return the cameras that `settings` may refer to, or None if there may be unknown ones."""
    if not settings.cameras or settings.hub:
        return None
    used_names = set(settings.snapshots.cameras).union(*(rule.cameras for rule in settings.rules.values()))
    stored_names = list_stored_names(settings) if used_names - settings.cameras.keys() else ()
    return None if stored_names is None else [*settings.cameras, *sorted(stored_names)]


def _generate_settings_errors(settings: Settings, list_stored_names: StoredNameLister) -> Iterator[str]:
    for name in settings.notifications.keys() & settings.webhooks.keys():
        yield f"notifications.{name}: is also the name of a webhook"
    # Without rules, a webhook of release 0.2.0 may keep this name.
    if settings.mqtt and MQTT_OUTPUT_NAME in (
        *settings.notifications,
        *(settings.rules and settings.webhooks),
    ):
        yield f"the output name {MQTT_OUTPUT_NAME} is reserved for the broker"
    camera_names = _list_camera_names(settings, list_stored_names)
    if camera_names is not None:
        yield from _generate_name_errors(
            "snapshots.cameras", "a camera", settings.snapshots.cameras, camera_names
        )
    for name, rule in settings.rules.items():
        yield from (f"rules.{name}.{error}" for error in generate_rule_errors(rule, settings, camera_names))
        # Otherwise, removing the last entry from a door's list would admit everyone.
        if rule.enabled and not (rule.groups or rule.people) and has_acting_output(rule, settings):
            for key in sorted(rule.model_fields_set & {"groups", "people"}):
                yield f"rules.{name}.{key}: is empty; delete the key for everyone, or set `enabled: false`"


def _generate_name_errors(
    key: str, noun: str, names: Collection[str], allowed_names: Collection[str]
) -> Iterator[str]:
    for name in names:
        if name not in allowed_names:
            hint = suggest_similar_value(name, allowed_names)
            yield f"{key}: {name} is not {noun}{hint} (allowed: {', '.join(allowed_names) or 'none'})"
