"""The hub's and a worker's logic connected by direct calls, for input from a file."""

import hashlib
import itertools
import os
from collections.abc import Callable, Mapping

from facestream.events import LiveTrack, Person, TrackEvent
from facestream.pipeline.dispatcher import Dispatcher
from facestream.pipeline.event_factory import EventFactory
from facestream.pipeline.liveness_parameters import LivenessParameters
from facestream.pipeline.messages import FrameReport, SamplingUpdate
from facestream.pipeline.recognizer import Recognizer
from facestream.pipeline.visit import Visit
from facestream.pipeline.visit_output import EndedVisit, PendingEvent
from facestream.pipeline.visits import VisitManager
from facestream.recognition.threshold import ImpostorDistribution

FILE_CAMERA_NAME = "file"
_WORKER_ID = "in-process"


class InProcessPipeline:
    """One camera and one synchronous worker. Time advances only with the reports' timestamps."""

    def __init__(
        self,
        recognizer: Recognizer,
        impostor_distribution: ImpostorDistribution,
        people_by_id: Mapping[str, Person],
        source: str,
        *,
        explain: bool,
        liveness_parameters: LivenessParameters,
        on_visit_end: Callable[[Visit], object] | None = None,
    ) -> None:
        self._recognizer, self._on_visit_end = recognizer, on_visit_end
        # Visit ids consist of a hash of `source` and a counter, so that the output is reproducible.
        id_prefix = hashlib.sha256(os.fsencode(source)).hexdigest()[:12]
        id_counter = itertools.count(1)
        self._visit_manager = VisitManager(
            FILE_CAMERA_NAME,
            impostor_distribution,
            EventFactory(people_by_id, float, source, explain),
            lambda: f"{id_prefix}-{next(id_counter)}",
            liveness_parameters=liveness_parameters,
        )
        self._dispatcher = Dispatcher()
        self._dispatcher.visit_managers[FILE_CAMERA_NAME] = self._visit_manager
        self._dispatcher.add_worker(_WORKER_ID, 0.0)

    def process_report(
        self, report: FrameReport, on_sampling_update: Callable[[SamplingUpdate], None] | None = None
    ) -> list[TrackEvent]:
        """Run all the jobs that `report` causes, and return the resulting events."""
        self._visit_manager.handle_report(report, report.arrival_timestamp)
        for worker_id, job, _ in self._dispatcher.dispatch_jobs(report.arrival_timestamp):
            self._dispatcher.handle_result(worker_id, self._recognizer.process_job(job))
        return self._drain_events(on_sampling_update)

    def get_live_tracks(self) -> tuple[LiveTrack, ...]:
        return self._visit_manager.get_live_tracks()

    def end_visits(self) -> list[TrackEvent]:
        """End the open visits, and return the resulting events."""
        self._visit_manager.close()
        return self._drain_events(None)

    def _drain_events(self, on_sampling_update: Callable[[SamplingUpdate], None] | None) -> list[TrackEvent]:
        events = []
        for item in self._visit_manager.drain_outbox():
            if isinstance(item, PendingEvent):
                events.append(item.event)
            elif on_sampling_update and isinstance(item, SamplingUpdate):
                on_sampling_update(item)
            elif self._on_visit_end and isinstance(item, EndedVisit):
                self._on_visit_end(item.visit)
        return events
