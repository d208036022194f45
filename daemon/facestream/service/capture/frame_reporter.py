"""Turning one camera's decoded frames into reports for the hub."""

from collections import Counter
from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from facestream.events import PixelBox
from facestream.media.frame import Frame
from facestream.media.image import PlanarImage
from facestream.pipeline.analyzer import FrameAnalyzer
from facestream.pipeline.messages import FrameReport, SamplingUpdate
from facestream.service.capture.scheduler import Scheduler
from facestream.settings.cameras import AnalysisSettings
from facestream.vision.detection.roi import RoiDetector
from facestream.vision.detection.search_schedule import SearchSchedule
from facestream.vision.profile import Profile
from facestream.vision.tracker import DEFAULT_TRACKER_PARAMETERS

# A frame that is processed later than this after its arrival belongs to a catch-up, and gets no preview.
MAX_PREVIEW_DELAY_S = 1.0

type CounterName = Literal["frames", "shed_frames", "corrupt_packets"]


class FrameReporter:
    """Shared by a camera's two streams, of which one at a time is analyzed."""

    def __init__(
        self, name: str, profile: Profile, scheduler: Scheduler, on_report: Callable[[FrameReport], object]
    ) -> None:
        self._name, self._profile, self._on_report = name, profile, on_report
        self.scheduler = scheduler
        self._analyzer: FrameAnalyzer | None = None
        self._search_schedule = SearchSchedule()
        self.is_preview_enabled = self.needs_snapshots = False
        # All keys exist from the start, so another thread can copy the counter without a lock.
        self.counts: Counter[CounterName] = Counter({"frames": 0, "shed_frames": 0, "corrupt_packets": 0})
        self.last_frame_time: float | None = None

    def warm_up(self) -> None:
        """Load the networks, so that loading does not delay the first frames."""
        self.scheduler.run_inference(
            lambda: FrameAnalyzer(self._name, AnalysisSettings(), self._profile).warm_up()
        )

    def count_frames(self, frame_count: int, arrival_time: float) -> None:
        """Count frames that were decoded on arrival, or held by a sleeping camera."""
        self.counts["frames"] += frame_count
        self.last_frame_time = arrival_time

    def reset_analyzer(self) -> None:
        """End all tracks. The next analyzed frame is searched in full."""
        self._analyzer = None

    def apply_sampling_update(self, update: SamplingUpdate) -> None:
        if analyzer := self._analyzer:
            analyzer.apply_sampling_update(update)

    def is_frame_due(self, frame: Frame) -> bool:
        return self._analyzer is None or self._analyzer.is_frame_due(frame)

    def analyze_frame(self, frame: Frame, settings: AnalysisSettings, main_size_wh: tuple[int, int]) -> bool:
        """Report `frame` with its boxes scaled to `main_size_wh`. Return True if it has a track."""

        def create_report() -> FrameReport:
            analyzer = self._analyzer = self._analyzer or FrameAnalyzer(self._name, settings, self._profile)
            analyzer.needs_snapshots = self.needs_snapshots
            return analyzer.analyze_frame(frame, frame.arrival_time)

        start_time = self.scheduler.get_time()
        report = self.scheduler.run_inference(create_report)
        if report.size_wh != main_size_wh:
            scale = main_size_wh[0] / report.size_wh[0]
            observations = (replace(item, box=_scale_box(item.box, scale)) for item in report.observations)
            report = replace(report, size_wh=main_size_wh, observations=tuple(observations))
        has_preview = self.is_preview_enabled and start_time - frame.arrival_time < MAX_PREVIEW_DELAY_S
        self._on_report(
            replace(
                report,
                decode_duration_s=start_time - frame.arrival_time,
                detection_duration_s=self.scheduler.get_time() - start_time,
                preview_jpeg=frame.image.encode_preview() if has_preview else None,
            )
        )
        self._search_schedule.record_search(frame.arrival_time)
        return bool(report.observations or report.missed_track_ids)

    def search_if_due(self, frame: Frame, settings: AnalysisSettings) -> bool:
        """Return True if a sleeping camera's periodic search finds a stationary face that was missed."""
        if not self._search_schedule.request_search(frame.image, frame.arrival_time, settings):
            return False
        return self.find_max_confidence(frame, settings) >= DEFAULT_TRACKER_PARAMETERS.confirmation_confidence

    def find_max_confidence(self, frame: Frame, settings: AnalysisSettings) -> float:
        """Search all of `frame`, and return the highest confidence of a face, or 0."""
        faces = self.scheduler.run_inference(
            lambda: RoiDetector(self._profile.detector, settings).detect_faces(frame.image, (), 0.0)
        )
        return max((face.confidence for face in faces), default=0)

    def send_preview(self, image: PlanarImage, arrival_time: float, main_size_wh: tuple[int, int]) -> None:
        """Send the preview of a sleeping camera."""
        jpeg = image.encode_preview()
        self._on_report(
            FrameReport(
                self._name, 0, arrival_time, main_size_wh, (), preview_jpeg=jpeg, is_preview_only=True
            )
        )


def _scale_box(box: PixelBox, scale: float) -> PixelBox:
    x, y, width, height = (round(value * scale) for value in box)
    return x, y, width, height
