"""The capture process: the threads of each camera, and one shared connection to the hub."""

import queue
import time
from collections import Counter
from collections.abc import Container, Mapping
from contextlib import suppress

from facestream.pipeline.messages import FrameReport, SamplingUpdate
from facestream.service.capture.camera import CameraThread
from facestream.service.capture.frame_reporter import CounterName
from facestream.service.capture.heap_trimmer import HeapTrimmer
from facestream.service.capture.scheduler import Scheduler
from facestream.service.capture.stored_cameras import StoredCameraWatcher
from facestream.service.lifecycle import ProcessLifecycle
from facestream.service.transport.connection import HubConnection
from facestream.service.transport.protocol import CameraState, PreviewSubscription
from facestream.settings.cameras import Camera
from facestream.vision.profile import Profile, load_profile

# A camera thread without progress for this long is blocked in native code; only a process restart ends it.
THREAD_HANG_TIMEOUT_S = 60.0
OUTBOX_TIMEOUT_S = 0.05


class CaptureManager:
    def __init__(self, profile: Profile, connection: HubConnection) -> None:
        self._profile, self._connection = profile, connection
        self._scheduler = Scheduler()
        self._threads: dict[str, CameraThread] = {}
        self._reported_counts: dict[str, Counter[CounterName]] = {}
        self._unsent_report_counts: Counter[str] = Counter()
        # Unbounded: sending never blocks, so the queue drains as fast as the cameras fill it.
        self._outbox: queue.SimpleQueue[FrameReport | None] = queue.SimpleQueue()

    @property
    def has_hung_thread(self) -> bool:
        now = time.monotonic()
        return any(
            thread.is_alive() and now - thread.last_progress_time > THREAD_HANG_TIMEOUT_S
            for thread in self._threads.values()
        )

    def set_cameras(self, cameras: Mapping[str, Camera]) -> None:
        """Start and stop threads to match `cameras`. A camera with unchanged settings keeps its thread."""
        for name, thread in list(self._threads.items()):
            if cameras.get(name) != thread.camera:
                self._threads.pop(name).request_stop()
                del self._reported_counts[name]
        for name, camera in cameras.items():
            if name not in self._threads:
                self._threads[name] = CameraThread(
                    name, camera, self._profile, self._scheduler, self._outbox.put
                )
                self._reported_counts[name] = Counter()
                self._threads[name].start()

    def retry_offline_cameras(self, names: Container[str] | None = None) -> None:
        """Reconnect the offline cameras among `names` now, or all offline cameras if it is None."""
        for name, thread in self._threads.items():
            if names is None or name in names:
                thread.request_retry()

    def exchange_messages(self) -> None:
        """Forward one report, waiting up to `OUTBOX_TIMEOUT_S` for it; then handle the hub's messages."""
        with suppress(queue.Empty):
            if (report := self._outbox.get(timeout=OUTBOX_TIMEOUT_S)) is None:
                self._send_heartbeat()
            elif not self._connection.send_message(report):
                self._unsent_report_counts[report.camera] += 1
        if self._connection.is_heartbeat_due:
            self._send_heartbeat()
        for message in self._connection.receive_messages(0):
            if isinstance(message, SamplingUpdate) and message.camera in self._threads:
                self._threads[message.camera].reporter.apply_sampling_update(message)
            elif isinstance(message, PreviewSubscription):
                for name, thread in self._threads.items():
                    thread.reporter.is_preview_enabled = name in message.camera_names
                    thread.reporter.needs_snapshots = name in message.snapshot_camera_names

    def _send_heartbeat(self) -> None:
        total_counts = {name: thread.reporter.counts.copy() for name, thread in self._threads.items()}
        states = {}
        for name, thread in self._threads.items():
            thread.log_reason_change()
            status, increments = thread.status, total_counts[name] - self._reported_counts[name]
            states[name] = CameraState(
                is_online=status.is_online,
                reason=status.reason,
                last_frame_time=thread.reporter.last_frame_time,
                frame_count=increments["frames"],
                shed_frame_count=increments["shed_frames"],
                unsent_report_count=self._unsent_report_counts[name],
                corrupt_packet_count=increments["corrupt_packets"],
            )
        if self._connection.send_heartbeat(states):
            self._reported_counts, self._unsent_report_counts = total_counts, Counter()


def run_role(lifecycle: ProcessLifecycle) -> None:
    settings = lifecycle.settings
    profile = load_profile(settings)
    with (
        HubConnection(settings, "capture", profile.model.id, lifecycle.instance_id) as connection,
        StoredCameraWatcher(settings.state) as watcher,
    ):
        manager, heap_trimmer = CaptureManager(profile, connection), HeapTrimmer()
        lifecycle.notify_ready()
        # Open no camera until the hub has accepted this process, because earlier reports would be dropped.
        while not connection.has_joined and not lifecycle.is_stop_requested:
            manager.exchange_messages()
            lifecycle.notify_watchdog()
        watcher.poll_if_due()
        manager.set_cameras(watcher.cameras | settings.cameras)
        while not lifecycle.is_stop_requested:
            manager.exchange_messages()
            # An edit of one camera retries no other, because each refused login counts toward a lockout.
            if is_reloaded := lifecycle.reload_if_requested():
                manager.retry_offline_cameras()
            if is_edited := watcher.poll_if_due():
                manager.retry_offline_cameras(watcher.resaved_names)
            if is_edited or is_reloaded:
                manager.set_cameras(watcher.cameras | lifecycle.settings.cameras)
            heap_trimmer.trim_if_due(time.monotonic())
            if not manager.has_hung_thread:
                lifecycle.notify_watchdog()
        manager.set_cameras({})
