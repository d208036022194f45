"""Browser sessions: their creation, lifetime and end. Only the hash of a session's secret is stored."""

import hmac
import secrets
import time
from dataclasses import dataclass
from pathlib import Path

from facestream.application.access import AccessDeniedError, Principal
from facestream.application.accounts import replace_password
from facestream.application.tokens import hash_secret
from facestream.core.audit_context import set_audit_actor
from facestream.settings.durations import SECONDS_PER_DAY
from facestream.storage.accounts import Account, AccountStore, StoredSession


@dataclass(frozen=True)
class SessionParameters:
    idle_timeout_s: int | None = 30 * 60
    """With `lifetime_s`, the limits of NIST SP 800-63B revision 3 for AAL2."""
    lifetime_s: int = 12 * 3600
    max_session_count: int = 20
    """Per account. A further sign-in ends the least recently active session."""


# No one attends a wall display. 400 days is the longest that browsers keep a cookie.
DISPLAY_PARAMETERS = SessionParameters(
    idle_timeout_s=None, lifetime_s=400 * SECONDS_PER_DAY, max_session_count=200
)


def get_session_parameters(account: Account | Principal) -> SessionParameters:
    is_display = account.kind == "token" and account.role == "viewer"
    return DISPLAY_PARAMETERS if is_display else SessionParameters()


def is_session_valid(session: StoredSession, now: float) -> bool:
    idle_timeout_s = get_session_parameters(session.account).idle_timeout_s
    # Activity in the future means that the clock was stepped back, which must not suspend the timeout.
    is_idle = idle_timeout_s is not None and abs(now - session.last_activity_time) >= idle_timeout_s
    return session.account.is_active(now) and now < session.expiry_time and not is_idle


def open_session(
    state_directory: Path,
    verified_account: Account,
    *,
    previous_secret: str | None = None,
    address: str | None = None,
    new_password_hash: str | None = None,
) -> tuple[Account, str]:
    """Return the current account and the secret of a new session, which replaces that of `previous_secret`.

    `address` becomes a known address of a local account. `new_password_hash` ends all its other sessions.
    Raise `AccessDeniedError` if the account was disabled, or its secret changed, since the verification.
    """
    secret, now = secrets.token_urlsafe(32), time.time()
    with AccountStore(state_directory) as store, store.begin_transaction():
        account = store.find_by_id(verified_account.id)
        if not account or not account.is_active(now) or account.secret_hash != verified_account.secret_hash:
            raise AccessDeniedError(401, "account_disabled", "the account is disabled, or has just changed")
        if new_password_hash:
            account = replace_password(account, new_password_hash, is_temporary=False)
            store.save_account(account)
        if previous_secret:
            store.delete_session(hash_secret(previous_secret))
        for session in store.list_sessions(account.id):
            if not is_session_valid(session, now):
                store.delete_session(session.secret_hash)
        if address and account.kind == "user":
            store.add_known_address(account.id, address)
        parameters = get_session_parameters(account)
        session = StoredSession(account, hash_secret(secret), now, now + parameters.lifetime_s, address)
        store.add_session(session, parameters.max_session_count)
    set_audit_actor(account.id)
    return account, secret


def end_session(state_directory: Path, secret: str) -> None:
    with AccountStore(state_directory) as store:
        store.delete_session(hash_secret(secret))


def end_all_sessions(state_directory: Path, account_id: str | None) -> None:
    """End the sessions of `account_id`, or of every account and token if it is None."""
    with AccountStore(state_directory) as store:
        store.delete_sessions(account_id)


def compute_csrf_token(session_secret: str) -> str:
    """Return a value that is bound to the session, and from which its secret cannot be derived."""
    return hmac.new(session_secret.encode(), b"csrf", "sha256").hexdigest()
