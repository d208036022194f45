"""Hashes of the names and consent notes that a person's record has had, which identify an outdated import.

The digests of removed photos are stored likewise. The rows are deleted with the person.
"""

import hashlib
import sqlite3
from typing import Literal

from facestream.storage.records import PersonRecord
from facestream.storage.text_normalization import compute_name_key

type Field = Literal["name", "consent"]


def add_former_values(connection: sqlite3.Connection, person_id: str, record: PersonRecord) -> None:
    """Record the name and the consent note of `record` as former values of `person_id`."""
    connection.executemany(
        "INSERT OR IGNORE INTO former_values VALUES (?, ?, ?)",
        [
            (person_id, field, _compute_digest(text))
            for field, text in (("name", record.name), ("consent", record.consent))
            if text
        ],
    )


def copy_former_values(
    source: sqlite3.Connection, source_person: PersonRecord, target: sqlite3.Connection, target_id: str
) -> None:
    """Record the current and former values of `source_person` as former values of `target_id`."""
    rows = source.execute(
        "SELECT ?, field, digest FROM former_values WHERE person = ?", (target_id, source_person.id)
    ).fetchall()
    target.executemany("INSERT OR IGNORE INTO former_values VALUES (?, ?, ?)", rows)
    add_former_values(target, target_id, source_person)


def has_former_value(connection: sqlite3.Connection, person_id: str, field: Field, text: str) -> bool:
    """Return True if `field` of `person_id` has been `text`. An empty stored digest matches any `text`."""
    statement = "SELECT 1 FROM former_values WHERE person = ? AND field = ? AND digest IN (?, x'')"
    return bool(connection.execute(statement, (person_id, field, _compute_digest(text))).fetchall())


def add_removed_photo(connection: sqlite3.Connection, person_id: str, file_digest: bytes) -> None:
    connection.execute("INSERT OR IGNORE INTO former_values VALUES (?, 'photo', ?)", (person_id, file_digest))


def get_removed_photo_digests(connection: sqlite3.Connection, person_id: str) -> set[bytes]:
    statement = "SELECT digest FROM former_values WHERE person = ? AND field = 'photo'"
    return {digest for (digest,) in connection.execute(statement, (person_id,))}


def _compute_digest(text: str) -> bytes:
    return hashlib.sha256(compute_name_key(text).encode()).digest()
