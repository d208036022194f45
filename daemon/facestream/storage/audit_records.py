"""The records of the audit log, and their hash. Encoded field names are part of the JSON format."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from facestream.core.audit_context import Outcome


class AuditEntry(NamedTuple):
    """The columns that the tables `records`, `counters` and `operations` share."""

    time: str
    actor: str
    action: str
    target_type: str | None
    target: str | None
    """A result of `AuditLog.encode_target_id`."""
    source: str | None
    outcome: Outcome
    details: str = "{}"
    """A JSON object."""
    occurrence_count: int = 1


ENTRY_COLUMNS = ", ".join(AuditEntry._fields)
ENTRY_PLACEHOLDERS = ", ".join("?" * len(AuditEntry._fields))


class AuditRecord(msgspec.Struct):
    seq: int | None
    """None until the record is in the chain: its operation is running, or its count can still increase."""
    time: str
    actor: str
    action: str
    target_type: str | None
    target: str | None
    """The id, or `target_hash` if the id is stored as a hash and its object no longer exists."""
    source: str | None
    outcome: Outcome
    details: dict[str, int | str]
    occurrence_count: int = msgspec.field(name="count")
    hash: str | None
    target_hash: str | None = None
    """The stored form of an id that may be a name."""
    actor_name: str | None = None
    """The current name of the account, token or operating system user. It is not stored in the log."""
    target_name: str | None = None
    """The same, if the target is an account or a token."""


class ChainAnchor(NamedTuple):
    """One record's position and hash, which commits to all records up to it."""

    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"


GENESIS_ANCHOR = ChainAnchor(0, "0" * 64)


def encode_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=repr)


def compute_record_hash(previous_hash: str, seq: int, entry: Sequence[Any]) -> str:
    """Return the SHA-256 of the JSON array of the arguments. `entry` has the fields of `AuditEntry`."""
    return hashlib.sha256(encode_json([previous_hash, seq, *entry]).encode()).hexdigest()
