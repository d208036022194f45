"""Bounding the growth of the audit log: entries beyond an hourly quota are counted instead of appended.

The counts are in the table `counters`, so they survive a crash. After its hour, each becomes one record.
"""

import shutil
from dataclasses import dataclass

from facestream.core.audit_context import ANONYMOUS_ACTOR
from facestream.storage.audit_log import AuditLog
from facestream.storage.audit_records import ENTRY_COLUMNS, ENTRY_PLACEHOLDERS, AuditEntry, encode_json

_HOUR_LENGTH = len("YYYY-MM-DDTHH")


@dataclass(frozen=True)
class AuditQuotaParameters:
    max_identical_count: int = 10
    """Records per hour that differ only in their time. Pages and integrations that poll exceed it."""
    max_distinct_count: int = 1000
    """Distinct entries per actor, class and hour, and also their repetitions: 20 pages of portraits."""
    max_anonymous_distinct_count: int = 200
    """The same for all unauthenticated clients together. One address cannot use it up."""
    min_free_bytes: int = 64 << 20
    """With less free disk space, all quotas are 0, which leaves the space to changes and events."""


DEFAULT_QUOTAS = AuditQuotaParameters()


def append_or_count_entry(
    audit_log: AuditLog, entry: AuditEntry, quotas: AuditQuotaParameters = DEFAULT_QUOTAS
) -> None:
    """Append `entry` if its actor's quota allows it, and otherwise add it to a counter.

    Beyond the quota of distinct entries, the counter keeps only the actor, the action and the outcome.
    """
    quota = (entry.time[:_HOUR_LENGTH], f"{entry.actor} {_classify_entry(entry)}")
    with audit_log.begin_transaction() as connection:
        seal_counters(audit_log, entry.time)
        row = connection.execute(
            "SELECT recorded_count FROM counters WHERE hour = ? AND quota = ? AND key = ?",
            (*quota, _compute_key(entry)),
        ).fetchone()
        is_appended = False
        if row is None or row[0] < quotas.max_identical_count:
            distinct_count, repetition_count = connection.execute(
                """SELECT count(*), total(max(recorded_count - 1, 0)) FROM counters
                WHERE hour = ? AND quota = ?""",
                quota,
            ).fetchone()
            is_anonymous = entry.actor == ANONYMOUS_ACTOR
            limit = quotas.max_anonymous_distinct_count if is_anonymous else quotas.max_distinct_count
            is_appended = (repetition_count if row else distinct_count) < limit and (
                shutil.disk_usage(audit_log.path.parent).free >= quotas.min_free_bytes
            )
        if is_appended:
            audit_log.append_entries([entry])
            entry = entry._replace(occurrence_count=0)
        elif row is None:
            entry = entry._replace(
                target_type=None, target=None, source=None, details=encode_json({"over_quota": 1})
            )
        connection.execute(
            f"""INSERT INTO counters VALUES (?, ?, ?, ?, {ENTRY_PLACEHOLDERS}) ON CONFLICT DO UPDATE SET
            time = excluded.time, recorded_count = recorded_count + excluded.recorded_count,
            occurrence_count = occurrence_count + excluded.occurrence_count""",
            (*quota, _compute_key(entry), is_appended, *entry),
        )


def seal_counters(audit_log: AuditLog, current_time: str) -> None:
    """Append the counters of the hours before `current_time`, or well after it, to the chain."""
    # A concurrent writer's time can be in the next hour. A later one is from a clock that was set back.
    condition = "hour < ?1 OR hour > strftime('%Y-%m-%dT%H', ?1 || ':00', '+1 hour')"
    parameters = (current_time[:_HOUR_LENGTH],)
    statement = f"SELECT {ENTRY_COLUMNS} FROM counters WHERE {condition}"
    if not audit_log.connection.execute(f"{statement} LIMIT 1", parameters).fetchall():
        return
    with audit_log.begin_transaction() as connection:
        entries = sorted(
            map(AuditEntry._make, connection.execute(statement, parameters)), key=lambda entry: entry.time
        )
        audit_log.append_entries(entry for entry in entries if entry.occurrence_count)
        connection.execute(f"DELETE FROM counters WHERE {condition}", parameters)


def _classify_entry(entry: AuditEntry) -> str:
    """Each class has a quota of its own, so that a flood of one cannot hide the entries of another."""
    if entry.action.startswith("session."):
        return "sign-in"
    if entry.outcome != "succeeded":
        return "failure"
    return "export" if entry.action.endswith(".exported") else "view"


def _compute_key(entry: AuditEntry) -> str:
    return encode_json(entry[1:-1])  # All fields except `time` and `occurrence_count`.
