"""Searching the audit log."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from facestream.core.audit_context import Outcome
from facestream.core.errors import FacestreamError
from facestream.storage.audit_log import BLOCK_SIZE, HASHED_ID_PREFIX, AuditLog
from facestream.storage.audit_records import ENTRY_COLUMNS, AuditRecord, encode_json

# One statement reads at most this many records, which bounds its time whatever the filters are.
SCAN_WINDOW_SIZE = 25_000


@dataclass(frozen=True)
class AuditQuery:
    """Conditions that must all hold. None matches everything."""

    actors: tuple[str, ...] | None = None
    action: str | None = None
    """An action, or the part before its dot."""
    targets: tuple[str, ...] | None = None
    """In their stored form."""
    target_type: str | None = None
    source: str | None = None
    outcome: Outcome | None = None
    since: str | None = None
    until: str | None = None
    """Exclusive."""
    after_seq: int | None = None
    before_seq: int | None = None


def list_actions(audit_log: AuditLog) -> list[str]:
    """Return the distinct actions in the chain, with one index lookup for each."""
    rows = audit_log.connection.execute(
        """WITH RECURSIVE actions (name) AS (
            SELECT min(action) FROM records UNION ALL
            SELECT (SELECT min(action) FROM records WHERE action > name) FROM actions WHERE name NOTNULL
        ) SELECT name FROM actions WHERE name NOTNULL"""
    )
    return [name for (name,) in rows]


def list_open_records(audit_log: AuditLog, query: AuditQuery, excluded_id: int | None) -> list[AuditRecord]:
    """Return the matching counters and running operations, except `excluded_id`, oldest first."""
    condition, parameters = _build_condition(query, None)
    rows = audit_log.connection.execute(
        f"""SELECT NULL, *, NULL FROM (
            SELECT {ENTRY_COLUMNS} FROM counters WHERE occurrence_count
            UNION ALL SELECT {ENTRY_COLUMNS} FROM operations WHERE id IS NOT ?
        ) WHERE {condition} ORDER BY time""",
        (excluded_id, *parameters),
    )
    return list(map(_parse_row, rows))


def scan_records(
    audit_log: AuditLog, query: AuditQuery, *, newest_first: bool, limit: int | None = None
) -> Iterator[tuple[list[AuditRecord], int | None]]:
    """Yield the matches in each window of the chain, until there are `limit` in all.

    Each list is paired with the last scanned `seq`, or with None at the end of the chain.
    """
    first_seq, last_seq = _find_seq_range(audit_log, query)
    condition, parameters = _build_condition(query, list_actions(audit_log) if query.action else None)
    # The range of `seq` already reflects the times, so the index on them would only be slower.
    statement = f"""SELECT seq, {ENTRY_COLUMNS}, lower(hex(hash)) FROM records
        WHERE seq BETWEEN ? AND ? AND {condition} ORDER BY seq {"DESC" if newest_first else ""} LIMIT ?"""
    while first_seq <= last_seq and limit != 0:
        if newest_first:
            window = (max(first_seq, last_seq - SCAN_WINDOW_SIZE + 1), last_seq)
            last_seq = window[0] - 1
        else:
            window = (first_seq, min(last_seq, first_seq + SCAN_WINDOW_SIZE - 1))
            first_seq = window[1] + 1
        rows = audit_log.connection.execute(statement, (*window, *parameters, limit or -1)).fetchall()
        limit = limit and limit - len(rows)
        yield list(map(_parse_row, rows)), window[not newest_first] if first_seq <= last_seq else None


def _find_seq_range(audit_log: AuditLog, query: AuditQuery) -> tuple[int, int]:
    """Return inclusive bounds on the matches. Times can be out of order, as after a clock step."""
    first_seq, last_seq = audit_log.connection.execute(
        "SELECT (SELECT min(seq) FROM records), (SELECT max(seq) FROM records)"
    ).fetchone()
    if query.since or query.until:
        first_seq, last_seq = audit_log.connection.execute(
            "SELECT min(first_seq), max(first_seq) + ? FROM blocks WHERE max_time >= ? AND min_time < ?",
            (BLOCK_SIZE - 1, query.since or "", query.until or "A"),  # A letter sorts after every timestamp.
        ).fetchone()
    if first_seq is None:
        return 1, 0
    if query.before_seq is not None:
        last_seq = min(last_seq, query.before_seq - 1)
    return max(first_seq, (query.after_seq or 0) + 1), last_seq


def _build_condition(query: AuditQuery, known_actions: list[str] | None) -> tuple[str, list[str]]:
    conditions, parameters = ["TRUE"], []
    value_sets = {"actor": query.actors, "target": query.targets}
    if query.action and known_actions is not None:  # Unlike a prefix, a set of values lets an index seek.
        value_sets["action"] = tuple(
            action for action in known_actions if query.action in (action, action.partition(".")[0])
        )
    elif query.action:
        conditions.append("instr(action || '.', ?) = 1")
        parameters.append(f"{query.action}.")
    for column, values in value_sets.items():
        if values is not None and len(values) == 1:
            conditions.append(f"{column} = ?")
            parameters.append(values[0])
        elif values is not None:
            conditions.append(f"{column} IN (SELECT value FROM json_each(?))")
            parameters.append(encode_json(values))
    for condition, value in (
        ("target_type = ?", query.target_type),
        ("source = ?", query.source),
        ("outcome = ?", query.outcome),
        ("+time >= ?", query.since),
        ("+time < ?", query.until),
    ):
        if value is not None:
            conditions.append(condition)
            parameters.append(value)
    if query.outcome not in (None, "succeeded"):
        conditions.append("outcome != 'succeeded'")  # The condition of the partial index.
    return " AND ".join(conditions), parameters


def _parse_row(row: tuple[Any, ...]) -> AuditRecord:
    *values, details, occurrence_count, record_hash = row
    try:
        record = AuditRecord(*values, msgspec.json.decode(details), occurrence_count, record_hash)  # type: ignore[call-arg]
    except msgspec.DecodeError:
        raise FacestreamError(
            f"audit record {row[0]} has invalid details; run `facestream audit --verify`"
        ) from None
    if record.target and record.target.startswith(HASHED_ID_PREFIX):
        record.target_hash = record.target
    return record
