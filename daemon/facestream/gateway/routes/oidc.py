"""Routes that sign in with OpenID Connect.

The provider redirects the browser to the dashboard, which posts the result here. So every request to these
routes is same-origin, and their cookie can be SameSite=Strict.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Body, Request, Response

from facestream.application.access import AccessDeniedError, Permission
from facestream.application.errors import NotFoundError
from facestream.gateway.context import GatewayContext
from facestream.gateway.oidc.claims import find_claim, select_name, select_role
from facestream.gateway.oidc.pending_sign_in import SIGN_IN_TIMEOUT_S, PendingSignIn
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import ContextDependency
from facestream.gateway.routes.responses import MsgspecResponse
from facestream.gateway.session_cookies import open_oidc_session
from facestream.settings.oidc import Oidc
lazy from facestream.gateway.oidc.provider import ProviderError, create_authorization_url, fetch_claims

logger = logging.getLogger(__name__)
router = APIRouter(tags=["access"])


class OidcResponse(msgspec.Struct):
    label: str | None
    """The provider's name on the sign-in form, or None if no provider is configured."""


class AuthorizationResponse(msgspec.Struct):
    url: str


@router.get("/oidc", **declare_response(OidcResponse))
@require(Permission.PUBLIC)
async def get_oidc(context: ContextDependency) -> Response:
    """Return whether an OpenID provider is configured. The provider is not contacted."""
    settings = context.settings.oidc
    return MsgspecResponse(OidcResponse(settings.label if settings else None))


@router.post("/oidc/authorization", **declare_response(AuthorizationResponse))
@require(Permission.PUBLIC)
async def start_oidc_sign_in(context: ContextDependency, request: Request) -> Response:
    """Return the provider's URL for the browser to open, and set the cookie that binds the sign-in to it."""
    settings = _require_settings(context)
    sign_in = PendingSignIn(settings.redirect_url or str(request.base_url))
    with _report_provider_error():
        response = MsgspecResponse(AuthorizationResponse(await create_authorization_url(settings, sign_in)))
    response.set_cookie(
        value=sign_in.encode_cookie(), max_age=SIGN_IN_TIMEOUT_S, **_get_cookie_options(request)
    )
    return response


@router.post("/oidc/session", status_code=204)
@require(Permission.PUBLIC)
async def finish_oidc_sign_in(
    context: ContextDependency,
    request: Request,
    code: Annotated[str, Body(min_length=1)],
    state: Annotated[str, Body()],
) -> Response:
    """Open a session with the `code` and `state` that the provider passed to the dashboard."""
    settings, cookie_options = _require_settings(context), _get_cookie_options(request)
    sign_in = PendingSignIn.decode_cookie(request.cookies.get(cookie_options["key"], ""), state)
    if sign_in is None:
        raise AccessDeniedError(
            403,
            "oidc_invalid_state",
            "this sign-in has expired, or was not started in this browser; start again",
        )
    with _report_provider_error():
        claims = await fetch_claims(settings, sign_in, code)
    role = select_role(claims, settings)
    if role is None and find_claim(claims, settings.roles_claim) is None:
        logger.warning(
            "oidc: no claim is named %r (roles_claim), of %s", settings.roles_claim, sorted(claims)
        )
    response = Response(status_code=204)
    response.delete_cookie(**cookie_options)
    name = select_name(claims, settings)
    await open_oidc_session(
        context, request, response, settings=settings, subject=claims["sub"], name=name, role=role
    )
    return response


def _require_settings(context: GatewayContext) -> Oidc:
    if context.settings.oidc is None:
        raise NotFoundError("no OpenID provider is configured (oidc)")
    return context.settings.oidc


def _get_cookie_options(request: Request) -> dict[str, Any]:
    """With the `__Host-` prefix, another host of the same domain cannot set the cookie."""
    is_https = request.url.scheme == "https"
    name = "__Host-facestream_oidc" if is_https else "facestream_oidc"
    return {"key": name, "secure": is_https, "httponly": True, "samesite": "strict"}


@contextmanager
def _report_provider_error() -> Iterator[None]:
    try:
        yield
    except ProviderError as error:
        logger.warning("oidc: %s", error)
        raise AccessDeniedError(503, "oidc_provider_error", str(error)) from None
