"""Identification in photos and video files. It runs the service's pipeline on the video's timestamps."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import BinaryIO, NamedTuple, Self

import msgspec

from facestream.application.template_rebuild import rebuild_missing_templates
from facestream.core.errors import InputError
from facestream.events import Left, LiveTrack, Person, TrackEvent
from facestream.media.frame import Frame
from facestream.media.video_reader import VideoReader, read_file_frames
from facestream.pipeline.analyzer import FrameAnalyzer
from facestream.pipeline.in_process import FILE_CAMERA_NAME, InProcessPipeline
from facestream.pipeline.liveness_parameters import (
    PHOTO_LIVENESS_PARAMETERS,
    VIDEO_LIVENESS_PARAMETERS,
    LivenessParameters,
)
from facestream.pipeline.messages import FaceSample, FrameReport, GalleryUpdate, TrackObservation
from facestream.pipeline.recognizer import Recognizer
from facestream.pipeline.sampler import create_sample
from facestream.settings.cameras import AnalysisSettings
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.templates import load_gallery_snapshot
from facestream.vision.detection.photo import read_photo
from facestream.vision.face_extraction import FaceExtraction, extract_faces
from facestream.vision.liveness.minifasnet import compute_black_level
from facestream.vision.profile import Profile, load_profile


class FrameResult(NamedTuple):
    frame: Frame | None
    """None in the final result of a video."""
    events: list[TrackEvent]
    tracks: tuple[LiveTrack, ...] | None
    """None if the frame was not analyzed."""


@dataclass(frozen=True)
class FileIdentifier:
    """Identifies faces against a snapshot of the gallery. It is thread-safe."""

    profile: Profile
    recognizer: Recognizer
    people_by_id: Mapping[str, Person]
    explain: bool = False
    checks_liveness: bool | None = None
    """If None, videos are checked and photos are not."""

    @classmethod
    def from_gallery(
        cls, gallery: Gallery, profile: Profile, target_fpir: float, explain: bool = False
    ) -> Self:
        """Rebuild the missing templates of `gallery`, and load its current contents."""
        rebuild_missing_templates(gallery, profile)
        snapshot = load_gallery_snapshot(gallery, profile.model.id)
        recognizer = Recognizer(profile, target_fpir, perf_counter)
        recognizer.apply_gallery_update(GalleryUpdate(0, tuple(snapshot.entries)))
        return cls(profile, recognizer, snapshot.people_by_id, explain)

    def identify_photo(self, file: Path | BinaryIO, source: str) -> list[Left]:
        """Return one `left` event per face, ordered by x. `source` is the events' `source` field."""
        start_time = perf_counter()
        photo = read_photo(file, self.profile.detector)
        width, height = photo.image.size_wh
        original_size_wh = round(width * photo.scale), round(height * photo.scale)
        checks_liveness = bool(self.checks_liveness) and self.profile.supports_liveness
        observations = []
        for index, face in enumerate(extract_faces(self.profile, photo)):
            box = face.detection.box.scale_and_translate(photo.scale, 0, 0).clip_to_image(original_size_wh)
            sample = _create_photo_sample(face, checks_liveness) if face.quality.is_usable else None
            observations.append(TrackObservation(index, box, flaw=face.quality.flaw, sample=sample))
        pipeline = self._create_pipeline(source, PHOTO_LIVENESS_PARAMETERS)
        report = FrameReport(
            FILE_CAMERA_NAME, 0, 0.0, original_size_wh, tuple(observations), checks_liveness=checks_liveness
        )
        events = pipeline.process_report(report) + pipeline.end_visits()
        return [event for event in _add_latency(events, start_time) if isinstance(event, Left)]

    def identify_video(self, video: VideoReader, source: str) -> Iterator[FrameResult]:
        """Yield one result per frame, and a final one that ends the open visits.

        If decoding raises InputError, the final result is yielded before the error propagates.
        """
        pipeline = self._create_pipeline(source, VIDEO_LIVENESS_PARAMETERS)
        settings = AnalysisSettings(liveness=self.checks_liveness is not False)
        analyzer = FrameAnalyzer(FILE_CAMERA_NAME, settings, self.profile)
        start_time = perf_counter()
        try:
            for frame in read_file_frames(video):
                if analyzer.is_frame_due(frame):
                    report = analyzer.analyze_frame(frame, frame.timestamp)
                    events = pipeline.process_report(report, analyzer.apply_sampling_update)
                    yield FrameResult(frame, _add_latency(events, start_time), pipeline.get_live_tracks())
                else:
                    yield FrameResult(frame, [], None)
                start_time = perf_counter()
        except InputError:
            yield FrameResult(None, _add_latency(pipeline.end_visits(), start_time), None)
            raise
        yield FrameResult(None, _add_latency(pipeline.end_visits(), start_time), None)

    def _create_pipeline(self, source: str, liveness_parameters: LivenessParameters) -> InProcessPipeline:
        impostor_distribution = self.profile.model.impostor_distribution
        return InProcessPipeline(
            self.recognizer,
            impostor_distribution,
            self.people_by_id,
            source,
            explain=self.explain,
            liveness_parameters=liveness_parameters,
        )


def load_file_identifier(
    settings: Settings, *, explain: bool = False, checks_liveness: bool | None = None
) -> FileIdentifier:
    """Load the profile and the gallery of `settings`. A missing gallery is treated as empty."""
    with Gallery(settings.state, create=False) as gallery:
        identifier = FileIdentifier.from_gallery(
            gallery, load_profile(settings), settings.strangers_named, explain
        )
    return replace(identifier, checks_liveness=checks_liveness)


def load_recognizer(settings: Settings, profile: Profile, *, include_gallery: bool = True) -> Recognizer:
    """Return a recognizer, with the stored templates if `include_gallery`. Missing ones are not rebuilt."""
    recognizer = Recognizer(profile, settings.strangers_named, perf_counter)
    if include_gallery:
        with Gallery(settings.state, create=False) as gallery:
            snapshot = load_gallery_snapshot(gallery, profile.model.id)
        recognizer.apply_gallery_update(GalleryUpdate(0, tuple(snapshot.entries)))
    return recognizer


def _create_photo_sample(face: FaceExtraction, checks_liveness: bool) -> FaceSample:
    sample = create_sample(face, checks_liveness=checks_liveness)
    if not sample.liveness:
        return sample
    liveness = msgspec.structs.replace(
        sample.liveness, black_level=compute_black_level(sample.liveness.crops), allows_early_exit=False
    )
    return msgspec.structs.replace(sample, liveness=liveness)


def _add_latency(events: Iterable[TrackEvent], start_time: float) -> list[TrackEvent]:
    """Return copies of `events` whose `latency_ms` is the time since `start_time`, on `perf_counter`."""
    latency_ms = round((perf_counter() - start_time) * 1000, 1)
    return [msgspec.structs.replace(event, latency_ms=latency_ms) for event in events]
