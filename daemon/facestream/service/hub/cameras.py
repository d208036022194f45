"""The hub's camera registry: each camera's capture process, online status and `VisitManager`."""

import logging
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from facestream.events import CameraChanged, CameraStats, CameraStatus, LiveTrack, Person, Tracks, timestamp
from facestream.pipeline.event_factory import EventFactory
from facestream.pipeline.messages import FrameReport
from facestream.pipeline.visit_output import OutboxItem
from facestream.pipeline.visits import VisitManager
from facestream.recognition.threshold import ImpostorDistribution
from facestream.service.hub.metrics import Metrics
from facestream.service.hub.peers import Peer
from facestream.service.transport.protocol import CameraState, Heartbeat

logger = logging.getLogger(__name__)

# Another capture process may take over a camera whose owner has sent nothing for this long.
FAILOVER_TIMEOUT_S = 1.2
# If a process has not taken over this long after joining, the owner is alive and the name is a duplicate.
DUPLICATE_WARNING_DELAY_S = 3.0
MIN_ARRIVAL_INTERVAL_S = 1e-6
# A known camera gets an `offline` event if no capture process lists it this long after the hub's start.
# The delay exceeds a normal start of the service, so that a restart emits no such event.
CAPTURE_JOIN_TIMEOUT_S = 30.0


@dataclass(eq=False)
class CameraRegistration:
    visit_manager: VisitManager
    last_frame_time: float
    """On the hub's monotonic clock. Before the first frame, it is the registration time."""
    owner: Peer | None = None
    instance_id: str = ""
    """The `Heartbeat.instance_id` of its current or most recent owner."""
    is_online: bool | None = None
    reason: str = ""
    is_removed: bool = False
    """True if its capture process no longer lists it, or it was retired.

    It is unregistered once its visits have ended.
    """
    had_live_tracks: bool = False
    """True if the previous report had tracks, so that one empty `tracks` event follows the last of them."""
    unpublished_report: FrameReport | None = None
    """The latest report, while its `tracks` event waits for the verification of an identified track."""


def convert_to_unix_time(monotonic_time: float) -> float:
    return time.time() - time.monotonic() + monotonic_time


def generate_visit_id() -> str:
    return str(uuid.uuid7())


def _create_tracks_event(report: FrameReport, arrival_time: float, tracks: tuple[LiveTrack, ...]) -> Tracks:
    event_time = timestamp(convert_to_unix_time(arrival_time))
    return Tracks(time=event_time, camera=report.camera, size=report.size_wh, tracks=tracks)


