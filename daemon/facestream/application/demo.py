"""Preparing the gallery, video and settings of `facestream demo`."""

import logging
import socket
from pathlib import Path

from facestream.application.enrollment import enroll_people
from facestream.enrollment.request import EnrollmentRequest
from facestream.inference.download import ModelsUnavailableError
from facestream.media.demo_data import generate_walk_through_frames, get_sample_photo_path, write_clip
from facestream.settings.models import Settings
from facestream.settings_file import load_settings
from facestream.vision.profile import load_profile

logger = logging.getLogger(__name__)

# Subject and photo numbers in the AT&T Database of Faces.
ENROLLED_SUBJECTS = (2, 7, 6, 13, 21, 25)
PROBE_SUBJECTS = (2, 7, 30, 6, 13, 38, 21, 25)
ENROLLMENT_PHOTO_NUMBERS = range(1, 10)
PROBE_PHOTO_NUMBER = 10


def prepare_demo(
    user_settings: Settings, state_directory: Path, http_address: str | None, events_endpoint: str | None
) -> Settings:
    """Write a sample gallery and video to `state_directory`, and return settings that play it in a loop.

    Only `models`, `profile` and `embedder` are read from `user_settings`, never its cameras or gallery.
    """
    clip_path = state_directory / "door.mp4"
    overrides = {
        "state": str(state_directory),
        "models": user_settings.models,
        "profile": user_settings.profile,
        "embedder": user_settings.embedder,
        "events": events_endpoint,
        "http": http_address or _find_free_address(),
        "cameras": {"door": {"source": str(clip_path), "loop": True, "liveness": False}},
    }
    settings = load_settings(None, overrides)
    try:
        profile = load_profile(settings)
    except ModelsUnavailableError as error:
        logger.info("This demo runs the classic profile: %s", error)
        settings = settings.model_copy(update={"profile": "classic"})
        profile = load_profile(settings)
    results = enroll_people(settings.state, profile, list(map(_build_request, ENROLLED_SUBJECTS)))
    enrolled_count = sum(result.person is not None for result in results)
    probe_paths = [get_sample_photo_path(subject, PROBE_PHOTO_NUMBER) for subject in PROBE_SUBJECTS]
    write_clip(clip_path, generate_walk_through_frames(probe_paths))
    logger.info(
        "Enrolled %d people from the AT&T Database of Faces. Probe subjects in the video: %s.",
        enrolled_count,
        ", ".join(map(_format_subject, PROBE_SUBJECTS)),
    )
    logger.info(
        "The video is a slide show of photos, so the liveness check is off and events say `unchecked`."
    )
    return settings


def _build_request(subject: int) -> EnrollmentRequest:
    paths = tuple(get_sample_photo_path(subject, photo_number) for photo_number in ENROLLMENT_PHOTO_NUMBERS)
    return EnrollmentRequest(_format_subject(subject), paths)


def _format_subject(subject: int) -> str:
    return f"Subject {subject}" if subject in ENROLLED_SUBJECTS else "an impostor"


def _find_free_address() -> str:
    """Return a loopback address with an unused port, so that the demo can run alongside the service."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"
