"""API tokens: the named ones, which are shown once, and the two built-in ones, which can be printed again."""

import hashlib
import secrets
import time
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Literal, get_args

import msgspec

from facestream import events
from facestream.application.accounts import build_account, prevent_lockout
from facestream.application.errors import NotFoundError
from facestream.core.audit_context import set_audit_target
from facestream.core.errors import ConflictError, InputError, SetupError
from facestream.core.files import write_atomically
from facestream.core.roles import Role
from facestream.storage.accounts import BUILT_IN_TOKEN_IDS, Account, AccountStore
from facestream.storage.text_normalization import compute_name_key

BuiltInRole = Literal["admin", "viewer"]
_BUILT_IN_ROLES: tuple[BuiltInRole, ...] = get_args(BuiltInRole)
_TOKEN_DIRECTORY_NAME = "tokens"


class TokenDetails(msgspec.Struct):
    id: str
    name: str
    role: Role
    is_built_in: bool = msgspec.field(name="built_in")
    status: Literal["active", "expired", "revoked"]
    created: str
    expires: str | None
    last_used: str | None


class NewToken(msgspec.Struct):
    token: TokenDetails
    secret: str
    """The bearer token. It is not stored."""


class TokenStore:
    """The built-in tokens. Each has a private file, from which its hash in `accounts.db` is derived."""

    def __init__(self, state_directory: Path) -> None:
        self._state_directory = state_directory

    def get_token(self, role: BuiltInRole, *, renew: bool = False) -> str:
        """Return the token of `role`, after generating a new one if none exists or `renew` is True."""
        set_audit_target("token", f"token:{role}")
        if token := self._synchronize_token(role, renew=renew):
            return token
        raise SetupError(f"the built-in {role} token is revoked; add --renew to generate a new one")

    def create_missing_tokens(self) -> None:
        """A revoked token stays revoked."""
        for role in _BUILT_IN_ROLES:
            self._synchronize_token(role, renew=False)

    def _synchronize_token(self, role: BuiltInRole, *, renew: bool) -> str | None:
        path = self._state_directory / _TOKEN_DIRECTORY_NAME / role
        try:
            with AccountStore(self._state_directory) as store, store.begin_transaction():
                stored_account = store.find_by_id(f"token:{role}")
                if stored_account and stored_account.is_disabled and not renew:
                    return None
                token = path.read_text(errors="replace").strip() if path.exists() and not renew else ""
                if not token:
                    token = _generate_token(role)
                    write_atomically(path, f"{token}\n".encode())
                if not stored_account or stored_account.secret_hash != hash_secret(token):
                    store.save_account(
                        Account(f"token:{role}", "token", role, role, role, hash_secret(token), time.time())
                    )
        except OSError as error:
            raise SetupError(f"cannot access the tokens in {path.parent}: {error.strerror}") from None
        return token


def hash_secret(secret: str) -> str:
    """Hash a token or a session's secret. Each has 256 random bits, so it needs no salt or slow hash."""
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


def list_tokens(state_directory: Path) -> list[TokenDetails]:
    with AccountStore(state_directory, create=False) as store:
        return [_describe_token(account) for account in store.list_accounts() if account.kind == "token"]


def add_token(state_directory: Path, name: str, role: Role, expiry_time: float | None = None) -> NewToken:
    secret = _generate_token(role)
    if compute_name_key(name) in _BUILT_IN_ROLES:
        raise ConflictError(f"{name} is the name of a built-in token; choose another name")
    with AccountStore(state_directory) as store, store.begin_transaction():
        account = build_account(store, "token", name, role, hash_secret(secret))
        store.save_account(account := replace(account, expiry_time=expiry_time))
    return NewToken(_describe_token(account), secret)


def revoke_token(state_directory: Path, name_or_id: str, *, allow_lockout: bool = False) -> TokenDetails:
    """The record remains, so that the audit log can show the token's name."""
    with AccountStore(state_directory) as store, prevent_lockout(store, allow_lockout=allow_lockout):
        name_key = compute_name_key(name_or_id)
        account = store.find_by_id(name_key) or store.find_by_key("token", name_key)
        if not account or account.kind != "token":
            raise NotFoundError(f"there is no token with the name or id {name_or_id}")
        set_audit_target("token", account.id)
        store.save_account(account := replace(account, is_disabled=True, secret_hash=None))
    if account.id in BUILT_IN_TOKEN_IDS:
        with suppress(OSError):  # The file's token is no longer accepted in any case.
            (state_directory / _TOKEN_DIRECTORY_NAME / account.name).unlink()
    return _describe_token(account)


def parse_expiry_time(text: str, time_zone: tzinfo | None) -> float:
    """Convert an ISO 8601 time, or the last valid date, to a timestamp. `time_zone` is the default zone."""
    try:
        expiry = datetime.fromisoformat(text)
        with suppress(ValueError):
            expiry = datetime.combine(date.fromisoformat(text) + timedelta(days=1), datetime.min.time())
        expiry_time = expiry.replace(tzinfo=expiry.tzinfo or time_zone).timestamp()
        events.timestamp(expiry_time)  # Raises if the time in UTC is after the year 9999.
    except ValueError, OverflowError:
        raise InputError(f"expires: {text!r} is not a valid date (YYYY-MM-DD) or ISO 8601 time") from None
    if expiry_time <= time.time():
        raise InputError(f"expires: {text} is in the past")
    return expiry_time


def build_sign_in_link(url: str, token: str) -> str:
    """Return `url` with `token` in the fragment, which browsers do not send and servers cannot log."""
    return f"{url}/#token={token}"


def _generate_token(role: Role) -> str:
    return f"{role}-{secrets.token_urlsafe(32)}"


def _describe_token(account: Account) -> TokenDetails:
    return TokenDetails(
        account.id,
        account.name,
        account.role,
        account.id in BUILT_IN_TOKEN_IDS,
        "active" if account.is_active(time.time()) else "revoked" if account.is_disabled else "expired",
        events.timestamp(account.created_time),
        events.timestamp(account.expiry_time) if account.expiry_time else None,
        events.timestamp(account.last_use_time) if account.last_use_time else None,
    )
