"""Job scheduling in the hub: credit-based flow control for workers, round-robin over cameras, and retries."""

import itertools
import secrets
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from facestream.pipeline.messages import RecognitionJob, RecognitionResult
from facestream.pipeline.track_context import TrackContext
from facestream.pipeline.visits import VisitManager


@dataclass(frozen=True)
class DispatcherParameters:
    credits_per_worker: int = 2
    """In-flight jobs per worker: one running and one buffered, so it never idles and a crash delays few."""
    max_attempt_count: int = 2
    """Workers lost while processing a job, after which the job is assumed to be the cause and is dropped."""
    max_sample_age_s: float = 0.6
    """Time after which a sample that waits for busy workers is dropped, as it would only add latency."""


DEFAULT_DISPATCHER_PARAMETERS = DispatcherParameters()


class InFlightJob(NamedTuple):
    worker_id: Hashable
    visit_manager: VisitManager
    track: TrackContext


class Dispatcher:
    def __init__(self, parameters: DispatcherParameters = DEFAULT_DISPATCHER_PARAMETERS) -> None:
        self.visit_managers: dict[str, VisitManager] = {}
        """By camera name, in round-robin order."""
        self.worker_credits: dict[Hashable, int] = {}
        self.drop_counts: Counter[str] = Counter()
        """Dropped jobs by reason. The keys are metric label values."""
        self.gallery_revision = 0
        self._parameters = parameters
        self._in_flight_jobs: dict[int, InFlightJob] = {}
        # The random offset prevents a result for a previous hub process from matching a job of this one.
        self._job_ids = itertools.count(secrets.randbits(48))
        self._last_worker_change_timestamp = 0.0

    @property
    def pending_job_count(self) -> int:
        return sum(
            track.jobs.pending is not None
            for visit_manager in self.visit_managers.values()
            for track in visit_manager.tracks
        )

    def add_worker(self, worker_id: Hashable, now: float) -> None:
        self.worker_credits[worker_id] = self._parameters.credits_per_worker
        self._last_worker_change_timestamp = now

    def remove_worker(self, worker_id: Hashable, now: float) -> None:
        """Requeue the worker's jobs. Only the oldest can have been running, so only it counts an attempt."""
        del self.worker_credits[worker_id]
        self._last_worker_change_timestamp = now
        job_ids = [job_id for job_id, job in self._in_flight_jobs.items() if job.worker_id == worker_id]
        for index, job_id in enumerate(job_ids):
            job_queue = self._in_flight_jobs.pop(job_id).track.jobs
            job = job_queue.finish_job()
            failed_attempt_count = job.failed_attempt_count + (index == 0)
            if failed_attempt_count >= self._parameters.max_attempt_count:
                self.drop_counts["killed_workers"] += 1
            else:
                job_queue.requeue_job(job._replace(failed_attempt_count=failed_attempt_count))

    def dispatch_jobs(self, now: float) -> Iterator[tuple[Hashable, RecognitionJob, float]]:
        """Yield (worker_id, job, queue_duration_s) while there are pending jobs and worker credits."""
        while self.worker_credits:
            worker_id = max(self.worker_credits, key=self.worker_credits.__getitem__)
            if not self.worker_credits[worker_id] or not (selection := self._select_next_track(now)):
                return
            visit_manager, track = selection
            pending_job, visit = track.jobs.start_job(), track.visit
            sample = pending_job.sample and replace(pending_job.sample, snapshot_jpeg=None)
            job = RecognitionJob(
                next(self._job_ids),
                sample,
                visit.template,
                visit.matched_person_id,
                track.needs_liveness_check(pending_job),
                visit.liveness is not None and visit.liveness.is_in_doubt,
                # A portrait is stored with its own template, and a conflict is resolved by score.
                allows_confirmation=pending_job.portrait_jpeg is None and not visit.evidence.is_contested,
            )
            self.worker_credits[worker_id] -= 1
            self._in_flight_jobs[job.id] = InFlightJob(worker_id, visit_manager, track)
            yield worker_id, job, now - pending_job.enqueue_timestamp

    def handle_result(self, worker_id: Hashable, result: RecognitionResult) -> None:
        if job := self._pop_in_flight_job(worker_id, result.job_id):
            is_stale = result.gallery_revision != self.gallery_revision
            job.visit_manager.handle_result(job.track, result, is_stale=is_stale)

    def handle_failure(self, worker_id: Hashable, job_id: int) -> None:
        """Drop a job that the worker could not process."""
        if job := self._pop_in_flight_job(worker_id, job_id):
            job.track.jobs.discard_in_flight_job()

    def _pop_in_flight_job(self, worker_id: Hashable, job_id: int) -> InFlightJob | None:
        """Remove the job and restore its credit. Return None if it is no longer assigned to `worker_id`."""
        if job_id not in self._in_flight_jobs or self._in_flight_jobs[job_id].worker_id != worker_id:
            return None
        self.worker_credits[worker_id] += 1
        return self._in_flight_jobs.pop(job_id)

    def _select_next_track(self, now: float) -> tuple[VisitManager, TrackContext] | None:
        """Select a track of the first camera with a runnable job, and move that camera to the end."""
        for camera, visit_manager in self.visit_managers.items():
            runnable_tracks = []
            for track in visit_manager.tracks:
                if track.jobs.in_flight is None:
                    self._drop_expired_sample(track, now)
                    if track.jobs.pending:
                        runnable_tracks.append(track)
            if runnable_tracks:
                self.visit_managers[camera] = self.visit_managers.pop(camera)
                return visit_manager, min(runnable_tracks, key=_get_scheduling_key)
        return None

    def _drop_expired_sample(self, track: TrackContext, now: float) -> None:
        job = track.jobs.pending
        if job and job.sample:
            # Time spent waiting for a worker to restart does not indicate overload.
            age_s = now - max(job.enqueue_timestamp, self._last_worker_change_timestamp)
            if age_s > self._parameters.max_sample_age_s:
                self.drop_counts["overloaded"] += 1
                track.jobs.discard_pending_job()


def _get_scheduling_key(track: TrackContext) -> tuple[bool, int]:
    """Sort undecided or unverified tracks first, and then by ascending sample count."""
    return track.visit.is_decided and track.is_verified, track.visit.face_count
