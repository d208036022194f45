"""Listing and ending the sessions of the caller's own account."""

import time
from pathlib import Path

import msgspec

from facestream import events
from facestream.application.access import Principal
from facestream.application.sessions import get_session_parameters, is_session_valid
from facestream.application.tokens import hash_secret
from facestream.core.audit_context import set_audit_target
from facestream.core.errors import ConflictError
from facestream.storage.accounts import AccountStore


class SessionDetails(msgspec.Struct):
    is_current: bool = msgspec.field(name="current")
    address: str | None
    """The IPv4 address or IPv6 /64 network of the sign-in."""
    created: str
    last_active: str


def list_own_sessions(
    state_directory: Path, principal: Principal, current_secret: str
) -> list[SessionDetails]:
    _require_personal_account(principal)
    now, lifetime_s = time.time(), get_session_parameters(principal).lifetime_s
    with AccountStore(state_directory) as store:
        return [
            SessionDetails(
                session.secret_hash == hash_secret(current_secret),
                session.address,
                events.timestamp(session.expiry_time - lifetime_s),
                events.timestamp(session.last_activity_time),
            )
            for session in store.list_sessions(principal.actor_id)
            if is_session_valid(session, now)
        ]


def end_other_sessions(state_directory: Path, principal: Principal, current_secret: str) -> None:
    _require_personal_account(principal)
    set_audit_target("account", principal.actor_id)
    with AccountStore(state_directory) as store:
        store.delete_other_sessions(principal.actor_id, hash_secret(current_secret))


def _require_personal_account(principal: Principal) -> None:
    if principal.kind == "token":
        raise ConflictError("a token may have several holders; to end its sessions, revoke it")
