"""Verifying the audit log's hash chain."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from facestream.core.errors import FacestreamError
from facestream.storage.audit_log import BLOCK_SIZE, EXPIRY_ACTION, AuditLog
from facestream.storage.audit_records import ENTRY_COLUMNS, GENESIS_ANCHOR, ChainAnchor, compute_record_hash


class BrokenChainError(FacestreamError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"the audit log has been altered: {cause}")


class ChainSummary(NamedTuple):
    record_count: int
    head: ChainAnchor


def verify_chain(audit_log: AuditLog, anchors: Sequence[ChainAnchor] = ()) -> ChainSummary:
    """Recompute every hash. Raise `BrokenChainError` unless they match, and the chain contains `anchors`."""
    with audit_log.begin_transaction("DEFERRED") as connection:
        start = current = _find_start_anchor(audit_log)
        if expired_anchors := [anchor for anchor in anchors if anchor.seq < start.seq]:
            raise FacestreamError(
                f"cannot check the anchor {expired_anchors[0]}, because the records up to {start.seq} are "
                f"deleted; check that `facestream audit --action {EXPIRY_ACTION}` agrees with "
                "audit_retention_days, and use a later anchor"
            )
        _compare_anchors(current, anchors)
        statement = f"SELECT seq, {ENTRY_COLUMNS}, lower(hex(hash)) FROM records ORDER BY seq"
        for seq, *entry, stored_hash in connection.execute(statement):
            if seq != current.seq + 1:
                raise BrokenChainError(f"expected record {current.seq + 1}, but found record {seq}")
            current = ChainAnchor(seq, compute_record_hash(current.hash, seq, entry))
            if current.hash != stored_hash:
                raise BrokenChainError(f"record {seq} does not match its hash")
            _compare_anchors(current, anchors)
        _verify_blocks(audit_log)
    for anchor in anchors:
        if anchor.seq > current.seq:
            raise BrokenChainError(f"it ends at record {current.seq}, before the anchor {anchor}")
    return ChainSummary(current.seq - start.seq, current)


def _verify_blocks(audit_log: AuditLog) -> None:
    """The table `blocks` is not hashed, but a search by time skips the records that it does not cover."""
    row = audit_log.connection.execute(
        f"""SELECT seq FROM records LEFT JOIN blocks ON first_seq = seq - seq % {BLOCK_SIZE}
        WHERE (time BETWEEN min_time AND max_time) IS NOT TRUE LIMIT 1"""
    ).fetchone()
    if row:
        raise BrokenChainError(f"record {row[0]} is missing from the index of times")


def _compare_anchors(current: ChainAnchor, anchors: Sequence[ChainAnchor]) -> None:
    for anchor in anchors:
        if anchor.seq == current.seq and anchor != current:
            raise BrokenChainError(f"record {anchor.seq} does not match the anchor {anchor}")


def _find_start_anchor(audit_log: AuditLog) -> ChainAnchor:
    """Return the anchor of the last record that retention has deleted."""
    row = audit_log.connection.execute(
        "SELECT seq, details FROM records WHERE action = ? ORDER BY seq DESC LIMIT 1", (EXPIRY_ACTION,)
    ).fetchone()
    if row is None:
        return GENESIS_ANCHOR
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        seq_text, record_hash = json.loads(row[1])["through"].split(":")
        return ChainAnchor(int(seq_text), record_hash)
    raise BrokenChainError(f"record {row[0]} has invalid details")
