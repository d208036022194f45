"""Keeping corrections effective after a change of embedder.

A correction sets a person's `min_score` just above an impostor's score. It is raised by a margin in the
transaction that stores the person's first template of another embedder, and therefore once.
"""

from facestream.application.correction_scores import add_embedder_margin
from facestream.recognition.model_file import EmbedderKey, parse_model_id
from facestream.storage.corrections import list_template_models_of_corrected_people
from facestream.storage.gallery import Gallery


class CorrectionMigration:
    """Create it before the rebuild of `person_ids` (None: all) deletes or stores any template."""

    def __init__(self, gallery: Gallery, model_id: str, person_ids: list[str] | None) -> None:
        self._gallery = gallery
        self._embedder = parse_model_id(model_id)
        # Trying the other profile on a gallery must not change how its own profile matches.
        self._pending_ids = {
            person_id
            for person_id, embedders in self._list_embedders(person_ids).items()
            if self._embedder not in embedders
            and any(embedder.profile == self._embedder.profile for embedder in embedders)
        }

    def raise_min_scores(self, photo_ids: set[int]) -> None:
        """Call this in the transaction that stores the templates of `photo_ids`, before it stores them."""
        for person_id in list(self._pending_ids):
            if photo_ids.isdisjoint(self._gallery.list_photo_ids(person_id)):
                continue
            self._pending_ids.remove(person_id)
            # Another process may have migrated the person meanwhile.
            is_migrated = self._embedder in self._list_embedders([person_id]).get(person_id, ())
            person = self._gallery.get_person(person_id)
            if not is_migrated and person and 0 < person.min_score < 1:
                self._gallery.set_min_score(person_id, add_embedder_margin(person.min_score))

    def _list_embedders(self, person_ids: list[str] | None) -> dict[str, set[EmbedderKey]]:
        model_ids_by_person = list_template_models_of_corrected_people(self._gallery, person_ids)
        return {
            person_id: set(map(parse_model_id, model_ids))
            for person_id, model_ids in model_ids_by_person.items()
        }
