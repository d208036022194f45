"""Routes that search, update, merge and forget the people in the gallery."""

from dataclasses import replace
from typing import Annotated

import anyio.from_thread
import msgspec
from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field

from facestream.application import people, person_details
from facestream.application.access import Permission
from facestream.application.person_edit import PersonEdit
from facestream.core.audit_context import set_audit_action
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import MAX_INTEGER, ContextDependency, NameOrId, TextQuery
from facestream.gateway.routes.responses import JpegResponse, MsgspecResponse
from facestream.storage.gallery_reader import PeopleFilter
from facestream.storage.records import MemberCount, PersonDetails
from facestream.storage.text_normalization import MAX_NAME_LENGTH, MAX_NOTE_LENGTH

router = APIRouter(tags=["people"])

# A person id from a CSV import may contain a slash.
PERSON_PATH = "/people/{person:path}"
PersonIdPath = Annotated[str, Path(alias="person")]
PortraitIdPath = Annotated[int, Path(alias="portrait", ge=0, le=MAX_INTEGER)]
Score = Annotated[float, Field(ge=0, le=1, strict=True)]


class PeopleResponse(msgspec.Struct):
    total_count: int = msgspec.field(name="total")
    people: list[PersonDetails]
    revision: int = 0
    """The gallery's revision. The `gallery` server-sent event announces each later one."""


class RecordFields(BaseModel, extra="forbid"):
    """An absent field is not changed. Null clears `consent` or `expires`."""

    name: NameOrId | None = None
    groups: list[NameOrId] | None = None
    consent: Annotated[str, Field(max_length=MAX_NOTE_LENGTH)] | None = None
    expires: Annotated[str, Field(max_length=MAX_NAME_LENGTH)] | None = None

    def build_edit(self) -> PersonEdit:
        return PersonEdit(
            name=self.name,
            groups=self.groups,
            consent=self.consent or ("" if "consent" in self.model_fields_set else None),
            expiry_text=self.expires or ("" if "expires" in self.model_fields_set else None),
        )


class PersonUpdateRequest(RecordFields):
    min_score: Score | None = Field(None, alias="least_score")
    is_reinstatement: bool = Field(False, alias="reinstate")
    revision: int | None = None


class MergeRequest(BaseModel, extra="forbid"):
    source_id: NameOrId = Field(alias="person")
    target_id: NameOrId = Field(alias="into")
    result: RecordFields = RecordFields()
    is_preview: bool = Field(False, alias="preview")
    source_revision: int | None = Field(None, alias="person_revision")
    target_revision: int | None = Field(None, alias="into_revision")


@router.get("/people", **declare_response(PeopleResponse))
@require(Permission.VIEW_PEOPLE)
def list_people(
    context: ContextDependency,
    search: TextQuery = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    offset: Annotated[int, Query(ge=0, le=MAX_INTEGER)] = 0,
    group: TextQuery = None,
    name: TextQuery = None,
) -> Response:
    """Return people sorted by name, optionally only those in `group` or with exactly `name`.

    `search` selects those whose id equals it, or whose name contains it, ignoring case and accents.
    """
    people_filter = PeopleFilter(search or "", group or "", name or "")
    return MsgspecResponse(
        PeopleResponse(*person_details.search_people(context.state_directory, people_filter, limit, offset))
    )


@router.get("/groups", **declare_response(list[MemberCount]))
@require(Permission.VIEW_PEOPLE)
def list_groups(context: ContextDependency) -> Response:
    return MsgspecResponse(person_details.list_groups(context.state_directory))


@router.get("/lists", **declare_response(list[MemberCount]))
@require(Permission.VIEW_PEOPLE)
def list_person_lists(context: ContextDependency) -> Response:
    """Return the lists from which people were imported or synced."""
    return MsgspecResponse(person_details.list_person_lists(context.state_directory))


@router.get(PERSON_PATH, **declare_response(PersonDetails))
@require(Permission.VIEW_PEOPLE)
def get_person(context: ContextDependency, person_id: PersonIdPath) -> Response:
    return MsgspecResponse(person_details.get_person(context.state_directory, person_id))


@router.patch(PERSON_PATH, **declare_response(PersonDetails))
@require(Permission.EDIT_PEOPLE)
def update_person(
    context: ContextDependency, person_id: PersonIdPath, update: PersonUpdateRequest
) -> Response:
    """Change the given fields. `least_score` is the minimum match score (0: none).

    `reinstate` makes a leaver recognized again. The status is 409 after any change since `revision`.
    """
    edit = replace(update.build_edit(), min_score=update.min_score, is_reinstatement=update.is_reinstatement)
    return MsgspecResponse(people.update_person(context.state_directory, person_id, edit, update.revision))


@router.delete(PERSON_PATH, status_code=204)
@require(Permission.FORGET_PEOPLE)
def forget_person(context: ContextDependency, person_id: PersonIdPath, revision: int | None = None) -> None:
    """Erase the person's name, photos, templates and events, and all cached sighting images."""
    person_details.get_person(
        context.state_directory, person_id, revision
    )  # Raises for an unknown id or a stale revision.
    anyio.from_thread.run_sync(context.image_subscriber.sighting_cache.erase_images)
    people.forget_people(context.state_directory, [person_id])


@router.post("/merges", **declare_response(PersonDetails))
@require(Permission.EDIT_PEOPLE)
def merge_people(context: ContextDependency, merge: MergeRequest) -> Response:
    """Move the photos and events of `person` to `into`, and return the resulting record.

    It has the id and name of `into`, the groups of both, any refusal of consent and the earlier expiry date,
    except for the fields of `result`. A `preview` stores nothing.
    """
    if merge.is_preview:
        set_audit_action("people.merge_previewed")
    details = people.merge_people(
        context.state_directory,
        merge.source_id,
        merge.target_id,
        merge.result.build_edit(),
        expected_revisions=(merge.source_revision, merge.target_revision),
        is_preview=merge.is_preview,
    )
    return MsgspecResponse(details)


@router.get("/portraits/{portrait}", **declare_response("image/jpeg"))
@require(Permission.VIEW_PEOPLE)
def get_portrait(context: ContextDependency, portrait_id: PortraitIdPath) -> Response:
    return JpegResponse(person_details.get_portrait_jpeg(context.state_directory, portrait_id))


@router.delete("/portraits/{portrait}", **declare_response(PersonDetails))
@require(Permission.EDIT_PEOPLE)
def remove_photo(context: ContextDependency, portrait_id: PortraitIdPath) -> Response:
    """Erase one photo, unless it is the person's last, and return the person."""
    return MsgspecResponse(people.remove_photo(context.state_directory, portrait_id))
