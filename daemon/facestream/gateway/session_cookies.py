"""Opens a browser session, and sets or deletes its cookie."""

import asyncio

from fastapi import Request, Response

from facestream.application import sessions
from facestream.application.access import AccessDeniedError, build_principal
from facestream.application.accounts import synchronize_oidc_account
from facestream.application.sign_in_throttle import compute_address_key
from facestream.core.roles import Role
from facestream.gateway.authentication import get_cookie_name
from facestream.gateway.context import GatewayContext
from facestream.gateway.permissions import get_request_access
from facestream.settings.oidc import Oidc
from facestream.storage.accounts import Account


def get_address_key(request: Request) -> str:
    return compute_address_key(request.client.host if request.client else "")


async def open_session(
    context: GatewayContext, request: Request, account: Account, new_password_hash: str | None = None
) -> tuple[Account, str]:
    """Replace the browser's session by one of `account`, and return the current account and the secret."""
    account, secret = await asyncio.to_thread(
        sessions.open_session,
        context.state_directory,
        account,
        previous_secret=request.cookies.get(get_cookie_name(request)),
        address=get_address_key(request),
        new_password_hash=new_password_hash,
    )
    get_request_access(request.scope).principal = build_principal(account)
    return account, secret


async def open_oidc_session(
    context: GatewayContext,
    request: Request,
    response: Response,
    *,
    settings: Oidc,
    subject: str,
    name: str,
    role: Role | None,
) -> None:
    """Sign in a subject whom the provider of `settings` has authenticated, and set the cookie on `response`.

    Raise `AccessDeniedError` if `role` is None, or if the subject's account is disabled.
    """
    access = get_request_access(request.scope)
    account = await asyncio.to_thread(
        synchronize_oidc_account, context.state_directory, settings, subject, name, role
    )
    if not account or not role:
        access.refusal_reason = "no_role"
        raise AccessDeniedError(
            403, access.refusal_reason, "the identity provider grants this account no role"
        )
    if account.is_disabled:
        access.refusal_reason = "account_disabled"
        raise AccessDeniedError(403, access.refusal_reason, "this account is disabled")
    set_session_cookie(request, response, *await open_session(context, request, account))


def set_session_cookie(request: Request, response: Response, account: Account, secret: str) -> None:
    """Only a wall display's cookie outlives the browser."""
    parameters = sessions.get_session_parameters(account)
    _set_cookie(request, response, secret, None if parameters.idle_timeout_s else parameters.lifetime_s)


def delete_session_cookie(request: Request, response: Response) -> None:
    _set_cookie(request, response, "", max_age_s=0)


def _set_cookie(request: Request, response: Response, value: str, max_age_s: int | None) -> None:
    # Behind a proxy that is not in `reverse_proxies`, only the Origin header has the browser's scheme.
    is_https = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        get_cookie_name(request), value, max_age_s, secure=is_https, httponly=True, samesite="strict"
    )
