"""Accounts, API tokens and sessions. Every secret is stored as a hash."""

import os
import sqlite3
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from facestream.core.roles import Role
from facestream.storage.database import Database

type AccountKind = Literal["user", "oidc", "token"]

BUILT_IN_TOKEN_IDS = ("token:admin", "token:viewer")
# The most recent addresses of successful sign-ins that are kept for each account.
MAX_KNOWN_ADDRESS_COUNT = 10
# The write-ahead log restarts after a checkpoint, so it stays well within its preallocated size.
_CHECKPOINT_PAGE_COUNT = 50
_RESERVED_WAL_BYTES = 1 << 20

_MIGRATIONS = [
    """
    CREATE TABLE accounts (
        id TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        lookup_key TEXT NOT NULL,
        name TEXT NOT NULL,
        role TEXT NOT NULL,
        secret_hash TEXT,
        created REAL NOT NULL,
        expires REAL,
        last_used REAL,
        is_disabled INTEGER NOT NULL,
        must_change_password INTEGER NOT NULL
    );
    CREATE UNIQUE INDEX accounts_by_key ON accounts (kind, lookup_key)
        WHERE NOT (kind = 'token' AND is_disabled);
    CREATE INDEX accounts_by_secret ON accounts (secret_hash);
    CREATE TABLE sessions (
        secret_hash TEXT PRIMARY KEY,
        account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
        last_active REAL NOT NULL,
        expires REAL NOT NULL
    );
    CREATE TABLE known_addresses (
        account TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
        address TEXT NOT NULL,
        UNIQUE (account, address)
    );
    CREATE TRIGGER end_sessions AFTER UPDATE ON accounts
        WHEN new.is_disabled OR new.role != old.role OR new.secret_hash IS NOT old.secret_hash
        BEGIN DELETE FROM sessions WHERE account = old.id; END;
    """,
    "ALTER TABLE sessions ADD COLUMN address TEXT;",
]


@dataclass(frozen=True)
class Account:
    """A local user, an OpenID Connect subject or an API token. Times are Unix timestamps."""

    id: str
    kind: AccountKind
    lookup_key: str
    """Unique within `kind`, except among revoked tokens: the name's key, or the issuer and the subject."""
    name: str
    role: Role
    secret_hash: str | None
    """Argon2 of a password; or SHA-256 of a token, or of the `oidc` settings that granted `role`."""
    created_time: float
    expiry_time: float | None = None
    """Of a token, or of a temporary password."""
    last_use_time: float | None = None
    is_disabled: bool = False
    """For a token, this means revoked."""
    must_change_password: bool = False

    def is_active(self, now: float) -> bool:
        return not self.is_disabled and (self.expiry_time is None or now < self.expiry_time)


@dataclass(frozen=True)
class StoredSession:
    account: Account
    secret_hash: str
    last_activity_time: float
    expiry_time: float
    address: str | None
    """The client's address at the sign-in."""


