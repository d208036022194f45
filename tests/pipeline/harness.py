"""A `VisitManager` connected to a dispatcher and a recognizer, for synthetic faces."""

import itertools

from facestream.pipeline.dispatcher import Dispatcher
from facestream.pipeline.event_factory import EventFactory
from facestream.pipeline.messages import (
    FrameReport,
    RecognitionJob,
    TrackObservation,
)
from facestream.pipeline.visit_output import PendingEvent
from facestream.pipeline.visits import VisitManager
from facestream.vision.liveness.types import DepthStatus
from tests.pipeline.synthetic_faces import (
    IMPOSTOR_DISTRIBUTION,
    PEOPLE_BY_ID,
    create_recognizer,
    create_sample,
)

LEFT_BOX, RIGHT_BOX = (100, 100, 80, 100), (500, 100, 80, 100)
FRAME_INTERVAL_S = 0.2


def observe_face(
    track_id,
    subject,
    box=LEFT_BOX,
    *,
    has_sample=True,
    needs_verification=False,
    portrait_jpeg=None,
    depth_status=DepthStatus.PLAUSIBLE,
    **sample_options,
):
    sample = create_sample(subject, **sample_options) if has_sample else None
    return TrackObservation(track_id, box, needs_verification, "", sample, portrait_jpeg, depth_status)


def get_label(event):
    if event.liveness == "spoof":
        assert (event.status, event.person) == ("unknown", None)
        return "spoof"
    return event.person.name if event.person else event.status


class PipelineHarness:
    def __init__(self, *, checks_liveness=False, has_classifier=True, line=None):
        self.recognizer, self.dispatcher = create_recognizer(has_classifier=has_classifier), Dispatcher()
        self.checks_liveness, self.line = checks_liveness, line
        visit_ids = map(str, itertools.count(1))
        self.visit_manager = VisitManager(
            "door",
            IMPOSTOR_DISTRIBUTION,
            EventFactory(PEOPLE_BY_ID, float, "clip", explain=True),
            visit_ids.__next__,
        )
        self.dispatcher.visit_managers["door"] = self.visit_manager
        self.dispatcher.add_worker("worker", 0)
        self.frame_index, self.outbox_items, self.jobs = 0, [], []

    @property
    def events(self):
        return [item.event for item in self.filter_outbox(PendingEvent)]

    def match_template(self, template, current_person_id=None):
        return self.recognizer.process_job(RecognitionJob(0, None, template, current_person_id)).decision

    def filter_outbox(self, item_type):
        return [item for item in self.outbox_items if isinstance(item, item_type)]

    def send_frames(self, *observations, frame_count=1, missed_track_ids=(), process_jobs=True):
        for _ in range(frame_count):
            self.frame_index += 1
            now = self.frame_index * FRAME_INTERVAL_S
            report = FrameReport(
                "door",
                self.frame_index,
                now,
                (640, 360),
                observations,
                missed_track_ids,
                checks_liveness=self.checks_liveness,
                line=self.line,
            )
            self.visit_manager.handle_report(report, now)
            while True:
                self.jobs += [job for _, job, _ in self.dispatcher.dispatch_jobs(now)]
                if not process_jobs or not self.jobs:
                    break
                self.dispatcher.handle_result("worker", self.recognizer.process_job(self.jobs.pop(0)))
            self.outbox_items += self.visit_manager.drain_outbox()

    def end_and_summarize_visits(self):
        """Send empty frames until every visit ends, and return "type track [label]" for each event."""
        self.send_frames(frame_count=20)
        return [
            f"{event.type} {event.track}" + ("" if event.type == "appeared" else f" {get_label(event)}")
            for event in self.events
        ]
