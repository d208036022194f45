"""The gallery database, and the operations that change its people and photos."""

import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from facestream.core.errors import InputError
from facestream.events import timestamp
from facestream.storage import groups, list_members
from facestream.storage.former_values import (
    add_former_values,
    add_removed_photo,
    copy_former_values,
    get_removed_photo_digests,
)
from facestream.storage.gallery_reader import GalleryReader
from facestream.storage.gallery_schema import MIGRATIONS
from facestream.storage.records import (
    ChangeDetail,
    GalleryAction,
    NewPhoto,
    PersonRecord,
    combine_records,
    list_change_details,
)
from facestream.storage.text_normalization import compute_name_key, compute_search_key
from facestream.storage.tombstones import add_tombstones


def generate_person_id() -> str:
    return secrets.token_hex(6)


class Gallery(GalleryReader):
    """`gallery.db` in the state directory."""

    def __init__(
        self, state_directory: Path, *, create: bool = True, connection: sqlite3.Connection | None = None
    ) -> None:
        super().__init__(state_directory / "gallery.db", MIGRATIONS, create=create, connection=connection)
        self.connection.create_function("compute_search_key", 1, compute_search_key, deterministic=True)

    @contextmanager
    def begin_dry_run(self) -> Iterator[None]:
        """Run the block in a transaction that is always rolled back. It must not be inside another."""
        with self.begin_transaction() as connection:
            yield
            connection.rollback()

    def enroll_person(
        self,
        person: PersonRecord,
        photos: Sequence[NewPhoto],
        model_id: str,
        listed_groups: Sequence[str] | None = None,
    ) -> None:
        """Insert or update `person`, and add those of `photos` whose digest the person does not have.

        A `consent` or `expires` of None keeps the stored value, and only a new `consent` ends a refusal.
        An `expires` of `date.max` clears it. `person.groups` are added to the stored groups, and
        `listed_groups`, unless None, replace those that came from a list.
        """
        with self.begin_transaction() as connection:
            previous = self.get_person(person.id)
            stored = previous or person
            kept_groups = stored.groups
            if listed_groups is not None:
                kept_groups = groups.list_manual_groups(connection, person.id)
            record = replace(
                stored,
                name=person.name,
                consent=person.consent or stored.consent,
                expires=person.expires or stored.expires,
                is_consent_declined=person.is_consent_declined
                or (stored.is_consent_declined and not person.consent),
                groups=(*kept_groups, *person.groups, *(listed_groups or ())),
            )
            self._store_record(record)
            groups.mark_listed_groups(connection, person.id, listed_groups or ())
            existing_digests = self.get_photo_digests(person.id)
            for photo in photos:
                if photo.digest not in existing_digests:
                    photo_id = connection.execute(
                        "INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?)",
                        (person.id, photo.digest, photo.quality, photo.portrait, photo.is_primary),
                    ).lastrowid
                    connection.execute(
                        "INSERT INTO coordinates VALUES (?, ?, ?)",
                        (photo_id, model_id, photo.packed_template),
                    )
            self._log_record_change(person.id, previous)

    def update_person(self, person: PersonRecord) -> None:
        """Insert or overwrite the record of `person`. Unlike in `enroll_person`, None clears a value."""
        with self.begin_transaction():
            previous = self.get_person(person.id)
            self._store_record(person)
            self._log_record_change(person.id, previous)

    def set_listed_groups(self, person_id: str, listed_groups: Sequence[str]) -> None:
        """Replace those groups of `person_id` that came from a list."""
        with self.begin_transaction() as connection:
            names = (*groups.list_manual_groups(connection, person_id), *listed_groups)
            self.update_person(replace(self.find_person(person_id), groups=names))
            groups.mark_listed_groups(connection, person_id, listed_groups)

    def mark_leaver(self, person_id: str) -> None:
        """End the recognition of `person_id`. An earlier `left_time` is kept."""
        with self.begin_transaction():
            person = self.find_person(person_id)
            self.update_person(replace(person, left_time=person.left_time or timestamp(time.time())))

    def copy_person(self, source: Gallery, person: PersonRecord) -> None:
        """Insert `person` with their portraits in `source`. The templates are rebuilt on demand."""
        rows = source.connection.execute(
            "SELECT person, digest, quality, portrait, is_primary FROM photos WHERE person = ?", (person.id,)
        )
        with self.begin_transaction() as connection:
            self.update_person(person)
            groups.copy_listed_flags(source.connection, person.id, connection, person.id)
            list_members.copy_memberships(source.connection, person.id, connection, person.id)
            copy_former_values(source.connection, person, connection, person.id)
            connection.executemany("INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?)", rows)
            connection.execute(
                "INSERT INTO unverified_portraits SELECT id FROM photos WHERE person = ?", (person.id,)
            )

    def replace_portrait(self, photo_id: int, portrait: bytes, quality: float) -> str:
        """Replace the portrait of the existing `photo_id`, delete its templates, and return its person id."""
        with self.begin_transaction() as connection:
            ((person_id,),) = connection.execute(
                "UPDATE photos SET portrait = ?, quality = ? WHERE id = ? RETURNING person",
                (portrait, quality, photo_id),
            ).fetchall()
            connection.execute("DELETE FROM coordinates WHERE photo = ?", (photo_id,))
            self._log_change(GalleryAction.UPDATED, person_id, details=[ChangeDetail.PORTRAIT_REPAIRED])
        return person_id

    def remove_photo(self, photo_id: int) -> str | None:
        """Delete `photo_id` unless it is its person's last. Return their id, or None for an unknown photo."""
        with self.begin_transaction() as connection:
            row = connection.execute("SELECT person, digest FROM photos WHERE id = ?", (photo_id,)).fetchone()
            if row is None:
                return None
            person = self.find_person(row[0])
            if person.photo_count == 1:
                raise InputError(
                    f"photo {photo_id} is the only photo of {person.name}; "
                    "add another first, or forget the person"
                )
            connection.execute("DELETE FROM photos WHERE id = ?", (photo_id,))
            add_removed_photo(connection, person.id, row[1])
            self._log_change(GalleryAction.UPDATED, person.id, details=[ChangeDetail.PHOTO_REMOVED])
        return person.id

    def set_min_score(self, person_id: str, min_score: float) -> None:
        with self.begin_transaction():
            self.update_person(replace(self.find_person(person_id), min_score=min_score))

    def merge_people(self, source_id: str, target_id: str) -> None:
        """Move the photos of `source_id` to `target_id`, which gets the record of `combine_records`."""
        with self.begin_transaction() as connection:
            target, source = self.find_person(target_id), self.find_person(source_id)
            if source_id == target_id:
                raise InputError(f"cannot merge {target.name} ({target.id}) into the same person")
            add_former_values(connection, target_id, target)
            copy_former_values(connection, source, connection, target_id)
            result = combine_records(source, target)
            self._store_record(result)
            groups.copy_listed_flags(connection, source_id, connection, target_id)
            # A leaver's membership would make the merged person a leaver at the next sync.
            for record in (source, target):
                if record.left_time and not result.left_time:
                    list_members.delete_memberships(connection, record.id)
            list_members.copy_memberships(connection, source_id, connection, target_id)
            connection.execute(
                """UPDATE photos SET person = ?1
                WHERE person = ?2 AND digest NOT IN (SELECT digest FROM photos WHERE person = ?1)""",
                (target_id, source_id),
            )
            connection.execute("DELETE FROM people WHERE id = ?", (source_id,))
            self._log_change(GalleryAction.MERGED, source_id, target_id)

    def forget_people(self, person_ids: Iterable[str]) -> None:
        """Replace `person_ids` with tombstones. `erasure.forget_people` also removes residual copies."""
        with self.begin_transaction() as connection:
            for person_id in person_ids:
                digests = self.get_photo_digests(person_id, primary_only=True)
                add_tombstones(connection, digests | get_removed_photo_digests(connection, person_id))
                connection.execute("DELETE FROM people WHERE id = ?", (person_id,))
                self._log_change(GalleryAction.FORGOTTEN, person_id)

    def _store_record(self, person: PersonRecord) -> None:
        self.connection.execute(
            """INSERT INTO people
            (id, name, name_key, consent, expires, least_score, consent_declined, left_time)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET name = ?2, name_key = ?3,
            consent = ?4, expires = ?5, least_score = ?6, consent_declined = ?7, left_time = ?8""",
            (
                person.id,
                person.name,
                compute_name_key(person.name),
                person.consent,
                None if person.expires in (None, date.max) else str(person.expires),
                person.min_score,
                person.is_consent_declined,
                person.left_time,
            ),
        )
        groups.set_groups(self.connection, person.id, person.groups)

    def _log_record_change(self, person_id: str, previous: PersonRecord | None) -> None:
        """Log how the stored record of `person_id` differs from `previous`, if it does."""
        if previous is None:
            self._log_change(GalleryAction.ENROLLED, person_id)
            return
        person = self.find_person(person_id)
        if replace(person, min_score=previous.min_score, left_time=previous.left_time) != previous:
            add_former_values(self.connection, person_id, previous)
            action = GalleryAction.RENAMED if previous.name != person.name else GalleryAction.UPDATED
            self._log_change(action, person_id, details=list_change_details(previous, person))
        if person.min_score != previous.min_score:
            is_tightened = person.min_score > previous.min_score
            self._log_change(GalleryAction.TIGHTENED if is_tightened else GalleryAction.RELAXED, person_id)
        if person.left_time != previous.left_time:
            self._log_change(GalleryAction.LEFT if person.left_time else GalleryAction.RETURNED, person_id)
