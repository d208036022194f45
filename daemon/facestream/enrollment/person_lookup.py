"""Finding the enrolled or forgotten person whom a request denotes, even if their id or name has changed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from facestream.core.errors import InputError
from facestream.enrollment.candidates import EnrollmentFile
from facestream.enrollment.request import EnrollmentRequest
from facestream.enrollment.selection import is_same_face, select_subject_photos
from facestream.recognition.threshold import ImpostorDistribution
from facestream.storage.former_values import get_removed_photo_digests, has_former_value
from facestream.storage.gallery import Gallery
from facestream.storage.records import GalleryAction, PersonRecord
from facestream.storage.templates import StoredPhoto
from facestream.storage.text_normalization import compute_id_key, compute_name_key
from facestream.storage.tombstones import get_tombstone_time


class MatchKind(Enum):
    ID = auto()
    """The request has the person's id, possibly as a spreadsheet changed it."""
    NAME = auto()
    FILE = auto()
    """The person is enrolled from one of the request's files, under another name or id."""
    MERGE = auto()
    """The request denotes a record that was merged into the person."""


class PersonMatch(NamedTuple):
    person: PersonRecord
    kind: MatchKind


class IdIndex:
    """All ids in the change log of `gallery`, by `compute_id_key`. It is built on first use."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._revision = gallery, 0
        self._ids_by_key: defaultdict[str, set[str]] = defaultdict(set)

    def list_equivalent_ids(self, person_id: str) -> list[str]:
        revision = self._gallery.revision
        for changed_id in self._gallery.list_changed_ids(self._revision):
            self._ids_by_key[compute_id_key(changed_id)].add(changed_id)
        self._revision = revision
        return sorted(self._ids_by_key.get(compute_id_key(person_id), ()))


@dataclass(frozen=True)
class PersonLookup:
    """Each method takes a request whose name and id are normalized, and the usable files of that request."""

    gallery: Gallery
    id_index: IdIndex
    impostor_distribution: ImpostorDistribution
    load_photos: Callable[[str], list[StoredPhoto]]

    def find_person(self, request: EnrollmentRequest, files: Sequence[EnrollmentFile]) -> PersonMatch | None:
        """Return the enrolled person, or None for a new one. Raise `InputError` if that is ambiguous."""
        if request.person_id:
            return self._find_by_id(request.person_id, request.name, files) or self._find_by_file(
                request, files
            )
        namesakes = self.gallery.list_people_by_name(request.name)
        owners = [person for person in namesakes if self._has_any_file(person, files)]
        if len(owners) == 1:
            return PersonMatch(owners[0], MatchKind.NAME)
        # A file takes precedence, because another person may have taken the name after a rename.
        if not owners and (match := self._find_by_file(request, files, has_namesake=bool(namesakes))):
            return match
        if len(namesakes) > 1:
            person_ids = ", ".join(person.id for person in namesakes)
            raise InputError(
                f"several people have the name {request.name}; "
                f"specify one by {request.remedies.person_id} ({person_ids})"
            )
        return PersonMatch(namesakes[0], MatchKind.NAME) if namesakes else None

    def get_known_digests(self, request: EnrollmentRequest) -> frozenset[bytes]:
        """Return the digests of the files that are known for the id, or else the name, in `request`."""
        if request.person_id:
            match = self._find_by_id(request.person_id, request.name, ())
            person_ids = [match.person.id] if match else []
        else:
            person_ids = [person.id for person in self.gallery.list_people_by_name(request.name)]
        return frozenset().union(*(self.get_person_digests(person_id, request) for person_id in person_ids))

    def get_person_digests(self, person_id: str, request: EnrollmentRequest) -> set[bytes]:
        """Return the digests of the files of `person_id`. A list does not add a removed photo again."""
        digests = self.gallery.get_photo_digests(person_id)
        if request.list_entry and not request.allow_forgotten:
            digests |= get_removed_photo_digests(self.gallery.connection, person_id)
        return digests

    def find_forgotten_label(self, request: EnrollmentRequest, files: Sequence[EnrollmentFile]) -> str | None:
        """Return the request's id or name if it denotes a forgotten person."""
        for person_id in self.id_index.list_equivalent_ids(request.person_id) if request.person_id else ():
            change = self.gallery.get_latest_change(person_id)
            if change and change.action == GalleryAction.FORGOTTEN:
                return person_id
        forgotten_files = {
            file.digest: file for file in files if get_tombstone_time(self.gallery.connection, file.digest)
        }
        for photo in select_subject_photos(files, self.impostor_distribution) if forgotten_files else ():
            # A face that is not the subject of a forgotten file belongs to someone else.
            if photo.face.is_primary and photo.file_digest in forgotten_files:
                return request.name
        return None

    def _find_by_id(self, person_id: str, name: str, files: Sequence[EnrollmentFile]) -> PersonMatch | None:
        if person := self.gallery.resolve_id(person_id):
            return PersonMatch(person, MatchKind.ID if person.id == person_id else MatchKind.MERGE)
        # 007 and 7 can also be two people, so the name or a face must confirm an equivalent id.
        for stored_id in self.id_index.list_equivalent_ids(person_id):
            person = self.gallery.resolve_id(stored_id)
            if person and (_has_name(person, name) or self._matches_subject(person, files)):
                return PersonMatch(person, MatchKind.ID if person.id == stored_id else MatchKind.MERGE)
        return None

    def _find_by_file(
        self, request: EnrollmentRequest, files: Sequence[EnrollmentFile], *, has_namesake: bool = False
    ) -> PersonMatch | None:
        """Return the person who is enrolled from the same face in the same file.

        A row can point to someone else's photo, so their current or former name must confirm the match.
        """
        owners = list(self._iterate_face_owners(files))
        for person in owners:
            if _has_name(person, request.name):
                return PersonMatch(person, MatchKind.FILE)
        for person in owners:
            if request.person_id or not has_former_value(
                self.gallery.connection, person.id, "name", request.name
            ):
                continue
            if self.gallery.is_merge_target(person.id) and not self.gallery.was_renamed(person.id):
                return PersonMatch(person, MatchKind.MERGE)
            return PersonMatch(person, MatchKind.FILE)
        if owners and not has_namesake:
            raise InputError(
                f"the same photo is already enrolled as {owners[0].name} ({owners[0].id}); "
                f"check the file, or {request.remedies.rename} to change the name"
            )
        return None

    def _iterate_face_owners(self, files: Sequence[EnrollmentFile]) -> Iterator[PersonRecord]:
        owner_ids = {file.digest: self.gallery.list_file_owner_ids(file.digest) for file in files}
        if not any(owner_ids.values()):
            return
        for photo in select_subject_photos(files, self.impostor_distribution):
            for person_id in owner_ids[photo.file_digest]:
                templates = [
                    stored.template
                    for stored in self.load_photos(person_id)
                    if stored.digest == photo.file_digest
                ]
                if is_same_face(photo.face.template, templates, self.impostor_distribution):
                    yield self.gallery.find_person(person_id)

    def _matches_subject(self, person: PersonRecord, files: Sequence[EnrollmentFile]) -> bool:
        templates = [photo.template for photo in self.load_photos(person.id)] if files else []
        return any(
            is_same_face(photo.face.template, templates, self.impostor_distribution)
            for photo in select_subject_photos(files, self.impostor_distribution)
        )

    def _has_any_file(self, person: PersonRecord, files: Sequence[EnrollmentFile]) -> bool:
        return not self.gallery.get_photo_digests(person.id).isdisjoint(file.digest for file in files)


def _has_name(person: PersonRecord, name: str) -> bool:
    return compute_name_key(person.name) == compute_name_key(name)
