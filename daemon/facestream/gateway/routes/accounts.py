"""Routes that manage accounts and API tokens."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, Field

from facestream.application import accounts, tokens
from facestream.application.access import Permission
from facestream.application.accounts import UserDetails
from facestream.application.tokens import NewToken, TokenDetails
from facestream.core.roles import Role
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import ContextDependency, NameOrId, Secret
from facestream.gateway.routes.responses import MsgspecResponse

router = APIRouter(tags=["access"])

UserPath = Annotated[str, Path(alias="user", description="An id or a name.")]
TokenPath = Annotated[str, Path(alias="token", description="An id or a name, not the secret.")]


class PasswordResetRequest(BaseModel, extra="forbid"):
    password: Secret


class NewUserRequest(PasswordResetRequest):
    name: NameOrId
    role: Role


class UserUpdateRequest(BaseModel, extra="forbid"):
    role: Role | None = None
    is_disabled: bool | None = Field(None, alias="disabled")


class NewTokenRequest(BaseModel, extra="forbid"):
    name: NameOrId
    role: Role
    expiry_text: str | None = Field(None, alias="expires", max_length=64)


@router.get("/users", **declare_response(list[UserDetails]))
@require(Permission.MANAGE_ACCESS)
def list_users(context: ContextDependency) -> Response:
    return MsgspecResponse(accounts.list_users(context.state_directory))


@router.post("/users", **declare_response(UserDetails))
@require(Permission.MANAGE_ACCESS)
async def add_user(context: ContextDependency, body: NewUserRequest) -> Response:
    """Create a local account. Unless it is the first, its user must change `password` on signing in."""
    password_hash = await context.password_service.hash_new_password(body.password, body.name)
    user = await asyncio.to_thread(
        accounts.add_user, context.state_directory, body.name, body.role, password_hash, is_temporary=True
    )
    return MsgspecResponse(user)


@router.patch("/users/{user}", **declare_response(UserDetails))
@require(Permission.MANAGE_ACCESS)
def update_user(context: ContextDependency, name_or_id: UserPath, body: UserUpdateRequest) -> Response:
    """Change the role, or disable or enable the account. Removing the last administrator gives status 409."""
    return MsgspecResponse(
        accounts.update_user(
            context.state_directory, name_or_id, role=body.role, is_disabled=body.is_disabled
        )
    )


@router.post("/users/{user}/password", **declare_response(UserDetails))
@require(Permission.MANAGE_ACCESS)
async def reset_password(
    context: ContextDependency, name_or_id: UserPath, body: PasswordResetRequest
) -> Response:
    """Set a password that the user must change at the next sign-in, and end their sessions."""
    user = await asyncio.to_thread(accounts.get_user, context.state_directory, name_or_id)
    password_hash = await context.password_service.hash_new_password(body.password, user.name)
    return MsgspecResponse(
        await asyncio.to_thread(
            accounts.reset_password, context.state_directory, user.id, password_hash, is_temporary=True
        )
    )


@router.delete("/users/{user}", status_code=204)
@require(Permission.MANAGE_ACCESS)
def remove_user(context: ContextDependency, name_or_id: UserPath) -> None:
    accounts.remove_user(context.state_directory, name_or_id)


@router.get("/tokens", **declare_response(list[TokenDetails]))
@require(Permission.MANAGE_ACCESS)
def list_tokens(context: ContextDependency) -> Response:
    return MsgspecResponse(tokens.list_tokens(context.state_directory))


@router.post("/tokens", **declare_response(NewToken))
@require(Permission.MANAGE_ACCESS)
def add_token(context: ContextDependency, body: NewTokenRequest) -> Response:
    """Create a token, and return its secret once. `expires` is its last valid date, or an ISO 8601 time."""
    expiry_time = (
        tokens.parse_expiry_time(body.expiry_text, context.settings.zone_info) if body.expiry_text else None
    )
    return MsgspecResponse(tokens.add_token(context.state_directory, body.name, body.role, expiry_time))


@router.delete("/tokens/{token}", status_code=204)
@require(Permission.MANAGE_ACCESS)
def revoke_token(context: ContextDependency, name_or_id: TokenPath) -> None:
    """Revoke a token, and end its sessions and streams."""
    tokens.revoke_token(context.state_directory, name_or_id)
