"""Reading and verifying the audit log. Names and hashed ids are resolved when they are read."""

import itertools
import pwd
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import msgspec

from facestream.application.audit_recorder import complete_open_records
from facestream.core.audit_context import OS_ACTOR_PREFIX, get_current_operation
from facestream.core.errors import FacestreamError
from facestream.settings.models import Settings
from facestream.storage.audit_log import HASHED_ID_PREFIX, AuditLog, is_plain_id
from facestream.storage.audit_query import AuditQuery, list_actions, list_open_records, scan_records
from facestream.storage.audit_records import AuditRecord, ChainAnchor
from facestream.storage.audit_verification import ChainSummary, verify_chain
from facestream.storage.gallery import Gallery
from facestream.storage.site import SiteStore
from facestream.storage.text_normalization import compute_name_key
lazy from facestream.application.accounts import get_actor_names
lazy from facestream.application.rules import list_camera_names

# After this long, a page is returned although it is not full.
PAGE_SCAN_TIMEOUT_S = 0.08
_READ_ERRORS = (FacestreamError, sqlite3.Error)


class AuditPage(msgspec.Struct):
    records: list[AuditRecord]
    next_before_seq: int | None = msgspec.field(name="next")
    """The `before` parameter of the next page, or None on the last. Any page can be short, or empty."""
    actions: list[str]
    """Every action in the log, whatever the filters."""


class ActorDirectory:
    """The current names of accounts, tokens and operating system users."""

    def __init__(self, state_directory: Path) -> None:
        self._state_directory = state_directory

    @cached_property
    def _names_by_id(self) -> dict[str, str]:
        with suppress(*_READ_ERRORS):
            return get_actor_names(self._state_directory)
        return {}

    def get_name(self, actor_id: str) -> str | None:
        if actor_id.startswith(OS_ACTOR_PREFIX):
            with suppress(KeyError, ValueError, OverflowError):
                return pwd.getpwuid(int(actor_id.removeprefix(OS_ACTOR_PREFIX))).pw_name
        return self._names_by_id.get(actor_id)

    def list_matching_ids(self, name_or_id: str) -> list[str]:
        name_key = compute_name_key(name_or_id)
        actor_ids = [key for key, name in self._names_by_id.items() if compute_name_key(name) == name_key]
        with suppress(KeyError, ValueError):
            actor_ids.append(f"{OS_ACTOR_PREFIX}{pwd.getpwnam(name_or_id).pw_uid}")
        return actor_ids or [name_or_id]


