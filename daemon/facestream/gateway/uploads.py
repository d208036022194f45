"""What the gateway exchanges with the process that decodes uploads, and the limits on uploads."""

from typing import NamedTuple

from facestream.enrollment.request import EnrollmentOptions, EnrollmentResult, InputNotice, RejectedInput
from facestream.enrollment.sync_plan import SyncOptions

# Per request.
MAX_UPLOAD_FILE_COUNT = 50
MAX_UPLOAD_BYTES = 32 << 20
# Per request of a directory or a list. It fits the badge photos of a site of 500 people.
MAX_IMPORT_FILE_COUNT = 2000
MAX_IMPORT_BYTES = 128 << 20
# Per photo.
MAX_UPLOAD_PIXEL_COUNT = 64_000_000


class Upload(NamedTuple):
    filename: str
    content: bytes


class ImportUpload(NamedTuple):
    """Files whose names are paths relative to the directory from which they were chosen."""

    files: list[Upload]
    other_paths: list[str]
    """The paths of the whole directory, if `files` are only one batch of it."""
    options: EnrollmentOptions


class ImportResult(NamedTuple):
    results: list[EnrollmentResult]
    rejections: list[RejectedInput]
    """The inputs that gave no request."""
    notices: list[InputNotice]


class SyncUpload(NamedTuple):
    person_list: Upload
    photos: list[Upload]
    options: EnrollmentOptions
    sync_options: SyncOptions
    is_dry_run: bool
    expected_revision: int | None
