"""Building and reading audit logs."""

import json

from facestream.events import timestamp
from facestream.storage.audit_query import AuditQuery, list_open_records, scan_records
from facestream.storage.audit_records import AuditEntry

START_TIME = 1_700_002_800  # The start of an hour, in the past.


def create_entry(offset_s=0, **fields):
    entry = AuditEntry(
        timestamp(START_TIME + offset_s), "token:viewer", "person.viewed", "person", "1", "::1", "succeeded"
    )
    return entry._replace(**fields)


def list_chain_records(audit_log, **filters):
    windows = scan_records(audit_log, AuditQuery(**filters), newest_first=False)
    return [record for records, _ in windows for record in records]


def list_all_records(audit_log, **filters):
    return [
        *list_chain_records(audit_log, **filters),
        *list_open_records(audit_log, AuditQuery(**filters), None),
    ]


def read_audit_output(cli, *arguments):
    return [json.loads(line) for line in cli("audit", "--json", *arguments).stdout.splitlines()]


def select_fields(records, *names):
    return [tuple(record[name] for name in names) for record in records]
