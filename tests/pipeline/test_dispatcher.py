"""Dispatching under arbitrary interleavings of reports, results and worker failures."""

import itertools
from collections import Counter

import msgspec
import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from facestream.events import Person
from facestream.pipeline.dispatcher import DEFAULT_DISPATCHER_PARAMETERS, Dispatcher
from facestream.pipeline.event_factory import EventFactory
from facestream.pipeline.messages import FaceSample, FrameReport, RecognitionResult, TrackObservation
from facestream.pipeline.visit_output import PendingEvent
from facestream.pipeline.visits import DEFAULT_VISIT_PARAMETERS, VisitManager
from facestream.recognition.matcher import CandidateScore, MatchDecision
from facestream.recognition.model_file import load_model
from facestream.recognition.track_template import TrackTemplate
from tests.support.events import find_unbalanced_tracks

CAMERAS = ("door", "yard")
IMPOSTOR_DISTRIBUTION = load_model("neural").impostor_distribution
IMPOSTOR_INDEX = 2
WORKER_IDS = st.integers(0, 2)
CREDITS_PER_WORKER = DEFAULT_DISPATCHER_PARAMETERS.credits_per_worker
MAX_SAMPLE_AGE_S = DEFAULT_DISPATCHER_PARAMETERS.max_sample_age_s
LOST_TIMEOUT_S = DEFAULT_VISIT_PARAMETERS.lost_timeout_s


class DispatcherHarness:
    """A dispatcher with two cameras, and fake workers that return a result only on `complete_job`."""

    def __init__(self):
        self.dispatcher, self.now, self.jobs_by_worker, self.events = Dispatcher(), 1.0, {}, []
        visit_ids = map(str, itertools.count(1))
        event_factory = EventFactory({"0": Person("0", "Ada"), "1": Person("1", "Ben")}, float)
        for camera in CAMERAS:
            self.dispatcher.visit_managers[camera] = VisitManager(
                camera, IMPOSTOR_DISTRIBUTION, event_factory, visit_ids.__next__
            )

    def add_worker(self, worker_id):
        self.dispatcher.add_worker(worker_id, self.now)
        self.jobs_by_worker[worker_id] = []

    def remove_worker(self, worker_id):
        """Remove the worker, and return the jobs that it had not completed."""
        self.dispatcher.remove_worker(worker_id, self.now)
        return self.jobs_by_worker.pop(worker_id)

    def send_report(self, camera, track_ids, needs_verification=False):
        self.now += 0.01
        sample = FaceSample(np.array([CAMERAS.index(camera)], np.uint8), 0.8)
        observations = tuple(
            TrackObservation(track_id, (100 * track_id, 0, 60, 80), needs_verification, sample=sample)
            for track_id in track_ids
        )
        report = FrameReport(camera, 0, self.now, (640, 360), observations)
        self.dispatcher.visit_managers[camera].handle_report(report, self.now)

    def run_iteration(self):
        """Run one iteration of the hub's loop: apply timeouts, collect events and dispatch jobs."""
        for visit_manager in self.dispatcher.visit_managers.values():
            visit_manager.advance_time(self.now)
            self.events += [
                msgspec.to_builtins(item.event)
                for item in visit_manager.drain_outbox()
                if isinstance(item, PendingEvent)
            ]
        for worker_id, job, _ in self.dispatcher.dispatch_jobs(self.now):
            self.jobs_by_worker[worker_id].append(job)

    def complete_job(self, worker_id, job, person_index=0, is_different_face=False):
        """Return a result for `job` to the dispatcher. Persons 0 and 1 are enrolled."""
        is_different_face = bool(is_different_face and job.sample and job.template)
        template = TrackTemplate.from_face(np.eye(3, dtype=np.float32)[None, person_index], 0.8)
        if job.template and not is_different_face:
            template = job.template + template if job.sample else job.template
        if person_index == IMPOSTOR_INDEX:
            decision = MatchDecision(None, "")
        else:
            person_id = str(person_index)
            decision = MatchDecision(person_id, "", 0.5, (CandidateScore(person_id, 0.9, 1),))
        result = RecognitionResult(job.id, template, decision, 0, is_different_face)
        self.dispatcher.handle_result(worker_id, result)


class DispatcherStateMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.harness, self.orphaned_jobs = DispatcherHarness(), []
        self.harness.add_worker(0)

    @rule(
        camera=st.sampled_from(CAMERAS),
        track_ids=st.sets(st.integers(0, 3)),
        needs_verification=st.booleans(),
    )
    def send_report(self, camera, track_ids, needs_verification):
        self.harness.send_report(camera, sorted(track_ids), needs_verification)

    @rule(worker_id=WORKER_IDS, person_index=st.integers(0, 2), is_different_face=st.booleans())
    def complete_job(self, worker_id, person_index, is_different_face):
        if jobs := self.harness.jobs_by_worker.get(worker_id):
            self.harness.complete_job(worker_id, jobs.pop(0), person_index, is_different_face)

    @rule(worker_id=WORKER_IDS)
    def fail_job(self, worker_id):
        if jobs := self.harness.jobs_by_worker.get(worker_id):
            self.harness.dispatcher.handle_failure(worker_id, jobs.pop(0).id)

    @rule(worker_id=WORKER_IDS)
    def toggle_worker(self, worker_id):
        if worker_id in self.harness.jobs_by_worker:
            self.orphaned_jobs += [(worker_id, job) for job in self.harness.remove_worker(worker_id)]
        else:
            self.harness.add_worker(worker_id)

    @rule()
    def complete_job_of_removed_worker(self):
        if self.orphaned_jobs:
            self.harness.complete_job(*self.orphaned_jobs.pop(0))

    @rule(duration_s=st.sampled_from([0.2, MAX_SAMPLE_AGE_S, LOST_TIMEOUT_S]))
    def advance_time(self, duration_s):
        self.harness.now += duration_s

    @invariant()
    def check_credits_are_conserved_and_no_runnable_job_waits_for_a_free_worker(self):
        self.harness.run_iteration()
        dispatcher, jobs_by_worker = self.harness.dispatcher, self.harness.jobs_by_worker
        assert dispatcher.worker_credits == {
            worker_id: CREDITS_PER_WORKER - len(jobs) for worker_id, jobs in jobs_by_worker.items()
        }
        assert all(credit_count >= 0 for credit_count in dispatcher.worker_credits.values())
        queues = [track.jobs for manager in dispatcher.visit_managers.values() for track in manager.tracks]
        assert sum(queue.in_flight is not None for queue in queues) == sum(map(len, jobs_by_worker.values()))
        has_runnable_job = any(queue.pending and not queue.in_flight for queue in queues)
        assert not (has_runnable_job and any(dispatcher.worker_credits.values()))

    def teardown(self):
        """Check that every visit ends once the tracks have ended and the remaining jobs are completed."""
        harness = self.harness
        harness.add_worker("final")
        for camera in CAMERAS:
            harness.send_report(camera, [])
        for _ in range(20):
            for worker_id, jobs in harness.jobs_by_worker.items():
                while jobs:
                    harness.complete_job(worker_id, jobs.pop(0))
            harness.now += LOST_TIMEOUT_S
            harness.run_iteration()
        assert find_unbalanced_tracks(harness.events) == {}
        assert [harness.dispatcher.visit_managers[camera].is_empty for camera in CAMERAS] == [True, True]


TestDispatcherStateMachine = DispatcherStateMachine.TestCase
TestDispatcherStateMachine.settings = settings(max_examples=200, stateful_step_count=60)


def test_camera_with_many_tracks_does_not_starve_another_camera():
    harness, job_counts = DispatcherHarness(), Counter()
    harness.add_worker(0)
    for _ in range(40):
        harness.send_report("door", range(10))
        harness.send_report("yard", [0])
        harness.run_iteration()
        job = harness.jobs_by_worker[0].pop(0)
        job_counts[CAMERAS[job.sample.crop[0]]] += 1
        harness.complete_job(0, job)
    assert job_counts == {"door": 20, "yard": 20}


def test_expired_samples_are_dropped_and_counted():
    harness = DispatcherHarness()
    harness.add_worker(0)
    harness.send_report("door", range(CREDITS_PER_WORKER + 3))
    harness.run_iteration()
    harness.now += 2 * MAX_SAMPLE_AGE_S
    harness.complete_job(0, harness.jobs_by_worker[0].pop(0))
    harness.run_iteration()
    assert len(harness.jobs_by_worker[0]) == CREDITS_PER_WORKER - 1
    assert harness.dispatcher.drop_counts == {"overloaded": 3}


def test_only_the_oldest_job_is_dropped_after_two_worker_failures():
    harness = DispatcherHarness()
    harness.send_report("door", [0, 1])
    for worker_id in range(2):
        harness.add_worker(worker_id)
        harness.run_iteration()
        assert len(harness.remove_worker(worker_id)) == 2
    assert harness.dispatcher.drop_counts == {"killed_workers": 1}
    assert harness.dispatcher.pending_job_count == 1


def test_visit_ends_without_any_worker():
    harness = DispatcherHarness()
    harness.send_report("door", [0])
    harness.send_report("door", [])
    harness.now += DEFAULT_VISIT_PARAMETERS.pending_job_timeout_s + 1
    harness.run_iteration()
    assert [event.get("status") for event in harness.events] == [None, "unusable"]
    assert harness.dispatcher.pending_job_count == 0
