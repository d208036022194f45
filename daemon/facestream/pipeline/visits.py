"""The hub's state machine for one camera: frame reports and recognition results in, events out.

`VisitManager` determines the order of operations. The rules are in `track_context`, `job_queue`,
`visit_registry`, `reidentification`, `identity_retention`, `identity_conflicts`,
`liveness_transitions`, `visit_updater` and `visit_output`.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

from facestream.events import LiveTrack
from facestream.pipeline.event_factory import EventFactory
from facestream.pipeline.identity_conflicts import has_published_conflict
from facestream.pipeline.identity_retention import apply_decision
from facestream.pipeline.job_queue import PendingJob
from facestream.pipeline.line_crossing import compute_line_position
from facestream.pipeline.liveness_evidence import LivenessEvidence
from facestream.pipeline.liveness_parameters import VIDEO_LIVENESS_PARAMETERS, LivenessParameters
from facestream.pipeline.liveness_transitions import LivenessUpdater
from facestream.pipeline.messages import FrameReport, RecognitionResult, TrackObservation
from facestream.pipeline.reidentification import Reidentifier
from facestream.pipeline.track_context import TrackContext
from facestream.pipeline.visit import TimestampedBox, Visit, VisitState
from facestream.pipeline.visit_output import OutboxItem, VisitOutbox
from facestream.pipeline.visit_registry import VisitRegistry
from facestream.pipeline.visit_updater import VisitUpdater
from facestream.recognition.matcher import MatchDecision
from facestream.recognition.threshold import ImpostorDistribution

PERSON_REMOVED_REASON = "the person is no longer enrolled"


@dataclass(frozen=True)
class VisitParameters:
    lost_timeout_s: float = 3.0
    """Time after its last observation for which a visit can be re-identified. It also delays `left`."""
    confirmation_timeout_s: float = 0.65
    """Time without an observation, as under overload, after which `appeared` is no longer deferred."""
    pending_job_timeout_s: float = 30.0
    """Time for which the job of an ended track stays pending: several times a worker's restart time."""
    min_split_face_count: int = 2
    """Samples that confirm a SPLIT visit, as one may be an outlier. Weak ones count if it is identified."""


DEFAULT_VISIT_PARAMETERS = VisitParameters()


