"""Queries for the enrolled people and their photos."""

import json
from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple

from facestream.core.errors import InputError
from facestream.core.site_date import get_site_date
from facestream.events import Person
from facestream.storage.change_log import ChangeLog
from facestream.storage.groups import GROUPS_COLUMN, parse_groups_column
from facestream.storage.records import PersonRecord
from facestream.storage.text_normalization import compute_name_key, compute_search_key, normalize_text


class PeopleFilter(NamedTuple):
    """Conditions that must all hold. Each ignores case, and an empty one matches everyone."""

    search_text: str = ""
    """A substring of the name, ignoring accents; or the exact id."""
    group: str = ""
    name: str = ""
    is_unlisted: bool = False
    """Only the people who are on no synced list."""

    def build_condition(self) -> tuple[str, list[str]]:
        """Return the SQL condition on the `people` table, and its parameters."""
        conditions, parameters = ["TRUE"], []
        if self.search_text:
            conditions.append("(instr(compute_search_key(name_key), ?) OR id = ?)")
            parameters += [compute_search_key(compute_name_key(self.search_text)), self.search_text]
        if self.group:
            conditions.append("id IN (SELECT person FROM group_members WHERE group_key = ?)")
            parameters.append(compute_name_key(self.group))
        if self.name:
            conditions.append("name_key = ?")
            parameters.append(compute_name_key(self.name))
        if self.is_unlisted:
            conditions.append("id NOT IN (SELECT person FROM list_members WHERE path_digest IS NOT NULL)")
        return " AND ".join(conditions), parameters


_NO_FILTER = PeopleFilter()


