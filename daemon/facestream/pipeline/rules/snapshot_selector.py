"""Selection of each visit's best face picture, and of the visits whose picture is stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from facestream.events import Alert, Appeared, Identified, Left, StoredEvent
from facestream.pipeline.rules.compiled_rule import CompiledRule
from facestream.settings.rules import Snapshots


class SnapshotWrite(NamedTuple):
    track_id: str
    person_id: str | None
    jpeg: bytes | None
    """None deletes the stored snapshot."""


@dataclass(eq=False)
class _VisitState:
    jpeg: bytes | None = None
    quality: float = 0.0
    is_stored: bool = False
    person_id: str | None = None
    requested_ids: set[str | None] = field(default_factory=set)
    """The identities for which a rule has requested the snapshot. None is a stranger."""
    is_blocked: bool = False


class SnapshotSelector:
    """A snapshot is written at a visit's `identified` events, its alerts and its `left` event."""

    def __init__(self) -> None:
        self._settings = Snapshots()
        self._rules_by_name: dict[str, CompiledRule] = {}
        self._visits: dict[str, _VisitState] = {}

    def set_rules(self, rules: Iterable[CompiledRule], settings: Snapshots) -> None:
        self._settings = settings
        self._rules_by_name = {rule.name: rule for rule in rules if rule.settings.needs_snapshot}

    def needs_pictures(self, camera: str) -> bool:
        """Return True if a visit on `camera` can get a snapshot, so that capture must send pictures."""
        return camera in self._settings.cameras or any(
            camera in (rule.settings.cameras or (camera,)) for rule in self._rules_by_name.values()
        )

    def add_picture(self, track_id: str, quality: float, jpeg: bytes) -> None:
        """Keep `jpeg` if it is the best of the open visit `track_id`."""
        visit = self._visits.setdefault(track_id, _VisitState())
        if quality > visit.quality and not visit.is_blocked:
            visit.jpeg, visit.quality = jpeg, quality

    def block_person(self, person_id: str) -> None:
        """Discard the pictures of the open visits of `person_id`, which would continue as strangers'."""
        for visit in self._visits.values():
            if visit.person_id == person_id:
                visit.jpeg, visit.is_blocked = None, True

    def merge_people(self, source_id: str, target_id: str) -> None:
        for visit in self._visits.values():
            if source_id in visit.requested_ids:
                visit.requested_ids.add(target_id)

    def select_writes(self, events: Sequence[StoredEvent], alerts: Sequence[Alert]) -> list[SnapshotWrite]:
        """Return the changes to the stored snapshots that follow from `events` and their `alerts`."""
        cameras_by_track = {}
        for event in events:
            if isinstance(event, Appeared):
                self._visits.setdefault(event.track, _VisitState())
            elif isinstance(event, Identified | Left) and (visit := self._visits.get(event.track)):
                visit.person_id = event.person.id if event.person else None
                cameras_by_track[event.track] = event.camera
        for alert in alerts:
            if alert.rule in self._rules_by_name and (visit := self._visits.get(alert.track)):
                visit.requested_ids.add(alert.person.id if alert.person else None)
                cameras_by_track[alert.track] = alert.camera
        writes = []
        for track_id, camera in cameras_by_track.items():
            visit = self._visits[track_id]
            is_requested = camera in self._settings.cameras or visit.person_id in visit.requested_ids
            is_allowed = visit.person_id is not None or self._settings.strangers
            jpeg = visit.jpeg if is_requested and is_allowed else None
            if jpeg or visit.is_stored:
                visit.is_stored = jpeg is not None
                writes.append(SnapshotWrite(track_id, visit.person_id, jpeg))
        for event in events:
            if isinstance(event, Left):
                self._visits.pop(event.track, None)
        return writes
