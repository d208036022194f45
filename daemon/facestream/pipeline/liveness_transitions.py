"""The effect of new liveness evidence on a track and its visit."""

from dataclasses import dataclass

from facestream.pipeline.job_queue import PendingJob
from facestream.pipeline.liveness_evidence import LivenessEvidence, LivenessVerdict
from facestream.pipeline.messages import RecognitionResult
from facestream.pipeline.track_context import TrackContext
from facestream.pipeline.visit import TimestampedBox
from facestream.pipeline.visit_output import VisitOutbox
from facestream.pipeline.visit_registry import VisitRegistry
from facestream.vision.liveness.types import DepthStatus


@dataclass(frozen=True)
class LivenessUpdater:
    registry: VisitRegistry
    outbox: VisitOutbox

    def apply_result(self, track: TrackContext, job: PendingJob, result: RecognitionResult) -> None:
        """Add the classifier's output for the sample of `job`, if it has one, to the visit of `track`."""
        liveness, sample = track.visit.liveness, job.sample
        if not liveness or not sample or not sample.liveness or result.is_inconclusive:
            return
        if result.is_association_assumed and liveness.verdict is LivenessVerdict.PASSED:
            # The verdict may be that of a person who has since raised a picture.
            liveness = track.initial_liveness or liveness
        if result.liveness_logit is not None:
            updated = liveness.add_sample(result.liveness_logit, sample, job.observed_box.arrival_timestamp)
            self._set_liveness(track, updated, job.observed_box)
        elif not result.has_liveness_classifier:
            self._set_liveness(track, liveness.skip_classifier(), job.observed_box)

    def apply_depth_status(self, track: TrackContext, depth_status: DepthStatus) -> bool:
        """Record the status in the latest observation of `track`, and return True if it has changed."""
        liveness = track.visit.liveness
        if not liveness or not track.initial_liveness or liveness.depth_status is depth_status:
            return False
        track.initial_liveness = LivenessEvidence(liveness.parameters).set_depth_status(depth_status)
        self._set_liveness(track, liveness.set_depth_status(depth_status), track.latest_box)
        return True

    def _set_liveness(self, track: TrackContext, liveness: LivenessEvidence, box: TimestampedBox) -> None:
        """A published name is never withdrawn and a spoof is never cleared: both start a new visit at `box`.

        That visit has no template, so that samples of a picture cannot identify the person who held it.
        """
        visit = track.visit
        if liveness.is_spoof:
            self.outbox.retract_portrait(visit)
        if liveness.is_spoof != visit.is_spoof and (visit.is_spoof or visit.published_person_id):
            self.registry.split_track(track, box)
        track.visit.liveness = liveness
