"""`facestream rules`"""

from collections import Counter

import click

from facestream.cli.options import add_global_options, pass_settings
from facestream.cli.output import format_count, print_event, print_json, print_line
from facestream.cli.time_options import add_time_options, parse_time_range
lazy from facestream.application.rules import RuleDetails, list_rules, replay_history
lazy from facestream.settings.models import Settings
lazy from facestream.settings.rules import Rule


@click.group("rules")
@add_global_options
def rules_group() -> None:
    """List the rules, and test them on the history."""


@rules_group.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@pass_settings
def list_command(settings: Settings, as_json: bool) -> None:
    """List the rules of the configuration file and of the dashboard, with their warnings."""
    rules = list_rules(settings)
    if as_json:
        print_json(rules)
        return
    default_values = Rule().model_dump(mode="json")
    for rule in rules:
        print_line(f"{rule.name} ({rule.source})")
        for key, value in rule.settings.items():
            if value != default_values[key]:
                print_line(f"  {key}: {', '.join(value) if isinstance(value, list) else value}")
        for person in rule.people:
            print_line(f"  {person.id} is {person.name}")
    _print_warnings(rules)
    if not rules:
        print_line("There are no rules.", to_stderr=True)


@rules_group.command("test")
@click.argument("rule_names", metavar="[RULE]...", nargs=-1)
@add_time_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@pass_settings
def test_command(
    settings: Settings,
    rule_names: tuple[str, ...],
    since_text: str | None,
    until_text: str | None,
    as_json: bool,
) -> None:
    """Print the alerts that the rules would have given for the stored events. Nothing is sent or stored."""
    since, until = parse_time_range(since_text, until_text, settings.zone_info)
    alert_counts: Counter[str] = Counter()
    for alert in replay_history(settings, rule_names, since, until):
        alert_counts[alert.rule] += 1
        print_event(alert, as_json, settings.zone_info)
    rules = [rule for rule in list_rules(settings) if rule.name in rule_names or not rule_names]
    _print_warnings(rules)
    for rule in rules:
        is_replayed = rule_names or rule.settings["enabled"]
        result = format_count(alert_counts[rule.name], "alert") if is_replayed else "disabled"
        print_line(f"{rule.name}: {result}", to_stderr=True)
    if not rules:
        print_line("There are no rules.", to_stderr=True)


def _print_warnings(rules: list[RuleDetails]) -> None:
    for rule in rules:
        for warning in rule.warnings:
            print_line(f"warning: rules.{rule.name}.{warning}", to_stderr=True)
