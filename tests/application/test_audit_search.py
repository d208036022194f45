"""Filtering and paging the audit log, against a filter in Python."""

import random
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from facestream.application import audit_search
from facestream.settings.models import Settings
from facestream.storage import audit_query
from facestream.storage.audit_log import AuditLog
from facestream.storage.audit_query import AuditQuery
from tests.support.audit import create_entry

VALUES = {
    "actor": ["token:admin", "anonymous"],
    "action": ["person.viewed", "person.renamed", "people.listed"],
    "target": ["1", "2", None],
    "source": ["cli", "::1", None],
    "outcome": ["succeeded", "refused", "failed"],
}
_generator = random.Random(0)
# The times are out of order, as after clock steps.
ENTRIES = [
    create_entry(index + _generator.randrange(20), **{key: _generator.choice(v) for key, v in VALUES.items()})
    for index in range(600)
]
_times = st.none() | st.integers(0, 630).map(lambda offset_s: create_entry(offset_s).time)
_queries = st.builds(
    AuditQuery,
    actors=st.sampled_from([None, ("anonymous",), ("other",)]),
    action=st.sampled_from([None, "person", "person.viewed", "pe"]),
    targets=st.sampled_from([None, ("1",)]),
    source=st.sampled_from(VALUES["source"]),
    outcome=st.sampled_from([None, "succeeded", "refused"]),
    since=_times,
    until=_times,
    after_seq=st.none() | st.integers(0, 610),
)


@pytest.fixture(scope="module")
def site_settings(tmp_path_factory):
    with AuditLog(state_directory := tmp_path_factory.mktemp("state")) as audit_log:
        audit_log.append_entries(ENTRIES)
    return Settings(state=state_directory)


def is_match(query, seq, entry):
    return (
        query.actors in (None, (entry.actor,))
        and query.action in (None, entry.action, entry.action.split(".")[0])
        and query.targets in (None, (entry.target,))
        and query.source in (None, entry.source)
        and query.outcome in (None, entry.outcome)
        and (query.since or "") <= entry.time < (query.until or "9999")
        and seq > (query.after_seq or 0)
    )


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(query=_queries, limit=st.integers(20, 200), scan_timeout_s=st.sampled_from([-1, 3600]))
def test_pages_and_streams_return_exactly_the_matches(
    site_settings, monkeypatch, query, limit, scan_timeout_s
):
    monkeypatch.setattr(audit_query, "SCAN_WINDOW_SIZE", 97)
    monkeypatch.setattr(audit_search, "PAGE_SCAN_TIMEOUT_S", scan_timeout_s)
    expected_seqs = [seq for seq, entry in enumerate(ENTRIES, 1) if is_match(query, seq, entry)]
    for latest_count in (None, limit):
        records = audit_search.generate_audit_records(site_settings, query, latest_count)
        assert [record.seq for record in records] == expected_seqs[-(latest_count or 0) :]
    pages = [audit_search.search_audit_page(site_settings, query, limit)]
    while before_seq := pages[-1].next_before_seq:
        pages.append(
            audit_search.search_audit_page(site_settings, replace(query, before_seq=before_seq), limit)
        )
    assert [record.seq for page in pages for record in page.records] == expected_seqs[::-1]
    assert all(len(page.records) <= limit for page in pages)
    assert pages[0].actions == sorted(VALUES["action"])
