"""Routing the cameras' pending output to the history, the subscribers and the capture processes, in order."""

from dataclasses import dataclass

from msgspec.structs import replace

from facestream.events import CameraChanged, StoredEvent
from facestream.pipeline.visit_output import (
    EndedVisit,
    LivenessConfirmation,
    PendingEvent,
    VisitPortrait,
    VisitSnapshot,
)
from facestream.service.hub.alerter import Alerter
from facestream.service.hub.cameras import CameraRegistry
from facestream.service.hub.ended_visits import EndedVisitHandler
from facestream.service.hub.image_publisher import ImagePublisher
from facestream.service.hub.peer_sender import PeerSender
from facestream.service.hub.publisher import Publisher


@dataclass(frozen=True)
class OutputRouter:
    cameras: CameraRegistry
    publisher: Publisher
    image_publisher: ImagePublisher
    alerter: Alerter
    ended_visit_handler: EndedVisitHandler
    peer_sender: PeerSender

    def flush_output(self) -> None:
        cameras = self.cameras
        timed_events: list[tuple[StoredEvent, float | None]] = []
        ended_visits: list[EndedVisit] = []
        rule_events: list[StoredEvent] = []
        for peer, item in cameras.drain_output():
            if isinstance(item, VisitPortrait):
                self.image_publisher.publish_portrait(item)
            elif isinstance(item, VisitSnapshot):
                self.alerter.snapshot_selector.add_picture(*item)
            elif isinstance(item, PendingEvent):
                timed_events.append(item)
                rule_events.append(item.event)
            elif isinstance(item, LivenessConfirmation):
                rule_events.append(item.event)
            elif isinstance(item, CameraChanged):
                timed_events.append((item, None))
            elif isinstance(item, EndedVisit):
                ended_visits.append(item)
            elif peer:
                needs_portraits = self.image_publisher.has_suggestion_subscriber
                self.peer_sender.send_message(
                    peer.routing_id, replace(item, needs_known_portraits=needs_portraits)
                )
        # The `tracks` events come first, because one may be older than a decision in `rule_events`.
        alerts = self.alerter.create_alerts([*cameras.pending_tracks_events, *rule_events])
        stored_events = [event for event, _ in timed_events]
        snapshot_writes = self.alerter.snapshot_selector.select_writes(stored_events, alerts)
        self.publisher.publish_events(timed_events, alerts, snapshot_writes)
        # After the stored events, so that no `tracks` event lists a track before its `appeared` event.
        while cameras.pending_tracks_events:
            self.publisher.broadcast_event(cameras.pending_tracks_events.pop(0))
        while cameras.pending_previews:
            self.image_publisher.publish_preview(*cameras.pending_previews.pop(0))
        for ended_visit in ended_visits:
            self.ended_visit_handler.handle_visit(*ended_visit)
