"""What the hub derives from an ended visit: quality counters, and possibly a suggested photo."""

import queue
from collections.abc import Mapping

from facestream.application.suggestions import SuggestionSource
from facestream.pipeline.photo_suggestions import select_suggested_portrait
from facestream.pipeline.quality_counters import list_visit_counters
from facestream.pipeline.visit import Visit
from facestream.recognition.matcher import GalleryEntry
from facestream.recognition.threshold import ImpostorDistribution
from facestream.service.hub.image_publisher import ImagePublisher
from facestream.service.hub.quality_writer import VisitCounterQueue


class EndedVisitHandler:
    def __init__(
        self,
        gallery_entries: Mapping[str, GalleryEntry],
        distribution: ImpostorDistribution,
        image_publisher: ImagePublisher,
    ) -> None:
        self._gallery_entries, self._distribution = gallery_entries, distribution
        self._image_publisher = image_publisher
        self.visit_counters: VisitCounterQueue = queue.SimpleQueue()

    def handle_visit(self, camera: str, visit: Visit) -> None:
        """Call this after the `left` event is stored, because the gateway checks a suggestion against it."""
        self.visit_counters.put((camera, list_visit_counters(visit)))
        if not (self._image_publisher.has_suggestion_subscriber and visit.id and visit.person_id):
            return
        if portrait := select_suggested_portrait(visit, self._gallery_entries, self._distribution):
            source = SuggestionSource(
                visit.id, camera, visit.person_id, round(visit.score, 3), round(portrait.quality, 2)
            )
            self._image_publisher.publish_suggestion(source, portrait.jpeg)
