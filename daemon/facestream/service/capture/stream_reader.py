"""One stream's thread: it reads packets as they arrive, and reconnects indefinitely."""

import logging
import queue
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from facestream.core.backoff import ExponentialBackoff
from facestream.core.errors import InputError
from facestream.media.ffmpeg_errors import NOT_A_VIDEO_REASON, STREAM_CLOSED_REASON, AuthenticationError
from facestream.media.frame import TimestampNormalizer
from facestream.media.stream_clock import get_decode_timestamp
from facestream.media.video_reader import Packet, VideoReader
from facestream.settings.cameras import Camera

logger = logging.getLogger(__name__)

INITIAL_RECONNECT_DELAY_S = 0.5
# Short, because it bounds how long a recovered camera stays offline.
MAX_RECONNECT_DELAY_S = 4.0
# Cameras lock out an address after about five refused logins, Hikvision's for 30 minutes. The initial delays
# allow at most four logins in that time over all streams, and the longest one outlasts the lockout.
INITIAL_LOGIN_RETRY_DELAYS_S_BY_STREAM_COUNT = {1: 5 * 60.0, 2: 15 * 60.0}
MAX_LOGIN_RETRY_DELAY_S = 40 * 60.0
STOP_CHECK_INTERVAL_S = 0.25


class ConnectionStatus(NamedTuple):
    is_online: bool | None
    """None until the first connection attempt has succeeded or failed."""
    reason: str = ""


@dataclass(eq=False)
class Connection:
    """One opening of a stream. `video_reader` stays open until the consumer sets `drained_event`."""

    reader: StreamReader
    video_reader: VideoReader
    has_frames: bool = False
    error: Exception | None = None
    """The consumer sets it to end the connection."""
    is_looping: bool = False
    """True if a file has ended normally, and will be opened again."""
    drained_event: threading.Event = field(default_factory=threading.Event)

    def mark_online(self) -> None:
        self.has_frames = True
        self.reader.set_status(True)


class QueueItem(NamedTuple):
    connection: Connection
    packet: Packet | None
    """None after the connection's last packet."""
    arrival_time: float


class StreamReader(threading.Thread):
    """Puts the packets of `stream.source` in `packet_queue`. A file is read at its playback rate."""

    def __init__(
        self,
        name: str,
        stream: Camera,
        stream_count: int,
        packet_queue: queue.Queue[QueueItem],
        on_status_change: Callable[[], object],
    ) -> None:
        super().__init__(name=name, daemon=True)
        self._stream, self._queue, self._on_status_change = stream, packet_queue, on_status_change
        self._login_backoff = ExponentialBackoff(
            INITIAL_LOGIN_RETRY_DELAYS_S_BY_STREAM_COUNT[stream_count], MAX_LOGIN_RETRY_DELAY_S
        )
        self._stop_event, self._retry_event = threading.Event(), threading.Event()
        self.status = ConnectionStatus(None)
        self.last_progress_time = time.monotonic()
        """While the thread waits to reconnect, this is the end of the wait."""

    def request_retry(self) -> None:
        """End the wait before the next connection attempt, unless the stream is online."""
        if not self.status.is_online:
            self._retry_event.set()

    def request_stop(self) -> None:
        self._stop_event.set()
        self._retry_event.set()

    def set_status(self, is_online: bool, reason: str = "") -> None:
        if self.status != (is_online, reason):
            self.status = ConnectionStatus(is_online, reason)
            self._on_status_change()

    def run(self) -> None:
        backoff = ExponentialBackoff(INITIAL_RECONNECT_DELAY_S, MAX_RECONNECT_DELAY_S)
        backoff.compute_next_delay()  # The shortest delay is only for a stream that has just been online.
        while not self._stop_event.is_set():
            self.last_progress_time, is_login_refused = time.monotonic(), False
            try:
                self._read_connection()
                if self._stream.loop:
                    continue
                self.set_status(False, "the file has ended")
                return
            except queue.ShutDown:  # The consumer has stopped.
                return
            except InputError as error:
                reason, is_login_refused = str(error), isinstance(error, AuthenticationError)
            except Exception as error:  # Other cameras must continue. The message could contain the URL.
                reason = f"internal error ({type(error).__name__})"
                if self.status.reason != reason:
                    logger.error(
                        "camera %s:\n%s", self.name, "".join(traceback.format_tb(error.__traceback__))
                    )
            if self.status.is_online:
                backoff.reset()
                self._login_backoff.reset()
            delay_s = (self._login_backoff if is_login_refused else backoff).compute_next_delay()
            if is_login_refused:
                reason += (
                    f"; check the username and password. To avoid a lockout, the next attempt is "
                    f"{delay_s / 60:g} min after this one, or on reload"
                )
                # The hub logs a reason only when the camera goes offline.
                if self.status.is_online is False:
                    logger.warning("camera %s is still offline: %s", self.name, reason)
            self.last_progress_time = time.monotonic() + delay_s
            self.set_status(False, reason)
            self._retry_event.wait(delay_s)
            self._retry_event.clear()

    def _read_connection(self) -> None:
        """Return at the end of a file. Every other end is an error."""
        with VideoReader(self._stream) as video_reader:
            connection = Connection(self, video_reader)
            try:
                self._enqueue_packets(connection)
                if video_reader.is_live:
                    raise InputError(STREAM_CLOSED_REASON)
                connection.is_looping = self._stream.loop and not connection.error
            except InputError as error:
                raise connection.error or error from None
            finally:
                self._wait_until_drained(connection)
        if connection.error:
            raise connection.error
        if not connection.has_frames:
            raise InputError(NOT_A_VIDEO_REASON)

    def _enqueue_packets(self, connection: Connection) -> None:
        video_reader = connection.video_reader
        start_time, normalizer = time.monotonic(), TimestampNormalizer(video_reader.frame_rate)
        for packet in video_reader.read_packets():
            if not video_reader.is_live:
                playback_time = start_time + normalizer.normalize_timestamp(get_decode_timestamp(packet))
                self._stop_event.wait(playback_time - time.monotonic())
            if connection.error:
                return
            self.last_progress_time = time.monotonic()
            if packet.size:
                self._queue.put(QueueItem(connection, packet, self.last_progress_time))

    def _wait_until_drained(self, connection: Connection) -> None:
        """Wait for the consumer, which shuts the queue down only after its last use of `connection`."""
        with suppress(queue.ShutDown):
            self._queue.put(QueueItem(connection, None, time.monotonic()))
        while not self._queue.is_shutdown and not connection.drained_event.wait(STOP_CHECK_INTERVAL_S):
            self.last_progress_time = time.monotonic()
