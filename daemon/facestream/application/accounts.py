"""Managing the accounts of local users and of OpenID Connect subjects."""

import hashlib
import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Literal

import msgspec

from facestream import events
from facestream.application.errors import NotFoundError
from facestream.core.audit_context import add_audit_details, set_audit_action, set_audit_target
from facestream.core.errors import ConflictError, InputError
from facestream.core.roles import ROLES, Role
from facestream.settings.durations import SECONDS_PER_DAY
from facestream.settings.oidc import Oidc
from facestream.storage.accounts import Account, AccountKind, AccountStore
from facestream.storage.text_normalization import MAX_NAME_LENGTH, compute_name_key, normalize_text

# The administrator knows a temporary password. A week covers a user who is absent for a few days.
TEMPORARY_PASSWORD_LIFETIME_S = 7 * SECONDS_PER_DAY
_ID_PREFIXES = ("user:", "oidc:", "token:")
# The audit log accepts no free text.
_RoleDetail = Enum("_RoleDetail", ROLES)  # type: ignore[misc]


class UserDetails(msgspec.Struct):
    id: str
    name: str
    kind: Literal["user", "oidc"]
    role: Role
    is_disabled: bool = msgspec.field(name="disabled")
    must_change_password: bool
    password_expires: str | None
    """When a temporary password stops being accepted."""
    created: str
    last_sign_in: str | None


def list_users(state_directory: Path) -> list[UserDetails]:
    with AccountStore(state_directory, create=False) as store:
        return list(map(_describe_user, _list_users(store)))


def get_user(state_directory: Path, name_or_id: str) -> UserDetails:
    with AccountStore(state_directory, create=False) as store:
        return _describe_user(_find_user(store, name_or_id))


def get_actor_names(state_directory: Path) -> dict[str, str]:
    """Return the name of each account and token by its id. Removed accounts are absent."""
    with AccountStore(state_directory, create=False) as store:
        return {account.id: account.name for account in store.list_accounts()}


def add_user(
    state_directory: Path, name: str, role: Role, password_hash: str, *, is_temporary: bool = False
) -> UserDetails:
    """If `is_temporary`, the user can do nothing until they have changed the password.

    That never applies to the first account, which its own user creates after signing in with the token.
    """
    with AccountStore(state_directory) as store, store.begin_transaction():
        is_temporary = is_temporary and bool(_list_users(store))
        account = build_account(store, "user", name, role, password_hash)
        store.save_account(account := replace_password(account, password_hash, is_temporary=is_temporary))
    return _describe_user(account)


def update_user(
    state_directory: Path,
    name_or_id: str,
    *,
    role: Role | None = None,
    is_disabled: bool | None = None,
    allow_lockout: bool = False,
) -> UserDetails:
    """Change the values that are not None."""
    with AccountStore(state_directory) as store, prevent_lockout(store, allow_lockout=allow_lockout):
        account = _find_user(store, name_or_id)
        if account.kind == "oidc" and role not in (None, account.role):
            raise ConflictError(
                f"the role of {account.name} comes from the identity provider; change it there"
            )
        if role:
            add_audit_details(role=_RoleDetail[role])
        if is_disabled is not None:
            set_audit_action("account.disabled" if is_disabled else "account.enabled")
        is_disabled = account.is_disabled if is_disabled is None else is_disabled
        store.save_account(account := replace(account, role=role or account.role, is_disabled=is_disabled))
    return _describe_user(account)


def reset_password(
    state_directory: Path, name_or_id: str, password_hash: str, *, is_temporary: bool = False
) -> UserDetails:
    with AccountStore(state_directory) as store, store.begin_transaction():
        account = _find_user(store, name_or_id)
        if account.kind == "oidc":
            raise ConflictError(f"{account.name} signs in through the identity provider, and has no password")
        account = replace_password(account, password_hash, is_temporary=is_temporary)
        store.save_account(account)
    return _describe_user(account)


def replace_password(account: Account, password_hash: str, *, is_temporary: bool) -> Account:
    expiry_time = time.time() + TEMPORARY_PASSWORD_LIFETIME_S if is_temporary else None
    return replace(
        account, secret_hash=password_hash, must_change_password=is_temporary, expiry_time=expiry_time
    )


