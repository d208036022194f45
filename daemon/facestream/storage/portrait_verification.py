"""The queue of portraits that were stored without an orientation check: the `unverified_portraits` table."""

from collections.abc import Iterable

from facestream.storage.gallery import Gallery
from facestream.storage.templates import build_id_filter


def list_unverified_photos(
    gallery: Gallery, person_ids: Iterable[str] | None = None, max_count: int | None = None
) -> list[int]:
    """Return the ids of the photos with an unverified portrait: all, or those of `person_ids`."""
    id_filter, id_parameters = build_id_filter("person", person_ids)
    condition = f"WHERE photo IN (SELECT id FROM photos WHERE TRUE {id_filter})" if id_filter else ""
    rows = gallery.connection.execute(
        f"SELECT photo FROM unverified_portraits {condition} LIMIT :max_count",
        {"max_count": -1 if max_count is None else max_count, **id_parameters},
    )
    return [photo_id for (photo_id,) in rows]


def mark_portrait_verified(gallery: Gallery, photo_id: int) -> bool:
    """Dequeue `photo_id`. Return False if another process has already verified or deleted the photo."""
    with gallery.begin_transaction() as connection:
        return bool(
            connection.execute("DELETE FROM unverified_portraits WHERE photo = ?", (photo_id,)).rowcount
        )
