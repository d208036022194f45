"""The templates of the gallery's photos, per model: a cache that can be rebuilt from the portraits.

The `coordinates` table stores them.
"""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from facestream.core.arrays import FloatArray
from facestream.core.site_date import get_site_date
from facestream.events import Person
from facestream.recognition.matcher import GalleryEntry
from facestream.storage.gallery import Gallery
from facestream.storage.groups import GROUPS_COLUMN, parse_groups_column

EXCLUDED_QUALITY = 0.0
"""The quality of a photo that is excluded from matching. It gets no template."""


class GallerySnapshot(NamedTuple):
    entries: list[GalleryEntry]
    people_by_id: dict[str, Person]


class StoredPhoto(NamedTuple):
    digest: bytes
    quality: float
    template: FloatArray
    """(parts, dimensions)"""


def pack_template(template: FloatArray) -> bytes:
    """Serialize a (parts, dimensions) `template` as little-endian float32, prefixed by the part count."""
    return np.concatenate([[len(template)], template.ravel()]).astype("<f4").tobytes()


def _unpack_templates(packed_templates: Sequence[bytes]) -> FloatArray:
    """Return the (photos, parts, dimensions) array of `packed_templates`, which must have equal shapes."""
    rows = np.frombuffer(b"".join(packed_templates), "<f4").reshape(len(packed_templates), -1)
    return rows[:, 1:].reshape(len(packed_templates), int(rows[0, 0]), -1)


def build_id_filter(column: str, person_ids: Iterable[str] | None) -> tuple[str, dict[str, str]]:
    """Return the SQL that restricts `column` to `person_ids`, and its parameters. None means no filter."""
    if person_ids is None:
        return "", {}
    return f"AND {column} IN (SELECT value FROM json_each(:ids))", {"ids": json.dumps(list(person_ids))}


def load_gallery_snapshot(
    gallery: Gallery, model_id: str, person_ids: Iterable[str] | None = None
) -> GallerySnapshot:
    """Load the templates and records of all recognizable people, or of only those in `person_ids`."""
    id_filter, id_parameters = build_id_filter("people.id", person_ids)
    rows = gallery.connection.execute(
        f"""SELECT people.id, name, least_score, {GROUPS_COLUMN}, packed, quality FROM people
        CROSS JOIN photos ON photos.person = people.id CROSS JOIN coordinates ON photo = photos.id
        WHERE model = :model_id AND (expires IS NULL OR expires >= :today) AND NOT consent_declined
        AND left_time IS NULL {id_filter} ORDER BY people.id""",
        {"model_id": model_id, "today": str(get_site_date()), **id_parameters},
    )
    snapshot = GallerySnapshot([], {})
    for (person_id, name, min_score, groups), person_rows in itertools.groupby(rows, lambda row: row[:4]):
        packed_templates, qualities = zip(*(row[4:] for row in person_rows), strict=True)
        templates = _unpack_templates(packed_templates)
        snapshot.entries.append(
            GalleryEntry(person_id, templates, min_score, sum(qualities) / len(qualities))
        )
        snapshot.people_by_id[person_id] = Person(person_id, name, parse_groups_column(groups))
    return snapshot


def load_person_photos(gallery: Gallery, model_id: str, person_id: str) -> list[StoredPhoto]:
    """Load the photos of `person_id` that have a template for `model_id`."""
    rows = gallery.connection.execute(
        """SELECT digest, quality, packed FROM photos JOIN coordinates ON photo = id
        WHERE person = ? AND model = ?""",
        (person_id, model_id),
    )
    return [
        StoredPhoto(digest, quality, _unpack_templates([packed_template])[0])
        for digest, quality, packed_template in rows
    ]


def list_photos_without_template(
    gallery: Gallery, model_id: str, person_ids: Iterable[str] | None = None
) -> list[int]:
    """Return the ids of the photos that have no template for `model_id`: all, or those of `person_ids`.

    Excluded photos are omitted.
    """
    id_filter, id_parameters = build_id_filter("person", person_ids)
    rows = gallery.connection.execute(
        f"""SELECT id FROM photos
        WHERE NOT EXISTS (SELECT 1 FROM coordinates WHERE photo = photos.id AND model = :model_id)
        {id_filter}""",
        {"model_id": model_id, **id_parameters},
    )
    # A condition on `quality` in that query would read the row of every photo instead of an index.
    statement = "SELECT 1 FROM photos WHERE id = ? AND quality != ?"
    return [
        photo_id
        for (photo_id,) in rows.fetchall()
        if gallery.connection.execute(statement, (photo_id, EXCLUDED_QUALITY)).fetchone()
    ]


def count_excluded_photos(gallery: Gallery) -> list[tuple[str, str, int]]:
    """Return (person id, name, excluded photo count) for each person who has an excluded photo."""
    return gallery.connection.execute(
        """SELECT person, name, count(*) FROM photos JOIN people ON people.id = person
        WHERE quality = ? GROUP BY person""",
        (EXCLUDED_QUALITY,),
    ).fetchall()


def iterate_portraits(gallery: Gallery, photo_ids: Iterable[int]) -> Iterator[tuple[int, bytes]]:
    """Yield (photo id, serialized portrait) for each of `photo_ids` that still exists."""
    for photo_id in photo_ids:
        if (portrait := gallery.get_portrait(photo_id)) is not None:
            yield photo_id, portrait


def store_template(gallery: Gallery, model_id: str, photo_id: int, template: FloatArray) -> None:
    """Store `template`, unless the photo has been deleted or already has a template for `model_id`."""
    gallery.connection.execute(
        "INSERT OR IGNORE INTO coordinates SELECT id, ?, ? FROM photos WHERE id = ?",
        (model_id, pack_template(template), photo_id),
    )
