"""Routes that enroll a directory of people, and that sync a list."""

from dataclasses import replace
from typing import Annotated

import msgspec
from fastapi import APIRouter, File, Form, Response, UploadFile

from facestream.application.access import Permission
from facestream.core.audit_context import set_audit_action
from facestream.core.errors import InputError
from facestream.enrollment.request import InputNotice, RejectedInput
from facestream.enrollment.sync_plan import ChangeKind, SyncOptions
from facestream.events import Person
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.enrollment_forms import OptionsDependency, RejectedUpload
from facestream.gateway.routes.parameters import ContextDependency
from facestream.gateway.routes.responses import MsgspecResponse
from facestream.gateway.uploads import (
    MAX_IMPORT_BYTES,
    MAX_IMPORT_FILE_COUNT,
    ImportResult,
    ImportUpload,
    SyncUpload,
    Upload,
)
from facestream.storage.records import PersonRecord
from facestream.storage.text_normalization import MAX_NAME_LENGTH

router = APIRouter(
    tags=["imports"], max_body_size=MAX_IMPORT_BYTES, form_limits={"max_files": MAX_IMPORT_FILE_COUNT + 1}
)


class Notice(msgspec.Struct):
    source: str
    message: str


class ImportedFile(msgspec.Struct):
    path: str
    """The uploaded path, or a row of a list."""
    person: Person | None
    """None if the file is refused, and gave no person."""
    refusal_reason: str | None = msgspec.field(name="refused")
    can_force: bool


class ImportedPerson(msgspec.Struct):
    person: PersonRecord
    added_photo_count: int = msgspec.field(name="added")
    is_new: bool
    similar_person: PersonRecord | None = msgspec.field(name="look_alike")


class ImportTotals(msgspec.Struct):
    file_count: int = msgspec.field(name="files")
    person_count: int = msgspec.field(name="people")
    added_photo_count: int = msgspec.field(name="added")
    refused_count: int = msgspec.field(name="refused")


class ImportResponse(msgspec.Struct):
    files: list[ImportedFile]
    people: list[ImportedPerson]
    notices: list[Notice]
    totals: ImportTotals


class SyncChange(msgspec.Struct):
    kind: ChangeKind
    person_id: str | None = msgspec.field(name="id")
    """None in a plan, for a joiner whose id will be random."""
    name: str
    description: str


class SyncResponse(msgspec.Struct):
    list_name: str = msgspec.field(name="list")
    is_new_list: bool
    revision: int
    """The gallery revision on which the plan is based."""
    is_applied: bool = msgspec.field(name="applied")
    refusal_reason: str | None = msgspec.field(name="blocked")
    """Why applying the plan requires `allow_mass_leaving`."""
    changes: list[SyncChange]
    unchanged_count: int = msgspec.field(name="unchanged")
    unlisted_count: int = msgspec.field(name="unlisted")
    """The recognized people who are on no synced list."""
    skipped_count: int = msgspec.field(name="skipped")
    """The rows of people who are not enrolled and must not be, such as past leavers."""
    rejections: list[RejectedUpload] = msgspec.field(name="refused")
    notices: list[Notice]


@router.post("/imports", **declare_response(ImportResponse))
@require(Permission.EDIT_PEOPLE)
async def import_files(
    context: ContextDependency,
    options: OptionsDependency,
    photos: list[UploadFile],
    paths: Annotated[str, Form(description="A JSON array of all paths, if `photos` are one batch.")] = "[]",
) -> Response:
    """Enroll `photos`, whose filenames are relative paths. They are grouped as `facestream enroll` does."""
    try:
        other_paths = msgspec.json.decode(paths, type=list[str])
    except msgspec.DecodeError as error:
        raise InputError(f"`paths` must be a JSON array of strings ({error})") from None
    upload = ImportUpload([await _read_upload(photo) for photo in photos], other_paths, options)
    return MsgspecResponse(
        _summarize_import(await context.upload_executor.import_files(context.settings, upload))
    )


@router.post("/syncs", **declare_response(SyncResponse))
@require(Permission.EDIT_PEOPLE)
async def sync_list(
    context: ContextDependency,
    options: OptionsDependency,
    list_file: Annotated[UploadFile, File(alias="list")],
    photos: Annotated[list[UploadFile] | None, File()] = None,
    list_name: Annotated[str, Form(max_length=MAX_NAME_LENGTH)] = "",
    sheet: Annotated[str, Form(max_length=MAX_NAME_LENGTH)] = "",
    allow_mass_leaving: Annotated[bool, Form()] = False,
    apply: Annotated[bool, Form()] = False,
    revision: Annotated[int | None, Form()] = None,
) -> Response:
    """Return the plan that makes the gallery follow `list`, a CSV or .xlsx file, and optionally `apply` it.

    An enrolled person needs none of `photos`. If the gallery has changed since the `revision` of
    an earlier plan, nothing is applied and the status is 409.
    """
    if not apply:
        set_audit_action("people.sync_previewed")
    if options.is_forced:
        raise InputError("`force` does not apply to a sync; add the photo to the person")
    upload = SyncUpload(
        await _read_upload(list_file),
        [await _read_upload(photo) for photo in photos or ()],
        replace(options, sheet_name=sheet or None),
        SyncOptions(list_name or None, allow_mass_leaving),
        is_dry_run=not apply,
        expected_revision=revision,
    )
    plan = await context.upload_executor.sync_list(context.settings, upload)
    changes = [
        SyncChange(
            change.kind,
            change.person.id if apply or not change.has_generated_id else None,
            change.person.name,
            change.description,
        )
        for change in plan.changes
    ]
    return MsgspecResponse(
        SyncResponse(
            plan.list_name,
            plan.is_new_list,
            plan.revision,
            apply,
            plan.refusal_reason,
            changes,
            plan.unchanged_count,
            plan.unlisted_count,
            plan.skipped_count,
            list(map(RejectedUpload.from_rejection, plan.rejections)),
            _convert_notices(plan.notices),
        )
    )


async def _read_upload(file: UploadFile) -> Upload:
    upload = Upload(file.filename or "photo", await file.read())
    await file.close()  # Releases the second copy of the content.
    return upload


def _convert_notices(notices: list[InputNotice]) -> list[Notice]:
    return [Notice(*notice) for notice in notices]


def _summarize_import(import_result: ImportResult) -> ImportResponse:
    results, rejections, notices = import_result
    files = _list_files([], rejections, None)
    people = []
    for result in results:
        if record := result.person:
            people.append(
                ImportedPerson(
                    record, result.added_photo_count, not result.previous_person, result.similar_person
                )
            )
        files += _list_files(
            list(map(str, result.request.paths)) if record else [], result.rejections, record
        )
        notices += result.notices
    totals = ImportTotals(
        len(files),
        len({item.person.id for item in people}),
        sum(item.added_photo_count for item in people),
        sum(file.refusal_reason is not None for file in files),
    )
    return ImportResponse(files, people, _convert_notices(notices), totals)


def _list_files(
    paths: list[str], rejections: list[RejectedInput], record: PersonRecord | None
) -> list[ImportedFile]:
    person = Person(record.id, record.name, record.groups) if record else None
    files_by_path = {path: ImportedFile(path, person, None, can_force=False) for path in paths}
    for rejection in map(RejectedUpload.from_rejection, rejections):
        files_by_path[rejection.source] = ImportedFile(
            rejection.source, person, rejection.reason, rejection.can_force
        )
    return list(files_by_path.values())
