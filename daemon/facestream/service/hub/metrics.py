"""The hub's metrics, for Prometheus and for `stats` events. No label identifies a person or a track."""

import collections
from functools import cache
from typing import Any, Literal, get_args

import numpy as np
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
)

from facestream.events import Liveness, Percentiles, Status

STAGES = ("decode", "detect", "queue", "features", "solve", "store")
END_TO_END_STAGE = "end_to_end"
DROP_REASONS = (
    "late_frame",
    "damaged_packet",
    "hub_away",
    "superseded",
    "overloaded",
    "killed_workers",
    "malformed",
    "oversized",
    "not_stored",
)
BUCKET_BOUNDS_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.015, 0.025, 0.05, 0.08, 0.15, 0.3, 0.6, 1, 2.5, 10)

type CameraCounterName = Literal["decoded_frames", "analyzed_frames", "sampled_faces"]

disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    """Cumulative Prometheus metrics, and the `period_*` values since the last `stats` event."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        options: dict[str, Any] = {"namespace": "facestream", "registry": self._registry}
        camera_labels = ["camera"]
        stage_histogram = Histogram(
            "stage_seconds", "Time spent in each stage.", ["stage"], buckets=BUCKET_BOUNDS_S, **options
        )
        self._histograms = {stage: stage_histogram.labels(stage) for stage in STAGES}
        self._histograms[END_TO_END_STAGE] = Histogram(
            "event_latency_seconds",
            "From a packet's arrival to its event's publication.",
            buckets=BUCKET_BOUNDS_S,
            **options,
        )
        self._camera_counters: dict[CameraCounterName, Counter] = {
            "decoded_frames": Counter("frames", "Frames decoded or held.", camera_labels, **options),
            "analyzed_frames": Counter(
                "frames_analysed", "Frames analyzed for faces.", camera_labels, **options
            ),
            "sampled_faces": Counter("faces", "Faces sent for recognition.", camera_labels, **options),
        }
        self._decision_counter = Counter(
            "verdicts", "Tracks that ended, by final status.", ["camera", "status"], **options
        )
        self._spoof_counter = Counter(
            "spoofs", "Tracks that ended as a presentation attack.", camera_labels, **options
        )
        self._get_alert_counter = cache(Counter("alerts", "Alerts, by rule.", ["rule"], **options).labels)
        self._drop_counter = Counter(
            "drops", "Frames, faces, messages and events dropped.", ["reason"], **options
        )
        self.camera_online = Gauge(
            "camera_online", "1 while the camera delivers frames.", camera_labels, **options
        )
        self.last_frame_age_s = Gauge(
            "camera_last_frame_age_seconds", "Time since the camera's last frame.", camera_labels, **options
        )
        self.queue_depth = Gauge("queue_depth", "Faces waiting for a worker.", **options)
        self.worker_count = Gauge("workers", "Workers connected.", **options)
        self.person_count = Gauge("people", "People who can be recognized.", **options)
        self.history_writable = Gauge("history_writable", "0 while events cannot be stored.", **options)
        for reason in DROP_REASONS:
            self._drop_counter.labels(reason)
        self.start_period()

    def start_period(self) -> None:
        """Reset the values that the next `stats` event reports."""
        self._period_durations_s: dict[str, list[float]] = collections.defaultdict(list)
        self.period_camera_counts: collections.Counter[tuple[CameraCounterName, str]] = collections.Counter()
        self.period_drop_counts: collections.Counter[str] = collections.Counter()

    def add_camera(self, camera_name: str) -> None:
        for counter in (*self._camera_counters.values(), self._spoof_counter):
            counter.labels(camera_name)
        for status in get_args(Status):
            self._decision_counter.labels(camera_name, status)

    def remove_camera(self, camera_name: str) -> None:
        gauges = self.camera_online, self.last_frame_age_s
        for metric in (*self._camera_counters.values(), self._decision_counter, self._spoof_counter, *gauges):
            metric.remove_by_labels({"camera": camera_name})

    def record_duration(self, stage: str, duration_s: float) -> None:
        self._histograms[stage].observe(duration_s)
        self._period_durations_s[stage].append(duration_s)

    def increment_counter(self, counter_name: CameraCounterName, camera_name: str, count: int = 1) -> None:
        self._camera_counters[counter_name].labels(camera_name).inc(count)
        self.period_camera_counts[counter_name, camera_name] += count

    def record_decision(self, camera_name: str, status: Status, liveness: Liveness) -> None:
        self._decision_counter.labels(camera_name, status).inc()
        if liveness == "spoof":
            self._spoof_counter.labels(camera_name).inc()

    def record_alert(self, rule_name: str) -> None:
        self._get_alert_counter(rule_name).inc()

    def record_drop(self, reason: str, count: int = 1) -> None:
        if count:
            self._drop_counter.labels(reason).inc(count)
            self.period_drop_counts[reason] += count

    def compute_percentiles_ms(self) -> dict[str, Percentiles]:
        """Return the duration percentiles of each stage that ran in the current period."""
        return {
            stage: Percentiles(*(np.percentile(durations_s, [50, 95, 99]) * 1000).round(2).tolist())
            for stage, durations_s in self._period_durations_s.items()
        }

    def render_exposition(self) -> bytes:
        """Return all metrics in the Prometheus text format."""
        return generate_latest(self._registry)
