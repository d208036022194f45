"""The one list of the state directory's databases and tables, which drives export, erasure and backup.

A condition is SQL that selects the rows of one person. It can use these common table expressions:

- `person_ids`: the person's current id.
- `id_periods (id, start_time, end_time)`: each id that the person has had, including those merged into it,
  with the Unix times between which it was theirs. An id can be reused after an erasure.
- `own_tracks`, in `history.db` only: the visits that are the person's beyond dispute.
"""

import json
import sqlite3
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from facestream.events import timestamp
from facestream.storage.accounts import AccountStore
from facestream.storage.audit_log import AuditLog
from facestream.storage.database import Database
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.site import SiteStore


class Erasure(Enum):
    """What `forget` does with a person's rows."""

    DELETE = auto()
    """The rows that match the condition are deleted. For `gallery.db` and `history.db` only."""
    DELETE_VISITS = auto()
    """`EventStore.forget_people` deletes each visit that ever had the person's name, in batches."""
    RETAIN = auto()
    """The rows stay. They must contain no name, picture or template."""


class PersonTable(NamedTuple):
    name: str
    condition: str
    erasure: Erasure
    description: str
    """For the person who reads their export."""
    columns: str = "*"
    """The SQL of the exported columns, which must omit the data of other people."""
    order: str = "1"
    """The SQL by which the exported rows are sorted."""


class StateDatabase(NamedTuple):
    name: str
    open_database: Callable[..., Database] | None
    """Takes `(state_directory, *, create, connection)`. None excludes the database from backups."""
    person_tables: tuple[PersonTable, ...]
    other_tables: tuple[str, ...]
    """The tables that contain nothing about an enrolled person."""


class IdPeriod(NamedTuple):
    person_id: str
    start_time: float = 0
    end_time: float = 1e11  # The year 5138.


_BY_PERSON = "person IN person_ids"
_BY_PHOTO = f"photo IN (SELECT id FROM photos WHERE {_BY_PERSON})"
# In a disputed visit, only the rows that name the person are theirs.
_BY_VISIT = f"{_BY_PERSON} OR (+person IS NULL AND track IN own_tracks)"

_GALLERY_TABLES = (
    PersonTable("people", "id IN person_ids", Erasure.DELETE, "Your name, consent note and last day."),
    PersonTable("photos", _BY_PERSON, Erasure.DELETE, "Your portraits, each with a hash of its source file."),
    PersonTable("coordinates", _BY_PHOTO, Erasure.DELETE, "The biometric template of each portrait."),
    PersonTable("unverified_portraits", _BY_PHOTO, Erasure.DELETE, "Portraits that await a rotation check."),
    PersonTable("group_members", _BY_PERSON, Erasure.DELETE, "Your groups."),
    PersonTable("list_members", _BY_PERSON, Erasure.DELETE, "The lists from which you were imported."),
    PersonTable(
        "former_values", _BY_PERSON, Erasure.DELETE, "Hashes of your former names, notes and removed photos."
    ),
    PersonTable(
        "changes",
        """person IN (SELECT id FROM id_periods) AND EXISTS (
            -- The margin covers the rounding of a time in JSON.
            SELECT 1 FROM id_periods WHERE id = person AND time BETWEEN start_time - 1e-6 AND end_time + 1e-6
        )""",
        Erasure.RETAIN,
        "The changes to your record.",
        columns="revision, time, action, person, merged_into",
    ),
)
_HISTORY_TABLES = (
    PersonTable("events", _BY_VISIT, Erasure.DELETE_VISITS, "When and where the cameras recognized you."),
    PersonTable("alerts", _BY_VISIT, Erasure.DELETE_VISITS, "The alerts that your visits raised."),
    PersonTable(
        "alert_drops",
        f"alert IN (SELECT seq FROM alerts WHERE {_BY_VISIT})",
        Erasure.DELETE_VISITS,
        "Those of the alerts that were not delivered.",
    ),
    PersonTable(
        "snapshots",
        "track IN own_tracks",
        Erasure.DELETE_VISITS,
        "The pictures of your visits.",
        columns="track, time, jpeg",
        order="time",
    ),
    PersonTable("corrections", _BY_PERSON, Erasure.DELETE, "The visits at which your name was marked wrong."),
)
_RULE_REFERS_TO_PERSON = """EXISTS (
    SELECT 1 FROM json_each(body, '$.{}') WHERE atom IN (SELECT id FROM id_periods)
)"""
_IS_INCLUDED, _IS_EXCLUDED = map(_RULE_REFERS_TO_PERSON.format, ("people", "exclude_people"))
_SITE_TABLES = (
    PersonTable(
        "rules",
        f"{_IS_INCLUDED} OR {_IS_EXCLUDED}",
        Erasure.RETAIN,
        "The stored rules that refer to you, without the other people in them.",
        columns=f"""name, iif({_IS_EXCLUDED}, 'excluded', 'included') AS you_are,
        json_remove(body, '$.people', '$.exclude_people') AS body""",
    ),
    PersonTable(
        "name_bindings", _BY_PERSON, Erasure.RETAIN, "Hashes of the names by which rules refer to you."
    ),
)
# The actor and the source address are someone else's.
_AUDIT_TABLES = tuple(
    PersonTable(
        name,
        """target IN (SELECT id FROM id_periods) AND +target_type = 'person' AND EXISTS (
            SELECT 1 FROM id_periods WHERE id = target AND time BETWEEN start_time AND end_time
        )""",
        Erasure.RETAIN,
        description,
        columns="time, action, outcome, details, occurrence_count AS count",
    )
    for name, description in (
        ("records", "When your data was viewed, exported or changed, without who did it."),
        ("operations", "The same, for operations in progress."),
        ("counters", "The same, for repetitions in the current hour."),
    )
)

