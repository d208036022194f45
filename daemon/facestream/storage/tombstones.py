"""Keyed hashes of the files from which forgotten people were enrolled.

A tombstone identifies a file that is imported again. Unlike a plain digest, it cannot be compared with the
hashes in any other system. A restore combines two galleries' tombstones, so there can be several keys.
"""

import hmac
import itertools
import secrets
import sqlite3
import time
from collections.abc import Iterable

_KEY_BYTES = 32


def add_tombstones(connection: sqlite3.Connection, file_digests: Iterable[bytes]) -> None:
    """Record that the files with `file_digests` are forgotten as of now."""
    key = min(list_tombstone_keys(connection), default=None) or secrets.token_bytes(_KEY_BYTES)
    insert_tombstones(
        connection, [key], [(_compute_keyed_hash(key, digest), time.time()) for digest in file_digests]
    )


def get_tombstone_time(connection: sqlite3.Connection, file_digest: bytes) -> float | None:
    """Return the Unix time at which the file with `file_digest` was last forgotten, or None."""
    statement = "SELECT time FROM tombstones WHERE keyed_hash = ?"
    return max(
        (
            erasure_time
            for key in list_tombstone_keys(connection)
            for (erasure_time,) in connection.execute(statement, (_compute_keyed_hash(key, file_digest),))
        ),
        default=None,
    )


def copy_tombstones(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    insert_tombstones(
        target, list_tombstone_keys(source), source.execute("SELECT keyed_hash, time FROM tombstones")
    )


def list_tombstones(connection: sqlite3.Connection, excluded_digests: Iterable[bytes]) -> dict[bytes, float]:
    """Return the Unix time of each tombstone by its keyed hash, except those of `excluded_digests`."""
    times_by_hash = dict(connection.execute("SELECT keyed_hash, time FROM tombstones"))
    for key, digest in itertools.product(list_tombstone_keys(connection), excluded_digests):
        times_by_hash.pop(_compute_keyed_hash(key, digest), None)
    return times_by_hash


def insert_tombstones(
    connection: sqlite3.Connection, keys: Iterable[bytes], tombstones: Iterable[tuple[bytes, float]]
) -> None:
    connection.executemany("INSERT OR IGNORE INTO tombstone_keys VALUES (?)", ((key,) for key in keys))
    connection.executemany(
        "INSERT INTO tombstones VALUES (?, ?) ON CONFLICT DO UPDATE SET time = max(time, excluded.time)",
        tombstones,
    )


def list_tombstone_keys(connection: sqlite3.Connection) -> list[bytes]:
    return [key for (key,) in connection.execute("SELECT key FROM tombstone_keys")]


def _compute_keyed_hash(key: bytes, file_digest: bytes) -> bytes:
    return hmac.digest(key, file_digest, "sha256")
