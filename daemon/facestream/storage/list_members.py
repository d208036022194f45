"""Which list each person came from: the `list_members` table. A list exists while it has a member."""

import sqlite3
from collections import defaultdict
from datetime import date
from typing import NamedTuple

from facestream.storage.groups import parse_groups_column
from facestream.storage.records import MemberCount


class Membership(NamedTuple):
    path_digest: bytes | None
    """The hash of the path from which the person was last synced. None if they were only imported."""
    expires: date | None
    """The expiry date that the list last gave."""
    groups: tuple[str, ...] = ()
    """The groups that the list last gave."""

    @property
    def is_synced(self) -> bool:
        return self.path_digest is not None


type MembersByList = dict[str, dict[str, Membership]]
"""The memberships by list name, then by person id."""


def load_memberships(connection: sqlite3.Connection) -> MembersByList:
    members_by_list: MembersByList = defaultdict(dict)
    for person_id, list_name, path_digest, expires, groups in connection.execute(
        "SELECT * FROM list_members"
    ):
        members_by_list[list_name][person_id] = Membership(
            path_digest, expires and date.fromisoformat(expires), parse_groups_column(groups)
        )
    return dict(members_by_list)


def store_membership(
    connection: sqlite3.Connection, person_id: str, list_name: str, membership: Membership
) -> None:
    """Store `membership` if `person_id` is enrolled. It replaces those that no sync maintains."""
    path_digest, expires, groups = membership
    connection.execute("DELETE FROM list_members WHERE person = ? AND path_digest IS NULL", (person_id,))
    connection.execute(
        "INSERT OR REPLACE INTO list_members SELECT id, ?, ?, ?, ? FROM people WHERE id = ?",
        (list_name, path_digest, expires and str(expires), "\n".join(groups), person_id),
    )


def delete_memberships(connection: sqlite3.Connection, person_id: str, list_name: str | None = None) -> None:
    """Remove `person_id` from `list_name`, or from every list if that is None."""
    connection.execute(
        "DELETE FROM list_members WHERE person = ? AND list_name = coalesce(?, list_name)",
        (person_id, list_name),
    )


def copy_memberships(
    source: sqlite3.Connection, source_id: str, target: sqlite3.Connection, target_id: str
) -> None:
    statement = "SELECT ?, list_name, path_digest, expires, group_names FROM list_members WHERE person = ?"
    rows = source.execute(statement, (target_id, source_id)).fetchall()
    target.executemany("INSERT OR IGNORE INTO list_members VALUES (?, ?, ?, ?, ?)", rows)


def list_person_lists(connection: sqlite3.Connection, person_id: str) -> tuple[str, ...]:
    statement = "SELECT list_name FROM list_members WHERE person = ? ORDER BY list_name"
    return tuple(name for (name,) in connection.execute(statement, (person_id,)))


def count_list_members(connection: sqlite3.Connection) -> list[MemberCount]:
    """Return each list with its number of members other than leavers, sorted by name."""
    statement = """SELECT list_name, sum(left_time IS NULL) FROM list_members JOIN people ON id = person
        GROUP BY list_name ORDER BY list_name"""
    return [MemberCount(*row) for row in connection.execute(statement)]
