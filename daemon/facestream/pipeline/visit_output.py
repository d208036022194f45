"""The buffered output of a `VisitManager`: events, sampling updates and portraits."""

from typing import NamedTuple

from facestream.events import Identified, TrackEvent
from facestream.pipeline.event_factory import EventFactory
from facestream.pipeline.messages import SamplingUpdate
from facestream.pipeline.track_context import TrackContext
from facestream.pipeline.visit import Identity, TimestampedBox, Visit


class PendingEvent(NamedTuple):
    event: TrackEvent
    trigger_timestamp: float
    """The arrival of the packet, or the expiry of the timeout, that caused `event`. Latency starts here."""


class VisitPortrait(NamedTuple):
    """An image of a visit's face, from which the operator can enroll the person. It is never stored."""

    visit_id: str
    jpeg: bytes
    """Empty to retract the visit's portraits, which the gateway's cache stores as a tombstone."""


class VisitSnapshot(NamedTuple):
    """An image of a visit's face for the history and notifications. It is never used for enrollment."""

    visit_id: str
    quality: float
    jpeg: bytes


class EndedVisit(NamedTuple):
    """Follows the `left` event of `visit`, for the camera quality report and photo suggestions."""

    camera: str
    visit: Visit


class LivenessConfirmation(NamedTuple):
    """Tells the rule engine that an identified visit has become `live`. It is not published.

    `tracks` events omit a face that is no longer detected, and `left` follows too late for a relay.
    """

    event: Identified


type OutboxItem = (
    PendingEvent | SamplingUpdate | VisitPortrait | VisitSnapshot | EndedVisit | LivenessConfirmation
)


class VisitOutbox:
    def __init__(self, camera: str, event_factory: EventFactory) -> None:
        self._camera = camera
        self._event_factory = event_factory
        self._items: list[OutboxItem] = []

    @property
    def is_empty(self) -> bool:
        return not self._items

    def drain_items(self) -> list[OutboxItem]:
        """Remove and return all items, in order of emission."""
        items, self._items = self._items, []
        return items

    def emit_appeared(self, visit: Visit, observed_box: TimestampedBox) -> None:
        event = self._event_factory.create_appeared_event(self._camera, visit, observed_box)
        self._items.append(PendingEvent(event, observed_box.arrival_timestamp))

    def emit_identified(self, visit: Visit, observed_box: TimestampedBox, trigger_timestamp: float) -> None:
        """Emit `identified` if the identity of `visit` differs from its `published_identity`."""
        identity = Identity(visit.status, visit.person_id, visit.is_spoof)
        if visit.published_identity != identity:
            visit.record_publication(identity)
            event = self._event_factory.create_identified_event(self._camera, visit, observed_box)
            self._items.append(PendingEvent(event, trigger_timestamp))

    def emit_liveness_confirmation(self, visit: Visit) -> None:
        """Emit a `LivenessConfirmation` if `visit` is `live` and its current name is published."""
        is_name_published = visit.person_id and visit.person_id == visit.published_person_id
        if is_name_published and visit.liveness_label == "live":
            event = self._event_factory.create_identified_event(self._camera, visit, visit.last_box)
            self._items.append(LivenessConfirmation(event))

    def emit_left(self, visit: Visit, now: float) -> None:
        """Emit `left`, preceded by `identified` if the decision of `visit` is not published yet."""
        self.emit_snapshot(visit)
        if visit.status != "unusable":
            self.emit_identified(visit, visit.last_box, now)
        self._items.append(PendingEvent(self._event_factory.create_left_event(self._camera, visit), now))
        self._items.append(EndedVisit(self._camera, visit))

    def emit_portrait(self, visit: Visit) -> None:
        """Emit the buffered portrait of `visit`, if it has one and the liveness check allows it."""
        if visit.id and visit.portrait_jpeg and visit.is_cleared:
            self._items.append(VisitPortrait(visit.id, visit.portrait_jpeg))
            visit.portrait_jpeg, visit.has_published_portrait = None, True

    def retract_portrait(self, visit: Visit) -> None:
        """Discard the buffered portrait of `visit`, and retract the published one."""
        if visit.id and visit.has_published_portrait:
            self._items.append(VisitPortrait(visit.id, b""))
        visit.portrait_jpeg, visit.has_published_portrait = None, False

    def emit_snapshot(self, visit: Visit) -> None:
        """Emit the buffered snapshot of `visit`, if it has one."""
        if visit.id and (sample := visit.snapshot_sample) and sample.snapshot_jpeg:
            self._items.append(VisitSnapshot(visit.id, sample.quality, sample.snapshot_jpeg))
            visit.snapshot_sample = None

    def emit_sampling_update(self, track: TrackContext, *, is_decided: bool, is_known: bool) -> None:
        """Emit a `SamplingUpdate` if the values differ from the `sampling_state` of `track`."""
        is_near_match = not is_decided and track.visit.is_near_match
        if track.sampling_state != (is_decided, is_known, is_near_match):
            track.sampling_state = is_decided, is_known, is_near_match
            self._items.append(
                SamplingUpdate(
                    self._camera, track.track_id, is_decided, is_known, is_near_match=is_near_match
                )
            )
