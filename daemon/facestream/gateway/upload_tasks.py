"""Enrollment and identification of uploads. Only the child process of `UploadExecutor` imports this."""

import io
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cache, lru_cache
from pathlib import Path

from facestream.application.enrollment import CachedEnroller, collect_requests, create_enroller
from facestream.application.identification import FileIdentifier
from facestream.application.sync import PreparedSync, load_person_list
from facestream.core.errors import InputError
from facestream.core.site_date import get_site_date, set_site_time_zone
from facestream.enrollment.request import EnrollmentRequest, EnrollmentResult, RejectedInput
from facestream.enrollment.sync_plan import SyncPlan
from facestream.enrollment.uploaded_path import UploadedPath, split_upload_path
from facestream.events import Left
from facestream.gateway.uploads import MAX_UPLOAD_PIXEL_COUNT, ImportResult, ImportUpload, SyncUpload, Upload
from facestream.media.photo_reader import set_max_pixel_count
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.vision.embedding.selection import is_fallback_locked
from facestream.vision.profile import Profile, load_profile

set_max_pixel_count(MAX_UPLOAD_PIXEL_COUNT)
_get_gallery = cache(Gallery)
_get_enroller = cache(CachedEnroller)
_profiles_by_fallback: dict[bool, Profile] = {}


def enroll_uploads(
    settings: Settings, request: EnrollmentRequest, uploads: Sequence[Upload]
) -> EnrollmentResult:
    """Run `request` with `uploads` as its files. The `source` of each rejection is the upload's filename."""
    set_site_time_zone(settings.zone_info)
    enroller = _get_enroller(_get_gallery(settings.state), _get_profile(settings))
    # Several uploads can have the same filename, so the paths are indices.
    root = UploadedPath.create_root({str(index): upload.content for index, upload in enumerate(uploads)})
    result = enroller.enroll_person(replace(request, paths=tuple(root.iterdir())))
    result.rejections = [
        RejectedInput(uploads[int(index)].filename, reason) for index, reason in result.rejections
    ]
    return _detach_result(result)


def import_uploads(settings: Settings, upload: ImportUpload) -> ImportResult:
    """Enroll `upload.files` as `facestream enroll` would, given their top-level files and directories."""
    set_site_time_zone(settings.zone_info)
    root = _create_root(upload.files, upload.other_paths)
    requests, rejections, notices = collect_requests(sorted(root.iterdir()), upload.options)
    batch_requests = []
    for request in requests:
        paths = tuple(path for path in request.paths if isinstance(path, UploadedPath) and path.is_uploaded)
        if request.list_entry:
            batch_requests.append(request)
        elif paths:
            batch_requests.append(replace(request, paths=paths))
    enroller = create_enroller(_get_gallery(settings.state), _get_profile(settings))
    results = list(enroller.enroll_people(batch_requests, use_threads=False))
    return ImportResult(list(map(_detach_result, results)), rejections, notices)


def sync_uploads(settings: Settings, upload: SyncUpload) -> SyncPlan:
    """Return the plan for the uploaded list, after applying it unless `upload.is_dry_run`."""
    set_site_time_zone(settings.zone_info)
    root = _create_root([*upload.photos, upload.person_list])
    list_path = root.joinpath(*split_upload_path(upload.person_list.filename))
    person_list = load_person_list(list_path, upload.options)
    gallery, profile = _get_gallery(settings.state), _get_profile(settings)
    sync = PreparedSync(gallery, profile, person_list, upload.options, upload.sync_options)
    return sync.compute_plan() if upload.is_dry_run else sync.apply_plan(upload.expected_revision)


def identify_upload(settings: Settings, upload: Upload) -> list[Left]:
    """Return one `left` event per face in `upload`."""
    set_site_time_zone(settings.zone_info)
    gallery = _get_gallery(settings.state)
    identifier = _get_identifier(
        gallery, _get_profile(settings), settings.strangers_named, gallery.revision, get_site_date()
    )
    return identifier.identify_photo(io.BytesIO(upload.content), upload.filename)


@lru_cache(1)
def _get_identifier(
    gallery: Gallery, profile: Profile, target_fpir: float, _gallery_revision: int, _current_date: date
) -> FileIdentifier:
    """The last two parameters invalidate the cache when the gallery changes or an enrollment may expire."""
    return FileIdentifier.from_gallery(gallery, profile, target_fpir)


def _get_profile(settings: Settings) -> Profile:
    """Load the profile again only if the service has started or stopped using a fallback embedder."""
    is_fallback = is_fallback_locked(settings.state)
    if is_fallback not in _profiles_by_fallback:
        _profiles_by_fallback[is_fallback] = load_profile(settings)
    return _profiles_by_fallback[is_fallback]


def _create_root(uploads: Sequence[Upload], other_paths: Sequence[str] = ()) -> UploadedPath:
    contents_by_path: dict[str, bytes] = {}
    for filename, content in uploads:
        if contents_by_path.setdefault(filename, content) != content:
            raise InputError(f"two different files are named {filename}; send each with its relative path")
    return UploadedPath.create_root(contents_by_path, other_paths)


def _detach_result(result: EnrollmentResult) -> EnrollmentResult:
    """Return `result` without references to the uploaded content, so that it can be sent to the gateway."""
    paths = tuple(Path(str(path)) for path in result.request.paths)
    return replace(result, request=replace(result.request, paths=paths, list_entry=None))
