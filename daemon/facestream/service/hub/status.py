"""The hub's reports on its own state: the systemd status line, Prometheus gauges and `stats` events."""

import time
from collections.abc import Sized
from dataclasses import dataclass

from facestream.events import Stats, timestamp
from facestream.pipeline.dispatcher import Dispatcher
from facestream.service.hub.cameras import CameraRegistry
from facestream.service.hub.metrics import Metrics
from facestream.service.hub.publisher import Publisher


@dataclass(frozen=True)
class StatusReporter:
    cameras: CameraRegistry
    dispatcher: Dispatcher
    gallery_entries: Sized
    publisher: Publisher
    metrics: Metrics

    def format_status(self) -> str:
        """Return the status line for systemd."""
        cameras = self.cameras.registrations.values()
        online_count = sum(bool(camera.is_online) for camera in cameras)
        status = (
            f"cameras online: {online_count} of {len(cameras)}, "
            f"workers: {len(self.dispatcher.worker_credits)}, people: {len(self.gallery_entries)}"
        )
        error = self.publisher.storage_error
        return f"{status}; cannot store events: {error}" if error else status

    def render_metrics(self) -> bytes:
        """Update the gauges, and return all metrics in the Prometheus text format."""
        metrics, now = self.metrics, time.monotonic()
        metrics.queue_depth.set(self.dispatcher.pending_job_count)
        metrics.worker_count.set(len(self.dispatcher.worker_credits))
        metrics.person_count.set(len(self.gallery_entries))
        metrics.history_writable.set(self.publisher.storage_error is None)
        for name, camera in self.cameras.registrations.items():
            metrics.camera_online.labels(name).set(bool(camera.is_online))
            metrics.last_frame_age_s.labels(name).set(now - camera.last_frame_time)
        return metrics.render_exposition()

    def build_stats_event(self, now: float, period_s: float) -> Stats:
        publisher = self.publisher
        return Stats(
            time=timestamp(time.time()),
            stream=publisher.stream,
            last_seq=publisher.last_seq,
            history_error=publisher.storage_error,
            cameras=self.cameras.compute_stats(now, period_s),
            workers=len(self.dispatcher.worker_credits),
            queue=self.dispatcher.pending_job_count,
            people=len(self.gallery_entries),
            drops=dict(self.metrics.period_drop_counts),
            latency_ms=self.metrics.compute_percentiles_ms(),
            alert_stream=publisher.alert_stream,
            last_alert_seq=publisher.last_alert_seq,
        )
