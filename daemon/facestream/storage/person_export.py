"""Reading a person's rows from each table of `STATE_DATABASES`, as values that JSON can represent."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

import msgspec

from facestream.storage.database import Database
from facestream.storage.gallery import Gallery
from facestream.storage.person_tables import STATE_DATABASES, IdPeriod, PersonTable, select_person_rows
from facestream.storage.records import GalleryAction

type Row = dict[str, Any]


class PersonRowReader:
    """The rows of one person, from one snapshot of each database."""

    def __init__(self, databases: dict[str, Database], gallery: Gallery, person_id: str) -> None:
        self.gallery, self._person_id = gallery, person_id
        self._id_periods = list_id_periods(gallery, person_id)
        self._sources = {
            f"{Path(entry.name).stem}/{table.name}": (databases[entry.name], table)
            for entry in STATE_DATABASES
            for table in entry.person_tables
        }

    @property
    def tables(self) -> dict[str, PersonTable]:
        """Each table by its key, such as `gallery/photos`."""
        return {key: table for key, (_, table) in self._sources.items()}

    def iterate_rows(self, key: str) -> Iterator[Row]:
        """Yield the rows of the table `key`. A row with a picture has it as `jpeg`."""
        cursor = select_person_rows(*self._sources[key], self._person_id, self._id_periods)
        column_names = [column[0] for column in cursor.description]
        for values in cursor:
            yield _decode_row(dict(zip(column_names, values, strict=True)))


@contextmanager
def open_person_rows(state_directory: Path, person_id: str) -> Iterator[PersonRowReader]:
    """Yield a reader that is valid inside the block. An erasure waits for the block to exit."""
    with ExitStack() as stack:
        databases = {
            entry.name: stack.enter_context(entry.open_database(state_directory, create=False))
            for entry in STATE_DATABASES
            if entry.open_database and entry.person_tables
        }
        for database in databases.values():
            stack.enter_context(database.begin_transaction("DEFERRED"))
        yield PersonRowReader(databases, cast("Gallery", databases["gallery.db"]), person_id)


def list_id_periods(gallery: Gallery, person_id: str) -> list[IdPeriod]:
    """Return `person_id` and the ids merged into it, each without the time when it was someone else's."""
    merged_periods: defaultdict[str, list[IdPeriod]] = defaultdict(list)
    start_times: dict[str, float] = {}
    for change in gallery.list_changes():
        changed_id = change.person_id
        if change.action is GalleryAction.FORGOTTEN:
            merged_periods.pop(changed_id, None)
            start_times.pop(changed_id, None)
        elif change.merged_into_id:
            period = IdPeriod(changed_id, start_times.pop(changed_id, change.time), change.time)
            merged_periods[change.merged_into_id] += [period, *merged_periods.pop(changed_id, ())]
        else:
            start_times.setdefault(changed_id, change.time)
    return [IdPeriod(person_id, start_times.get(person_id, 0)), *merged_periods[person_id]]


def _decode_row(row: Row) -> Row:
    """Replace the serialized columns of `row` with their fields."""
    if "portrait" in row:
        try:
            row |= msgspec.msgpack.decode(row["portrait"], type=dict[str, Any])
            del row["portrait"]
        except msgspec.DecodeError:
            pass  # A damaged portrait is exported as it is stored.
    if "body" in row:
        try:
            body = row["body"] = json.loads(row["body"])
        except ValueError:  # Likewise.
            return row
        body.pop("person", None)  # A placeholder for the column of that name.
        body.get("explanation", {}).pop("candidates", None)
    return row