# A backup copies them in this order, so each person in its history is in its gallery, unless forgotten.
STATE_DATABASES = (
    StateDatabase(
        "history.db",
        EventStore,
        _HISTORY_TABLES,
        ("stream", "alert_stream", "open_tracks", "kinds", "spans", "embedders"),
    ),
    StateDatabase("gallery.db", Gallery, _GALLERY_TABLES, ("tombstones", "tombstone_keys", "group_renames")),
    StateDatabase("site.db", SiteStore, _SITE_TABLES, ("named_outputs", "verified_groups", "cameras")),
    StateDatabase("accounts.db", AccountStore, (), ("accounts", "sessions", "known_addresses")),
    StateDatabase("audit.db", AuditLog, _AUDIT_TABLES, ("chain", "blocks")),
    # These statistics describe the cameras as they are now, and the service collects new ones.
    StateDatabase("quality.db", None, (), ("daily_counts",)),
    # A restore starts new streams, in which the cursors have no meaning.
    StateDatabase("cursors.db", None, (), ("cursors",)),
)

# A visit is undisputed if its last decision names the person, and every other name in it was corrected.
_COMMON_TABLE_EXPRESSIONS = """WITH
person_ids AS (SELECT value FROM json_each(:person_ids)),
id_periods AS MATERIALIZED (
    SELECT value ->> 0 AS id, value ->> 1 AS start_time, value ->> 2 AS end_time FROM json_each(:id_periods)
),
own_tracks AS (
    SELECT track FROM events AS decision INDEXED BY events_by_person
    WHERE person IN person_ids
    AND NOT EXISTS (SELECT 1 FROM corrections WHERE track = decision.track AND person = decision.person)
    AND NOT EXISTS (
        SELECT 1 FROM events AS other INDEXED BY events_by_track WHERE track = decision.track AND (
            seq > decision.seq OR person != decision.person
            AND NOT EXISTS (SELECT 1 FROM corrections WHERE track = other.track AND person = other.person)
        )
    )
)"""


def select_person_rows(
    database: Database, table: PersonTable, person_id: str, id_periods: Sequence[IdPeriod]
) -> sqlite3.Cursor:
    """Return the exported columns of the rows of `person_id` in `table`."""
    periods: Sequence[tuple[str, float | str, float | str]] = id_periods
    if isinstance(database, AuditLog):  # It has hashed ids, and times as text.
        periods = [
            (database.encode_target_id(period_id), timestamp(start_time), timestamp(end_time))
            for period_id, start_time, end_time in id_periods
        ]
    return database.connection.execute(
        f"""{_COMMON_TABLE_EXPRESSIONS}
        SELECT {table.columns} FROM {table.name} WHERE {table.condition} ORDER BY {table.order}""",
        {"person_ids": json.dumps([person_id]), "id_periods": json.dumps(periods)},
    )


def delete_person_rows(database: Database, person_ids: Sequence[str]) -> None:
    """Delete the rows of `person_ids` from each table of `database` that has `Erasure.DELETE`."""
    (entry,) = (entry for entry in STATE_DATABASES if entry.name == database.path.name)
    parameters = {"person_ids": json.dumps(person_ids), "id_periods": "[]"}
    with database.begin_transaction() as connection:
        for table in entry.person_tables:
            if table.erasure is Erasure.DELETE:
                statement = f"{_COMMON_TABLE_EXPRESSIONS} DELETE FROM {table.name} WHERE {table.condition}"
                connection.execute(statement, parameters)
