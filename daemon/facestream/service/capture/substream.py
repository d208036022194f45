"""Processing a camera's substream: it wakes the main stream, and replaces it while that has failed."""

import math
from contextlib import nullcontext
from dataclasses import dataclass

from facestream.media.frame import Frame
from facestream.media.stream_clock import TimedPacket
from facestream.service.capture.frame_reporter import FrameReporter
from facestream.service.capture.main_stream import MainStreamProcessor
from facestream.service.capture.stream_processor import StreamProcessor
from facestream.settings.cameras import MIN_FACE_WIDTH_PX, Camera
from facestream.vision.detection.roi import compute_min_face_width
from facestream.vision.detection.scene_change import SceneChangeDetector
from facestream.vision.detection.view_matching import View, match_view

DIFFERENT_SCENE_PROBLEM = "it does not show the same scene as the main stream"
NARROW_VIEW_PROBLEM = "it shows only a part of the watched area; set `watch`, or use the same aspect ratio"
MISSED_FACE_PROBLEM = "it showed no change when a face appeared in the main stream"


@dataclass(frozen=True)
class SubstreamParameters:
    match_interval_s: float = 60.0
    """The time between comparisons of the two streams' views."""
    match_retry_interval_s: float = 3.0
    """The same after a comparison has failed."""
    max_match_failure_count: int = 2
    """Consecutive failures that are not reported, because the streams may show different moments."""
    failover_timeout_s: float = 2.0
    """The time without a frame of the main stream after which the substream is analyzed instead."""
    max_deferred_packet_count: int = 300
    """The limit on packets that are held while the main stream has faces: a GOP of 10 s at 30 frames/s."""


DEFAULT_SUBSTREAM_PARAMETERS = SubstreamParameters()


def describe_view_problem(view: View | None, camera: Camera) -> str:
    """Return why a substream with `view` cannot wake `camera`, or an empty string."""
    if view is None:
        return DIFFERENT_SCENE_PROBLEM
    return "" if view.covers_regions(camera.watch) else NARROW_VIEW_PROBLEM


