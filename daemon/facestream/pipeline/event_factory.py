"""Conversion of visits to events."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET

from facestream.events import Appeared, Candidate, Explanation, Identified, Left, LiveTrack, Person, timestamp
from facestream.pipeline.track_context import TrackContext
from facestream.pipeline.visit import TimestampedBox, Visit
from facestream.recognition.matcher import CandidateScore, MatchDecision

IDENTITY_CONFLICT_REASON = "another face in view fits that person better"
IDENTITY_WITHDRAWN_REASON = "the name was withdrawn earlier in this visit"
SPOOF_REASON = "the face appears to be a photo or a screen"
LIVENESS_UNVERIFIED_REASON = "the face could not be told from a photo or a screen"


@dataclass(frozen=True)
class EventFactory:
    people_by_id: Mapping[str, Person]
    to_unix_time: Callable[[float], float]
    """Converts an `arrival_timestamp` to seconds since the Unix epoch."""
    source: str | None = None
    """The input file of `identify`. If it is set, events have the fields `source` and `frame`."""
    explain: bool = False
    """If True, explanations list the candidates."""

    def create_appeared_event(self, camera: str, visit: Visit, observed_box: TimestampedBox) -> Appeared:
        return Appeared(**self._build_common_fields(camera, visit, observed_box))

    def create_identified_event(self, camera: str, visit: Visit, observed_box: TimestampedBox) -> Identified:
        common_fields = self._build_common_fields(camera, visit, observed_box)
        return Identified(**common_fields, **self._build_decision_fields(visit))

    def create_left_event(self, camera: str, visit: Visit) -> Left:
        common_fields = self._build_common_fields(camera, visit, visit.last_box)
        reason = visit.flaw if visit.status == "unusable" else UNSET
        decision_fields = self._build_decision_fields(visit)
        return Left(**common_fields, **decision_fields, reason=reason, direction=visit.direction or UNSET)

    def create_live_track(self, track: TrackContext) -> LiveTrack | None:
        """Return the entry of `track` in a `tracks` event, or None if its visit is not confirmed.

        An unverified track may show another face. If its visit is identified it is omitted, like an
        undetected one, so that the name is neither misplaced nor withdrawn. Otherwise it has no status.
        """
        visit, box = track.visit, track.latest_box.box
        if not visit.id or (visit.person_id and not track.is_verified):
            return None
        if not (identity := visit.published_identity) or not track.is_verified:
            return LiveTrack(visit.id, box, None, None)
        return LiveTrack(
            visit.id, box, identity.status, self.get_person(identity.person_id), visit.liveness_label
        )

    def get_person(self, person_id: str | None) -> Person | None:
        return self.people_by_id[person_id] if person_id else None

    def _build_common_fields(self, camera: str, visit: Visit, observed_box: TimestampedBox) -> dict[str, Any]:
        fields = {
            "time": timestamp(self.to_unix_time(observed_box.arrival_timestamp)),
            "camera": camera,
            "track": visit.id,
            "box": observed_box.box,
        }
        if self.source is None:
            return fields
        return fields | {"source": self.source, "frame": observed_box.frame_index}

    def _build_decision_fields(self, visit: Visit) -> dict[str, Any]:
        person = self.get_person(visit.person_id)
        fields: dict[str, Any] = {
            "status": visit.status,
            "person": person,
            "score": None,
            "liveness": visit.liveness_label,
        }
        decision, template = visit.decision, visit.template
        if decision and template and visit.status != "unusable":
            if visit.is_spoof or not (visit.is_cleared or visit.person_id):
                # Even the score would reveal whether a picture is of an enrolled person.
                decision = MatchDecision(None, SPOOF_REASON if visit.is_spoof else LIVENESS_UNVERIFIED_REASON)
            liveness_score = visit.liveness.score if visit.liveness else None
            fields["score"] = decision.score and round(decision.score, 3)
            fields["explanation"] = Explanation(
                _get_reason(visit, decision),
                round(template.quality, 2),
                template.face_count,
                decision.threshold and round(decision.threshold, 3),
                candidates=tuple(map(self._create_candidate, decision.candidates)) if self.explain else UNSET,
                liveness_score=UNSET if liveness_score is None else round(liveness_score, 3),
            )
        return fields

    def _create_candidate(self, candidate: CandidateScore) -> Candidate:
        person = self.people_by_id[candidate.person_id]
        return Candidate(person, round(candidate.score, 3), round(candidate.weight, 3))


def _get_reason(visit: Visit, decision: MatchDecision) -> str:
    if decision.person_id == visit.person_id:
        return decision.reason
    is_suppressed = visit.suppression and visit.suppression.person_id == decision.person_id
    return IDENTITY_CONFLICT_REASON if is_suppressed else IDENTITY_WITHDRAWN_REASON
