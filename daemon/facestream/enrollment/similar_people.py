"""Finding another enrolled person whom new photos match."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from facestream.core.arrays import FloatArray
from facestream.recognition.matcher import GalleryEntry, GalleryMatcher
from facestream.recognition.model_file import RecognitionModel
from facestream.recognition.track_template import TrackTemplate
from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord
from facestream.storage.templates import load_gallery_snapshot

# The FPIR at which new photos are reported as matching another person.
SIMILAR_PERSON_FPIR = 1e-5
# The search covers the owners of this many of the newest photos, so its cost is bounded in any gallery.
SIMILAR_PERSON_PHOTO_COUNT = 5000


class SimilarPersonIndex:
    """The templates are loaded on first use, so an import that adds no photo does not read them."""

    def __init__(
        self, gallery: Gallery, model: RecognitionModel, rebuild_templates: Callable[[Iterable[str]], None]
    ) -> None:
        self._gallery, self._model = gallery, model
        self._person_ids = gallery.get_recently_enrolled_ids(SIMILAR_PERSON_PHOTO_COUNT)
        rebuild_templates(self._person_ids)  # It can take minutes, so it precedes every transaction.

    def find_person(self, templates: Sequence[FloatArray], excluded_id: str) -> PersonRecord | None:
        """Return the top-ranked person for the mean of `templates`, if the score reaches the threshold."""
        self._matcher.remove_person(excluded_id)
        decision = self._matcher.match_probe(TrackTemplate.from_face(np.mean(templates, axis=0), 1.0))
        if entry := self._entries_by_id.get(excluded_id):
            self._matcher.upsert_entries([entry])
        if decision.score is None or decision.threshold is None or decision.score < decision.threshold:
            return None
        return self._gallery.get_person(decision.candidates[0].person_id)

    def set_templates(self, person_id: str, templates: Sequence[FloatArray], quality: float) -> None:
        self._entries_by_id[person_id] = entry = GalleryEntry(person_id, np.array(templates), quality=quality)
        self._matcher.upsert_entries([entry])

    @cached_property
    def _entries_by_id(self) -> dict[str, GalleryEntry]:
        entries = load_gallery_snapshot(self._gallery, self._model.id, self._person_ids).entries
        return {entry.person_id: entry for entry in entries}

    @cached_property
    def _matcher(self) -> GalleryMatcher:
        entries = list(self._entries_by_id.values())
        return GalleryMatcher(self._model.impostor_distribution, SIMILAR_PERSON_FPIR, entries)
