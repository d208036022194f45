"""Extracting the enrollable faces from one photo or video file."""

import hashlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from facestream.core.arrays import FloatArray
from facestream.core.errors import InputError
from facestream.enrollment.uploaded_path import UploadedPath
from facestream.media.discovery import is_video, require_nonempty_file
from facestream.media.video_reader import VideoReader, read_file_frames
from facestream.vision.detection.photo import DetectedPhoto, find_faces_in_any_orientation, read_photo
from facestream.vision.detection.primary_face import select_primary_face
from facestream.vision.detection.types import FaceDetection
from facestream.vision.face_extraction import extract_faces
from facestream.vision.profile import Profile
from facestream.vision.quality import QualityScore

# In an image with more faces than this, only the largest are candidates.
MAX_FACES_PER_IMAGE = 12
# The start of a video is sampled at a fixed interval and split into segments. Each contributes one frame.
VIDEO_SAMPLING_INTERVAL_S = 0.25
MAX_VIDEO_DURATION_S = 60
MAX_VIDEO_SEGMENT_COUNT = 5


@dataclass(frozen=True)
class CandidateFace:
    """A face of enrollable quality whose identity is not yet verified."""

    quality: float
    yaw: float
    packed_portrait: bytes
    template: FloatArray
    is_primary: bool
    """Whether it is the only face in its image, or clearly the dominant one."""


@dataclass(frozen=True)
class EnrollmentFile:
    path: Path
    digest: bytes = b""
    """The SHA-256 of the file; empty if the file is rejected."""
    faces_by_image: tuple[tuple[CandidateFace, ...], ...] = ()
    """The candidates in the photo, or in each selected video frame. Empty for a skipped or rejected file."""
    rejection_reason: str | None = None

    @property
    def is_skipped(self) -> bool:
        """Whether the file was not decoded, because it is already enrolled."""
        return bool(self.digest) and not self.faces_by_image


def read_enrollment_file(path: Path, profile: Profile, stored_digests: frozenset[bytes]) -> EnrollmentFile:
    """Return the candidate faces in `path`. A file whose digest is in `stored_digests` is not decoded."""
    try:
        digest = compute_file_digest(path)
        if digest in stored_digests:
            return EnrollmentFile(path, digest)
        if isinstance(path, UploadedPath):  # An upload is never opened as a video.
            photos = [read_photo(path.open("rb"), profile.detector)]
        elif is_video(path):
            photos = list(_read_best_frames(path, profile))
        else:
            photos = [read_photo(path, profile.detector)]
        faces_by_image = tuple(filter(None, (_extract_candidates(photo, profile) for photo in photos)))
        if not faces_by_image:
            qualities = [_compute_best_quality(photo, profile) for photo in photos if photo.faces]
            raise InputError(f"the face is {max(qualities).flaw}" if qualities else "no face found")
        return EnrollmentFile(path, digest, faces_by_image)
    except InputError as error:
        return EnrollmentFile(path, rejection_reason=str(error))


def compute_file_digest(path: Path) -> bytes:
    """Return the SHA-256 of `path`. Raise `InputError` if it is unreadable or empty."""
    require_nonempty_file(path)
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise InputError(str(error.strerror)) from None


def _compute_best_quality(photo: DetectedPhoto, profile: Profile) -> QualityScore:
    return max(face.quality for face in extract_faces(profile, photo))


def _extract_candidates(photo: DetectedPhoto, profile: Profile) -> tuple[CandidateFace, ...]:
    """Return the enrollable faces in `photo`, in descending order of size."""
    primary_detection = select_primary_face(photo)
    faces = sorted(extract_faces(profile, photo), key=lambda face: -face.detection.box.size)
    return tuple(
        CandidateFace(
            face.quality.value,
            face.quality.yaw,
            face.portrait.to_bytes(),
            face.enrollment_template,
            is_primary=face.detection is primary_detection,
        )
        for face in faces[:MAX_FACES_PER_IMAGE]
        if face.quality.is_enrollable
    )


def _read_best_frames(path: Path, profile: Profile) -> Iterator[DetectedPhoto]:
    """Yield the frame with the highest face quality in each segment of the video at `path`.

    The video is decoded twice, so that only the selected frames are in memory at the same time.
    """
    scored_frames = list(_score_frames(path, profile))
    segment_length = max(math.ceil(len(scored_frames) / MAX_VIDEO_SEGMENT_COUNT), 1)
    best_frames = map(max, itertools.batched(scored_frames, segment_length, strict=False))
    detections_by_frame_index = {frame_index: detections for _, frame_index, detections in best_frames}
    frame_count = max(detections_by_frame_index, default=-1) + 1
    with VideoReader(path) as reader:
        for frame in itertools.islice(read_file_frames(reader), frame_count):
            if frame.index in detections_by_frame_index:
                yield DetectedPhoto(frame.image, detections_by_frame_index[frame.index])


def _score_frames(path: Path, profile: Profile) -> Iterator[tuple[QualityScore, int, list[FaceDetection]]]:
    """Yield (best face quality, frame index, detections) for each sampled frame that contains a face."""
    with VideoReader(path) as reader:
        next_sample_timestamp = 0.0
        for frame in read_file_frames(reader):
            if frame.timestamp >= MAX_VIDEO_DURATION_S:
                break
            if frame.timestamp >= next_sample_timestamp:
                next_sample_timestamp = frame.timestamp + VIDEO_SAMPLING_INTERVAL_S
                if detections := find_faces_in_any_orientation(frame.image, profile.detector):
                    quality = _compute_best_quality(DetectedPhoto(frame.image, detections), profile)
                    yield quality, frame.index, detections
