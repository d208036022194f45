"""The hub's state for one of capture's tracks."""

from dataclasses import dataclass, field

from facestream.pipeline.job_queue import PendingJob, TrackJobQueue
from facestream.pipeline.liveness_evidence import LivenessEvidence
from facestream.pipeline.messages import TrackObservation
from facestream.pipeline.visit import TimestampedBox, Visit, VisitState


@dataclass(eq=False)
class TrackContext:
    track_id: int
    visit: Visit
    latest_box: TimestampedBox
    jobs: TrackJobQueue = field(default_factory=TrackJobQueue)
    unverified_since: float | None = None
    """The timestamp of the latest missed detection or suspected identity switch.

    None once a worker has processed a sample from that frame or a later one.
    """
    is_alive: bool = True
    """False once capture no longer reports the track."""
    sampling_state: tuple[bool, bool, bool] = (False, False, False)
    """(is_decided, is_known, is_near_match) of the latest `SamplingUpdate`."""
    initial_liveness: LivenessEvidence | None = None
    """The evidence with which a visit starts on this track. None if the camera does not check liveness."""

    @property
    def is_verified(self) -> bool:
        """True unless the tracked face may differ from the face in the visit's template."""
        return self.unverified_since is None or (self.visit.template is None and self.jobs.in_flight is None)

    @property
    def is_finished(self) -> bool:
        return not self.is_alive and self.jobs.is_empty

    def needs_liveness_check(self, job: PendingJob) -> bool:
        """Return True if the sample of `job` must be classified, whatever its match decision."""
        liveness = self.visit.liveness
        if liveness is None:
            return False
        is_urgent = not self.is_verified and self.visit.matched_person_id is not None
        is_due = liveness.is_check_due(job.observed_box.arrival_timestamp, is_urgent=is_urgent)
        return is_due or job.portrait_jpeg is not None

    def start_split_visit(self, observed_box: TimestampedBox) -> None:
        self.visit = Visit(observed_box, observed_box, VisitState.SPLIT, liveness=self.initial_liveness)

    def record_observation(self, observation: TrackObservation, observed_box: TimestampedBox) -> None:
        """Update the track's position, and the visit's too if the track is verified."""
        self.latest_box = observed_box
        if observation.needs_verification:
            self.unverified_since = observed_box.arrival_timestamp
        if self.is_verified:
            self.visit.last_box = observed_box
        self.visit.flaw = observation.flaw or self.visit.flaw
        self.visit.evidence.add_face(observation.measured_face)

    def record_sample(self, job: PendingJob) -> None:
        """Attribute the processed sample of `job` to the visit, unless it may be a picture of its person."""
        visit, sample = self.visit, job.sample
        assert sample
        if visit.liveness and visit.liveness.is_suspect:
            self.unverified_since = max(self.unverified_since or 0, job.observed_box.arrival_timestamp)
            return
        self.record_verification(job.observed_box)
        visit.sample_count += 1
        visit.conclusive_sample_count += not sample.is_weak
        if job.portrait_jpeg and not (visit.liveness and visit.liveness.is_latest_sample_rejected):
            visit.evidence.add_portrait(job.portrait_jpeg, sample, visit.template)
            if not visit.published_person_id:
                visit.portrait_jpeg = job.portrait_jpeg
        if sample.snapshot_jpeg:
            visit.snapshot_sample = sample

    def record_verification(self, sample_box: TimestampedBox) -> None:
        """Record that the sample from `sample_box` was added to the visit's template."""
        if self.unverified_since is not None and self.unverified_since <= sample_box.arrival_timestamp:
            self.unverified_since = None
        visit = self.visit
        visit.last_verified_box = sample_box
        visit.last_box = self.latest_box if self.is_verified else max(visit.last_box, sample_box)

    def request_rematch(self, now: float) -> None:
        """Enqueue a job that matches the visit's template, if it has one, against the gallery again."""
        if self.visit.template:
            self.jobs.enqueue_rematch(self.latest_box, now)
