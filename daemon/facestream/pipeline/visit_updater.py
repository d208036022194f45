"""The steps from a visit's new evidence to its output: re-identification, confirmation and publication."""

from collections.abc import Callable
from dataclasses import dataclass

from facestream.pipeline.identity_conflicts import resolve_identity_conflicts
from facestream.pipeline.reidentification import Reidentifier
from facestream.pipeline.track_context import TrackContext
from facestream.pipeline.visit import TimestampedBox, Visit, VisitState
from facestream.pipeline.visit_output import VisitOutbox
from facestream.pipeline.visit_registry import VisitRegistry


@dataclass(frozen=True)
class VisitUpdater:
    registry: VisitRegistry
    reidentifier: Reidentifier
    outbox: VisitOutbox
    generate_visit_id: Callable[[], str]
    min_split_face_count: int
    """As in `VisitParameters`."""

    def update_visit(self, track: TrackContext, observed_box: TimestampedBox, now: float) -> None:
        """Re-identify or confirm the visit of `track` if that is possible yet, then publish its changes."""
        visit = track.visit
        if not visit.is_confirmed and not self.reidentifier.reidentify_track(track, now):
            sample_count = visit.sample_count if visit.matched_person_id else visit.conclusive_sample_count
            if visit.state is VisitState.SPLIT and sample_count < self.min_split_face_count:
                self.outbox.emit_sampling_update(track, is_decided=False, is_known=False)
                return
            if self.reidentifier.needs_more_samples(visit):
                return
            self.confirm_visit(visit, observed_box, now)
        self._publish_changes(track, observed_box, now)

    def confirm_visit(self, visit: Visit, observed_box: TimestampedBox, now: float) -> None:
        self.registry.confirm_visit(visit, self.generate_visit_id())
        self.resolve_conflicts(visit, now)
        self.outbox.emit_appeared(visit, observed_box)

    def _publish_changes(self, track: TrackContext, observed_box: TimestampedBox, now: float) -> None:
        visit = track.visit
        self.resolve_conflicts(visit, now)
        if visit.decision and visit.is_decided:
            self.outbox.emit_identified(visit, observed_box, observed_box.arrival_timestamp)
        self.outbox.emit_portrait(visit)
        self.outbox.emit_snapshot(visit)
        is_settled = (visit.liveness is None or visit.liveness.is_settled) and (
            track.is_verified or not visit.person_id
        )
        self.outbox.emit_sampling_update(
            track, is_decided=visit.is_decided and is_settled, is_known=bool(visit.matched_person_id)
        )

    def resolve_conflicts(self, visit: Visit, now: float) -> None:
        for suppressed_visit in resolve_identity_conflicts(visit, self.registry.list_visits()):
            self.republish_identity(suppressed_visit, now)

    def republish_identity(self, visit: Visit, now: float) -> None:
        if visit.published_identity:
            self.outbox.emit_identified(visit, visit.last_box, now)
