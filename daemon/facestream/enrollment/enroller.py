"""Applying enrollment requests to the gallery, with a reason for each rejected input."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from facestream.core.concurrency import map_in_threads
from facestream.core.errors import InputError
from facestream.enrollment.candidates import EnrollmentFile, read_enrollment_file
from facestream.enrollment.list_origin import record_list_origins
from facestream.enrollment.person_resolution import (
    ForgottenPersonError,
    normalize_request,
)
from facestream.enrollment.record_writer import RecordWriter
from facestream.enrollment.request import EnrollmentRequest, EnrollmentResult, InputNotice, RejectedInput
from facestream.enrollment.selection import has_majority_identity
from facestream.storage.gallery import Gallery
from facestream.storage.group_renames import load_listed_members, record_group_renames
from facestream.vision.profile import Profile

# Each thread loads its own networks, which costs more than it saves for a few photos.
MIN_FILE_COUNT_FOR_THREADS = 16

type RequestFiles = tuple[EnrollmentRequest, list[EnrollmentFile]]


class Enroller:
    """Adds people and photos to `gallery`.

    `rebuild_templates(person_ids)` must store every template of those people that the model of `profile`
    lacks. It is called before their templates are read.
    """

    def __init__(
        self, gallery: Gallery, profile: Profile, rebuild_templates: Callable[[Iterable[str]], None]
    ) -> None:
        self._gallery, self._profile = gallery, profile
        self._writer = RecordWriter(gallery, profile.model, rebuild_templates)
        self._lookup = self._writer.lookup

    def enroll_people(
        self,
        requests: Sequence[EnrollmentRequest],
        on_file_read: Callable[[], object] | None = None,
        *,
        use_threads: bool = True,
    ) -> Iterator[EnrollmentResult]:
        """Yield one result per person, after that person's transaction is committed."""
        results, connection = [], self._gallery.connection
        is_list = any(request.list_entry for request in requests)
        previous_group_members = load_listed_members(connection) if is_list else {}
        try:
            for result in self.apply_requests(
                self.read_files(requests, on_file_read, use_threads=use_threads)
            ):
                results.append(result)
                if result.person and result.person.left_time and not result.request.is_inactive:
                    message = f"{result.person.name} has left their list, so they stay unrecognized"
                    result.notices.append(
                        InputNotice(result.request.csv_location or result.person.id, message)
                    )
                yield result
        finally:
            record_list_origins(self._gallery, results)
            if previous_group_members:
                with self._gallery.begin_transaction():
                    record_group_renames(connection, previous_group_members)

    def read_files(
        self,
        requests: Sequence[EnrollmentRequest],
        on_file_read: Callable[[], object] | None = None,
        *,
        use_threads: bool = True,
    ) -> Iterator[RequestFiles]:
        """Yield each request with its files. Only those that are not enrolled yet are decoded."""

        def read_file(task: tuple[Path, frozenset[bytes]]) -> EnrollmentFile:
            path, known_digests = task
            file = read_enrollment_file(path, self._profile, known_digests)
            if on_file_read:
                on_file_read()
            return file

        tasks = itertools.chain.from_iterable(
            itertools.product(request.paths, [self._lookup.get_known_digests(request)])
            for request in requests
        )
        use_threads &= sum(len(request.paths) for request in requests) >= MIN_FILE_COUNT_FOR_THREADS
        all_files = map_in_threads(read_file, tasks) if use_threads else map(read_file, tasks)
        for request in requests:
            yield request, list(itertools.islice(all_files, len(request.paths)))

    def apply_requests(self, requests: Iterable[RequestFiles]) -> Iterator[EnrollmentResult]:
        """Yield one result per person. Each is one transaction, unless the caller has begun one."""
        declined_ids: set[str] = set()
        for request, files in requests:
            if request.may_split_by_file and not self._is_single_person(files):
                for file in files:
                    file_request = replace(request, name=file.path.stem, paths=(file.path,))
                    yield self._enroll_person(file_request, [file], declined_ids)
            else:
                yield self._enroll_person(request, files, declined_ids)

    def _is_single_person(self, files: Sequence[EnrollmentFile]) -> bool:
        """Return True if a directory's `files` are of one person. An earlier enrollment takes precedence."""
        # A file is skipped only if it is already enrolled under the directory's name.
        if any(file.is_skipped for file in files):
            return True
        if any(self._gallery.list_people_by_name(file.path.stem) for file in files):
            return False
        return has_majority_identity(files, self._profile.model.impostor_distribution)

    def _enroll_person(
        self, request: EnrollmentRequest, files: Sequence[EnrollmentFile], declined_ids: set[str]
    ) -> EnrollmentResult:
        """Apply `request`, and report any `InputError` as a rejection of its CSV row or of its files."""
        result = EnrollmentResult(request)
        try:
            request = normalize_request(request)
            # One transaction covers the lookup and the write, so concurrent commands create no duplicate.
            with self._gallery.begin_transaction():
                self._gallery.require_person_revision(request.person_id or "", request.expected_revision)
                files = self._decode_skipped_files(request, files)
                usable_files = [file for file in files if not file.rejection_reason]
                if usable_files or request.person_id or request.is_consent_declined:
                    self._writer.apply_request(request, usable_files, declined_ids, result)
        except InputError as error:
            paths = [str(file.path) for file in files if not file.rejection_reason]
            sources = [request.csv_location] if request.csv_location else paths
            result.rejections += [RejectedInput(source, str(error)) for source in sources]
            result.is_forgotten = isinstance(error, ForgottenPersonError)
        if not (request.is_consent_declined and (result.person or result.rejections)):
            result.rejections[:0] = [
                RejectedInput(str(file.path), file.rejection_reason)
                for file in files
                if file.rejection_reason
            ]
        return result

    def _decode_skipped_files(
        self, request: EnrollmentRequest, files: Sequence[EnrollmentFile]
    ) -> list[EnrollmentFile]:
        """Return `files`, after decoding any whose person has been renamed, merged or forgotten since."""
        stored_digests = self._lookup.get_known_digests(request)
        return [
            read_enrollment_file(file.path, self._profile, frozenset())
            if file.is_skipped and file.digest not in stored_digests
            else file
            for file in files
        ]
