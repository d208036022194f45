"""The audit log: an append-only hash chain that contains no text from a user."""

import hashlib
import re
import sqlite3
import time
from collections.abc import Iterable
from pathlib import Path

from facestream.core.audit_context import SYSTEM_ACTOR
from facestream.core.files import fsync_path
from facestream.events import timestamp
from facestream.settings.durations import SECONDS_PER_DAY
from facestream.storage.audit_records import (
    ENTRY_COLUMNS,
    ENTRY_PLACEHOLDERS,
    GENESIS_ANCHOR,
    AuditEntry,
    ChainAnchor,
    compute_record_hash,
    encode_json,
)
from facestream.storage.database import Database

FILE_NAME = "audit.db"
EXPIRY_ACTION = "audit.expired"
HASHED_ID_PREFIX = "~"
# In records. It is part of the file format.
BLOCK_SIZE = 256
# The ids that cannot be a name: numbers such as E-1042, and those generated for people, visits and actors.
_PLAIN_ID_PATTERN = re.compile(
    r"[A-Za-z]?-?[0-9][0-9./-]{0,30}"
    r"|(?=[a-f]*[0-9])[0-9a-f]{12}"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?:user|oidc|token):(?:[0-9a-f]{8,32}|admin|viewer)"
)

_ENTRY_DEFINITION = """time TEXT NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL, target_type TEXT,
    target TEXT, source TEXT, outcome TEXT NOT NULL, details TEXT NOT NULL,
    occurrence_count INTEGER NOT NULL"""
MIGRATIONS = [
    f"""
    CREATE TABLE chain (id_key BLOB NOT NULL, expired_through_seq INTEGER NOT NULL);
    INSERT INTO chain VALUES (randomblob(32), 0);
    CREATE TABLE records (seq INTEGER PRIMARY KEY, {_ENTRY_DEFINITION}, hash BLOB NOT NULL);
    CREATE INDEX records_by_time ON records (time);
    CREATE INDEX records_by_actor ON records (actor);
    CREATE INDEX records_by_action ON records (action);
    CREATE INDEX records_by_target ON records (target) WHERE target IS NOT NULL;
    CREATE INDEX records_by_source ON records (source);
    CREATE INDEX records_by_outcome ON records (outcome) WHERE outcome != 'succeeded';
    CREATE TRIGGER records_update BEFORE UPDATE ON records
        BEGIN SELECT raise(ABORT, 'the audit log is append-only'); END;
    CREATE TRIGGER records_delete BEFORE DELETE ON records
        WHEN old.seq > (SELECT expired_through_seq FROM chain)
        BEGIN SELECT raise(ABORT, 'the audit log is append-only'); END;
    -- The range of times in each block of records, which finds the records of any period without a scan.
    CREATE TABLE blocks (first_seq INTEGER PRIMARY KEY, min_time TEXT NOT NULL, max_time TEXT NOT NULL);
    CREATE TRIGGER records_insert AFTER INSERT ON records BEGIN
        INSERT INTO blocks VALUES (new.seq - new.seq % {BLOCK_SIZE}, new.time, new.time)
        ON CONFLICT DO UPDATE SET min_time = min(min_time, new.time), max_time = max(max_time, new.time);
    END;
    CREATE TABLE counters (
        hour TEXT, quota TEXT, key TEXT, recorded_count INTEGER NOT NULL, {_ENTRY_DEFINITION},
        PRIMARY KEY (hour, quota, key)
    ) WITHOUT ROWID;
    CREATE TABLE operations (id INTEGER PRIMARY KEY, {_ENTRY_DEFINITION});
    """,
]


def is_plain_id(target_id: str) -> bool:
    return bool(_PLAIN_ID_PATTERN.fullmatch(target_id))


