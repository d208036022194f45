"""One camera's thread: it passes the packets of the camera's streams to their processors."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from facestream.pipeline.messages import FrameReport
from facestream.service.capture.frame_reporter import FrameReporter
from facestream.service.capture.main_stream import MainStreamProcessor
from facestream.service.capture.scheduler import Scheduler
from facestream.service.capture.stream_reader import (
    STOP_CHECK_INTERVAL_S,
    Connection,
    ConnectionStatus,
    QueueItem,
    StreamReader,
)
from facestream.service.capture.substream import SubstreamProcessor
from facestream.settings.cameras import Camera
from facestream.vision.profile import Profile

logger = logging.getLogger(__name__)

# 40 s of two streams at 30 frames/s, which covers the delay of a catch-up.
MAX_QUEUED_PACKET_COUNT = 2400
# A sleeping camera takes its packets in batches, because a thread switch costs more than holding a packet.
SLEEP_POLL_INTERVAL_S = 0.1


class CameraThread(threading.Thread):
    """Calls `on_output` with each `FrameReport`, and with None whenever `status` changes."""

    def __init__(
        self,
        name: str,
        camera: Camera,
        profile: Profile,
        scheduler: Scheduler,
        on_output: Callable[[FrameReport | None], object],
    ) -> None:
        super().__init__(name=name, daemon=True)
        self.camera = camera
        self.reporter = FrameReporter(name, profile, scheduler, on_output)
        self._stop_event = threading.Event()
        self._queue: queue.Queue[QueueItem] = queue.Queue(MAX_QUEUED_PACKET_COUNT)
        streams = camera.list_streams()
        self._readers = [
            StreamReader(stream_name, stream, len(streams), self._queue, lambda: on_output(None))
            for stream_name, stream in zip((name, f"{name} (substream)"), streams, strict=False)
        ]
        self._open_connections: set[Connection] = set()
        self._main = MainStreamProcessor(camera, self.reporter)
        self._substream = SubstreamProcessor(camera, self.reporter, self._main) if camera.substream else None
        self._logged_reason = ""
        self._processing_start_time = math.inf

    @property
    def last_progress_time(self) -> float:
        """The time since which one of the camera's threads has made no progress."""
        reader_times = (reader.last_progress_time for reader in self._readers if reader.is_alive())
        return min([self._processing_start_time, *reader_times])

    @property
    def status(self) -> ConnectionStatus:
        """The camera is online while it analyzes either stream. `reason` then names the other's failure."""
        main_status, substream_status = self._readers[0].status, self._readers[-1].status
        if self._substream is None:
            return main_status
        if main_status.is_online:
            problem = substream_status.reason or self._substream.problem
            return ConnectionStatus(True, problem and f"the substream is not used: {problem}")
        if substream_status.is_online and self._substream.can_replace_main_stream:
            reason = main_status.reason
            return ConnectionStatus(True, reason and f"only the substream is analyzed: {reason}")
        # A substream that is still connecting may yet keep the camera online.
        return main_status if substream_status.is_online is not None else ConnectionStatus(None)

    def request_retry(self) -> None:
        for reader in self._readers:
            reader.request_retry()

    def request_stop(self) -> None:
        self._stop_event.set()

    def run(self) -> None:
        with suppress(Exception):  # The error recurs at the first frame, and is reported then.
            self._processing_start_time = time.monotonic()
            self.reporter.warm_up()
        self._processing_start_time = math.inf
        for reader in self._readers:
            reader.start()
        while not self._stop_event.is_set():
            if self._main.gate.is_asleep and self._queue.empty():
                self._stop_event.wait(SLEEP_POLL_INTERVAL_S)
                continue
            try:
                item = self._queue.get(timeout=STOP_CHECK_INTERVAL_S)
            except queue.Empty:
                continue
            self._processing_start_time = time.monotonic()
            self._process_item(item)
            self._processing_start_time = math.inf
        self._queue.shutdown(immediate=True)
        for reader in self._readers:
            reader.request_stop()

    def log_reason_change(self) -> None:
        """Log the failure and the recovery of one stream. The hub logs only changes of `is_online`."""
        is_online, reason = self.status
        if is_online and reason != self._logged_reason:
            logger.log(
                logging.WARNING if reason else logging.INFO,
                "camera %s: %s",
                self.name,
                reason or "both streams are used",
            )
        self._logged_reason = reason if is_online else ""

    def _process_item(self, item: QueueItem) -> None:
        connection, packet, arrival_time = item
        processor = self._main if connection.reader is self._readers[0] else self._substream
        assert processor
        try:
            if packet is None:
                if connection in self._open_connections:
                    self._open_connections.remove(connection)
                    processor.close_stream(is_looping=connection.is_looping)
            elif not connection.error:
                if connection not in self._open_connections:
                    self._open_connections.add(connection)
                    processor.open_stream(connection.video_reader, connection.mark_online)
                processor.process_packet(packet, arrival_time)
        except Exception as error:  # The reader reports it, and reconnects.
            connection.error = error
        if packet is None:
            connection.drained_event.set()
