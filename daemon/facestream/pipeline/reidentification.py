"""Re-identification: associating an unconfirmed visit with an earlier visit of the same person."""

import math
from dataclasses import dataclass

from facestream.core.geometry import BoundingBox
from facestream.pipeline.line_crossing import compute_count_offset
from facestream.pipeline.track_context import TrackContext
from facestream.pipeline.visit import TimestampedBox, Visit
from facestream.pipeline.visit_registry import VisitRegistry
from facestream.recognition.threshold import ImpostorDistribution
from facestream.recognition.track_template import compute_similarity


@dataclass(frozen=True)
class ReidentificationParameters:
    max_face_count: int = 3
    """Conclusive samples for which confirmation is deferred near a candidate, as the first may not match."""
    max_distance_face_sizes: float = 2.0
    """Distance between box centers, in face sizes. After a short occlusion, a face reappears nearby."""
    max_size_ratio: float = 1.5
    """Ratio of the larger box size to the smaller. A face reappears at a similar distance from the camera."""


DEFAULT_REIDENTIFICATION_PARAMETERS = ReidentificationParameters()


@dataclass(frozen=True)
class Reidentifier:
    registry: VisitRegistry
    impostor_distribution: ImpostorDistribution
    parameters: ReidentificationParameters = DEFAULT_REIDENTIFICATION_PARAMETERS

    def reidentify_track(self, track: TrackContext, now: float) -> bool:
        """Merge the unconfirmed visit of `track` into the first matching candidate; return False if none."""
        new_visit = track.visit
        for candidate in sorted(self._list_candidates(new_visit), key=lambda visit: visit.is_spoof):
            if _is_liveness_compatible(candidate, new_visit) and self._is_same_person(candidate, new_visit):
                self._merge_visits(candidate, track, now)
                return True
        return False

    def needs_more_samples(self, visit: Visit) -> bool:
        """Return True if further samples may still match `visit` to a candidate that was last seen nearby."""
        has_nearby_candidate = any(
            self._is_nearby(candidate.last_box, visit.first_box) for candidate in self._list_candidates(visit)
        )
        has_enough_samples = visit.conclusive_sample_count >= self.parameters.max_face_count
        return has_nearby_candidate and not visit.person_id and not has_enough_samples

    def _list_candidates(self, new_visit: Visit) -> list[Visit]:
        """Return the confirmed visits that have not been observed since `new_visit` started."""
        start_timestamp = new_visit.first_box.arrival_timestamp
        undetected_visits = [
            track.visit
            for track in self.registry.tracks.values()
            if track.visit.is_confirmed
            and track.latest_box.arrival_timestamp < start_timestamp
            and track.jobs.is_empty
        ]
        return [
            visit
            for visit in self.registry.lost_visits + undetected_visits
            if visit.last_box.arrival_timestamp < start_timestamp
        ]

    def _is_same_person(self, candidate: Visit, new_visit: Visit) -> bool:
        if candidate.template is None:  # No identity can be transferred, so proximity is sufficient.
            return self._is_nearby(candidate.last_box, new_visit.first_box)
        person_id = new_visit.matched_person_id
        if new_visit.template is None or (candidate.matched_person_id and person_id):
            return bool(person_id) and candidate.matched_person_id == person_id
        similarity = float(compute_similarity(candidate.template.probe, new_visit.template.probe))
        return similarity >= self.impostor_distribution.reidentification_threshold

    def _is_nearby(self, first: TimestampedBox, second: TimestampedBox) -> bool:
        first_box, second_box = BoundingBox(*first.box), BoundingBox(*second.box)
        min_size_px, max_size_px = sorted((first_box.size, second_box.size))
        max_distance_px = self.parameters.max_distance_face_sizes * max_size_px
        return (
            max_size_px <= self.parameters.max_size_ratio * min_size_px
            and math.dist(first_box.center, second_box.center) <= max_distance_px
        )

    def _merge_visits(self, candidate: Visit, track: TrackContext, now: float) -> None:
        """Replace the visit of `track` with `candidate`, which takes over its samples and position."""
        new_visit = track.visit
        self.registry.reassign_visit(candidate, track)
        candidate.evidence.merge(new_visit.evidence)
        candidate.crossing_count_offset += compute_count_offset(
            candidate.last_box.line_position, new_visit.first_box.line_position
        )
        candidate.last_box, candidate.last_verified_box = new_visit.last_box, new_visit.last_verified_box
        if candidate.liveness and new_visit.liveness:
            candidate.liveness = candidate.liveness.merge(new_visit.liveness)
        candidate.sample_count += new_visit.sample_count
        candidate.conclusive_sample_count += new_visit.conclusive_sample_count
        if candidate.template and new_visit.template:
            candidate.template += new_visit.template
            if new_visit.matched_person_id:
                candidate.decision = new_visit.decision
            track.request_rematch(now)
        else:
            candidate.template, candidate.decision = new_visit.template, new_visit.decision


def _is_liveness_compatible(candidate: Visit, new_visit: Visit) -> bool:
    if candidate.liveness and new_visit.liveness:
        return candidate.liveness.accepts_continuation(new_visit.liveness)
    return candidate.liveness is new_visit.liveness  # They differ if a reload changed the camera's setting.
