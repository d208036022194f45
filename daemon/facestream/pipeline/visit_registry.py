"""The tracks and open visits of one camera. All transitions of `VisitState` are in this module."""

from facestream.pipeline.liveness_evidence import LivenessEvidence
from facestream.pipeline.track_context import TrackContext
from facestream.pipeline.visit import TimestampedBox, Visit, VisitState


class VisitRegistry:
    def __init__(self) -> None:
        self.tracks: dict[int, TrackContext] = {}
        self.lost_visits: list[Visit] = []
        """The visits in state LOST, in order of loss, which is the order of their `left` events."""

    def list_visits(self) -> list[Visit]:
        """Return the lost visits, followed by the visit of each track."""
        return [*self.lost_visits, *(track.visit for track in self.tracks.values())]

    def find_successor(self, visit: Visit, max_gap_s: float) -> Visit | None:
        """Return the next open visit of the person of `visit`, as after a jump too far to re-identify."""
        successors = (
            other
            for other in self.list_visits()
            if visit.person_id
            and other.person_id == visit.person_id
            and 0 < other.first_box.arrival_timestamp - visit.last_box.arrival_timestamp <= max_gap_s
        )
        return min(successors, key=lambda other: other.first_box.arrival_timestamp, default=None)

    def get_or_create_track(
        self, track_id: int, observed_box: TimestampedBox, liveness: LivenessEvidence | None = None
    ) -> TrackContext:
        """Return the track with `track_id`. A new track gets a TENTATIVE visit at `observed_box`."""
        if track_id not in self.tracks:
            visit = Visit(observed_box, observed_box, liveness=liveness)
            self.tracks[track_id] = TrackContext(track_id, visit, observed_box, initial_liveness=liveness)
        return self.tracks[track_id]

    def remove_track(self, track: TrackContext) -> None:
        del self.tracks[track.track_id]
        self._mark_lost(track.visit)

    def confirm_visit(self, visit: Visit, visit_id: str) -> None:
        visit.id, visit.state = visit_id, VisitState.ACTIVE

    def split_track(self, track: TrackContext, sample_box: TimestampedBox) -> None:
        """Detach the visit of `track`, and start a SPLIT visit for the different face at `sample_box`."""
        visit = track.visit
        # If the identity switch was not suspected, observations of the new face were attributed to `visit`.
        if visit.last_box >= sample_box:
            visit.last_box = visit.last_verified_box or visit.first_box
        self._mark_lost(visit)
        track.start_split_visit(sample_box)

    def reassign_visit(self, visit: Visit, track: TrackContext) -> None:
        """Make the confirmed `visit` the visit of `track`. Its previous track, if any, gets a SPLIT visit."""
        if visit.state is VisitState.LOST:
            self.lost_visits.remove(visit)
        for previous_track in self.tracks.values():
            if previous_track.visit is visit:
                previous_track.start_split_visit(previous_track.latest_box)
        track.visit, visit.state = visit, VisitState.ACTIVE

    def end_visit(self, visit: Visit) -> None:
        """Remove `visit`, which must be LOST."""
        self.lost_visits.remove(visit)
        visit.state = VisitState.ENDED

    def _mark_lost(self, visit: Visit) -> None:
        """Retain `visit` for re-identification if it is confirmed. Otherwise it is discarded."""
        if visit.state is VisitState.ACTIVE:
            visit.state = VisitState.LOST
            self.lost_visits.append(visit)
