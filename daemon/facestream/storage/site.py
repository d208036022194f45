"""The configuration that is edited at run time, and what facestream remembers about the YAML rules."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from facestream.core.errors import SetupError
from facestream.settings.rules import Rule
from facestream.settings.stored_camera import StoredCamera
from facestream.storage.database import Database
from facestream.storage.text_normalization import compute_name_key

_MIGRATIONS = [
    """
    CREATE TABLE rules (
        revision INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        body TEXT NOT NULL
    );
    CREATE TABLE named_outputs (name TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE name_bindings (digest BLOB, person TEXT, PRIMARY KEY (digest, person)) WITHOUT ROWID;
    """,
    "CREATE TABLE verified_groups (group_key TEXT PRIMARY KEY) WITHOUT ROWID;",
    # A deleted camera leaves a row with `deletion_time` and without `body`.
    """
    CREATE TABLE cameras (
        revision INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        body TEXT,
        deletion_time REAL
    );
    """,
]


class StoredRule(NamedTuple):
    rule: Rule
    """Its people are ids, so that the database contains no names."""
    revision: int
    """Changes with each save, and is never reused."""


class CameraRecord(NamedTuple):
    camera: StoredCamera
    revision: int
    """Changes with each save, and is never reused."""


class SiteStore(Database):
    """`site.db` in the state directory."""

    def __init__(
        self, state_directory: Path, *, create: bool = True, connection: sqlite3.Connection | None = None
    ) -> None:
        super().__init__(state_directory / "site.db", _MIGRATIONS, create=create, connection=connection)

    @property
    def data_version(self) -> int:
        """A value that changes when another connection commits."""
        return self.connection.execute("PRAGMA data_version").fetchone()[0]

    def list_rules(self) -> dict[str, StoredRule]:
        rows = self.connection.execute("SELECT name, body, revision FROM rules ORDER BY name").fetchall()
        return {name: StoredRule(Rule.model_validate_json(body), revision) for name, body, revision in rows}

    def save_rule(self, name: str, rule: Rule) -> None:
        with self.begin_transaction() as connection:
            body = rule.model_dump_json(exclude_defaults=True)
            connection.execute("REPLACE INTO rules VALUES (NULL, ?, ?)", (name, body))
            self.add_named_outputs(rule.outputs)

    def delete_rule(self, name: str) -> None:
        with self.begin_transaction() as connection:
            connection.execute("DELETE FROM rules WHERE name = ?", (name,))

    def list_cameras(self) -> dict[str, CameraRecord]:
        query = "SELECT name, body, revision FROM cameras WHERE body IS NOT NULL ORDER BY name"
        try:
            return {
                name: CameraRecord(StoredCamera.model_validate_json(body), revision)
                for name, body, revision in self.connection.execute(query).fetchall()
            }
        except ValidationError as error:
            raise SetupError(f"{self.path} has an invalid camera: {error.errors()[0]['msg']}") from None

    def list_camera_names(self, min_deletion_time: float = 0) -> set[str]:
        """Return the cameras' names, including those deleted after the Unix time `min_deletion_time`."""
        query = "SELECT name FROM cameras WHERE body IS NOT NULL OR deletion_time > ?"
        return {name for (name,) in self.connection.execute(query, (min_deletion_time,))}

    def compute_camera_hash(self) -> int:
        """Return a number that changes with `list_cameras`, at a small fraction of its cost.

        The latest revision would not suffice, because a restored database may have the same one.
        """
        return hash(tuple(map(tuple, self.connection.execute("SELECT * FROM cameras"))))

    def save_camera(self, name: str, camera: StoredCamera) -> int:
        """Store `camera` with its password in plain text, and return its new revision."""
        with self.begin_transaction() as connection:
            body = camera.model_dump_json(exclude_defaults=True)
            statement = "REPLACE INTO cameras VALUES (NULL, ?, ?, NULL) RETURNING revision"
            ((revision,),) = connection.execute(statement, (name, body)).fetchall()
            return revision

    def delete_camera(self, name: str, now: float) -> None:
        with self.begin_transaction() as connection:
            connection.execute("REPLACE INTO cameras VALUES (NULL, ?, NULL, ?)", (name, now))

    def list_named_outputs(self) -> set[str]:
        """Return every output that a rule has ever named. Deleting the rule does not remove it."""
        return {name for (name,) in self.connection.execute("SELECT name FROM named_outputs")}

    def add_named_outputs(self, names: Iterable[str]) -> None:
        if new_names := set(names) - self.list_named_outputs():
            with self.begin_transaction() as connection:
                connection.executemany(
                    "INSERT OR IGNORE INTO named_outputs VALUES (?)", ((name,) for name in new_names)
                )

    def list_bound_ids(self, name: str) -> list[str]:
        """Return the ids of the people who had `name` when a rule's use of it first matched anyone."""
        rows = self.connection.execute(
            "SELECT person FROM name_bindings WHERE digest = ?", (_hash_name(name),)
        )
        return [person_id for (person_id,) in rows]

    def bind_name(self, name: str, person_ids: Iterable[str]) -> None:
        with self.begin_transaction() as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO name_bindings VALUES (?, ?)",
                ((_hash_name(name), person_id) for person_id in person_ids),
            )

    def delete_obsolete_bindings(self, used_names: Iterable[str], is_enrolled: Callable[[str], bool]) -> None:
        """Erase the bindings of forgotten people, except those of `used_names`, which must stay reserved."""
        used_digests = set(map(_hash_name, used_names))
        obsolete_rows = [
            (digest, person_id)
            for digest, person_id in self.connection.execute("SELECT * FROM name_bindings").fetchall()
            if digest not in used_digests and not is_enrolled(person_id)
        ]
        if obsolete_rows:
            with self.begin_transaction() as connection:
                connection.executemany(
                    "DELETE FROM name_bindings WHERE digest = ? AND person = ?", obsolete_rows
                )
            self.vacuum_file()
            self.try_truncate_wal()

    def list_verified_group_keys(self) -> set[str]:
        """Return the groups that have had a member while a rule excluded them, and so are not misspelled."""
        return {key for (key,) in self.connection.execute("SELECT group_key FROM verified_groups")}

    def add_verified_group_keys(self, group_keys: Iterable[str]) -> None:
        if rows := [(key,) for key in group_keys]:
            with self.begin_transaction() as connection:
                connection.executemany("INSERT OR IGNORE INTO verified_groups VALUES (?)", rows)


def _hash_name(name: str) -> bytes:
    """A binding outlives the erasure of its person, so it must not contain the name."""
    return hashlib.sha256(compute_name_key(name).encode()).digest()