class GalleryReader(ChangeLog):
    """The read operations of `Gallery`."""

    def list_people(
        self, people_filter: PeopleFilter = _NO_FILTER, limit: int = -1, offset: int = 0
    ) -> list[PersonRecord]:
        """Return the people who match `people_filter`, sorted by name. A negative `limit` means no limit."""
        condition, parameters = people_filter.build_condition()
        return self._select_people(
            f"{condition} ORDER BY name_key, id LIMIT ? OFFSET ?", *parameters, limit, offset
        )

    def count_people(self, people_filter: PeopleFilter = _NO_FILTER) -> int:
        condition, parameters = people_filter.build_condition()
        return self.connection.execute(
            f"SELECT count(*) FROM people WHERE {condition}", parameters
        ).fetchone()[0]

    def list_person_ids(self) -> list[str]:
        return [person_id for (person_id,) in self.connection.execute("SELECT id FROM people")]

    def get_person(self, person_id: str) -> PersonRecord | None:
        return next(iter(self._select_people("id = ?", person_id)), None)

    def resolve_id(self, person_id: str) -> PersonRecord | None:
        """Return the person who has `person_id`, or else the person into whom it was merged."""
        if person := self.get_person(person_id):
            return person
        change = self.get_latest_change(person_id)
        return self.get_person(change.person_id) if change else None

    def get_event_person(self, person_id: str) -> Person | None:
        """Return the person as events show them, or None if `person_id` is not enrolled."""
        statement = f"SELECT name, {GROUPS_COLUMN} FROM people WHERE id = ?"
        row = self.connection.execute(statement, (person_id,)).fetchone()
        return row and Person(person_id, row[0], parse_groups_column(row[1]))

    def get_event_people(self, person_ids: Iterable[str | None], group: str = "") -> dict[str, Person]:
        """Return those of `person_ids` who are enrolled, and in `group` if given, by id in order of name."""
        condition, parameters = PeopleFilter(group=group).build_condition()
        rows = self.connection.execute(
            f"""SELECT id, name, {GROUPS_COLUMN} FROM people
            WHERE +id IN (SELECT value FROM json_each(?)) AND {condition} ORDER BY name_key, id""",
            (json.dumps(list(person_ids)), *parameters),
        )
        return {
            person_id: Person(person_id, name, parse_groups_column(groups))
            for person_id, name, groups in rows
        }

    def list_people_by_name(self, name: str) -> list[PersonRecord]:
        """Return the people whose name equals `name`, ignoring case."""
        return self._select_people("name_key = ? ORDER BY id", compute_name_key(name))

    def list_namesake_ids(self, person: PersonRecord, limit: int) -> list[str]:
        statement = "SELECT id FROM people WHERE name_key = ? AND id != ? ORDER BY id LIMIT ?"
        rows = self.connection.execute(statement, (compute_name_key(person.name), person.id, limit))
        return [person_id for (person_id,) in rows]

    def find_person(self, name_or_id: str) -> PersonRecord:
        """Return the person with this id, or else this name. Raise `InputError` unless exactly one exists."""
        name_or_id = normalize_text(name_or_id, "name")
        matches = self._select_people("id = ?", name_or_id) or self.list_people_by_name(name_or_id)
        if not matches:
            raise InputError(f"no one is enrolled with the name or id {name_or_id}")
        if len(matches) > 1:
            matching_ids = ", ".join(person.id for person in matches)
            raise InputError(
                f"{len(matches)} people have the name {name_or_id}; specify one of their ids: {matching_ids}"
            )
        return matches[0]

    def list_expired_people(self) -> list[PersonRecord]:
        return self._select_people("expires < ?", str(get_site_date()))

    def list_restricted_people(self) -> list[PersonRecord]:
        """Return the people who have an expiry date, have declined consent or are leavers."""
        return self._select_people("expires IS NOT NULL OR consent_declined OR left_time IS NOT NULL")

    def list_leavers(self, cutoff_time: str | None = None) -> list[PersonRecord]:
        """Return the people who have left their list: all, or those who left before `cutoff_time`."""
        if cutoff_time is None:
            return self._select_people("left_time IS NOT NULL")
        return self._select_people("left_time < ?", cutoff_time)

    def list_expiring_ids(self, start_date: date, end_date: date) -> list[str]:
        """Return the ids of the people who are unexpired on `start_date` and expired on `end_date`."""
        rows = self.connection.execute(
            "SELECT id FROM people WHERE expires >= ? AND expires < ?", (str(start_date), str(end_date))
        )
        return [person_id for (person_id,) in rows]

    def get_recently_enrolled_ids(self, photo_count: int) -> set[str]:
        """Return the person ids of the `photo_count` most recently added photos."""
        rows = self.connection.execute("SELECT person FROM photos ORDER BY id DESC LIMIT ?", (photo_count,))
        return {person_id for (person_id,) in rows}

    def list_photo_ids(self, person_id: str) -> list[int]:
        """Return the ids of the photos of `person_id`, in descending order of quality."""
        statement = "SELECT id FROM photos WHERE person = ? ORDER BY quality DESC"
        return [photo_id for (photo_id,) in self.connection.execute(statement, (person_id,))]

    def get_photo_digests(self, person_id: str, *, primary_only: bool = False) -> set[bytes]:
        """Return the digests of the files of `person_id`. `primary_only` omits group photos."""
        # `is_primary` is stored after the portrait, so it is read only if needed.
        statement = f"SELECT digest FROM photos WHERE person = ? {'AND is_primary' if primary_only else ''}"
        return {digest for (digest,) in self.connection.execute(statement, (person_id,))}

    def list_file_owner_ids(self, file_digest: bytes) -> list[str]:
        """Return the sorted ids of the people who are enrolled from the file with `file_digest`."""
        statement = "SELECT DISTINCT person FROM photos WHERE digest = ? ORDER BY person"
        return [person_id for (person_id,) in self.connection.execute(statement, (file_digest,))]

    def get_photo_owner_id(self, photo_id: int) -> str | None:
        row = self.connection.execute("SELECT person FROM photos WHERE id = ?", (photo_id,)).fetchone()
        return row and row[0]

    def get_portrait(self, photo_id: int) -> bytes | None:
        """Return the serialized portrait of `photo_id`, or None if the photo does not exist."""
        row = self.connection.execute("SELECT portrait FROM photos WHERE id = ?", (photo_id,)).fetchone()
        return row and row[0]

    def _select_people(self, condition: str, *parameters: Any) -> list[PersonRecord]:
        rows = self.connection.execute(
            f"""SELECT id, name, consent, expires, (SELECT count(*) FROM photos WHERE person = people.id),
            least_score, consent_declined, {GROUPS_COLUMN}, left_time FROM people WHERE {condition}""",
            parameters,
        )
        return list(map(_parse_person_row, rows))


def _parse_person_row(row: tuple[Any, ...]) -> PersonRecord:
    person_id, name, consent, expires, photo_count, min_score, is_declined, groups, left_time = row
    return PersonRecord(
        person_id,
        name,
        consent,
        expires and date.fromisoformat(expires),
        photo_count,
        min_score,
        bool(is_declined),
        parse_groups_column(groups),
        left_time,
    )