class _AuditReader:
    """Converts filters to their stored form, and stored records to their displayed form."""

    def __init__(self, settings: Settings, audit_log: AuditLog) -> None:
        self._settings, self._audit_log = settings, audit_log
        self._actors = ActorDirectory(settings.state)
        self._ids_by_type: dict[str | None, dict[str, str]] = {}
        self._searched_ids: dict[str, str] = {}

    def encode_query(self, query: AuditQuery) -> AuditQuery:
        """Return `query` with ids in place of the names in `actors` and `targets`."""
        if query.actors:
            actor_ids = itertools.chain.from_iterable(map(self._actors.list_matching_ids, query.actors))
            query = replace(query, actors=tuple(actor_ids))
        if query.targets:
            target_ids = set(query.targets)
            for name in query.targets:
                target_ids.update(self._actors.list_matching_ids(name))
                with suppress(*_READ_ERRORS), Gallery(self._settings.state, create=False) as gallery:
                    target_ids.update(person.id for person in gallery.list_people_by_name(name))
            hashes = {text for text in target_ids if text.startswith(HASHED_ID_PREFIX)}
            self._searched_ids = self._index_by_stored_form(target_ids)
            query = replace(query, targets=(*self._searched_ids, *hashes))
        return query

    def list_open_records(self, query: AuditQuery) -> list[AuditRecord]:
        """Return the records that are not in the chain yet, unless `query` selects a part of the chain."""
        if query.after_seq is not None or query.before_seq is not None:
            return []
        operation = get_current_operation()
        return list_open_records(self._audit_log, query, operation.id if operation else None)

    def resolve_record(self, record: AuditRecord) -> AuditRecord:
        record.actor_name = self._actors.get_name(record.actor)
        if stored_id := record.target_hash:
            if record.target_type not in self._ids_by_type:
                self._ids_by_type[record.target_type] = self._index_existing_ids(record.target_type)
            existing_ids = self._ids_by_type[record.target_type]
            record.target = existing_ids.get(stored_id) or self._searched_ids.get(stored_id, stored_id)
        if record.target and record.target_type in ("account", "token"):
            record.target_name = self._actors.get_name(record.target)
        return record

    def _index_existing_ids(self, target_type: str | None) -> dict[str, str]:
        settings, target_ids = self._settings, []
        with suppress(*_READ_ERRORS):
            match target_type:
                case "person":
                    with Gallery(settings.state, create=False) as gallery:
                        target_ids = gallery.list_person_ids()
                case "rule":
                    with SiteStore(settings.state, create=False) as site_store:
                        target_ids = [*settings.rules, *site_store.list_rules()]
                case "camera":
                    target_ids = list_camera_names(settings)
        return self._index_by_stored_form(itertools.filterfalse(is_plain_id, target_ids))

    def _index_by_stored_form(self, target_ids: Iterable[str]) -> dict[str, str]:
        target_ids = list(target_ids)
        return dict(zip(self._audit_log.encode_target_ids(target_ids), target_ids, strict=True))


def search_audit_page(settings: Settings, query: AuditQuery, limit: int) -> AuditPage:
    """Return the open records that match `query`, then up to `limit` of the chain's, newest first."""
    complete_open_records(settings.state)
    deadline = time.monotonic() + PAGE_SCAN_TIMEOUT_S
    with AuditLog(settings.state, create=False) as audit_log, audit_log.begin_transaction("DEFERRED"):
        reader = _AuditReader(settings, audit_log)
        query = reader.encode_query(query)
        records: list[AuditRecord] = []
        next_before_seq = None
        for matches, scanned_seq in scan_records(audit_log, query, newest_first=True, limit=limit + 1):
            records += matches
            next_before_seq = records[limit - 1].seq if len(records) > limit else scanned_seq
            if time.monotonic() > deadline:
                break
        records = [*reversed(reader.list_open_records(query)), *records[:limit]]
        return AuditPage(list(map(reader.resolve_record, records)), next_before_seq, list_actions(audit_log))


def generate_audit_records(
    settings: Settings, query: AuditQuery, latest_count: int | None = None
) -> Iterator[AuditRecord]:
    """Yield the records that match `query`, or the `latest_count` newest: the chain's, then the open ones."""
    complete_open_records(settings.state)
    with AuditLog(settings.state, create=False) as audit_log:
        reader = _AuditReader(settings, audit_log)
        query = reader.encode_query(query)
        open_records = reader.list_open_records(query)
        records = _scan_chain(audit_log, query, latest_count)
        if latest_count:
            yield from map(reader.resolve_record, [*reversed(list(records)), *open_records][-latest_count:])
        else:
            yield from map(reader.resolve_record, itertools.chain(records, open_records))


def verify_audit_log(state_directory: Path, anchors: Sequence[ChainAnchor] = ()) -> ChainSummary:
    """Raise `BrokenChainError` unless the chain is intact and contains `anchors`."""
    complete_open_records(state_directory)
    with AuditLog(state_directory, create=False) as audit_log:
        return verify_chain(audit_log, anchors)


def _scan_chain(
    audit_log: AuditLog, query: AuditQuery, latest_count: int | None = None
) -> Iterator[AuditRecord]:
    for matches, _ in scan_records(audit_log, query, newest_first=bool(latest_count), limit=latest_count):
        yield from matches
