"""Authenticates a bearer token or a session cookie. Nothing is cached, so a revocation is immediate."""

import asyncio
import hmac
import logging
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fastapi import Request

from facestream.application.access import AccessDeniedError, Principal, build_principal
from facestream.application.accounts import hash_oidc_settings
from facestream.application.sessions import compute_csrf_token, is_session_valid
from facestream.application.tokens import hash_secret
from facestream.core.errors import SetupError
from facestream.core.files import get_inode
from facestream.settings.oidc import Oidc
from facestream.storage.accounts import Account, AccountStore

logger = logging.getLogger(__name__)

# The use of a token or session is written at most this often, so most requests only read.
ACTIVITY_RESOLUTION_S = 60


class Credentials(NamedTuple):
    secret: str
    is_session: bool


def get_cookie_name(request: Request) -> str:
    """Browsers share a host's cookies among its ports, so the name includes the port of the Host header."""
    port = request.headers.get("host", "").rpartition(":")[2]
    prefix = "__Host-" if request.scope["scheme"] == "https" else ""
    return f"{prefix}facestream-session" + (f"-{port}" if port.isascii() and port.isdigit() else "")


def read_credentials(request: Request) -> Credentials | None:
    """A bearer token takes precedence over the cookie. A proxy may add another scheme, which is ignored."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return Credentials(token.strip(), is_session=False)
    secret = request.cookies.get(get_cookie_name(request))
    return Credentials(secret, is_session=True) if secret else None


class Authenticator:
    """For use on the event loop's thread. With a write-ahead log, no writer blocks its reads."""

    def __init__(self, state_directory: Path, get_oidc_settings: Callable[[], Oidc | None]) -> None:
        self._state_directory, self._get_oidc_settings = state_directory, get_oidc_settings
        self._store = AccountStore(state_directory)
        self._inode = get_inode(self._store.path)
        self._pending_writes: dict[str, asyncio.Future[None]] = {}
        self._store.reserve_disk_space()

    def close(self) -> None:
        self._store.close()

    def get_store(self) -> AccountStore:
        """Return the connection for reads, after reopening it if the file was deleted or replaced."""
        path = self._store.path
        if get_inode(path) != self._inode:
            self._store.close()
            self._store = AccountStore(self._state_directory)
            self._inode = get_inode(path)
        return self._store

    def find_account(self, credentials: Credentials, idle_s: int | None = None) -> Account | None:
        """Return the account if `credentials` are valid. With `idle_s`, record activity that long ago."""
        secret_hash, now = hash_secret(credentials.secret), time.time()
        if not credentials.is_session:
            token = self.get_store().find_token(secret_hash)
            if not token or not token.is_active(now):
                return None
            if idle_s is not None and abs(now - (token.last_use_time or 0)) > ACTIVITY_RESOLUTION_S:
                self._write_in_background(secret_hash, lambda store: store.record_account_use(token.id, now))
            return token
        session = self.get_store().find_session(secret_hash)
        if not session or not is_session_valid(session, now) or self._has_outdated_role(session.account):
            return None
        if idle_s is not None and now - idle_s - session.last_activity_time > ACTIVITY_RESOLUTION_S:
            self._write_in_background(
                secret_hash, lambda store: store.record_session_activity(secret_hash, now - idle_s)
            )
        return session.account

    def authenticate_request(self, request: Request, *, is_activity: bool = True) -> Principal:
        """Raise `AccessDeniedError` unless `request` has valid credentials."""
        credentials = read_credentials(request)
        idle_s = _read_idle_time_s(request) if is_activity else None
        if credentials and (account := self.find_account(credentials, idle_s)):
            return build_principal(account)
        if credentials and credentials.is_session:
            raise AccessDeniedError(401, "invalid_session", "the session has ended; sign in again")
        raise AccessDeniedError(
            401,
            "invalid_token" if credentials else "no_credentials",
            "send `Authorization: Bearer TOKEN`, with a token from `facestream token` or "
            "`facestream tokens add` that is neither revoked nor expired",
        )

    def _has_outdated_role(self, account: Account) -> bool:
        """Return True if the `oidc` settings that granted the role of `account` have changed since."""
        if account.kind != "oidc":
            return False
        settings = self._get_oidc_settings()
        return settings is None or account.secret_hash != hash_oidc_settings(settings)

    def _write_in_background(self, key: str, write: Callable[[AccountStore], None]) -> None:
        """A slow or full disk must neither delay nor fail the request."""

        def open_and_write() -> None:
            try:
                with AccountStore(self._state_directory) as store:
                    write(store)
            except (sqlite3.Error, SetupError) as error:
                logger.debug("cannot record the use of a token or session: %s", error)

        if key not in self._pending_writes:
            future = asyncio.get_running_loop().run_in_executor(None, open_and_write)
            self._pending_writes[key] = future
            future.add_done_callback(lambda _: self._pending_writes.pop(key))


def check_csrf_token(request: Request) -> None:
    """Raise `AccessDeniedError` if a state-changing request has a session but not its CSRF token."""
    credentials = read_credentials(request)
    if credentials and credentials.is_session and request.method not in ("GET", "HEAD"):
        expected_token = compute_csrf_token(credentials.secret)
        if not hmac.compare_digest(request.headers.get("x-csrf-token", "").encode(), expected_token.encode()):
            raise AccessDeniedError(
                403, "invalid_csrf_token", "X-CSRF-Token must be the `csrf_token` of GET /api/session"
            )


def _read_idle_time_s(request: Request) -> int:
    """The dashboard reports the time since the last user input, so that its polling is not activity."""
    text = request.headers.get("x-idle-seconds", "")
    return int(text[:9]) if text.isascii() and text.isdigit() else 0
