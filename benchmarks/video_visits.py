"""Running the service's pipeline in this process, to inspect the visits in clips and stills."""

import time

from msgspec.structs import replace

from facestream.application.enrollment import create_enroller
from facestream.enrollment.request import EnrollmentRequest
from facestream.media.video_reader import VideoReader, read_file_frames
from facestream.pipeline.analyzer import FrameAnalyzer
from facestream.pipeline.in_process import FILE_CAMERA_NAME
from facestream.pipeline.messages import FrameReport, GalleryUpdate, TrackObservation
from facestream.pipeline.recognizer import Recognizer
from facestream.pipeline.sampler import create_sample
from facestream.service.diagnostics.visit_collector import VisitCollector
from facestream.settings.cameras import AnalysisSettings
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.templates import load_gallery_snapshot
from facestream.vision.detection.photo import read_photo
from facestream.vision.face_extraction import extract_faces
from facestream.vision.measurements import MeasuredFace


def enroll_photos(state_directory, profile, paths_by_name):
    """Add the photos to the people whose ids are their names, and return the gallery's entries by id."""
    requests = [EnrollmentRequest(name, tuple(paths), name) for name, paths in paths_by_name.items()]
    with Gallery(state_directory) as gallery:
        list(create_enroller(gallery, profile).enroll_people(requests, use_threads=False))
        return {entry.person_id: entry for entry in load_gallery_snapshot(gallery, profile.model.id).entries}


def create_recognizer(profile, entries):
    recognizer = Recognizer(profile, Settings().strangers_named, time.perf_counter)
    recognizer.apply_gallery_update(GalleryUpdate(0, tuple(entries)))
    return recognizer


def collect_clip_visits(clip_path, profile, recognizer):
    """Return the ended visits of `clip_path`, as a hub that suggests photos gets them."""
    collector = VisitCollector(profile, recognizer)
    analyzer = FrameAnalyzer(FILE_CAMERA_NAME, AnalysisSettings(), profile)
    with VideoReader(clip_path) as reader:
        for frame in filter(analyzer.is_frame_due, read_file_frames(reader)):
            collector.process_report(
                analyzer.analyze_frame(frame, frame.timestamp),
                lambda update: analyzer.apply_sampling_update(replace(update, needs_known_portraits=True)),
            )
    return collector.end_visits()


def observe_still(path, profile):
    """Return a report with the face nearest to the center of the photo at `path`, if it has a face."""
    photo = read_photo(path, profile.detector)
    center = complex(*photo.image.size_wh) / 2
    faces = sorted(
        extract_faces(profile, photo), key=lambda face: abs(complex(*face.detection.box.center) - center)
    )
    observations = tuple(
        TrackObservation(
            0,
            face.detection.box.clip_to_image(photo.image.size_wh),
            sample=create_sample(face, checks_liveness=False) if face.quality.is_usable else None,
            portrait_jpeg=face.portrait.jpeg,
            measured_face=MeasuredFace(face.quality.value, face.measurements),
        )
        for face in faces[:1]
    )
    return FrameReport(FILE_CAMERA_NAME, 0, 0.0, photo.image.size_wh, observations)


def collect_still_visits(report, profile, recognizer):
    """Return the visit, if any, that consists of the one frame of `report`."""
    collector = VisitCollector(profile, recognizer)
    collector.process_report(report, lambda _: None)
    return collector.end_visits()
