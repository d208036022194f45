"""Replacing the contents of the state directory with those of a backup."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, cast

from facestream.core.errors import SetupError
from facestream.core.files import defer_termination, ensure_private_file
from facestream.storage.audit_log import AuditLog
from facestream.storage.backup import summarize_state
from facestream.storage.backup_format import DATABASE_OPENERS
from facestream.storage.backup_reader import BackupSecrets, is_intact, open_backup
from facestream.storage.database import BUSY_TIMEOUT_S, Database
from facestream.storage.erasure import forget_people
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.reconciliation import (
    apply_restrictions,
    list_forgotten_ids,
    list_ids_with_forgotten_files,
)
from facestream.storage.records import BackupSummary
from facestream.storage.restore_access import (
    merge_audit_logs,
    plan_access_restore,
    record_restore,
    restore_files,
)
from facestream.storage.site import SiteStore
from facestream.storage.staging import delete_staging_directories, require_free_space
from facestream.storage.state_directory import lock_state_directory
from facestream.storage.tombstones import copy_tombstones
from facestream.storage.write_lock import lock_database

_NO_SECRETS = BackupSecrets()


class RestoreResult(NamedTuple):
    summary: BackupSummary
    excluded_person_count: int | None
    """The number of people in the backup who were not restored because they were forgotten after it.

    None if there was no readable gallery from which to determine who was forgotten.
    """
    restricted_person_count: int
    """The number of people whose current expiry date, refusal or leaver status overrides the backup."""
    is_new_machine: bool
    restored_parts: list[str]
    """The kinds of credentials that were taken from the backup."""
    kept_parts: list[str]
    """The kinds of credentials in the backup that the machine's own supersede."""


def restore_backup(
    archive_path: Path,
    state_directory: Path,
    secrets: BackupSecrets = _NO_SECRETS,
    *,
    include_forgotten: bool,
    replace_credentials: bool = False,
) -> RestoreResult:
    """Replace the databases in `state_directory`, after all of `archive_path` has been read and verified.

    People who were forgotten after the backup are restored only if `include_forgotten` is True. Expiry dates
    and declined consent are always kept. So are the machine's credentials, unless `replace_credentials` is
    True, or it is a new or a standby machine.
    """
    with (
        lock_state_directory(state_directory, "stop it first"),
        open_backup(archive_path, state_directory, secrets) as backup,
    ):
        delete_staging_directories(state_directory)
        gallery = cast("Gallery", backup.databases["gallery.db"])
        event_store = cast("EventStore", backup.databases["history.db"])
        event_store.start_new_stream()
        event_store.alerts.start_new_stream()
        plan = plan_access_restore(backup, state_directory, is_forced=replace_credentials)
        other_databases = [
            database
            for name, database in backup.databases.items()
            if name not in ("gallery.db", "accounts.db", "audit.db")
        ]
        databases = list(plan.databases)
        if isinstance(site_store := backup.databases.get("site.db"), SiteStore):
            # A relay that a later rule named must not start to receive every event.
            with (
                suppress(SetupError, sqlite3.Error),
                SiteStore(state_directory, create=False) as current_store,
            ):
                site_store.add_named_outputs(current_store.list_named_outputs())
        if isinstance(audit_log := backup.databases.get("audit.db"), AuditLog) and merge_audit_logs(
            audit_log, state_directory, is_new_machine=plan.is_new_machine
        ):
            databases.append(audit_log)
        # A machine with people is not new, so after an interruption it would not get the databases above.
        # The gallery precedes the others, so that it has each person to whom they refer.
        databases += [gallery, *other_databases]
        person_counts = _reconcile_galleries(gallery, event_store, state_directory, include_forgotten)
        _require_overwrite_space(state_directory, databases)
        with defer_termination():
            restore_files(backup.archive, state_directory, plan.file_groups)
            for database in databases:
                _overwrite_database(state_directory / database.path.name, database.connection)
                with DATABASE_OPENERS[database.path.name](state_directory) as restored_database:
                    restored_database.truncate_wal()
            record_restore(backup, state_directory, plan)
    return RestoreResult(
        summarize_state(state_directory),
        *person_counts,
        plan.is_new_machine,
        plan.restored_labels,
        plan.kept_labels,
    )


def _reconcile_galleries(
    gallery: Gallery, event_store: EventStore, state_directory: Path, include_forgotten: bool
) -> tuple[int | None, int]:
    """Apply the current erasures and restrictions to `gallery`. Return the counts of `RestoreResult`."""
    excluded_person_count, restricted_person_count = None, 0
    with _open_current_gallery(state_directory) as current_gallery:
        if current_gallery:
            revision = current_gallery.revision
            forgotten_ids = list_forgotten_ids(gallery, current_gallery)
            # Of a corrupt gallery, only the change log is known to be readable.
            if is_current_intact := is_intact(current_gallery.connection):
                forgotten_ids += list_ids_with_forgotten_files(gallery, current_gallery)
                with gallery.begin_transaction():
                    copy_tombstones(current_gallery.connection, gallery.connection)
            removed_person_count = _exclude_people(gallery, event_store, forgotten_ids, include_forgotten)
            if is_current_intact:
                excluded_person_count = removed_person_count
                with gallery.begin_transaction():
                    restricted_person_count = apply_restrictions(gallery, current_gallery)
            if current_gallery.revision != revision:
                raise SetupError("another command changed the gallery during the restore; run it again")
    return excluded_person_count, restricted_person_count


def _require_overwrite_space(state_directory: Path, databases: Sequence[Database]) -> None:
    """Fail before the first change if a later one would fill the disk."""
    growth_bytes = 0
    for database in databases:
        path = state_directory / database.path.name
        growth_bytes += max(database.size_bytes - (path.stat().st_size if path.exists() else 0), 0)
    # One database at a time is also in its write-ahead log, whose frames have a header.
    wal_bytes = round(1.01 * max(database.size_bytes for database in databases))
    require_free_space(state_directory, growth_bytes + wal_bytes, "the restored databases")


@contextmanager
def _open_current_gallery(state_directory: Path) -> Iterator[Gallery | None]:
    """Yield the gallery that is being replaced, or None if it is unused or its change log is unreadable."""
    with ExitStack() as stack:
        readable_gallery = None
        with suppress(SetupError, sqlite3.Error):
            gallery = stack.enter_context(Gallery(state_directory, create=False))
            readable_gallery = gallery if gallery.list_changes() else None
        if readable_gallery is None:
            stack.close()  # A corrupt file is about to be deleted.
        yield readable_gallery


def _exclude_people(
    gallery: Gallery, event_store: EventStore, forgotten_ids: list[str], include_forgotten: bool
) -> int:
    """Erase `forgotten_ids` from the backup's databases, and return the count of people removed."""
    if include_forgotten:  # Ids that the backup does not contain stay forgotten.
        forgotten_ids = [person_id for person_id in forgotten_ids if not gallery.resolve_id(person_id)]
    person_count = gallery.count_people()
    if forgotten_ids:
        forget_people(gallery, event_store, list(dict.fromkeys(forgotten_ids)))
    return person_count - gallery.count_people()


def _overwrite_database(path: Path, source: sqlite3.Connection) -> None:
    """Copy `source` to `path` with SQLite's backup API, which is atomic and visible to open connections."""
    try:
        with (
            lock_database(path, BUSY_TIMEOUT_S),
            closing(sqlite3.connect(ensure_private_file(path))) as target,
        ):
            target.execute("PRAGMA journal_mode=WAL")
            source.backup(target)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
        for suffix in ("-wal", "-shm", ""):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        _overwrite_database(path, source)
