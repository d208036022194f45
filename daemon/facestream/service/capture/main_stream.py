"""Processing a camera's main stream: it carries out the decisions of `DecodeGate` and `LoadShedder`."""

import math
from collections.abc import Iterator

from av.video.frame import PictureType

from facestream.media.frame import Frame
from facestream.media.stream_clock import TimedPacket
from facestream.media.video_decoder import VideoDecoder
from facestream.pipeline.decode_gate import DecodeGate
from facestream.service.capture.frame_reporter import FrameReporter
from facestream.service.capture.stream_processor import StreamProcessor
from facestream.settings.cameras import Camera
from facestream.vision.detection.roi import compute_min_face_width
from facestream.vision.detection.scene_change import SceneChangeDetector

FACE_HEIGHT_RATIO = 1.3


class MainStreamProcessor(StreamProcessor):
    def __init__(self, camera: Camera, reporter: FrameReporter) -> None:
        super().__init__(camera, reporter)
        self.gate = DecodeGate(camera.fps)
        self.change_detector: SceneChangeDetector | None = None
        """None until the first frame."""
        self.is_still = False
        """True if the latest checked frame had no change and no face."""
        self.has_failed = False
        """True from the end of the stream until its next frame."""
        self._is_suspended = self._has_faces = False
        self._scan_decoder: VideoDecoder | None = None
        self._latest_packet: TimedPacket | None = None

    def close_stream(self, *, is_looping: bool = False) -> None:
        """Analyze the held packets, and the frames that are buffered for reordering."""
        if self.gate.is_asleep:
            if is_looping:
                return  # The packets stay held, and a partial GOP needs the decoder.
            self.catch_up(self.gate.wake_up())
        if self._decoder and self._latest_packet:
            self._analyze_frames(self._decoder.drain_frames(), self._latest_packet)
        if not is_looping:
            self.suspend_analysis()
            self.has_failed = True
        super().close_stream()

    def suspend_analysis(self) -> None:
        """Hand the reporter over to the substream, until this stream's next frame."""
        if self.gate.is_asleep:
            self.catch_up(self.gate.wake_up())
        if not self._is_suspended:
            self._reporter.reset_analyzer()
        self._is_suspended = True

    def is_overloaded(self, packet: TimedPacket) -> bool:
        """Return True if `packet`, of either stream, is too late or too costly to be checked for a change."""
        now, deadline = self._scheduler.get_time(), self._scheduler.next_catch_up_deadline
        return self._shedder.should_skip_scan(packet.arrival_time, now) or (
            self.gate.is_asleep and self._shedder.should_yield_to_catch_up(deadline, now)
        )

    def catch_up(self, packets: list[TimedPacket]) -> None:
        """Decode and analyze the `packets` that `gate` has returned on waking."""
        self._scan_decoder, self.is_still = None, False
        if packets[0].is_keyframe:
            self._decoder = None
        self._reporter.reset_analyzer()
        self._shedder.start_catch_up(packets[0].arrival_time, self._scheduler.get_time())
        for packet in packets:
            self._decode_unless_late(packet)

    def _handle_packet(self, packet: TimedPacket) -> None:
        gate, self._latest_packet = self.gate, packet
        gate.add_packet(packet, needs_previews=self._reporter.is_preview_enabled)
        if gate.is_asleep or self._try_to_sleep(packet):
            self._mark_online(packet)
            self._reporter.count_frames(1, packet.arrival_time)
            if gate.is_wake_due or self._scan_if_due(packet):
                self.catch_up(gate.wake_up())
            elif not gate.has_partial_gop:
                self._decoder = None
        elif frame_count := self._decode_unless_late(packet):
            self._reporter.count_frames(frame_count, packet.arrival_time)

    def _decode_unless_late(self, packet: TimedPacket) -> int:
        """Decode and analyze `packet`, unless it is shed. Return the number of frames."""
        if not self._shedder.is_waiting_for_keyframe(packet.arrival_time, is_keyframe=packet.is_keyframe):
            with self._scheduler.hold_awake_permit(self._shedder.catch_up, packet.arrival_time):
                if not self._shedder.should_skip_packet(packet.arrival_time, self._scheduler.get_time()):
                    frames = self._decode_packet(packet)
                    self._analyze_frames(frames, packet)
                    return len(frames)
        self._shed_packet(packet)
        return 0

    def _analyze_frames(self, frames: list[Frame], packet: TimedPacket) -> None:
        reporter = self._reporter
        for frame in frames:
            if self._is_suspended:
                self._is_suspended = self.has_failed = False
                reporter.reset_analyzer()
            if not reporter.is_frame_due(frame):
                continue
            # The first frame is analyzed in any case, because an overloaded camera could otherwise not sleep.
            if self.change_detector and self._is_analysis_shed(packet):
                continue
            has_changed = not self._has_faces and self._detect_change(frame, packet.timestamp)
            self._has_faces = reporter.analyze_frame(frame, self._camera, frame.image.size_wh)
            self.is_still &= not self._has_faces
            self.gate.record_analysis(packet.timestamp, has_changed=has_changed, has_faces=self._has_faces)

    def _detect_change(self, frame: Frame, timestamp: float, *, is_drifting: bool = False) -> bool:
        detector, size_wh = self.change_detector, frame.image.size_wh
        is_resized = detector is not None and detector.main_size_wh != size_wh
        if detector is None or is_resized:
            detector = self.change_detector = SceneChangeDetector(self._camera, size_wh)
            face_area_px = FACE_HEIGHT_RATIO * compute_min_face_width(self._camera, size_wh) ** 2
            self.gate.size_signal.face_area_fraction = face_area_px / math.prod(size_wh)
        self.is_still = (
            not detector.detect_change(frame.image, timestamp, is_drifting=is_drifting) and not is_resized
        )
        return not self.is_still

    def _try_to_sleep(self, packet: TimedPacket) -> bool:
        """Sleep if it is due. A keyframe must also start a new decoder, and show no change."""
        can_sleep = self._camera.sleep_when_idle and self._video_reader.is_restartable
        if not can_sleep or self._is_suspended or not self.gate.is_sleep_due(packet):
            return False
        if self._shedder.is_waiting_for_keyframe(packet.arrival_time, is_keyframe=packet.is_keyframe):
            return False  # The decoder could not continue with the held packets.
        self._scan_decoder = self._video_reader.create_decoder(is_approximate=True)
        if packet.is_keyframe and self._scan_packets([packet]):
            self._scan_decoder = None
            self.gate.record_analysis(packet.timestamp, has_changed=True, has_faces=False)
            return False
        self.gate.enter_sleep(packet)
        return True

    def _scan_if_due(self, packet: TimedPacket) -> bool:
        """Return True if the camera must wake."""
        if (scan := self.gate.select_scan(is_overloaded=self.is_overloaded(packet))) is None:
            return False
        self._reporter.counts["shed_frames"] += scan.shed_packet_count
        if self._scan_packets(scan.packets):
            return True
        self.gate.finish_scan(packet)
        return False

    def _scan_packets(self, packets: list[TimedPacket]) -> bool:
        """Return True if `packets` show a change or a face, or do not decode cleanly."""
        reporter, frame = self._reporter, None
        checked_timestamps = {packet.timestamp for packet in self.gate.select_checked_packets(packets)}
        with self._scheduler.scan_semaphore:
            for frame, packet in self._decode_approximately(packets):
                # With intra refresh, a packet that is flagged as a keyframe is no complete picture.
                is_partial = frame.av_frame.key_frame and frame.av_frame.pict_type != PictureType.I
                if frame.av_frame.is_corrupt or is_partial:
                    return True
                is_checked = frame.av_frame.key_frame or packet.timestamp in checked_timestamps
                if is_checked and self._check_scanned_frame(frame, packet.timestamp):
                    return True
            assert self._scan_decoder
            if self._scan_decoder.corrupt_packet_count:
                return True
            if frame is None:
                return packets[0].is_keyframe
            if reporter.is_preview_enabled and not self.gate.is_substream_used:
                reporter.send_preview(frame.image, frame.arrival_time, frame.image.size_wh)
            return reporter.search_if_due(frame, self._camera)

    def _check_scanned_frame(self, frame: Frame, timestamp: float) -> bool:
        """Return True if `frame` has changed. A change that may be drift counts only if it shows a face."""
        is_drifting = not frame.av_frame.key_frame
        if not self._detect_change(frame, timestamp, is_drifting=is_drifting):
            return False
        assert self.change_detector
        may_be_drift = is_drifting and self.change_detector.is_change_faint
        return not may_be_drift or self._reporter.find_max_confidence(frame, self._camera) > 0

    def _decode_approximately(self, packets: list[TimedPacket]) -> Iterator[tuple[Frame, TimedPacket]]:
        """Yield each frame with the packet that completed it."""
        decoder = self._scan_decoder
        assert decoder
        if packets[0].is_keyframe:
            yield from ((frame, packets[0]) for frame in decoder.drain_frames()[-1:])
        for packet in packets:
            frames = decoder.decode_packet(packet.packet, packet.arrival_time)
            if not frames and packet.is_keyframe and packet is packets[-1]:
                # With B-frames, the decoder buffers the keyframe. Draining drops it as a reference.
                frames = decoder.drain_frames()
                decoder.decode_packet(packet.packet, packet.arrival_time)
            yield from ((frame, packet) for frame in frames)
