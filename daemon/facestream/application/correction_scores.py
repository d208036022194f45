"""The scores from which a correction derives a person's `min_score`, on the current embedder's scale.

An impostor's face is not stored, so its score cannot be recomputed with another embedder. A margin is added
instead. This module imports no NumPy.
"""

import math
from dataclasses import dataclass

from facestream.events import Identified, Left
from facestream.storage.event_query import EventQuery
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore


@dataclass(frozen=True)
class MigrationParameters:
    fisher_margin: float = 0.15
    """The increase of arctanh(score). On LFW, it covers the change from SFace to the default embedder for
    more than 99% of the pairs of photos that score near or above the threshold."""


DEFAULT_MIGRATION_PARAMETERS = MigrationParameters()


def add_embedder_margin(
    score: float, parameters: MigrationParameters = DEFAULT_MIGRATION_PARAMETERS
) -> float:
    """Return an upper estimate of what `score` would be with another embedder."""
    if not 0 < score < 1:
        return score
    return max(round(math.tanh(math.atanh(score) + parameters.fisher_margin), 3), score)


def list_track_scores(
    gallery: Gallery, event_store: EventStore, track_id: str, person_id: str
) -> list[float]:
    """Return the scores with which `track_id` was identified as `person_id`.

    A score from another embedder than that of the latest hub process includes the margin.
    """
    query = EventQuery(person_id=person_id, track_id=track_id)
    current_embedder_id = event_store.embedders.get_embedder_id()
    return [
        (event.score or 0.0)
        if event_store.embedders.get_embedder_id(event.seq or 0) == current_embedder_id
        else add_embedder_margin(event.score or 0.0)
        for event in event_store.search_events(query, gallery.get_event_person)
        if isinstance(event, Identified | Left)
    ]
