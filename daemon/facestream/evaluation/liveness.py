"""APCER and BPCER (ISO/IEC 30107-3) of the liveness check, on photos and videos labeled by directory."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from facestream.application.identification import FileIdentifier, load_recognizer
from facestream.application.media_files import MediaListing, list_media_files
from facestream.core.errors import SetupError
from facestream.core.geometry import BoundingBox
from facestream.evaluation.rate_estimate import PersonErrors, RateEstimate, estimate_rate
from facestream.events import Left, TrackEvent
from facestream.settings.models import Settings
from facestream.vision.profile import load_profile

BONA_FIDE_DIRECTORY_NAME = "live"
ENROLLMENT_DIRECTORY_NAME = "portraits"
# A face smaller than this fraction of a file's largest is a bystander's, to which the label does not apply.
MIN_SUBJECT_SIZE_RATIO = 0.6


# The field names are keys of `evaluate liveness --json`.
class LivenessReport(msgspec.Struct, frozen=True):
    bpcer: RateEstimate
    """Live presentations with a `spoof` visit."""
    apcer: dict[str, RateEstimate]
    """By attack type: presentations with a visit that is `live` or `uncertain`, and so could be named."""
    no_face: dict[str, int]
    """By directory: presentations without a usable face, which are not in the rates."""


def list_presentations(directory: Path) -> dict[str, MediaListing]:
    """Return the files in each subdirectory of `directory` by its name, which is their label."""
    try:
        subdirectories = sorted(path for path in directory.iterdir() if path.is_dir())
    except OSError as error:
        raise SetupError(f"cannot list {directory}: {error.strerror}") from None
    listings = {
        path.name: list_media_files([path])
        for path in subdirectories
        if not path.name.startswith(".") and path.name.casefold() != ENROLLMENT_DIRECTORY_NAME
    }
    if sum(name.casefold() == BONA_FIDE_DIRECTORY_NAME for name in listings) != 1:
        raise SetupError(
            f"{directory} must have one subdirectory named `{BONA_FIDE_DIRECTORY_NAME}`, and one for each "
            f"attack type; found: {', '.join(listings) or 'none'}"
        )
    return listings


def load_liveness_identifier(settings: Settings) -> FileIdentifier:
    """Return an identifier with an empty gallery that checks the liveness of photos and videos."""
    profile = load_profile(settings)
    if not profile.liveness_classifier:
        cause = "its networks are missing" if profile.supports_liveness else "the classic profile has none"
        raise SetupError(f"cannot evaluate the liveness check, because {cause}")
    recognizer = load_recognizer(settings, profile, include_gallery=False)
    return FileIdentifier(profile, recognizer, {}, checks_liveness=True)


def list_subject_visits(events: Iterable[TrackEvent]) -> list[Left]:
    """Return the `left` event of each usable visit among one file's `events`, except for bystanders'."""
    sizes_px: dict[str, float] = defaultdict(float)
    left_events = []
    for event in events:
        sizes_px[event.track] = max(sizes_px[event.track], BoundingBox(*event.box).size)
        if isinstance(event, Left) and event.status != "unusable":
            left_events.append(event)
    max_size_px = max((sizes_px[event.track] for event in left_events), default=0)
    return [event for event in left_events if sizes_px[event.track] >= MIN_SUBJECT_SIZE_RATIO * max_size_px]


def summarize_presentations(visits_by_label: Mapping[str, Mapping[Path, Sequence[Left]]]) -> LivenessReport:
    """`visits_by_label` holds the result of `list_subject_visits` for each file of each label."""
    bpcer, apcer, no_face_counts = estimate_rate(()), {}, {}
    for label, visits_by_path in visits_by_label.items():
        is_bona_fide = label.casefold() == BONA_FIDE_DIRECTORY_NAME
        errors_by_person = defaultdict(list)
        for path, visits in visits_by_path.items():
            if visits:
                has_error = any((visit.liveness == "spoof") == is_bona_fide for visit in visits)
                errors_by_person[path.stem.partition("_")[0]].append(has_error)
        estimate = estimate_rate(
            PersonErrors(sum(errors), len(errors)) for errors in errors_by_person.values()
        )
        no_face_counts[label] = len(visits_by_path) - estimate.probe_count
        if is_bona_fide:
            bpcer = estimate
        else:
            apcer[label] = estimate
    return LivenessReport(bpcer, apcer, no_face_counts)