def remove_user(state_directory: Path, name_or_id: str, *, allow_lockout: bool = False) -> UserDetails:
    """Erase the account. An OpenID Connect subject gets a new one at their next sign-in."""
    with AccountStore(state_directory) as store:
        with prevent_lockout(store, allow_lockout=allow_lockout):
            account = _find_user(store, name_or_id)
            store.delete_account(account.id)
        store.truncate_wal()
        store.reserve_disk_space()
    return _describe_user(account)


def synchronize_oidc_account(
    state_directory: Path, settings: Oidc, subject: str, name: str, role: Role | None
) -> Account | None:
    """Create or update the subject's account. If `role` is None, only end its sessions, if it exists."""
    lookup_key = json.dumps([settings.issuer, subject])
    printable_name = "".join(filter(str.isprintable, name)).strip()[:MAX_NAME_LENGTH] or "unnamed"
    with AccountStore(state_directory) as store, store.begin_transaction():
        account = store.find_by_key("oidc", lookup_key)
        if role:
            account = account or Account(
                _generate_id("oidc"), "oidc", lookup_key, "", role, None, time.time()
            )
            account = replace(
                account, name=printable_name, role=role, secret_hash=hash_oidc_settings(settings)
            )
            store.save_account(account)
        elif account:
            store.delete_sessions(account.id)
    if account:
        set_audit_target("account", account.id)
    return account


def hash_oidc_settings(settings: Oidc) -> str:
    """Hash the settings that determine a subject's role. A session is valid while they are unchanged."""
    values_by_role = [sorted(settings.roles.get(role, ())) for role in ROLES]
    values = [settings.issuer, settings.client_id, settings.roles_claim, values_by_role]
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def build_account(store: AccountStore, kind: AccountKind, name: str, role: Role, secret_hash: str) -> Account:
    """Return a new, unsaved user or token. Raise if `name` is invalid or in use."""
    name = normalize_text(name, "name")
    if (lookup_key := compute_name_key(name)).startswith(_ID_PREFIXES):
        raise InputError(f"the name {name} starts like an id ({', '.join(_ID_PREFIXES)})")
    if existing_account := store.find_by_key(kind, lookup_key):
        raise ConflictError(f"there is already a {kind} named {existing_account.name}")
    account = Account(_generate_id(kind), kind, lookup_key, name, role, secret_hash, time.time())
    set_audit_target("token" if kind == "token" else "account", account.id)
    add_audit_details(role=_RoleDetail[role])
    return account


@contextmanager
def prevent_lockout(store: AccountStore, *, allow_lockout: bool) -> Iterator[None]:
    """Run the block in a transaction, which fails if it removes the last permanent way to administer."""

    def has_administrator() -> bool:
        # A token or password that expires does not count, nor does a role that the provider can withdraw.
        return any(
            account.role == "admin"
            and account.kind != "oidc"
            and not (account.is_disabled or account.expiry_time)
            for account in store.list_accounts()
        )

    with store.begin_transaction():
        had_administrator = has_administrator()
        yield
        if had_administrator and not has_administrator() and not allow_lockout:
            raise ConflictError(
                "this is the last local admin account or admin token without an expiry; add another one first"
            )


def _generate_id(kind: AccountKind) -> str:
    return f"{kind}:{secrets.token_hex(8)}"


def _list_users(store: AccountStore) -> list[Account]:
    return [account for account in store.list_accounts() if account.kind != "token"]


def _find_user(store: AccountStore, name_or_id: str) -> Account:
    users = _list_users(store)
    name_key = compute_name_key(name_or_id)
    matches = [user for user in users if user.id == name_or_id] or [
        user for user in users if compute_name_key(user.name) == name_key
    ]
    if len(matches) > 1:
        user_ids = ", ".join(user.id for user in matches)
        raise InputError(f"{len(matches)} accounts are named {name_or_id}; specify one by its id: {user_ids}")
    if not matches:
        raise NotFoundError(f"there is no account with the name or id {name_or_id}")
    set_audit_target("account", matches[0].id)
    return matches[0]


def _describe_user(account: Account) -> UserDetails:
    assert account.kind != "token"
    return UserDetails(
        account.id,
        account.name,
        account.kind,
        account.role,
        account.is_disabled,
        account.must_change_password,
        events.timestamp(account.expiry_time) if account.expiry_time else None,
        events.timestamp(account.created_time),
        events.timestamp(account.last_use_time) if account.last_use_time else None,
    )
