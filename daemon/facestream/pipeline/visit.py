"""A visit: one person's continuous presence in a camera's view. Its id is the `track` field of events."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from facestream.events import Direction, Liveness, PixelBox, Status
from facestream.pipeline.line_crossing import LinePosition, compute_count_offset, determine_direction
from facestream.pipeline.liveness_evidence import LivenessEvidence
from facestream.pipeline.messages import FaceSample
from facestream.pipeline.visit_evidence import VisitEvidence
from facestream.recognition.matcher import MatchDecision
from facestream.recognition.track_template import TrackTemplate

MAX_NEAR_MATCH_PROBABILITY = 0.2
"""The impostor probability of a near match: about the fraction of strangers who are sampled more often."""


@dataclass(frozen=True)
class UnknownStatusParameters:
    """The minimum template for publishing the status `unknown`.

    With lower values, `unknown` would often be followed by `known` as the person approaches the camera.
    """

    min_face_count: int = 3
    """Samples that are not weak, so that one or two unfavorable frames do not determine the status."""
    min_weight_sum: float = 0.8
    """Sum of the samples' squared qualities: about one high-quality face, or many low-quality faces."""
    sufficient_weight_sum: float = 2.4
    """The sum at which weak samples count too, as for a person who stays far from the camera."""
    near_match_factor: float = 2.0
    """The factor on those three for a near match, which is sampled twice as often."""
    min_quality: float = 0.12
    """A visit that matches no one is `unusable` below this quality, at which enrolled people fail too."""


DEFAULT_UNKNOWN_STATUS_PARAMETERS = UnknownStatusParameters()


class VisitState(Enum):
    """The life cycle is TENTATIVE or SPLIT, then ACTIVE and LOST (which may alternate), then ENDED.

    A TENTATIVE or SPLIT visit has produced no event. It is discarded if it is re-identified as an
    earlier visit.
    """

    TENTATIVE = auto()
    """Created for a new track."""
    SPLIT = auto()
    """Created for a track that no longer matches its visit. The cause may be a single outlier frame."""
    ACTIVE = auto()
    """`appeared` was emitted, and the visit has a track."""
    LOST = auto()
    """The visit has no track, but can still be re-identified."""
    ENDED = auto()
    """`left` was emitted."""


class TimestampedBox(NamedTuple):
    """The bounding box of a face in one frame."""

    arrival_timestamp: float
    frame_index: int
    box: PixelBox
    line_position: LinePosition | None = None
    """None if the camera has no direction line."""


class Identity(NamedTuple):
    status: Status
    person_id: str | None
    is_spoof: bool = False


class IdentitySuppression(NamedTuple):
    """After an identity conflict, a visit is not identified as `person_id` up to a score of `max_score`."""

    person_id: str
    max_score: float


