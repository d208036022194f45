import pytest

from facestream.pipeline.job_queue import PendingJob, TrackJobQueue
from facestream.pipeline.visit import TimestampedBox
from tests.pipeline.synthetic_faces import create_sample

OBSERVED_BOX = TimestampedBox(1.0, 0, (0, 0, 80, 80))


def create_job(quality):
    return PendingJob(create_sample("ada", quality=quality), OBSERVED_BOX, 1.0)


@pytest.mark.parametrize(
    ("quality", "force", "is_replaced"),
    [(0.4, False, False), (0.5, False, True), (0.6, False, True), (0.4, True, True)],
)
def test_sample_replaces_a_pending_one_unless_its_quality_is_lower(quality, force, is_replaced):
    pending_job, new_job = create_job(0.5), create_job(quality)
    queue = TrackJobQueue(pending_job)
    queue.enqueue_sample(new_job, force=force)
    assert queue.pending is (new_job if is_replaced else pending_job)


def test_sample_replaces_a_rematch_but_not_the_reverse():
    queue, job = TrackJobQueue(), create_job(0.1)
    queue.enqueue_rematch(OBSERVED_BOX, 2.0)
    assert queue.pending == PendingJob(None, OBSERVED_BOX, 2.0)
    queue.enqueue_sample(job, force=False)
    queue.enqueue_rematch(OBSERVED_BOX, 3.0)
    assert queue.pending is job


def test_requeued_job_replaces_a_rematch_but_not_a_newer_sample():
    queue, retried_job, newer_job = TrackJobQueue(), create_job(0.9), create_job(0.1)
    queue.enqueue_rematch(OBSERVED_BOX, 2.0)
    queue.requeue_job(retried_job)
    assert queue.start_job() is retried_job
    queue.enqueue_sample(newer_job, force=False)
    queue.requeue_job(queue.finish_job())
    assert queue.pending is newer_job


def test_queue_is_empty_only_after_the_job_finishes():
    queue = TrackJobQueue(create_job(0.5))
    assert not queue.is_empty
    queue.start_job()
    assert (queue.pending, queue.is_empty) == (None, False)
    queue.finish_job()
    assert queue.is_empty
