"""Invariants of a state directory whose service has stopped, checked in SQL, independently of the readers."""

import json
import sqlite3
from collections import Counter
from contextlib import closing

from facestream.application.audit_recorder import complete_open_records
from facestream.storage.audit_log import AuditLog
from facestream.storage.audit_verification import verify_chain
from tests.support.system import wait_until

# The site must have this rule, with no condition other than the status `known`.
KNOWN_RULE_NAME = "known"

# A person's first visit after a camera comes online may inherit the alert of an interrupted visit.
_RESUMED_VISITS_STATEMENT = """
    SELECT track FROM (
        SELECT *, lag(seq) OVER (PARTITION BY camera, person ORDER BY seq) AS previous_seq
        FROM events WHERE type = 'identified' AND status = 'known'
    ) AS visit WHERE EXISTS (
        SELECT 1 FROM events WHERE type = 'camera' AND status = 'online' AND camera = visit.camera
        AND seq BETWEEN visit.previous_seq AND visit.seq
    )"""
_VIOLATION_STATEMENTS = {
    "open visits": "SELECT track FROM open_tracks",
    "visits without exactly one final left event": """
        SELECT track FROM events WHERE track IS NOT NULL GROUP BY track
        HAVING sum(type = 'left') != 1 OR max(seq) != max(seq * (type = 'left'))""",
    "visits with several appeared events": """
        SELECT track FROM events WHERE type = 'appeared' GROUP BY track HAVING count(*) > 1""",
    "named visits without an alert": f"""
        SELECT track FROM events WHERE status = 'known'
        EXCEPT SELECT track FROM alerts WHERE rule = '{KNOWN_RULE_NAME}'
        EXCEPT {_RESUMED_VISITS_STATEMENT}""",
    "repeated alerts": "SELECT track FROM alerts GROUP BY track, rule HAVING count(*) > 1",
    "alerts without a visit": "SELECT track FROM alerts EXCEPT SELECT track FROM events",
    "snapshots without a named visit": """
        SELECT track FROM snapshots EXCEPT SELECT track FROM events WHERE status = 'known'""",
    "removed people in the history": """
        SELECT person FROM events WHERE person IS NOT NULL
        UNION SELECT person FROM alerts WHERE person IS NOT NULL
        EXCEPT SELECT id FROM gallery.people""",
    "gallery changes without an audit record": """
        SELECT revision FROM gallery.changes WHERE NOT EXISTS (
            SELECT 1 FROM audit.records WHERE target = changes.person AND outcome = 'succeeded'
            AND actor = changes.actor AND abs(unixepoch(records.time, 'subsec') - changes.time) < 0.002
        )""",
    "audit records of running operations": "SELECT action FROM audit.operations",
}


def query_state(state_directory, statement, *parameters):
    """Return the rows of `statement` in history.db, with the schemas `gallery` and `audit` attached."""
    with closing(sqlite3.connect(state_directory / "history.db", timeout=30)) as connection:
        for schema in ("gallery", "audit"):
            connection.execute(f"ATTACH ? AS {schema}", (str(state_directory / f"{schema}.db"),))
        return connection.execute(statement, parameters).fetchall()


def find_state_violations(state_directory):
    """Return the violations of each invariant. Raise `BrokenChainError` if the audit chain is invalid."""
    complete_open_records(state_directory)
    with AuditLog(state_directory) as audit_log:
        verify_chain(audit_log)
    return {
        description: [value for (value,) in query_state(state_directory, statement)]
        for description, statement in _VIOLATION_STATEMENTS.items()
    } | {"corrupt databases": [path.name for path in state_directory.glob("*.db") if _is_corrupt(path)]}


def wait_for_deliveries(state_directory, receiver, outputs):
    """Wait until `receiver` has each alert stored so far for `outputs`, each of which is also its path.

    A relay command may be recorded as dropped instead.
    """
    statement = """SELECT '/' || value, seq FROM alerts, json_each(CAST(body AS TEXT), '$.outputs')
        WHERE seq <= ? AND value IN (SELECT value FROM json_each(?))
        EXCEPT SELECT '/relay', alert FROM alert_drops WHERE output = 'relay'"""
    ((last_seq,),) = query_state(state_directory, "SELECT max(seq) FROM alerts")

    def list_undelivered_alerts():
        expected_deliveries = query_state(state_directory, statement, last_seq, json.dumps(outputs))
        return set(expected_deliveries) - set(_count_deliveries(receiver))

    wait_until(lambda: not list_undelivered_alerts(), list_undelivered_alerts)


def list_repeated_relay_commands(receiver):
    return [
        seq for (path, seq), count in _count_deliveries(receiver).items() if path == "/relay" and count > 1
    ]


def _count_deliveries(receiver):
    return Counter((request.path, json.loads(request.body)["seq"]) for request in receiver.accepted_requests)


def _is_corrupt(database_path):
    with closing(sqlite3.connect(database_path)) as connection:
        return connection.execute("PRAGMA integrity_check").fetchall() != [("ok",)]
