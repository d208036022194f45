"""The one-time orientation check of the portraits that release 0.2.0 stored."""

import logging
from collections.abc import Iterable

from facestream.application.portrait_batches import process_portrait_batches
from facestream.core.errors import InputError
from facestream.storage.gallery import Gallery
from facestream.storage.portrait_verification import list_unverified_photos, mark_portrait_verified
from facestream.storage.templates import EXCLUDED_QUALITY
lazy from facestream.vision.portrait import Portrait
lazy from facestream.vision.portrait_orientation import PortraitRepair, repair_portrait_orientation
lazy from facestream.vision.profile import Profile

logger = logging.getLogger(__name__)

# A batch is checked before its transaction begins, so other writers are blocked only briefly.
PORTRAITS_PER_TRANSACTION = 200


def verify_portraits(
    gallery: Gallery, profile: Profile, person_ids: Iterable[str] | None = None, max_count: int | None = None
) -> None:
    """Check up to `max_count` unverified portraits of `person_ids`. None means no limit or filter.

    A rotated portrait is replaced by the upright one, or else excluded from matching. Either deletes its
    templates and logs a gallery change.
    """
    if not (photo_ids := list_unverified_photos(gallery, person_ids, max_count)):
        return

    def check_portrait(photo_id: int, encoded_portrait: bytes) -> tuple[int, bytes, PortraitRepair | None]:
        try:
            repair = repair_portrait_orientation(Portrait.from_bytes(encoded_portrait), profile.detector)
        except InputError as error:
            logger.warning("cannot check the orientation of photo %d: %s", photo_id, error)
            repair = None
        return photo_id, encoded_portrait, repair

    for batch in process_portrait_batches(
        gallery,
        photo_ids,
        check_portrait,
        batch_size=PORTRAITS_PER_TRANSACTION,
        progress_label="Checking the orientation of stored portraits",
    ):
        with gallery.begin_transaction():
            for photo_id, encoded_portrait, repair in batch:
                if mark_portrait_verified(gallery, photo_id) and repair:
                    _store_repair(gallery, photo_id, encoded_portrait, repair)


def _store_repair(gallery: Gallery, photo_id: int, encoded_portrait: bytes, repair: PortraitRepair) -> None:
    # The messages contain no name, because the service's log outlives an erasure.
    if repair.upright_portrait:
        person_id = gallery.replace_portrait(photo_id, repair.upright_portrait.to_bytes(), repair.quality)
        logger.warning("photo %d of person %s was stored rotated, and is now upright", photo_id, person_id)
    else:
        person_id = gallery.replace_portrait(photo_id, encoded_portrait, EXCLUDED_QUALITY)
        logger.warning(
            "photo %d of person %s is excluded from matching, because it appears rotated and has no "
            "enrollable upright face; enroll another photo",
            photo_id,
            person_id,
        )
