"""The recognition jobs of one track."""

from dataclasses import dataclass
from typing import NamedTuple

from facestream.pipeline.messages import FaceSample
from facestream.pipeline.visit import TimestampedBox


class PendingJob(NamedTuple):
    """The hub's record of a job."""

    sample: FaceSample | None
    """None for a rematch, which only matches the visit's template against the gallery again."""
    observed_box: TimestampedBox
    enqueue_timestamp: float
    portrait_jpeg: bytes | None = None
    failed_attempt_count: int = 0
    """The number of workers that were lost while they processed this job."""


@dataclass(eq=False)
class TrackJobQueue:
    """A queue with a capacity of one pending job and one in-flight job.

    Each job needs the template that the previous one returns, so the jobs of a track run serially.
    """

    pending: PendingJob | None = None
    in_flight: PendingJob | None = None

    @property
    def is_empty(self) -> bool:
        return self.pending is None and self.in_flight is None

    @property
    def pending_sample(self) -> FaceSample | None:
        return self.pending.sample if self.pending else None

    def enqueue_sample(self, job: PendingJob, *, force: bool) -> None:
        """Make `job` the pending job, unless a higher-quality sample is pending and `force` is False."""
        assert job.sample
        pending_sample = self.pending_sample
        if pending_sample is None or force or job.sample.quality >= pending_sample.quality:
            self.pending = job

    def enqueue_rematch(self, observed_box: TimestampedBox, now: float) -> None:
        """Enqueue a job without a sample, unless a job is pending: that one also yields a new decision."""
        if self.pending is None:
            self.pending = PendingJob(None, observed_box, now)

    def requeue_job(self, job: PendingJob) -> None:
        """Make `job` pending again, unless a newer sample is pending."""
        if self.pending_sample is None:
            self.pending = job

    def start_job(self) -> PendingJob:
        """Mark the pending job as in flight, and return it."""
        job = self.pending
        assert job
        self.pending, self.in_flight = None, job
        return job

    def finish_job(self) -> PendingJob:
        """Remove and return the in-flight job."""
        job, self.in_flight = self.in_flight, None
        assert job
        return job

    def discard_pending_job(self) -> None:
        self.pending = None

    def discard_in_flight_job(self) -> None:
        self.in_flight = None