class SubstreamProcessor(StreamProcessor):
    def __init__(
        self,
        camera: Camera,
        reporter: FrameReporter,
        main: MainStreamProcessor,
        parameters: SubstreamParameters = DEFAULT_SUBSTREAM_PARAMETERS,
    ) -> None:
        super().__init__(camera, reporter)
        self._main, self._parameters = main, parameters
        self._change_detector: SceneChangeDetector | None = None
        self._view = View()
        self._is_view_usable = False
        self._view_problem = ""
        self._match_failure_count = 0
        self._next_match_timestamp = self._next_check_timestamp = -math.inf
        self._deferred_packets: list[TimedPacket] = []
        self.problem = ""
        """Why the substream does not wake the camera although it is online."""

    @property
    def can_replace_main_stream(self) -> bool:
        return self._view_problem != DIFFERENT_SCENE_PROBLEM

    def close_stream(self, *, is_looping: bool = False) -> None:
        self._deferred_packets.clear()
        super().close_stream(is_looping=is_looping)

    def _handle_packet(self, packet: TimedPacket) -> None:
        main = self._main
        is_waiting = self._shedder.is_waiting_for_keyframe(
            packet.arrival_time, is_keyframe=packet.is_keyframe
        )
        if is_waiting or main.is_overloaded(packet):
            self._shedder.skip_to_keyframe()
            self._deferred_packets.clear()
            self._shed_packet(packet)
            main.gate.record_shed_substream(packet.timestamp)
            return
        silence_s = packet.arrival_time - max(main.last_frame_time, self._first_arrival_time)
        is_main_missing = main.has_failed or silence_s > self._parameters.failover_timeout_s
        if not is_main_missing and self._try_to_defer(packet):
            return
        packets, self._deferred_packets = [*self._deferred_packets, packet], []
        latest_frames: list[Frame] = []
        with self._scheduler.scan_semaphore if main.gate.is_asleep else nullcontext():
            for item in packets:
                latest_frames = self._decode_packet(item) or latest_frames
        for frame in latest_frames:
            if is_main_missing:
                self._analyze_frame(frame, packet)
            elif main.change_detector and packet.timestamp >= self._next_check_timestamp:
                self._next_check_timestamp = packet.timestamp + main.gate.min_substream_interval_s
                self._check_frame(frame, packet.timestamp, main.change_detector)

    def _try_to_defer(self, packet: TimedPacket) -> bool:
        """Hold `packet` unless its frame is needed. Consecutive packets decode faster, in a warm cache."""
        if self._has_frames and not self._main.gate.needs_substream:
            self._mark_online(packet)
            if packet.is_keyframe:
                self._deferred_packets.clear()
                if self._decoder:  # The frames that it buffers for reordering would be output too late.
                    self._decoder.drain_frames()
        elif packet.timestamp >= self._next_check_timestamp:
            return False
        if len(self._deferred_packets) >= self._parameters.max_deferred_packet_count:
            return False
        self._deferred_packets.append(packet)
        return True

    def _check_frame(self, frame: Frame, timestamp: float, main_detector: SceneChangeDetector) -> None:
        gate, detector, main_size_wh = self._main.gate, self._change_detector, main_detector.main_size_wh
        if detector is None or detector.main_size_wh != main_size_wh:
            detector = self._change_detector = SceneChangeDetector(self._camera, main_size_wh)
            self._is_view_usable, self._next_match_timestamp = False, -math.inf
        has_changed = detector.detect_change(frame.image, timestamp)
        if timestamp >= self._next_match_timestamp and self._main.is_still and not has_changed:
            self._match_view(main_detector, detector, timestamp)
        self.problem = (
            self._view_problem if gate.substream_audit.is_trusted(timestamp) else MISSED_FACE_PROBLEM
        )
        if not self._is_view_usable:
            return
        if packets := gate.record_substream_check(timestamp, has_changed=has_changed):
            self._main.catch_up(packets)
        elif self._reporter.is_preview_enabled and gate.is_asleep and gate.is_substream_used:
            image = self._view.align_image(frame.image, main_size_wh)
            self._reporter.send_preview(image, frame.arrival_time, main_size_wh)

    def _match_view(
        self, main_detector: SceneChangeDetector, detector: SceneChangeDetector, timestamp: float
    ) -> None:
        parameters, view = self._parameters, match_view(main_detector.cells, detector.cells)
        problem = describe_view_problem(view, self._camera)
        self._view, self._is_view_usable = view or self._view, not problem
        detector.set_view(self._view)
        self._match_failure_count = self._match_failure_count + 1 if problem else 0
        is_retried = 0 < self._match_failure_count <= parameters.max_match_failure_count
        self._view_problem = "" if is_retried else problem
        interval_s = parameters.match_retry_interval_s if is_retried else parameters.match_interval_s
        self._next_match_timestamp = timestamp + interval_s

    def _analyze_frame(self, frame: Frame, packet: TimedPacket) -> None:
        """Analyze `frame` in place of the main stream, unless it is known to show another scene."""
        main, reporter = self._main, self._reporter
        if not self.can_replace_main_stream:
            return
        main.suspend_analysis()
        reporter.count_frames(1, packet.arrival_time)
        if not reporter.is_frame_due(frame) or self._is_analysis_shed(packet):
            return
        main_size_wh = main.change_detector.main_size_wh if main.change_detector else frame.image.size_wh
        frame.image = self._view.align_image(frame.image, main_size_wh)
        min_width_px = (
            compute_min_face_width(self._camera, main_size_wh) * frame.image.size_wh[0] / main_size_wh[0]
        )
        settings = self._camera.model_copy(update={"min_face": max(round(min_width_px), MIN_FACE_WIDTH_PX)})
        with self._scheduler.hold_awake_permit():
            reporter.analyze_frame(frame, settings, main_size_wh)