class VisitManager:
    def __init__(
        self,
        camera: str,
        impostor_distribution: ImpostorDistribution,
        event_factory: EventFactory,
        generate_visit_id: Callable[[], str],
        parameters: VisitParameters = DEFAULT_VISIT_PARAMETERS,
        liveness_parameters: LivenessParameters = VIDEO_LIVENESS_PARAMETERS,
    ) -> None:
        self.camera = camera
        self.last_arrival_timestamp = 0.0
        """The `arrival_timestamp` of the latest report."""
        self._event_factory = event_factory
        self._parameters = parameters
        self._impostor_distribution = impostor_distribution
        self._registry = VisitRegistry()
        self._outbox = VisitOutbox(camera, event_factory)
        reidentifier = Reidentifier(self._registry, impostor_distribution)
        self._updater = VisitUpdater(
            self._registry, reidentifier, self._outbox, generate_visit_id, parameters.min_split_face_count
        )
        self._liveness_updater = LivenessUpdater(self._registry, self._outbox)
        self._initial_liveness = LivenessEvidence(liveness_parameters)
        self._superseded_count = 0
        self._now = 0.0

    @property
    def tracks(self) -> Collection[TrackContext]:
        return self._registry.tracks.values()

    @property
    def is_empty(self) -> bool:
        """True if there is no track, no open visit and no buffered output."""
        return not self._registry.tracks and not self._registry.lost_visits and self._outbox.is_empty

    @property
    def is_awaiting_verification(self) -> bool:
        """True if a job's result may add an identified track to `get_live_tracks`."""
        return any(
            track.visit.person_id and not track.is_verified and not track.jobs.is_empty
            for track in self.tracks
        )

    def handle_report(self, report: FrameReport, now: float) -> None:
        self.last_arrival_timestamp, self._now = report.arrival_timestamp, now
        observed_track_ids = {observation.track_id for observation in report.observations}
        for track in self.tracks:
            is_observed = track.track_id in observed_track_ids
            track.is_alive = is_observed or track.track_id in report.missed_track_ids
            if not is_observed:
                track.unverified_since = report.arrival_timestamp
        for observation in report.observations:
            observed_box = self._create_observed_box(report, observation)
            liveness = self._initial_liveness if report.checks_liveness else None
            track = self._registry.get_or_create_track(observation.track_id, observed_box, liveness)
            self._handle_observation(track, observation, observed_box)
        self.advance_time(report.arrival_timestamp)

    def handle_result(
        self, track: TrackContext, result: RecognitionResult, *, is_stale: bool = False
    ) -> None:
        """Apply the `result` of the in-flight job of `track`.

        If `is_stale`, the decision is for an earlier gallery revision: only the template is used, and it is
        matched again.
        """
        job = track.jobs.finish_job()
        if result.is_different_face:
            self._registry.split_track(track, job.observed_box)
        visit = track.visit
        was_live = visit.liveness_label == "live"
        self._liveness_updater.apply_result(track, job, result)
        if track.visit is not visit:
            self._updater.update_visit(track, job.observed_box, self._now)
            return
        visit.template = result.template
        is_attributed = job.sample and not result.is_inconclusive
        if is_attributed:
            track.record_sample(job)
        if is_stale:
            self._updater.resolve_conflicts(visit, self._now)
            track.request_rematch(self._now)
        else:
            apply_decision(
                visit, result.decision, self._impostor_distribution, result.current_person_min_score
            )
            self._updater.update_visit(
                track, job.observed_box if is_attributed else visit.last_box, self._now
            )
            if not was_live or track.visit is not visit:  # A re-identified visit merges the evidence.
                self._outbox.emit_liveness_confirmation(track.visit)

    def handle_gallery_change(self, removed_person_ids: frozenset[str]) -> None:
        """Retract the decisions for `removed_person_ids` immediately, and match every track again."""
        for visit in self._registry.list_visits():
            candidates = visit.decision.candidates if visit.decision else ()
            if candidates and candidates[0].person_id in removed_person_ids:
                visit.decision, visit.suppression = MatchDecision(None, PERSON_REMOVED_REASON), None
                self._updater.republish_identity(visit, self._now)
        for track in self.tracks:
            track.request_rematch(self._now)

    def advance_time(self, now: float) -> None:
        """Apply the timeouts that have expired at `now`, and remove the finished tracks."""
        self._now = max(self._now, now)
        self._expire_tracks(now)
        self._end_lost_visits(now, self._parameters.lost_timeout_s)

    def end_tracks(self) -> None:
        """Mark every track as ended. Their jobs still run, and their visits end after the usual timeout."""
        for track in self.tracks:
            track.is_alive = False

    def close(self) -> None:
        """End every visit immediately, without waiting for results."""
        self.end_tracks()
        for track in self.tracks:
            track.jobs.discard_pending_job()
            track.jobs.discard_in_flight_job()
        self._expire_tracks(self._now)
        self._end_lost_visits(self._now, timeout_s=-math.inf)

    def drain_outbox(self) -> list[OutboxItem]:
        """Remove and return the buffered output, in order of emission."""
        return self._outbox.drain_items()

    def pop_superseded_count(self) -> int:
        """Return the number of samples dropped since the last call because their track had two pending."""
        superseded_count, self._superseded_count = self._superseded_count, 0
        return superseded_count

    def get_live_tracks(self) -> tuple[LiveTrack, ...]:
        """Return the confirmed visits in the latest report."""
        tracks = [
            track
            for track in self.tracks
            if track.latest_box.arrival_timestamp == self.last_arrival_timestamp
        ]
        return tuple(filter(None, map(self._event_factory.create_live_track, tracks)))

    def _create_observed_box(self, report: FrameReport, observation: TrackObservation) -> TimestampedBox:
        line_position = None
        if report.line:
            track = self._registry.tracks.get(observation.track_id)
            previous = track.latest_box.line_position if track else None
            line_position = compute_line_position(report.line, observation.box, report.size_wh, previous)
        return TimestampedBox(report.arrival_timestamp, report.frame_index, observation.box, line_position)

    def _handle_observation(
        self, track: TrackContext, observation: TrackObservation, observed_box: TimestampedBox
    ) -> None:
        track.record_observation(observation, observed_box)
        has_depth_changed = self._liveness_updater.apply_depth_status(track, observation.depth_status)
        if observation.sample:
            self._superseded_count += track.jobs.pending_sample is not None
            job = PendingJob(observation.sample, observed_box, self._now, observation.portrait_jpeg)
            track.jobs.enqueue_sample(job, force=observation.needs_verification)
        if has_depth_changed or not track.visit.is_confirmed:
            self._updater.update_visit(track, observed_box, self._now)

    def _expire_tracks(self, now: float) -> None:
        parameters = self._parameters
        for track in list(self.tracks):
            undetected_duration_s = now - track.latest_box.arrival_timestamp
            if not track.is_alive and undetected_duration_s > parameters.pending_job_timeout_s:
                track.jobs.discard_pending_job()
            visit = track.visit
            # A SPLIT visit may be an outlier frame, so a timeout confirms it only if it is identified.
            if visit.state is VisitState.TENTATIVE or (visit.state is VisitState.SPLIT and visit.person_id):
                unobserved_duration_s = now - visit.last_box.arrival_timestamp
                if track.is_finished or unobserved_duration_s > parameters.confirmation_timeout_s:
                    self._updater.confirm_visit(visit, visit.last_box, self._now)
            if track.is_finished:
                self._registry.remove_track(track)

    def _end_lost_visits(self, now: float, timeout_s: float) -> None:
        for visit in list(self._registry.lost_visits):
            if now - visit.last_box.arrival_timestamp >= timeout_s:
                if visit.liveness and (visit.matched_person_id or visit.conclusive_sample_count):
                    liveness = visit.liveness.conclude()
                    # Evidence below the pass threshold must not take a name from a visit that has passed.
                    if liveness.is_spoof or not has_published_conflict(visit, self._registry.list_visits()):
                        visit.liveness = liveness
                    self._updater.resolve_conflicts(visit, self._now)
                self._registry.end_visit(visit)
                self._outbox.emit_left(visit, now)
                self._transfer_path(visit)

    def _transfer_path(self, visit: Visit) -> None:
        """Let the next visit of the same person report a line crossing that spans both visits."""
        if visit.last_box.line_position and (
            successor := self._registry.find_successor(visit, self._parameters.lost_timeout_s)
        ):
            successor.continue_path(visit)
