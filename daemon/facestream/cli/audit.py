"""`facestream audit`"""

import re
from datetime import datetime, tzinfo
from typing import Any, get_args

import click

from facestream.cli.options import pass_settings
from facestream.cli.output import format_count, print_json, print_line
from facestream.cli.time_options import add_time_options, parse_time_range
from facestream.core.audit_context import Outcome
lazy from facestream.application.audit_search import generate_audit_records, verify_audit_log
lazy from facestream.settings.models import Settings
lazy from facestream.storage.audit_query import AuditQuery
lazy from facestream.storage.audit_records import AuditRecord, ChainAnchor
lazy from facestream.storage.text_normalization import normalize_text


def _parse_anchors(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> list[ChainAnchor]:
    anchors = []
    for text in texts:
        if not (match := re.fullmatch(r"([0-9]{1,18}):([0-9a-f]{64})", text.strip())):
            raise click.BadParameter(f"{text} is not a head that --verify printed (SEQ:HASH)")
        anchors.append(ChainAnchor(int(match[1]), match[2]))
    return anchors


def _normalize_filter(_context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    return None if text is None else normalize_text(text, str(option.name))


@click.command("audit")
@click.option(
    "--actor",
    metavar="NAME",
    callback=_normalize_filter,
    help="An account, token or operating system user, by name or id.",
)
@click.option(
    "--action", metavar="ACTION", callback=_normalize_filter, help="Such as person.renamed, or person."
)
@click.option(
    "--target",
    metavar="NAME",
    callback=_normalize_filter,
    help="A person, account, token, camera or rule, by name or id.",
)
@click.option("--source", metavar="ADDRESS", callback=_normalize_filter, help="An IP address, or cli.")
@click.option("--outcome", type=click.Choice(get_args(Outcome)))
@add_time_options
@click.option(
    "--after",
    "after_seq",
    metavar="SEQ",
    type=click.IntRange(0, 2**62),
    help="Print only the chain after this record.",
)
@click.option("--limit", metavar="N", type=click.IntRange(1, 2**62), help="Print only the latest N records.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@click.option("--verify", "is_verification", is_flag=True, help="Check the hash chain, and print its head.")
@click.option(
    "--anchor",
    "anchors",
    metavar="SEQ:HASH",
    multiple=True,
    callback=_parse_anchors,
    help="With --verify: an earlier head that the chain must contain. Repeatable.",
)
@pass_settings
def audit_command(
    settings: Settings, as_json: bool, is_verification: bool, anchors: list[ChainAnchor], **filters: Any
) -> None:
    """Print who changed, viewed or exported what, and who was refused, oldest first."""
    if is_verification:
        if any(value is not None for value in filters.values()):
            raise click.UsageError("--verify checks the whole log, so it takes no filter")
        _verify_chain(settings, anchors, as_json)
    elif anchors:
        raise click.UsageError("--anchor requires --verify")
    else:
        _print_records(settings, as_json, **filters)


def _verify_chain(settings: Settings, anchors: list[ChainAnchor], as_json: bool) -> None:
    record_count, head = verify_audit_log(settings.state, anchors)
    if as_json:
        print_json({"records": record_count, "head": str(head)})
    else:
        print_line(f"The chain of {format_count(record_count, 'record')} is intact. Its head is {head}")


def _print_records(
    settings: Settings,
    as_json: bool,
    *,
    actor: str | None,
    target: str | None,
    since_text: str | None,
    until_text: str | None,
    limit: int | None,
    **filters: Any,
) -> None:
    since, until = parse_time_range(since_text, until_text, settings.zone_info)
    actors, targets = ((text,) if text else None for text in (actor, target))
    query = AuditQuery(actors=actors, targets=targets, since=since, until=until, **filters)
    has_records = False
    for record in generate_audit_records(settings, query, limit):
        has_records = True
        if as_json:
            print_json(record)
        else:
            print_line(_format_record(record, settings.zone_info))
    if not has_records:
        print_line("No audit record matches.", to_stderr=True)


def format_actor(actor_id: str, name: str | None) -> str:
    return f"{name} ({actor_id})" if name else actor_id


def _format_record(record: AuditRecord, time_zone: tzinfo | None) -> str:
    columns = (
        f"{datetime.fromisoformat(record.time).astimezone(time_zone):%Y-%m-%d %H:%M:%S}",
        f"{record.outcome:<11}",
        f"{record.action:<24}",
        record.target and f"{record.target_type} {format_actor(record.target, record.target_name)}",
        f"by {format_actor(record.actor, record.actor_name)}",
        record.source and f"from {record.source}",
        *(f"{name}={value}" for name, value in record.details.items()),
        f"count={record.occurrence_count}" if record.occurrence_count != 1 else "",
    )
    return "  ".join(filter(None, columns))
