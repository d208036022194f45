"""The groups to which people belong: the `group_members` table.

A group exists while it has a member. Its name is case-insensitive, and keeps the spelling that was stored
first. A membership is "listed" if it came from a list, whose next import replaces it.
"""

import sqlite3
from collections.abc import Iterable

from facestream.core.errors import InputError
from facestream.storage.records import MemberCount
from facestream.storage.text_normalization import compute_name_key, normalize_text

# Every event about a person carries their groups.
MAX_GROUPS_PER_PERSON = 100
# A normalized name contains no line feed.
GROUPS_COLUMN = "(SELECT group_concat(group_name, char(10)) FROM group_members WHERE person = people.id)"


def parse_groups_column(value: str | None) -> tuple[str, ...]:
    """Return the sorted group names in a `value` of `GROUPS_COLUMN`."""
    return tuple(sorted(value.split("\n"), key=str.casefold)) if value else ()


def normalize_groups(names: Iterable[str]) -> tuple[str, ...]:
    """Return `names` normalized, without blanks and duplicates. Raise `InputError` for an invalid name."""
    names_by_key: dict[str, str] = {}
    for name in filter(str.strip, names):
        names_by_key.setdefault(compute_name_key(name), normalize_text(name, "group"))
    if len(names_by_key) > MAX_GROUPS_PER_PERSON:
        raise InputError(f"a person can have at most {MAX_GROUPS_PER_PERSON} groups, not {len(names_by_key)}")
    return tuple(names_by_key.values())


def set_groups(connection: sqlite3.Connection, person_id: str, names: Iterable[str]) -> None:
    """Make `person_id` a member of exactly the groups in `names`."""
    rows = connection.execute("SELECT group_key FROM group_members WHERE person = ?", (person_id,))
    keyed_names = [(compute_name_key(name), name) for name in names]
    removed_keys = {key for (key,) in rows} - {key for key, _ in keyed_names}
    connection.executemany(
        "DELETE FROM group_members WHERE person = ? AND group_key = ?",
        [(person_id, key) for key in removed_keys],
    )
    connection.executemany(
        """INSERT OR IGNORE INTO group_members (person, group_key, group_name)
        VALUES (?1, ?2, coalesce((SELECT group_name FROM group_members WHERE group_key = ?2), ?3))""",
        [(person_id, key, name) for key, name in keyed_names],
    )


def list_manual_groups(connection: sqlite3.Connection, person_id: str) -> tuple[str, ...]:
    """Return the groups of `person_id` that did not come from a list."""
    statement = "SELECT group_name FROM group_members WHERE person = ? AND NOT is_listed"
    return tuple(name for (name,) in connection.execute(statement, (person_id,)))


def mark_listed_groups(connection: sqlite3.Connection, person_id: str, names: Iterable[str]) -> None:
    connection.executemany(
        "UPDATE group_members SET is_listed = 1 WHERE person = ? AND group_key = ?",
        [(person_id, compute_name_key(name)) for name in names],
    )


def copy_listed_flags(
    source: sqlite3.Connection, source_id: str, target: sqlite3.Connection, target_id: str
) -> None:
    rows = source.execute("SELECT group_name FROM group_members WHERE person = ? AND is_listed", (source_id,))
    mark_listed_groups(target, target_id, [name for (name,) in rows])


def count_group_members(connection: sqlite3.Connection) -> list[MemberCount]:
    """Return each group with its number of members, sorted by name."""
    statement = "SELECT group_name, count(*) FROM group_members GROUP BY group_key ORDER BY group_key"
    return [MemberCount(*row) for row in connection.execute(statement)]