class AuditLog(Database):
    """`audit.db` in the state directory."""

    def __init__(
        self, state_directory: Path, *, create: bool = True, connection: sqlite3.Connection | None = None
    ) -> None:
        super().__init__(state_directory / FILE_NAME, MIGRATIONS, create=create, connection=connection)

    @property
    def has_records(self) -> bool:
        """Whether the log records more than setting up a machine: an enrollment or a successful request."""
        statement = """SELECT 1 FROM records WHERE outcome = 'succeeded'
            AND (action = 'person.enrolled' OR source != 'cli') LIMIT 1"""
        return self.connection.execute(statement).fetchone() is not None

    @property
    def head(self) -> ChainAnchor:
        row = self.connection.execute("SELECT seq, hash FROM records ORDER BY seq DESC LIMIT 1").fetchone()
        return ChainAnchor(row[0], row[1].hex()) if row else GENESIS_ANCHOR

    @property
    def oldest_record_time(self) -> str | None:
        return self.connection.execute("SELECT min(time) FROM records").fetchone()[0]

    def find_latest_outcome(self, action: str) -> str | None:
        statement = "SELECT (SELECT outcome FROM records WHERE action = ? ORDER BY seq DESC LIMIT 1)"
        return self.connection.execute(statement, (action,)).fetchone()[0]

    def defer_flushes(self) -> None:
        """Let commits return before they are on the disk. They still survive the end of the process."""
        self.connection.execute("PRAGMA synchronous=NORMAL")

    def flush_commits(self) -> None:
        fsync_path(Path(f"{self.path}-wal"))

    def encode_target_id(self, target_id: str) -> str:
        """Return `target_id` if it cannot be a name, and otherwise its keyed hash."""
        return self.encode_target_ids([target_id])[0]

    def encode_target_ids(self, target_ids: Iterable[str]) -> list[str]:
        # The key is not cached, because a restore can replace it.
        (key,) = self.connection.execute("SELECT id_key FROM chain").fetchone()
        return [
            target_id
            if is_plain_id(target_id)
            else HASHED_ID_PREFIX
            + hashlib.blake2b(target_id.encode(errors="replace"), key=key, digest_size=8).hexdigest()
            for target_id in target_ids
        ]

    def append_entries(self, entries: Iterable[AuditEntry]) -> None:
        """Add `entries` to the chain. The write lock orders concurrent writers."""
        with self.begin_transaction() as connection:
            seq, record_hash = self.head
            for entry in entries:
                seq += 1
                record_hash = compute_record_hash(record_hash, seq, entry)
                connection.execute(
                    f"INSERT INTO records (seq, {ENTRY_COLUMNS}, hash) VALUES (?, {ENTRY_PLACEHOLDERS}, ?)",
                    (seq, *entry, bytes.fromhex(record_hash)),
                )

    def delete_expired_records(self, cutoff_time: str, max_count: int) -> int:
        """Delete up to `max_count` records from the start of the chain, and return their count.

        A new record holds the anchor of the last deleted one, from which verification starts.
        """
        now = time.time()
        future_time = timestamp(now + SECONDS_PER_DAY)
        with self.begin_transaction() as connection:
            anchor = None
            statement = "SELECT seq, time, hash FROM records ORDER BY seq LIMIT ?"
            for seq, record_time, record_hash in connection.execute(statement, (max_count,)).fetchall():
                if record_time < cutoff_time:
                    anchor = ChainAnchor(seq, record_hash.hex())
                elif record_time < future_time:  # A record from a wrong clock expires with its successors.
                    break
            if anchor is None:
                return 0
            details = encode_json({"through": str(anchor)})
            self.append_entries(
                [
                    AuditEntry(
                        timestamp(now), SYSTEM_ACTOR, EXPIRY_ACTION, None, None, None, "succeeded", details
                    )
                ]
            )
            connection.execute("UPDATE chain SET expired_through_seq = ?", (anchor.seq,))
            connection.execute("DELETE FROM blocks WHERE first_seq <= ?", (anchor.seq - BLOCK_SIZE,))
            return connection.execute("DELETE FROM records WHERE seq <= ?", (anchor.seq,)).rowcount
