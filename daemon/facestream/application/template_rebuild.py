"""Recomputing the gallery's templates from its portraits, after a change of profile or model.

The imports are lazy, so a process loads OpenCV and the inference runtime only if it runs a rebuild.
"""

import logging
from collections.abc import Iterable

from facestream.application.correction_migration import CorrectionMigration
from facestream.application.portrait_batches import process_portrait_batches
from facestream.application.portrait_verification import verify_portraits
from facestream.core.arrays import FloatArray
from facestream.core.errors import InputError
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.templates import list_photos_without_template, store_template
lazy from facestream.vision.face_extraction import compute_portrait_template
lazy from facestream.vision.portrait import Portrait
lazy from facestream.vision.profile import Profile, load_profile

logger = logging.getLogger(__name__)

# Small enough that other writers are blocked only briefly.
TEMPLATES_PER_TRANSACTION = 50
# The hub loads gallery changes only between runs of its child process, so a run checks few enough portraits
# to take seconds.
MAX_VERIFIED_PORTRAITS_PER_RUN = 2000


def rebuild_missing_templates(
    gallery: Gallery,
    profile: Profile,
    person_ids: Iterable[str] | None = None,
    max_verified_count: int | None = None,
) -> None:
    """Store a template for each photo of `person_ids` (default: all) that has none for `profile.model`.

    Up to `max_verified_count` (default: all) unverified portraits are first checked for their orientation.
    """
    person_ids = None if person_ids is None else list(person_ids)
    model_id = profile.model.id
    correction_migration = CorrectionMigration(gallery, model_id, person_ids)
    verify_portraits(gallery, profile, person_ids, max_verified_count)
    photo_ids = list_photos_without_template(gallery, model_id, person_ids)
    if not photo_ids:
        return

    def compute_photo_template(photo_id: int, encoded_portrait: bytes) -> tuple[int, FloatArray] | None:
        try:
            return photo_id, compute_portrait_template(profile, Portrait.from_bytes(encoded_portrait))
        except InputError as error:  # One damaged row must not prevent everyone else's rebuild.
            logger.warning("photo %d is not used: %s; delete it and enroll another", photo_id, error)
            return None

    for batch in process_portrait_batches(
        gallery,
        photo_ids,
        compute_photo_template,
        batch_size=TEMPLATES_PER_TRANSACTION,
        progress_label="Rebuilding templates for this model",
    ):
        templates_by_photo_id = dict(filter(None, batch))
        with gallery.begin_transaction():
            correction_migration.raise_min_scores(set(templates_by_photo_id))
            for photo_id, template in templates_by_photo_id.items():
                store_template(gallery, model_id, photo_id, template)


def run_template_rebuild(settings: Settings, person_ids: Iterable[str] | None = None) -> None:
    """Load the profile and the gallery of `settings`, and rebuild the missing templates of `person_ids`.

    This is the entry point for a child process of the hub, which runs no inference itself.
    """
    profile = load_profile(settings)
    with Gallery(settings.state) as gallery:
        rebuild_missing_templates(gallery, profile, person_ids, MAX_VERIFIED_PORTRAITS_PER_RUN)
