"""The list of erasures as a file, which carries them to another machine. It has ids and hashes only."""

import json
import sqlite3
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from facestream.core.errors import SetupError, describe_error
from facestream.storage.erasure import delete_people, remove_residual_copies
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.reconciliation import list_ids_with_forgotten_files
from facestream.storage.records import GalleryAction, PersonRecord
from facestream.storage.text_normalization import MAX_NAME_LENGTH
from facestream.storage.tombstones import insert_tombstones, list_tombstone_keys, list_tombstones

# About 250,000 people with three photos each.
MAX_FILE_BYTES = 64 << 20
# Each lookup of a tombstone tries every key. A gallery gains one for each machine that it has moved to.
_MAX_KEY_COUNT = 100

# Up to the year 5138, within the range of `datetime`.
_UnixTime = Annotated[float, Meta(gt=0, lt=1e11)]
_PersonId = Annotated[str, Meta(max_length=MAX_NAME_LENGTH, pattern=r"\A[^\x00-\x1f\ud800-\udfff]+\Z")]
_Hash = Annotated[bytes, Meta(min_length=32, max_length=32)]


class ErasureList(msgspec.Struct, frozen=True):
    format: Literal["facestream-erasures-1"]
    times_by_id: dict[_PersonId, _UnixTime] = msgspec.field(name="people")
    tombstone_keys: Annotated[list[_Hash], Meta(max_length=_MAX_KEY_COUNT)] = msgspec.field(name="keys")
    tombstones: list[tuple[_Hash, _UnixTime]] = msgspec.field(name="files")


class ErasureMatches(NamedTuple):
    forgotten_people: list[PersonRecord]
    """The enrolled people whom the list has as forgotten."""
    reenrolled_people: list[PersonRecord]
    """The people who were enrolled with a listed id after its erasure. They stay."""


def build_erasure_list(gallery: Gallery) -> ErasureList:
    with gallery.begin_transaction("DEFERRED") as connection:
        # The tombstone of a file that is enrolled again would erase its new owner.
        enrolled_digests = [digest for (digest,) in connection.execute("SELECT digest FROM photos")]
        return ErasureList(
            "facestream-erasures-1",
            gallery.get_erasure_times(),
            list_tombstone_keys(connection),
            list(list_tombstones(connection, enrolled_digests).items()),
        )


def read_erasure_list(path: Path) -> ErasureList:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it exceeds {MAX_FILE_BYTES >> 20} MiB")
        # `json` detects UTF-16 and a byte order mark, which an editor may have added.
        return msgspec.convert(json.loads(content), ErasureList)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {describe_error(error)}") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise SetupError(f"{path} is not a list of erasures, or is damaged ({error})") from None


def match_erasure_list(gallery: Gallery, erasure_list: ErasureList) -> ErasureMatches:
    """Find the people of `erasure_list` in `gallery`, by their ids and by their files."""
    # An edit after a restore does not cancel an erasure, so only the time of the enrollment counts.
    enrollment_times = {
        change.person_id: change.time
        for change in gallery.list_changes()
        if change.action is GalleryAction.ENROLLED
    }
    forgotten_people: dict[str, PersonRecord] = {}
    reenrolled_people: dict[str, PersonRecord] = {}
    for person_id, erasure_time in erasure_list.times_by_id.items():
        if person := gallery.resolve_id(person_id):
            is_reenrolled = enrollment_times.get(person_id, 0) > erasure_time
            (reenrolled_people if is_reenrolled else forgotten_people)[person.id] = person
    with Gallery(Path(), connection=sqlite3.connect(":memory:", isolation_level=None)) as listed_gallery:
        insert_tombstones(listed_gallery.connection, erasure_list.tombstone_keys, erasure_list.tombstones)
        for person_id in list_ids_with_forgotten_files(gallery, listed_gallery):
            forgotten_people[person_id] = gallery.find_person(person_id)
    return ErasureMatches(
        list(forgotten_people.values()),
        [person for person in reenrolled_people.values() if person.id not in forgotten_people],
    )


def apply_erasure_list(
    gallery: Gallery, event_store: EventStore, erasure_list: ErasureList
) -> ErasureMatches:
    """Forget the listed people who are enrolled, and record the other erasures for a later restore."""
    with gallery.begin_transaction() as connection:
        matches = match_erasure_list(gallery, erasure_list)
        delete_people(gallery, event_store, [person.id for person in matches.forgotten_people])
        insert_tombstones(connection, erasure_list.tombstone_keys, erasure_list.tombstones)
        known_times = gallery.get_erasure_times()
        # Each keeps its time, so that a backup in which the id is enrolled again is restored whole.
        connection.executemany(
            "INSERT INTO changes (time, action, person) VALUES (?, ?, ?)",
            [
                (erasure_time, GalleryAction.FORGOTTEN.value, person_id)
                for person_id, erasure_time in erasure_list.times_by_id.items()
                if erasure_time > known_times.get(person_id, 0) and not gallery.resolve_id(person_id)
            ],
        )
    remove_residual_copies(gallery, event_store)
    return matches
