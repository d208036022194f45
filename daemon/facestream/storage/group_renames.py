"""The groups that a list has renamed: the `group_renames` table. A rule's exclusion follows them."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator

from facestream.storage.text_normalization import compute_name_key

type MembersByGroup = dict[str, set[str]]
"""Person ids by group key."""


def load_listed_members(connection: sqlite3.Connection) -> MembersByGroup:
    """Return the members that lists have given each group, without leavers."""
    members_by_group = defaultdict(set)
    for group_key, person_id in connection.execute(
        "SELECT group_key, person FROM group_members JOIN people ON id = person "
        "WHERE is_listed AND left_time IS NULL"
    ):
        members_by_group[group_key].add(person_id)
    return dict(members_by_group)


def record_group_renames(connection: sqlite3.Connection, previous_members: MembersByGroup) -> None:
    """Compare the groups with `previous_members`, an earlier result of `load_listed_members`.

    A group that has lost all its members is renamed to each new group that one of them has joined; of
    several, to the one with the most similar membership. A rename ends when a list uses the old name again.
    """
    members = load_listed_members(connection)
    former_keys = {old_key for old_key, _ in list_group_renames(connection)}
    new_groups = {key: members[key] for key in sorted(members.keys() - previous_members.keys() - former_keys)}
    connection.executemany(
        "INSERT OR IGNORE INTO group_renames VALUES (?, ?)",
        [
            (old_key, new_key)
            for old_key in previous_members.keys() - members.keys()
            for new_key in _select_successors(previous_members[old_key], new_groups)
        ],
    )
    connection.executemany(
        "DELETE FROM group_renames WHERE old_key = ?", [(key,) for key in former_keys & members.keys()]
    )


def list_group_renames(connection: sqlite3.Connection) -> list[tuple[str, str]]:
    """Return each (old key, new key)."""
    return connection.execute("SELECT old_key, new_key FROM group_renames").fetchall()


def list_successor_keys(connection: sqlite3.Connection, group: str) -> list[str]:
    """Return the keys of the groups to which `group` was renamed, directly or in several steps."""
    rows = connection.execute(
        """WITH RECURSIVE successors (group_key) AS (
            SELECT new_key FROM group_renames WHERE old_key = ?
            UNION SELECT new_key FROM group_renames JOIN successors ON old_key = group_key
        ) SELECT group_key FROM successors ORDER BY group_key""",
        (compute_name_key(group),),
    )
    return [key for (key,) in rows]


def _select_successors(person_ids: set[str], new_groups: MembersByGroup) -> Iterator[str]:
    """Yield the keys of `new_groups`, by descending Jaccard index, that cover more of `person_ids`."""
    jaccard_indices = {
        key: len(ids & person_ids) / len(ids | person_ids)
        for key, ids in new_groups.items()
        if not ids.isdisjoint(person_ids)
    }
    remaining_ids = set(person_ids)
    for key in sorted(jaccard_indices, key=jaccard_indices.__getitem__, reverse=True):
        if not remaining_ids.isdisjoint(new_groups[key]):
            remaining_ids -= new_groups[key]
            yield key
