"""The sync use case, shared by `facestream enroll --sync` and HTTP uploads."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from facestream.application.enrollment import create_enroller
from facestream.core.errors import ConflictError, InputError
from facestream.enrollment.enroller import Enroller, RequestFiles
from facestream.enrollment.list_import import PersonList, is_list_file, read_person_list
from facestream.enrollment.person_lookup import IdIndex
from facestream.enrollment.request import EnrollmentOptions, EnrollmentRequest, InputNotice
from facestream.enrollment.row_matching import identify_renamed_people
from facestream.enrollment.sync import ListSync
from facestream.enrollment.sync_plan import SyncOptions, SyncPlan
from facestream.enrollment.uploaded_path import UploadedPath
from facestream.media.skipped_files import SkippedFiles
from facestream.storage.gallery import Gallery
from facestream.storage.list_members import list_person_lists
from facestream.vision.profile import Profile


def load_person_list(path: Path, options: EnrollmentOptions) -> PersonList:
    """Read the list at `path` and apply `options` to it. Raise `InputError` if the file is unusable."""
    skipped_files = SkippedFiles()
    try:
        if not is_list_file(path):
            raise InputError("a sync needs a list: a .csv, .tsv, .txt or .xlsx file")
        person_list = read_person_list(path, options, skipped_files)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    person_list.requests = list(map(options.apply_to_request, person_list.requests))
    person_list.notices += map(InputNotice._make, skipped_files.summarize_paths())
    return person_list


def open_sync_gallery(state_directory: Path, *, is_dry_run: bool) -> Gallery:
    """Return the gallery, which a dry run does not create."""
    return Gallery(state_directory, create=not is_dry_run)


class PreparedSync:
    """A list whose new photos are decoded and embedded once, outside any transaction."""

    def __init__(
        self,
        gallery: Gallery,
        profile: Profile,
        person_list: PersonList,
        options: EnrollmentOptions,
        sync_options: SyncOptions,
        on_file_read: Callable[[], object] | None = None,
    ) -> None:
        self._gallery, self._profile, self._list = gallery, profile, person_list
        self._sync_options, self._remedies = sync_options, options.remedies
        self._id_index = IdIndex(gallery)
        requests = identify_renamed_people(gallery, person_list.requests)
        requests = [replace(self._omit_absent_uploads(request), is_synced=True) for request in requests]
        self._request_files: list[RequestFiles] = list(
            create_enroller(gallery, profile).read_files(requests, on_file_read)
        )

    def compute_plan(self) -> SyncPlan:
        """Return what `apply_plan` would do, by running it in a transaction that is rolled back."""
        enroller = create_enroller(self._gallery, self._profile)
        with self._gallery.begin_dry_run():
            return self._run_sync(enroller)

    def apply_plan(self, expected_revision: int | None) -> SyncPlan:
        """Make all changes in one transaction, or none.

        Raise `ConflictError` if the gallery has changed since `expected_revision`, unless that is None, and
        `InputError` if the plan has a `refusal_reason`.
        """
        enroller = create_enroller(self._gallery, self._profile)
        with self._gallery.begin_transaction():
            if expected_revision not in (None, self._gallery.revision):
                raise ConflictError(
                    "the gallery has changed since the plan was made, so nothing was synced; try again"
                )
            plan = self._run_sync(enroller)
            if plan.refusal_reason:
                raise InputError(plan.refusal_reason)
        return plan

    def _run_sync(self, enroller: Enroller) -> SyncPlan:
        sync = ListSync(self._gallery, self._list, self._sync_options, self._remedies)
        return sync.complete_sync(list(enroller.apply_requests(self._request_files)))

    def _omit_absent_uploads(self, request: EnrollmentRequest) -> EnrollmentRequest:
        """Return `request` without the photos that were not uploaded, if its person is already enrolled."""
        paths = tuple(
            path for path in request.paths if not isinstance(path, UploadedPath) or path.is_uploaded
        )
        if paths == request.paths:
            return request
        if request.person_id:
            return replace(request, paths=paths) if self._is_enrolled_id(request.person_id) else request
        namesakes = self._gallery.list_people_by_name(request.name)
        # A name alone must not give the row's groups to a leaver, or to a namesake who was enrolled by hand.
        if (
            len(namesakes) != 1
            or namesakes[0].left_time
            or not list_person_lists(self._gallery.connection, namesakes[0].id)
        ):
            return request
        return replace(request, paths=paths, person_id=namesakes[0].id)

    def _is_enrolled_id(self, person_id: str) -> bool:
        return any(map(self._gallery.resolve_id, self._id_index.list_equivalent_ids(person_id)))
