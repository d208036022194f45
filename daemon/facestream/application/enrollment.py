"""The enrollment use case, shared by `facestream enroll`, the demo and HTTP uploads."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from facestream.application.template_rebuild import rebuild_missing_templates
from facestream.enrollment.directory_import import build_named_request, build_requests
from facestream.enrollment.enroller import Enroller
from facestream.enrollment.request import (
    EnrollmentOptions,
    EnrollmentRequest,
    EnrollmentResult,
    InputNotice,
    RejectedInput,
)
from facestream.storage.gallery import Gallery
from facestream.storage.text_normalization import normalize_text
from facestream.vision.profile import Profile


def collect_requests(
    paths: Sequence[Path],
    options: EnrollmentOptions,
    *,
    name: str | None = None,
    person_id: str | None = None,
) -> tuple[list[EnrollmentRequest], list[RejectedInput], list[InputNotice]]:
    """Return the requests for `paths`, a rejection for each unusable path or row, and any notices.

    Given `name`, every file is of that person. An invalid `name` raises `InputError`.
    """
    if name is None:
        items = list(build_requests(paths, options))
    else:
        items = list(build_named_request(normalize_text(name, "name"), person_id, paths))
    requests = [options.apply_to_request(item) for item in items if isinstance(item, EnrollmentRequest)]
    rejections = [item for item in items if isinstance(item, RejectedInput)]
    return requests, rejections, [item for item in items if isinstance(item, InputNotice)]


def create_enroller(gallery: Gallery, profile: Profile) -> Enroller:
    """Return an `Enroller` that rebuilds missing templates from the stored portraits."""
    return Enroller(gallery, profile, partial(rebuild_missing_templates, gallery, profile))


def enroll_people(
    state_directory: Path,
    profile: Profile,
    requests: Sequence[EnrollmentRequest],
    on_file_read: Callable[[], object] | None = None,
) -> Iterator[EnrollmentResult]:
    """Apply `requests` to the gallery in `state_directory`, and yield each person's committed result."""
    with Gallery(state_directory) as gallery:
        yield from create_enroller(gallery, profile).enroll_people(requests, on_file_read)


class CachedEnroller:
    """Enrolls one person per call in a long-lived process.

    Creating an `Enroller` reads much of the gallery, so one is reused until another writer changes `gallery`.
    """

    def __init__(self, gallery: Gallery, profile: Profile) -> None:
        self._gallery, self._profile = gallery, profile
        self._enroller: Enroller | None = None
        self._enroller_revision: int | None = None

    def enroll_person(self, request: EnrollmentRequest) -> EnrollmentResult:
        """Apply `request` on the calling thread. It must not have `may_split_by_file` set."""
        revision = self._gallery.revision
        if self._enroller is None or self._enroller_revision != revision:
            self._enroller = create_enroller(self._gallery, self._profile)
        self._enroller_revision = None  # An exception leaves the cache invalid.
        (result,) = self._enroller.enroll_people([request], use_threads=False)
        changes = self._gallery.list_changes(revision)
        expected_change_count = 1 if result.added_photo_count else 0
        if len(changes) <= expected_change_count:
            self._enroller_revision = changes[-1].revision if changes else revision
        return result
