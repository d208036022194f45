"""Routes that list and end the sessions of the caller's own account."""

from fastapi import APIRouter, Request, Response

from facestream.application import own_sessions
from facestream.application.access import Permission
from facestream.application.own_sessions import SessionDetails
from facestream.gateway.authentication import get_cookie_name
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import ContextDependency, PrincipalDependency
from facestream.gateway.routes.responses import MsgspecResponse

router = APIRouter(tags=["access"])


@router.get("/sessions", **declare_response(list[SessionDetails]))
@require(Permission.AUTHENTICATED)
def list_sessions(context: ContextDependency, request: Request, principal: PrincipalDependency) -> Response:
    """Return the caller's sessions, the most recently active first. A token gets status 409."""
    return MsgspecResponse(
        own_sessions.list_own_sessions(context.state_directory, principal, _get_session_secret(request))
    )


@router.delete("/sessions", status_code=204)
@require(Permission.AUTHENTICATED)
def end_other_sessions(context: ContextDependency, request: Request, principal: PrincipalDependency) -> None:
    """End the caller's sessions, except the current one. A token gets status 409."""
    own_sessions.end_other_sessions(context.state_directory, principal, _get_session_secret(request))


def _get_session_secret(request: Request) -> str:
    return request.cookies.get(get_cookie_name(request), "")
