"""Routes that enroll a person from photos or a recent sighting, and identify the faces in a photo."""

import asyncio
from dataclasses import replace
from typing import Annotated

import msgspec
from fastapi import APIRouter, File, Form, Path, Response, UploadFile

from facestream.application import corrections, history, person_details
from facestream.application.access import Permission
from facestream.application.errors import NotFoundError
from facestream.core.errors import ConflictError, InputError
from facestream.enrollment.request import EnrollmentRequest
from facestream.events import Left, Person, Status
from facestream.gateway.context import GatewayContext
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.enrollment_forms import OptionsDependency, RejectedUpload
from facestream.gateway.routes.parameters import ContextDependency, PrincipalDependency
from facestream.gateway.routes.responses import JpegResponse, MsgspecResponse
from facestream.gateway.uploads import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILE_COUNT, Upload
from facestream.storage.records import PersonRecord
from facestream.storage.text_normalization import MAX_NAME_LENGTH, normalize_text

router = APIRouter(
    tags=["photos"],
    max_body_size=MAX_UPLOAD_BYTES,
    form_limits={"max_files": MAX_UPLOAD_FILE_COUNT, "max_fields": MAX_UPLOAD_FILE_COUNT},
)


class EnrollmentResponse(msgspec.Struct):
    person: PersonRecord | None
    """None if the person was not enrolled before and every photo was rejected."""
    added_photo_count: int = msgspec.field(name="added")
    rejections: list[RejectedUpload] = msgspec.field(name="refused")
    similar_person: PersonRecord | None = msgspec.field(name="look_alike")
    """Another enrolled person whom the photos match."""


class Sighting(msgspec.Struct):
    """A recent track whose face image is cached in memory."""

    track_id: str = msgspec.field(name="track")
    camera: str
    time: str
    status: Status | None
    person: Person | None


@router.post("/people", **declare_response(EnrollmentResponse))
@require(Permission.EDIT_PEOPLE)
async def enroll_person(
    context: ContextDependency,
    principal: PrincipalDependency,
    options: OptionsDependency,
    name: Annotated[str, Form(max_length=MAX_NAME_LENGTH)] = "",
    person_id: Annotated[str, Form(alias="id", max_length=MAX_NAME_LENGTH)] = "",
    photos: Annotated[list[UploadFile] | None, File()] = None,
    track_id: Annotated[str, Form(alias="sighting", max_length=MAX_NAME_LENGTH)] = "",
    revision: Annotated[int | None, Form()] = None,
) -> Response:
    """Enroll `photos`, or the cached face image of the track whose id is `sighting`.

    The person is selected by `id`, or else by `name`, and is created if there is no match. Only a caller who
    may forget people can enroll a person who was forgotten. With `revision`, the status is 409 if the person
    with `id` has changed or was forgotten since.
    """
    uploads = [await _read_upload(photo) for photo in photos or ()]
    if track_id:
        uploads.append(Upload("the sighting", _get_sighting_jpeg(context, track_id)))
        if await asyncio.to_thread(corrections.is_spoofed_track, context.state_directory, track_id):
            raise ConflictError(f"track {track_id} showed a photo or a screen, so it cannot be enrolled")
    if not uploads:
        raise InputError("either `photos` or `sighting` is required")
    if not (person_id := person_id.strip()) and revision is not None:
        raise InputError("`revision` requires `id`")
    if person_id and not name.strip():
        name = (
            await asyncio.to_thread(person_details.get_person, context.state_directory, person_id, revision)
        ).name
    request = EnrollmentRequest(
        normalize_text(name, "name"), (), person_id or None, expected_revision=revision
    )
    allow_forgotten = Permission.FORGET_PEOPLE in principal.permissions
    request = replace(options, allow_forgotten=allow_forgotten).apply_to_request(request)
    result = await context.upload_executor.enroll_person(context.settings, request, uploads)
    rejections = list(map(RejectedUpload.from_rejection, result.rejections))
    return MsgspecResponse(
        EnrollmentResponse(result.person, result.added_photo_count, rejections, result.similar_person)
    )


@router.post("/identify", **declare_response(list[Left]))
@require(Permission.IDENTIFY_PHOTO)
async def identify_photo(context: ContextDependency, photo: UploadFile) -> Response:
    """Return one event per face, from left to right, as `facestream identify` does. Nothing is stored."""
    upload = await _read_upload(photo)
    return MsgspecResponse(await context.upload_executor.identify_photo(context.settings, upload))


@router.get("/sightings", **declare_response(list[Sighting]))
@require(Permission.VIEW_LIVE)
async def list_sightings(context: ContextDependency) -> Response:
    """Return the tracks that have a cached face image, newest first."""
    track_ids = context.image_subscriber.sighting_cache.list_track_ids()
    summaries = await asyncio.to_thread(history.summarize_tracks, context.state_directory, track_ids)
    return MsgspecResponse([Sighting(*summary) for summary in summaries])


@router.get("/sightings/{track}", **declare_response("image/jpeg"))
@require(Permission.VIEW_LIVE)
async def get_sighting(context: ContextDependency, track_id: Annotated[str, Path(alias="track")]) -> Response:
    return JpegResponse(_get_sighting_jpeg(context, track_id))


async def _read_upload(file: UploadFile) -> Upload:
    return Upload((file.filename or "photo")[:MAX_NAME_LENGTH], await file.read())


def _get_sighting_jpeg(context: GatewayContext, track_id: str) -> bytes:
    if jpeg := context.image_subscriber.sighting_cache.get_jpeg(track_id):
        return jpeg
    raise NotFoundError(f"track {track_id} has no cached face image; images expire after a few minutes")
