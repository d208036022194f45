"""Routes that sign in and out, describe the caller, and change the caller's password."""

import asyncio
import time
from zoneinfo import ZoneInfoNotFoundError

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
lazy import tzlocal

from facestream.application import history, sessions
from facestream.application.access import AccessDeniedError, Permission, Principal, build_principal
from facestream.core.audit_context import set_audit_target
from facestream.core.errors import ConflictError, InputError
from facestream.core.roles import Role
from facestream.gateway.authentication import Credentials, read_credentials
from facestream.gateway.context import GatewayContext
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import ContextDependency, NameOrId, PrincipalDependency, Secret
from facestream.gateway.routes.responses import MsgspecResponse
from facestream.gateway.session_cookies import (
    delete_session_cookie,
    get_address_key,
    open_session,
    set_session_cookie,
)
from facestream.settings.models import Settings
from facestream.storage.accounts import Account, AccountKind

router = APIRouter(tags=["live"])


class SessionResponse(msgspec.Struct):
    role: Role
    profile: str
    retention_days: float
    camera_names: list[str] = msgspec.field(name="cameras")
    """The cameras that have events in the history."""
    time_zone: str | None
    """The IANA name of the site's time zone, or None if the machine's has none."""
    id: str
    name: str
    kind: AccountKind
    permissions: list[Permission]
    must_change_password: bool
    csrf_token: str | None
    """The X-CSRF-Token header of every request but GET. None with a bearer token, which needs none."""
    idle_timeout_s: int | None


class SignInRequest(BaseModel, extra="forbid"):
    """Either `name` and `password`, or an API `token`."""

    name: NameOrId | None = None
    password: Secret | None = None
    token: Secret | None = None


class PasswordChangeRequest(BaseModel, extra="forbid"):
    current_password: Secret
    new_password: Secret


@router.get("/session", **declare_response(SessionResponse))
@require(Permission.AUTHENTICATED)
def get_session(context: ContextDependency, request: Request, principal: PrincipalDependency) -> Response:
    """Return the caller's permissions, and the settings and camera names that the dashboard needs."""
    credentials = read_credentials(request)
    return _describe_session(
        context, principal, credentials.secret if credentials and credentials.is_session else None
    )


@router.post("/session", **declare_response(SessionResponse))
@require(Permission.PUBLIC)
async def sign_in(context: ContextDependency, request: Request, body: SignInRequest) -> Response:
    """Open a session, and set its cookie. Repeated wrong passwords give status 429."""
    if body.token is not None and body.name is None and body.password is None:
        account = context.authenticator.find_account(Credentials(body.token.strip(), is_session=False))
        if not account:
            raise AccessDeniedError(401, "invalid_token", "the token is invalid, revoked or expired")
    elif body.token is None and body.name is not None and body.password is not None:
        if named_account := context.password_service.find_user(body.name):
            set_audit_target("account", named_account.id)
        account = await context.password_service.verify_password(
            body.name, body.password, get_address_key(request)
        )
        if not account:
            raise AccessDeniedError(401, "invalid_password", "the name or the password is wrong")
        if not account.is_active(time.time()):
            raise AccessDeniedError(
                401, "password_expired", "the temporary password has expired; ask an admin to reset it"
            )
    else:
        raise InputError("either `name` and `password`, or `token`, is required")
    return await _respond_with_new_session(context, request, account)


@router.delete("/session", status_code=204)
@require(Permission.AUTHENTICATED)
def sign_out(context: ContextDependency, request: Request, response: Response) -> None:
    """End the cookie's session. A bearer token is not affected."""
    if (credentials := read_credentials(request)) and credentials.is_session:
        sessions.end_session(context.state_directory, credentials.secret)
        delete_session_cookie(request, response)


@router.post("/session/password", **declare_response(SessionResponse))
@require(Permission.AUTHENTICATED)
async def change_password(
    context: ContextDependency, request: Request, principal: PrincipalDependency, body: PasswordChangeRequest
) -> Response:
    """Change the caller's password, end all their sessions, and open a new one."""
    if principal.kind != "user":
        raise ConflictError("only a local account has a password")
    set_audit_target("account", principal.actor_id)
    service = context.password_service
    account = await service.verify_password(principal.name, body.current_password, get_address_key(request))
    if not account:
        raise AccessDeniedError(403, "invalid_password", "the current password is wrong")
    if body.new_password == body.current_password:
        raise InputError("the new password must differ from the current one")
    password_hash = await service.hash_new_password(body.new_password, account.name)
    return await _respond_with_new_session(context, request, account, password_hash)


async def _respond_with_new_session(
    context: GatewayContext, request: Request, account: Account, new_password_hash: str | None = None
) -> Response:
    account, secret = await open_session(context, request, account, new_password_hash)
    response = await asyncio.to_thread(_describe_session, context, build_principal(account), secret)
    set_session_cookie(request, response, account, secret)
    return response


def _describe_session(context: GatewayContext, principal: Principal, session_secret: str | None) -> Response:
    settings, can_view_cameras = context.settings, Permission.VIEW_CAMERAS in principal.permissions
    idle_timeout_s = sessions.get_session_parameters(principal).idle_timeout_s
    return MsgspecResponse(
        SessionResponse(
            role=principal.role,
            profile=settings.profile,
            retention_days=settings.retention_days,
            camera_names=history.list_camera_names(context.state_directory) if can_view_cameras else [],
            time_zone=_get_time_zone_name(settings),
            id=principal.actor_id,
            name=principal.name,
            kind=principal.kind,
            permissions=sorted(principal.permissions),
            must_change_password=principal.must_change_password,
            csrf_token=sessions.compute_csrf_token(session_secret) if session_secret else None,
            idle_timeout_s=idle_timeout_s if session_secret else None,
        )
    )


def _get_time_zone_name(settings: Settings) -> str | None:
    try:
        return settings.time_zone or tzlocal.get_localzone_name()
    except ZoneInfoNotFoundError, ValueError, OSError:
        return None
