"""Following the visits of a short test, for its quality report."""

from collections import Counter, defaultdict
from collections.abc import Callable

from facestream.events import Person
from facestream.pipeline.in_process import InProcessPipeline
from facestream.pipeline.liveness_parameters import VIDEO_LIVENESS_PARAMETERS
from facestream.pipeline.messages import FrameReport, SamplingUpdate
from facestream.pipeline.quality_counters import list_visit_counters
from facestream.pipeline.recognizer import Recognizer
from facestream.pipeline.visit import Visit
from facestream.vision.profile import Profile

# A visit that was observed this recently at the end of the test is still in view.
IN_VIEW_TIMEOUT_S = 0.5
# A visit in view has not shown its best face if it is briefer than this, or has grown by the ratio.
MIN_SETTLED_DURATION_S = 1.0
APPROACH_WIDTH_RATIO = 1.15


class VisitCollector:
    def __init__(self, profile: Profile, recognizer: Recognizer) -> None:
        self._visits: list[Visit] = []
        self._last_timestamp = 0.0
        self._pipeline = InProcessPipeline(
            recognizer,
            profile.model.impostor_distribution,
            defaultdict(lambda: Person("", "")),  # The events are discarded, so they need no names.
            "test",
            explain=False,
            liveness_parameters=VIDEO_LIVENESS_PARAMETERS,
            on_visit_end=self._visits.append,
        )

    def process_report(
        self, report: FrameReport, on_sampling_update: Callable[[SamplingUpdate], None]
    ) -> None:
        self._last_timestamp = report.arrival_timestamp
        self._pipeline.process_report(report, on_sampling_update)

    def end_visits(self) -> list[Visit]:
        """End the open visits, and return all visits."""
        self._pipeline.end_visits()
        return self._visits

    def count_visits(self) -> Counter[str]:
        """Return the quality counts. Visits that the end of the test cut short count only if all were."""
        visits = self.end_visits()
        complete_visits = [visit for visit in visits if not self._is_truncated(visit)]
        return Counter(name for visit in complete_visits or visits for name in list_visit_counters(visit))

    def _is_truncated(self, visit: Visit) -> bool:
        first, last = visit.first_box, visit.last_box
        return self._last_timestamp - last.arrival_timestamp < IN_VIEW_TIMEOUT_S and (
            last.arrival_timestamp - first.arrival_timestamp < MIN_SETTLED_DURATION_S
            or last.box[2] > APPROACH_WIDTH_RATIO * first.box[2]
        )
