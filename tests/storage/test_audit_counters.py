"""The quotas that bound the audit log's growth under a flood."""

from dataclasses import replace

import pytest

from facestream.storage.audit_counters import AuditQuotaParameters, append_or_count_entry, seal_counters
from facestream.storage.audit_log import AuditLog
from facestream.storage.audit_verification import verify_chain
from tests.support.audit import create_entry, list_all_records, list_chain_records

QUOTAS = AuditQuotaParameters(
    max_identical_count=3, max_distinct_count=20, max_anonymous_distinct_count=10, min_free_bytes=0
)


@pytest.fixture
def audit_log(directory):
    with AuditLog(directory) as audit_log:
        audit_log.defer_flushes()
        yield audit_log


def submit_entries(audit_log, entries, quotas=QUOTAS):
    for entry in entries:
        append_or_count_entry(audit_log, entry, quotas)


def create_refusal(address_index, **fields):
    source = f"2001:db8::{address_index:x}"
    return create_entry(actor="anonymous", outcome="refused", source=source, target=None, **fields)


def list_counts(records):
    return [record.occurrence_count for record in records]


def test_repetitions_are_counted_at_once_and_chained_after_their_hour(audit_log):
    submit_entries(audit_log, map(create_entry, range(100)))
    assert list_counts(list_chain_records(audit_log)) == [1, 1, 1]
    assert list_counts(list_all_records(audit_log)) == [1, 1, 1, 97]
    submit_entries(audit_log, [create_entry(3600)])
    records = list_chain_records(audit_log)
    assert list_counts(records) == [1, 1, 1, 97, 1]
    assert (records[3].time, records[3].target, records[3].source) == (create_entry(99).time, "1", "::1")
    assert list_all_records(audit_log) == records
    verify_chain(audit_log)


@pytest.mark.parametrize(
    ("create_flood_entry", "quota"),
    [
        (create_refusal, QUOTAS.max_anonymous_distinct_count),
        (lambda index: create_entry(target=str(index)), QUOTAS.max_distinct_count),
    ],
    ids=["refusals from many addresses", "views of many people"],
)
def test_flood_is_bounded_and_counted_and_hides_no_other_actor(audit_log, create_flood_entry, quota):
    submit_entries(audit_log, (create_flood_entry(index % 200) for index in range(1000)))
    other_entries = [create_entry(actor="token:admin"), create_refusal(5000, action="session.opened")]
    submit_entries(audit_log, other_entries)
    seal_counters(audit_log, create_entry(3600).time)
    records = list_chain_records(audit_log)
    assert len(records) == 3 * quota + 1 + len(other_entries)
    assert sum(list_counts(records)) == 1000 + len(other_entries)
    for entry in other_entries:
        assert len(list_chain_records(audit_log, actors=(entry.actor,), source=entry.source)) == 1
    assert audit_log.connection.execute("SELECT count(*) FROM counters").fetchone() == (0,)


def test_low_disk_space_leaves_only_counts(audit_log):
    quotas = replace(QUOTAS, min_free_bytes=1 << 62)
    submit_entries(audit_log, map(create_refusal, range(50)), quotas)
    assert [(record.seq, record.occurrence_count) for record in list_all_records(audit_log)] == [(None, 50)]


def test_counters_from_a_clock_that_was_set_back_are_chained(audit_log):
    submit_entries(audit_log, [create_entry(10**6)] * 5 + [create_entry(0)])
    assert list_counts(list_chain_records(audit_log)) == [1, 1, 1, 2, 1]


def test_actor_cannot_hide_a_view_or_an_export_behind_a_flood(audit_log):
    def submit_flood(outcome):
        submit_entries(audit_log, (create_entry(target=f"9{index}", outcome=outcome) for index in range(50)))

    submit_flood("failed")
    submit_flood("refused")
    submit_entries(audit_log, [create_entry(target="1")])
    submit_flood("succeeded")
    submit_entries(audit_log, [create_entry(target="1", action="history.exported")])
    actions = [record.action for record in list_chain_records(audit_log, targets=("1",))]
    assert actions == ["person.viewed", "history.exported"]
