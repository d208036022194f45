"""Writing one request, whose files are already read, to the gallery."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import msgspec

from facestream.enrollment.candidates import EnrollmentFile
from facestream.enrollment.person_lookup import IdIndex, MatchKind, PersonLookup
from facestream.enrollment.person_resolution import (
    is_withdrawn_consent,
    resolve_record_change,
    verify_record_change,
)
from facestream.enrollment.request import EnrollmentRequest, EnrollmentResult, InputNotice, RejectedInput
from facestream.enrollment.selection import SelectedPhoto, select_photos
from facestream.enrollment.similar_people import SimilarPersonIndex
from facestream.recognition.model_file import RecognitionModel
from facestream.storage.gallery import Gallery
from facestream.storage.records import NewPhoto
from facestream.storage.templates import StoredPhoto, load_person_photos, pack_template


class RecordWriter:
    """`rebuild_templates` is as for `Enroller`. The caller holds the transaction."""

    def __init__(
        self, gallery: Gallery, model: RecognitionModel, rebuild_templates: Callable[[Iterable[str]], None]
    ) -> None:
        self._gallery, self._rebuild_templates = gallery, rebuild_templates
        self._model_id, self._impostor_distribution = model.id, model.impostor_distribution
        self.lookup = PersonLookup(gallery, IdIndex(gallery), self._impostor_distribution, self._load_photos)
        self._similar_people = SimilarPersonIndex(gallery, model, rebuild_templates)

    def apply_request(
        self,
        request: EnrollmentRequest,
        files: Sequence[EnrollmentFile],
        declined_ids: set[str],
        result: EnrollmentResult,
    ) -> None:
        """Resolve the record, select the photos, write a verified change, and update `result`.

        `declined_ids` collects the people who decline consent, which no later request of the run overrides.
        """
        files_by_digest = {file.digest: file for file in files}
        change = resolve_record_change(self.lookup, request, list(files_by_digest.values()))
        person, match = change
        result.previous_person = match.person if match else None
        if person.id in declined_ids:
            person = msgspec.structs.replace(person, consent=None)

        stored_digests = self.lookup.get_person_digests(person.id, request)
        new_files = [file for digest, file in files_by_digest.items() if digest not in stored_digests]
        stored_photos = self._load_photos(person.id) if new_files else []
        photos, rejections = select_photos(
            replace(request, name=(result.previous_person or person).name),
            new_files,
            stored_photos,
            self._impostor_distribution,
            partial(self._similar_people.find_person, excluded_id=person.id),
        )
        result.rejections += rejections

        has_enrolled_file = not stored_digests.isdisjoint(files_by_digest)
        if not verify_record_change(
            change, request, has_enrolled_file=has_enrolled_file, has_new_photo=bool(photos)
        ):
            return
        if request.is_consent_declined:
            declined_ids.add(person.id)
        if not request.allow_forgotten and is_withdrawn_consent(self._gallery, person):
            reason = (
                f"{person.name} ({person.id}) declined consent after the note {person.consent!r}, and stays "
                "unrecognized; if they have consented again, write a new note, "
                f"or {request.remedies.allow_forgotten}"
            )
            result.rejections.append(RejectedInput(request.csv_location or request.name, reason))
            person = msgspec.structs.replace(person, consent=None)
        if photos and (
            person.is_consent_declined or (match and match.person.is_consent_declined and not person.consent)
        ):
            message = f"{person.name} has declined consent, so no photo is added"
            result.notices.append(InputNotice(request.csv_location or str(new_files[0].path), message))
            photos = []
        keeps_groups = match and (request.is_synced or match.kind == MatchKind.MERGE)
        listed_groups = None if keeps_groups else request.listed_groups
        self._gallery.enroll_person(person, list(map(_pack_photo, photos)), self._model_id, listed_groups)
        if request.is_inactive and not request.is_synced:
            self._gallery.mark_leaver(person.id)
        result.person, result.added_photo_count = self._gallery.get_person(person.id), len(photos)
        if match and match.kind == MatchKind.FILE:
            label = f"{request.name} ({request.person_id})" if request.person_id else request.name
            message = f"{label} is already enrolled as {person.name} ({person.id})"
            result.notices.append(InputNotice(request.csv_location or str(files[0].path), message))
        if new_templates := [photo.face.template for photo in photos]:
            result.similar_person = self._similar_people.find_person(new_templates, excluded_id=person.id)
            qualities = [photo.quality for photo in stored_photos] + [photo.face.quality for photo in photos]
            templates = [photo.template for photo in stored_photos] + new_templates
            self._similar_people.set_templates(person.id, templates, sum(qualities) / len(qualities))

    def _load_photos(self, person_id: str) -> list[StoredPhoto]:
        self._rebuild_templates([person_id])
        return load_person_photos(self._gallery, self._model_id, person_id)


def _pack_photo(photo: SelectedPhoto) -> NewPhoto:
    face = photo.face
    return NewPhoto(
        photo.file_digest, face.quality, face.packed_portrait, pack_template(face.template), face.is_primary
    )
