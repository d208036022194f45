"""The event types that subscribers receive. docs/events.md describes each field."""

from datetime import UTC, datetime
from typing import Literal, get_args

import msgspec

Status = Literal["known", "unknown", "unusable"]
"""The recognition status of a track."""
Liveness = Literal["live", "spoof", "uncertain", "unchecked"]
"""The result of presentation-attack detection for a track."""
AlertStatus = Literal["known", "unknown", "spoof"]
"""The class of a visit to which a rule applies."""
Direction = Literal["in", "out"]
"""The direction in which a visit crossed its camera's line."""
CameraStatus = Literal["online", "offline"]
StoredEventStatus = Literal[Status, CameraStatus]
StoredEventType = Literal["appeared", "identified", "left", "camera"]
STORED_EVENT_TYPES: tuple[StoredEventType, ...] = get_args(StoredEventType)

PixelBox = tuple[int, int, int, int]
"""x, y, width and height in pixels of the source as it is displayed: upright, with square pixels."""


class Person(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    groups: tuple[str, ...] = ()


class Candidate(msgspec.Struct, frozen=True):
    person: Person
    score: float
    weight: float


class Explanation(msgspec.Struct, frozen=True):
    """The reason for a track's match decision, and the values on which it is based."""

    why: str
    quality: float
    faces: int
    threshold: float | None = None
    candidates: tuple[Candidate, ...] | msgspec.UnsetType = msgspec.UNSET
    """Set only on request. Never published or stored, because it names people who were not present."""
    liveness_score: float | msgspec.UnsetType = msgspec.UNSET
    """From 0 (a presentation attack) to 1 (a live face). Set only if liveness was checked."""


class _Event(msgspec.Struct, frozen=True, kw_only=True, tag_field="type"):
    v: int = 1
    time: str

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class _StoredEvent(_Event, frozen=True, kw_only=True):
    seq: int | msgspec.UnsetType | None = msgspec.UNSET
    stream: str | msgspec.UnsetType = msgspec.UNSET
    camera: str


class _TrackEvent(_StoredEvent, frozen=True, kw_only=True):
    track: str
    box: PixelBox
    latency_ms: float = 0.0
    source: str | msgspec.UnsetType = msgspec.UNSET
    frame: int | msgspec.UnsetType = msgspec.UNSET


class _DecisionEvent(_TrackEvent, frozen=True, kw_only=True):
    status: Status
    person: Person | None
    score: float | None
    liveness: Liveness = "unchecked"
    explanation: Explanation | msgspec.UnsetType = msgspec.UNSET
    corrected: str | msgspec.UnsetType = msgspec.UNSET
    """The time at which an operator marked the visit's name as incorrect. Set only in the history."""


class Appeared(_TrackEvent, frozen=True, kw_only=True, tag="appeared"):
    """A track has been confirmed."""


class Identified(_DecisionEvent, frozen=True, kw_only=True, tag="identified"):
    """A track has its first match decision, or the decision has changed."""


class Left(_DecisionEvent, frozen=True, kw_only=True, tag="left"):
    """A track has ended. The event contains its final match decision."""

    reason: str | msgspec.UnsetType = msgspec.UNSET
    direction: Direction | msgspec.UnsetType = msgspec.UNSET
    """Set only if the visit crossed its camera's line, and did not cross back."""


class CameraChanged(_StoredEvent, frozen=True, kw_only=True, tag="camera"):
    """A camera went online or offline."""

    status: CameraStatus
    reason: str


class Alert(_StoredEvent, frozen=True, kw_only=True, tag="alert"):
    """A visit matched a rule. Alerts form a stream of their own, with its own `stream` and `seq`.

    `outputs`, `max_age`, `actionable` and `picture` record the rule as it was at `time`.
    """

    rule: str
    track: str
    status: AlertStatus
    person: Person | None
    liveness: Liveness = "unchecked"
    outputs: tuple[str, ...] = ()
    max_age: float = 3.0
    """Seconds after `time` from which an output that acts must drop the alert."""
    actionable: bool = True
    """False if no output may act: a required live face was not confirmed, or an exclusion is unresolved."""
    picture: bool = False
    """True if notifications include the visit's snapshot."""
    corrected: str | msgspec.UnsetType = msgspec.UNSET
    """The time at which an operator marked `person` as incorrect. Set only in events from the history."""


class LiveTrack(msgspec.Struct, frozen=True):
    track: str
    box: PixelBox
    status: Status | None
    person: Person | None
    liveness: Liveness | None = None


class Tracks(_Event, frozen=True, kw_only=True, tag="tracks"):
    """A camera's current tracks, for drawing overlays."""

    camera: str
    size: tuple[int, int]
    tracks: tuple[LiveTrack, ...]


class Percentiles(msgspec.Struct, frozen=True):
    p50: float
    p95: float
    p99: float


class CameraStats(msgspec.Struct, frozen=True):
    online: bool
    reason: str
    frames_per_s: float
    faces_per_s: float
    last_frame_age_s: float


class Stats(_Event, frozen=True, kw_only=True, tag="stats"):
    """The service's status, and its throughput and latency during the last second."""

    stream: str
    last_seq: int
    history_error: str | None
    cameras: dict[str, CameraStats]
    workers: int
    queue: int
    people: int
    drops: dict[str, int]
    latency_ms: dict[str, Percentiles]
    alert_stream: str = ""
    last_alert_seq: int = 0


TrackEvent = Appeared | Identified | Left
StoredEvent = TrackEvent | CameraChanged | Alert
Event = StoredEvent | Tracks | Stats


class Page(msgspec.Struct, frozen=True):
    """Stored events in `seq` order, for replay to a subscriber."""

    stream: str
    events: tuple[StoredEvent, ...]
    gone: tuple[tuple[int, int], ...]
    """The first and last `seq` of each range that was erased or has expired."""
    through: int
    """The last `seq` that this page covers. The next page starts after it."""
    last_seq: int


encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(Event).decode


def topic(event: Event) -> bytes:
    """Return the ZeroMQ topic of `event`: `TYPE/CAMERA/`, or `stats/`."""
    return (f"{event.type}/" if isinstance(event, Stats) else f"{event.type}/{event.camera}/").encode()


def start_of(stream: str) -> int:
    """Return the `seq` after which the events of `stream` begin: 0, unless a restore created the stream."""
    return int(stream.partition(".")[2] or 0)


def parse_timestamp(text: str) -> float:
    """Return the Unix time of an event's `time`."""
    return datetime.fromisoformat(text).timestamp()


def timestamp(seconds: float) -> str:
    """Format the Unix time `seconds` as ISO 8601 in UTC. The results sort chronologically."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