class AccountStore(Database):
    """`accounts.db` in the state directory."""

    def __init__(
        self, state_directory: Path, *, create: bool = True, connection: sqlite3.Connection | None = None
    ) -> None:
        super().__init__(state_directory / "accounts.db", _MIGRATIONS, create=create, connection=connection)
        self.connection.execute(f"PRAGMA wal_autocheckpoint={_CHECKPOINT_PAGE_COUNT}")

    def reserve_disk_space(self) -> None:
        """Preallocate the write-ahead log, so that sessions can be opened and ended on a full disk.

        The space stays allocated until the last connection closes, or until `truncate_wal`.
        """
        self.checkpoint_wal()  # A later checkpoint then need not extend the database file.
        with suppress(OSError), self._lock_writes(), Path(f"{self.path}-wal").open("r+b") as wal_file:
            os.posix_fallocate(wal_file.fileno(), 0, _RESERVED_WAL_BYTES)

    def is_in_use(self) -> bool:
        """Return whether there is more than the built-in tokens, which the first start creates."""
        return any(
            account.id not in BUILT_IN_TOKEN_IDS or account.is_disabled for account in self.list_accounts()
        )

    def list_accounts(self) -> list[Account]:
        rows = self.connection.execute("SELECT * FROM accounts ORDER BY name COLLATE NOCASE, created")
        return list(map(_decode_account, rows))

    def find_by_id(self, account_id: str) -> Account | None:
        return self._find_account("id = ?", account_id)

    def find_by_key(self, kind: AccountKind, lookup_key: str) -> Account | None:
        """Revoked tokens are ignored, so that their names can be reused."""
        condition = "kind = ? AND lookup_key = ? AND NOT (kind = 'token' AND is_disabled)"
        return self._find_account(condition, kind, lookup_key)

    def find_token(self, secret_hash: str) -> Account | None:
        return self._find_account("secret_hash = ? AND kind = 'token'", secret_hash)

    def save_account(self, account: Account) -> None:
        """Insert or update `account`. Disabling it, or changing its role or secret, ends its sessions."""
        with self.begin_transaction() as connection:
            connection.execute(
                """INSERT INTO accounts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
                ON CONFLICT (id) DO UPDATE SET name = ?4, role = ?5, secret_hash = ?6, expires = ?8,
                    is_disabled = ?10, must_change_password = ?11""",
                astuple(account),
            )

    def delete_account(self, account_id: str) -> None:
        self._execute_write("DELETE FROM accounts WHERE id = ?", account_id)

    def record_account_use(self, account_id: str, now: float) -> None:
        self._execute_write("UPDATE accounts SET last_used = ? WHERE id = ?", now, account_id)

    def find_session(self, secret_hash: str) -> StoredSession | None:
        return next(iter(self._list_sessions("sessions.secret_hash = ?", secret_hash)), None)

    def list_sessions(self, account_id: str) -> list[StoredSession]:
        """Return the account's sessions, the most recently active first. Some may have timed out."""
        return self._list_sessions("account = ? ORDER BY last_active DESC", account_id)

    def add_session(self, session: StoredSession, max_session_count: int) -> None:
        """Also delete all expired sessions, and the account's least recently active ones above the limit."""
        account_id, now = session.account.id, session.last_activity_time
        with self.begin_transaction() as connection:
            connection.execute("DELETE FROM sessions WHERE expires <= ?", (now,))
            connection.execute(
                """DELETE FROM sessions WHERE rowid IN (
                    SELECT rowid FROM sessions WHERE account = ? ORDER BY last_active DESC LIMIT -1 OFFSET ?
                )""",
                (account_id, max_session_count - 1),
            )
            connection.execute(
                "INSERT INTO sessions VALUES (?, ?, ?, ?, ?)",
                (session.secret_hash, account_id, now, session.expiry_time, session.address),
            )
            self.record_account_use(account_id, now)

    def record_session_activity(self, secret_hash: str, activity_time: float) -> None:
        self._execute_write(
            "UPDATE sessions SET last_active = max(last_active, ?) WHERE secret_hash = ?",
            activity_time,
            secret_hash,
        )

    def delete_session(self, secret_hash: str) -> None:
        self._execute_write("DELETE FROM sessions WHERE secret_hash = ?", secret_hash)

    def delete_sessions(self, account_id: str | None) -> None:
        """Delete the sessions of `account_id`, or all sessions if it is None."""
        self._execute_write("DELETE FROM sessions WHERE account = coalesce(?, account)", account_id)

    def delete_other_sessions(self, account_id: str, kept_secret_hash: str) -> None:
        statement = "DELETE FROM sessions WHERE account = ? AND secret_hash != ?"
        self._execute_write(statement, account_id, kept_secret_hash)

    def is_known_address(self, account_id: str, address: str) -> bool:
        query = "SELECT 1 FROM known_addresses WHERE account = ? AND address = ?"
        return self.connection.execute(query, (account_id, address)).fetchone() is not None

    def add_known_address(self, account_id: str, address: str) -> None:
        with self.begin_transaction() as connection:
            connection.execute("REPLACE INTO known_addresses VALUES (?, ?)", (account_id, address))
            connection.execute(
                """DELETE FROM known_addresses WHERE rowid IN (
                    SELECT rowid FROM known_addresses WHERE account = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?
                )""",
                (account_id, MAX_KNOWN_ADDRESS_COUNT),
            )

    def _find_account(self, condition: str, *parameters: str) -> Account | None:
        row = self.connection.execute(f"SELECT * FROM accounts WHERE {condition}", parameters).fetchone()
        return _decode_account(row) if row else None

    def _list_sessions(self, condition: str, parameter: str) -> list[StoredSession]:
        rows = self.connection.execute(
            f"""SELECT accounts.*, sessions.secret_hash, last_active, sessions.expires, address FROM sessions
            JOIN accounts ON id = account WHERE {condition}""",
            (parameter,),
        )
        return [StoredSession(_decode_account(row[:-4]), *row[-4:]) for row in rows]

    def _execute_write(self, statement: str, *parameters: object) -> None:
        with self.begin_transaction() as connection:
            connection.execute(statement, parameters)


def _decode_account(row: Any) -> Account:
    *values, is_disabled, must_change_password = row
    account = Account(*values)
    return replace(account, is_disabled=bool(is_disabled), must_change_password=bool(must_change_password))
