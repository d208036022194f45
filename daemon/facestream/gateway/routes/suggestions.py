"""Routes that list, approve and dismiss suggested photos."""

import time
from typing import Annotated

import msgspec
from fastapi import APIRouter, Path, Response

from facestream.application.access import Permission
from facestream.application.suggestions import Suggestion, ValidSuggestion
from facestream.core.audit_context import set_audit_target
from facestream.core.errors import InputError
from facestream.enrollment.request import API_REMEDIES, EnrollmentRequest
from facestream.gateway.context import GatewayContext
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import ContextDependency
from facestream.gateway.routes.responses import JpegResponse, MsgspecResponse
from facestream.gateway.uploads import Upload
from facestream.storage.records import PersonDetails, PersonRecord

router = APIRouter(tags=["photos"])

SuggestionIdPath = Annotated[str, Path(alias="suggestion", max_length=64)]


class SuggestionsResponse(msgspec.Struct):
    is_enabled: bool = msgspec.field(name="enabled")
    suggestions: list[ValidSuggestion]


@router.get("/suggestions", **declare_response(SuggestionsResponse))
@require(Permission.REVIEW_SUGGESTIONS)
async def list_suggestions(context: ContextDependency) -> Response:
    """Return the photos that await a decision, oldest first."""
    manager = context.image_subscriber.suggestion_manager
    return MsgspecResponse(SuggestionsResponse(manager.is_enabled, await manager.list_valid_suggestions()))


@router.get("/suggestions/{suggestion}", **declare_response("image/jpeg"))
@require(Permission.REVIEW_SUGGESTIONS)
async def get_suggested_photo(context: ContextDependency, suggestion_id: SuggestionIdPath) -> Response:
    suggestion, _ = await _get_valid_suggestion(context, suggestion_id)
    return JpegResponse(suggestion.jpeg)


@router.post("/suggestions/{suggestion}/approval", **declare_response(PersonRecord))
@require(Permission.REVIEW_SUGGESTIONS)
async def approve_suggestion(context: ContextDependency, suggestion_id: SuggestionIdPath) -> Response:
    """Enroll the photo with the checks of an upload. If they refuse it, the status is 422."""
    suggestion, person = await _get_valid_suggestion(context, suggestion_id)
    # The revision prevents a person who is forgotten in the meantime from being enrolled again.
    request = EnrollmentRequest(
        person.name, (), person.id, expected_revision=person.revision, remedies=API_REMEDIES
    )
    upload = Upload("the suggested photo", suggestion.jpeg)
    result = await context.upload_executor.enroll_person(context.settings, request, [upload])
    if result.rejections:
        raise InputError(f"the photo cannot be enrolled: {result.rejections[0].reason}")
    _record_decision(context, suggestion)
    return MsgspecResponse(result.person)


@router.delete("/suggestions/{suggestion}", status_code=204)
@require(Permission.REVIEW_SUGGESTIONS)
async def dismiss_suggestion(context: ContextDependency, suggestion_id: SuggestionIdPath) -> None:
    """Discard the photo. For a day, its camera suggests no other of that person."""
    suggestion, _ = await _get_valid_suggestion(context, suggestion_id)
    _record_decision(context, suggestion)


async def _get_valid_suggestion(
    context: GatewayContext, suggestion_id: str
) -> tuple[Suggestion, PersonDetails]:
    manager = context.image_subscriber.suggestion_manager
    valid_suggestions = await manager.list_valid_suggestions(suggestion_id)
    suggestion = manager.cache.get_suggestion(suggestion_id)  # It raises if validation has removed it.
    set_audit_target("person", suggestion.source.person_id)
    return suggestion, valid_suggestions[0].person


def _record_decision(context: GatewayContext, suggestion: Suggestion) -> None:
    manager = context.image_subscriber.suggestion_manager
    manager.cache.record_decision(suggestion, time.monotonic())
    manager.notify_clients()