class CameraRegistry:
    """Adds and removes entries of `visit_managers`, which is the dispatcher's dictionary."""

    def __init__(
        self,
        visit_managers: dict[str, VisitManager],
        impostor_distribution: ImpostorDistribution,
        people_by_id: Mapping[str, Person],
        metrics: Metrics,
    ) -> None:
        self._visit_managers, self._metrics = visit_managers, metrics
        self._impostor_distribution = impostor_distribution
        self._event_factory = EventFactory(people_by_id, convert_to_unix_time)
        self._pending_status_events: list[CameraChanged] = []
        self.registrations: dict[str, CameraRegistration] = {}
        self.has_unsaved_changes = False
        """True if the result of `get_instance_ids` has changed. `KnownCameraSync` resets it."""
        self.pending_tracks_events: list[Tracks] = []
        self.pending_previews: list[tuple[Tracks, bytes]] = []

    def get_instance_ids(self) -> dict[str, str]:
        """Return the `instance_id` of each camera that has not been removed, by camera name."""
        return {
            name: camera.instance_id for name, camera in self.registrations.items() if not camera.is_removed
        }

    def add_expected_camera(self, name: str, instance_id: str, now: float) -> None:
        """Register a camera of a previous hub process. It is offline until a capture process lists it."""
        if name not in self.registrations:
            camera = self._register_camera(name, now)
            camera.instance_id, camera.reason = instance_id, "its capture process has not connected"

    def retire_camera(self, name: str) -> None:
        """Remove the camera `name`, unless a connected capture process owns it."""
        if (camera := self.registrations.get(name)) and camera.owner is None:
            self._remove_camera(camera)

    def handle_heartbeat(self, peer: Peer, heartbeat: Heartbeat, now: float) -> None:
        states, instance_id = heartbeat.cameras, heartbeat.instance_id
        for name, camera in self.registrations.items():
            if name in states or camera.is_removed:
                continue
            is_restarted_owner = camera.owner is None and instance_id and camera.instance_id == instance_id
            if camera.owner is peer or is_restarted_owner:
                self._remove_camera(camera)
        for name, state in states.items():
            camera = self.registrations.get(name) or self._register_camera(name, now)
            if camera.owner is None or now - camera.owner.last_message_time > FAILOVER_TIMEOUT_S:
                camera.owner, camera.instance_id, camera.is_removed = peer, instance_id, False
                self.has_unsaved_changes = True
            if camera.owner is peer:
                self._apply_state(camera, state, peer)
            elif now - peer.join_time > DUPLICATE_WARNING_DELAY_S and name not in peer.standby_camera_names:
                peer.standby_camera_names.add(name)
                logger.warning("two capture processes have a camera named %s; the second is on standby", name)

    def remove_peer(self, peer: Peer) -> None:
        for camera in self.registrations.values():
            if camera.owner is peer:
                self._set_status(camera, False, "its capture process has stopped")
                camera.owner = None

    def handle_report(self, peer: Peer, report: FrameReport, now: float) -> None:
        """Pass `report` to its camera's `VisitManager`, unless the camera is offline or not `peer`'s."""
        camera = self.registrations.get(report.camera)
        if camera is None or camera.owner is not peer or not camera.is_online:
            return
        arrival_time = min(report.arrival_timestamp + peer.clock_offset_s, now)
        if report.is_preview_only:
            if report.preview_jpeg:
                self.pending_previews.append(
                    (_create_tracks_event(report, arrival_time, ()), report.preview_jpeg)
                )
            return
        visit_manager = camera.visit_manager
        # Arrival times must increase strictly, even when the estimated clock offset decreases.
        arrival_time = max(arrival_time, visit_manager.last_arrival_timestamp + MIN_ARRIVAL_INTERVAL_S)
        camera.last_frame_time = max(camera.last_frame_time, arrival_time)
        self._enqueue_tracks_event(camera)
        camera.unpublished_report = replace(report, arrival_timestamp=arrival_time)
        visit_manager.handle_report(camera.unpublished_report, now)
        self._record_report_metrics(report)

    def advance_time(self, now: float) -> None:
        """Apply the visits' timeouts, and unregister removed cameras that have no visit left."""
        for name, camera in list(self.registrations.items()):
            is_unclaimed = camera.owner is None and camera.is_online is None
            if is_unclaimed and now - camera.last_frame_time > CAPTURE_JOIN_TIMEOUT_S:
                self._set_status(camera, False, camera.reason)
            camera.visit_manager.advance_time(now)
            self._metrics.record_drop("superseded", camera.visit_manager.pop_superseded_count())
            if camera.is_removed and camera.visit_manager.is_empty:
                del self.registrations[name], self._visit_managers[name]
                self._metrics.remove_camera(name)

    def close(self) -> None:
        for camera in self.registrations.values():
            camera.visit_manager.close()
            if camera.is_online:
                self._set_status(camera, False, "the service has stopped")

    def drain_output(
        self,
    ) -> Iterator[tuple[Peer | None, CameraChanged | OutboxItem]]:
        """Yield the status events, then each `VisitManager`'s output paired with its camera's owner."""
        while self._pending_status_events:
            yield None, self._pending_status_events.pop(0)
        for camera in self.registrations.values():
            if not camera.visit_manager.is_awaiting_verification:
                self._enqueue_tracks_event(camera)
            for item in camera.visit_manager.drain_outbox():
                yield camera.owner, item

    def compute_stats(self, now: float, period_s: float) -> dict[str, CameraStats]:
        counts = self._metrics.period_camera_counts
        return {
            name: CameraStats(
                online=bool(camera.is_online),
                reason=camera.reason,
                frames_per_s=round(counts["decoded_frames", name] / period_s, 1),
                faces_per_s=round(counts["sampled_faces", name] / period_s, 1),
                last_frame_age_s=round(now - camera.last_frame_time, 2),
            )
            for name, camera in self.registrations.items()
        }

    def _register_camera(self, name: str, now: float) -> CameraRegistration:
        visit_manager = VisitManager(
            name, self._impostor_distribution, self._event_factory, generate_visit_id
        )
        self._visit_managers[name] = visit_manager
        self._metrics.add_camera(name)
        return self.registrations.setdefault(name, CameraRegistration(visit_manager, now))

    def _remove_camera(self, camera: CameraRegistration) -> None:
        self._set_status(camera, False, "removed from the configuration")
        camera.owner, camera.is_removed = None, True
        self.has_unsaved_changes = True

    def _enqueue_tracks_event(self, camera: CameraRegistration) -> None:
        """Enqueue the `tracks` event and the preview of the `unpublished_report` of `camera`, if any."""
        report, camera.unpublished_report = camera.unpublished_report, None
        if report is None:
            return
        tracks = camera.visit_manager.get_live_tracks()
        tracks_event = _create_tracks_event(report, report.arrival_timestamp, tracks)
        if tracks or camera.had_live_tracks:
            self.pending_tracks_events.append(tracks_event)
        camera.had_live_tracks = bool(tracks)
        if report.preview_jpeg:
            self.pending_previews.append((tracks_event, report.preview_jpeg))

    def _record_report_metrics(self, report: FrameReport) -> None:
        sample_count = sum(observation.sample is not None for observation in report.observations)
        self._metrics.record_duration("decode", report.decode_duration_s)
        self._metrics.record_duration("detect", report.detection_duration_s)
        self._metrics.increment_counter("analyzed_frames", report.camera)
        self._metrics.increment_counter("sampled_faces", report.camera, sample_count)

    def _apply_state(self, camera: CameraRegistration, state: CameraState, peer: Peer) -> None:
        if state.is_online is not None:
            self._set_status(camera, state.is_online, state.reason)
        elif camera.is_online is None:
            camera.reason = state.reason
        if state.last_frame_time is not None:
            camera.last_frame_time = max(camera.last_frame_time, state.last_frame_time + peer.clock_offset_s)
        self._metrics.increment_counter("decoded_frames", camera.visit_manager.camera, state.frame_count)
        self._metrics.record_drop("late_frame", state.shed_frame_count)
        self._metrics.record_drop("hub_away", state.unsent_report_count)
        self._metrics.record_drop("damaged_packet", state.corrupt_packet_count)

    def _set_status(self, camera: CameraRegistration, is_online: bool, reason: str) -> None:
        """Emit an event only if `is_online` changes, not if only `reason` does."""
        has_changed = camera.is_online != is_online
        camera.is_online, camera.reason = is_online, reason
        if has_changed:
            status: CameraStatus = "online" if is_online else "offline"
            name = camera.visit_manager.camera
            logger.info("camera %s is %s", name, f"{status}: {reason}" if reason else status)
            self._pending_status_events.append(
                CameraChanged(time=timestamp(time.time()), camera=name, status=status, reason=reason)
            )
            camera.visit_manager.end_tracks()