@dataclass(eq=False)
class Visit:
    first_box: TimestampedBox
    last_box: TimestampedBox
    """The latest observation that is attributed to this visit, which excludes unverified ones."""
    state: VisitState = VisitState.TENTATIVE
    last_verified_box: TimestampedBox | None = None
    """The latest observation whose sample a worker added to `template`."""
    id: str | None = None
    """Assigned on confirmation."""
    template: TrackTemplate | None = None
    sample_count: int = 0
    """The samples that were attributed to this visit. `template` omits some of the weak ones."""
    conclusive_sample_count: int = 0
    """Those that are not weak."""
    decision: MatchDecision | None = None
    flaw: str = "gone before it could be judged"
    """The `reason` field of the `left` event, if the visit ends without a decision."""
    portrait_jpeg: bytes | None = None
    """An image for enrollment, buffered until the visit has an id to publish it with."""
    has_published_portrait: bool = False
    snapshot_sample: FaceSample | None = None
    """The latest sample with a snapshot, buffered like the portrait."""
    liveness: LivenessEvidence | None = None
    """None if the camera does not check liveness."""
    suppression: IdentitySuppression | None = None
    published_identity: Identity | None = None
    """The content of the latest `identified` event."""
    withdrawn_person_ids: set[str] = field(default_factory=set)
    """The people who were published and then withdrawn. This visit is never identified as them again."""
    evidence: VisitEvidence = field(default_factory=VisitEvidence)
    inherited_line_position: LinePosition | None = None
    """Where the person's path starts, if that is in an earlier visit."""
    crossing_count_offset: int = 0
    """Makes the line crossing count of the current track continue those of the visit's earlier tracks."""

    @property
    def is_confirmed(self) -> bool:
        """True once `appeared` has been emitted."""
        return self.state not in (VisitState.TENTATIVE, VisitState.SPLIT)

    @property
    def face_count(self) -> int:
        return self.template.face_count if self.template else 0

    @property
    def score(self) -> float:
        return (self.decision and self.decision.score) or 0.0

    @property
    def direction(self) -> Direction | None:
        return determine_direction(self._path_start, self.last_box.line_position, self.crossing_count_offset)

    @property
    def _path_start(self) -> LinePosition | None:
        return self.inherited_line_position or self.first_box.line_position

    @property
    def is_spoof(self) -> bool:
        return self.liveness is not None and self.liveness.is_spoof

    @property
    def is_cleared(self) -> bool:
        """True unless the liveness check withholds a new name or portrait."""
        return self.liveness is None or self.liveness.is_cleared

    @property
    def liveness_label(self) -> Liveness:
        return self.liveness.label if self.liveness else "unchecked"

    @property
    def published_person_id(self) -> str | None:
        return self.published_identity.person_id if self.published_identity else None

    @property
    def person_id(self) -> str | None:
        """`matched_person_id`, unless the liveness check withholds it."""
        person_id = self.matched_person_id
        return person_id if self.is_cleared or person_id == self.published_person_id else None

    @property
    def matched_person_id(self) -> str | None:
        """The person of `decision`, unless they were withdrawn or `suppression` applies. Never publish it."""
        person_id = self.decision.person_id if self.decision else None
        suppression = self.suppression
        if suppression and suppression.person_id == person_id and suppression.max_score >= self.score:
            return None
        return None if person_id in self.withdrawn_person_ids else person_id

    @property
    def is_near_match(self) -> bool:
        """True if `decision` identifies no one, but few impostors would reach its score."""
        if self.decision is None or self.decision.person_id or self.decision.impostor_probability is None:
            return False
        return self.decision.impostor_probability <= MAX_NEAR_MATCH_PROBABILITY

    @property
    def status(self) -> Status:
        if self.person_id:
            return "known"
        if self.is_spoof:
            return "unknown"
        is_poor = self.template and self.template.quality < DEFAULT_UNKNOWN_STATUS_PARAMETERS.min_quality
        return "unknown" if self.decision and (self.published_identity or not is_poor) else "unusable"

    @property
    def is_decided(self) -> bool:
        """True if the decision is reliable enough to publish."""
        if self.person_id or self.published_identity or (self.is_spoof and self.decision):
            return True
        # While liveness withholds names, an `unknown` would reveal that the subject is not enrolled.
        if not self.is_cleared or not self.template or self.status != "unknown":
            return False
        parameters = DEFAULT_UNKNOWN_STATUS_PARAMETERS
        factor = parameters.near_match_factor if self.is_near_match else 1
        has_enough_samples = self.conclusive_sample_count >= factor * parameters.min_face_count
        min_weight_sum = parameters.min_weight_sum if has_enough_samples else parameters.sufficient_weight_sum
        return self.template.weight_sum >= factor * min_weight_sum

    def continue_path(self, previous: Visit) -> None:
        """Prepend the path of the same person's `previous` visit, but not a crossing that it has reported."""
        previous_end = previous.last_box.line_position
        self.crossing_count_offset += compute_count_offset(previous_end, self.first_box.line_position)
        if previous.direction:
            self.inherited_line_position = previous_end
        else:
            self.inherited_line_position = previous._path_start
            self.crossing_count_offset += previous.crossing_count_offset

    def record_publication(self, identity: Identity) -> None:
        previous_person_id = self.published_person_id
        if previous_person_id and previous_person_id != identity.person_id:
            self.withdrawn_person_ids.add(previous_person_id)
        self.published_identity = identity
