"""The access checks, before a request's body is read and while it lasts, and the security headers."""

import asyncio
import sqlite3
import time
from contextlib import nullcontext, suppress

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from facestream.application.access import AccessDeniedError, Permission, Principal
from facestream.core.errors import SetupError
from facestream.gateway.authentication import Authenticator, check_csrf_token
from facestream.gateway.context import GatewayContext
from facestream.gateway.origin_checks import OriginChecker, check_encryption, is_hsts_safe
from facestream.gateway.permissions import DeclaredRoute, RouteTable, get_request_access
from facestream.settings.durations import SECONDS_PER_DAY

# Uploads are buffered in memory, so any further upload waits with its body unread.
MAX_CONCURRENT_UPLOAD_COUNT = 4
# An upload that sends no data for this long fails, which releases the semaphore.
UPLOAD_READ_TIMEOUT_S = 30
# A request that lasts longer is authenticated again before its next chunk is passed on.
REAUTHENTICATION_INTERVAL_S = 0.5
# The minimum of OWASP ASVS 3.4.1.
HSTS_MAX_AGE_S = 365 * SECONDS_PER_DAY

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SecurityMiddleware:
    def __init__(self, app: FastAPI, context: GatewayContext) -> None:
        self._app, self._context, self._authenticator = app, context, context.authenticator
        self._route_table, self._origin_checker = RouteTable(app), OriginChecker(context)
        self._upload_semaphore = asyncio.Semaphore(MAX_CONCURRENT_UPLOAD_COUNT)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, is_api_request = Request(scope), scope["path"].startswith("/api/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = _SECURITY_HEADERS | {"Cache-Control": "no-store" if is_api_request else "no-cache"}
                if is_hsts_safe(request, self._context.settings):
                    headers["Strict-Transport-Security"] = f"max-age={HSTS_MAX_AGE_S}"
                MutableHeaders(scope=message).update(headers)
            await send(message)

        async def receive_with_timeout() -> Message:
            try:
                return await asyncio.wait_for(receive(), UPLOAD_READ_TIMEOUT_S)
            except TimeoutError:
                raise HTTPException(
                    408, f"the upload timed out: no data was received for {UPLOAD_READ_TIMEOUT_S} s"
                ) from None

        try:
            principal = self._authorize_request(request, is_api_request=is_api_request)
        except AccessDeniedError as error:
            await build_refusal_response(request, error)(scope, receive, send_with_headers)
            return
        except (sqlite3.Error, SetupError, OSError) as error:
            response = JSONResponse({"detail": f"cannot read the accounts: {error}"}, 503)
            await response(scope, receive, send_with_headers)
            return
        if principal is None:  # A request without credentials must not occupy the upload semaphore.
            await self._app(scope, receive, send_with_headers)
            return
        # The route decides, not the Content-Type, so only a caller who may upload can occupy the semaphore.
        route = get_request_access(scope).route
        is_upload = route is not None and route.is_upload
        guard = _RevocationGuard(
            self._authenticator, request, receive_with_timeout if is_upload else receive, send_with_headers
        )
        async with self._upload_semaphore if is_upload else nullcontext():
            with suppress(_RevokedError):
                await self._app(scope, guard.receive, guard.send)

    def _authorize_request(self, request: Request, *, is_api_request: bool) -> Principal | None:
        """Return the principal, or None for a public path. Raise `AccessDeniedError` to refuse `request`."""
        access = get_request_access(request.scope)
        route, access.path_parameters = self._route_table.match_route(request.method, request.scope["path"])
        access.route = route
        self._origin_checker.check_host(request)
        check_encryption(request)
        if is_api_request:
            self._origin_checker.check_origin(request)
        if route.permission is Permission.PUBLIC if route else not is_api_request:
            return None
        access.principal = self._authenticator.authenticate_request(request)
        check_csrf_token(request)
        if route:
            _check_permission(access.principal, route)
        return access.principal


class _RevokedError(Exception):
    """Unwinds a streaming response whose credentials are no longer valid."""


class _RevocationGuard:
    """Ends a slow upload, a download or an event stream once its token or session has ended."""

    def __init__(self, authenticator: Authenticator, request: Request, receive: Receive, send: Send) -> None:
        self._authenticator, self._request, self._receive, self._send = authenticator, request, receive, send
        self._check_time = time.monotonic()
        self._has_response_started = self._is_event_stream = False

    async def receive(self) -> Message:
        message = await self._receive()
        is_request_body = message["type"] == "http.request" and not self._has_response_started
        if is_request_body and self._is_revoked():
            raise HTTPException(401, "the token or session ended during the request")
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._has_response_started = True
            content_type = MutableHeaders(scope=message).get("content-type", "")
            self._is_event_stream = content_type.startswith("text/event-stream")
        elif message.get("more_body") and self._is_revoked():
            # A download is left incomplete, so that its client does not take it for the whole file.
            if self._is_event_stream:
                await self._send({"type": "http.response.body"})
            raise _RevokedError
        await self._send(message)

    def _is_revoked(self) -> bool:
        if (now := time.monotonic()) - self._check_time < REAUTHENTICATION_INTERVAL_S:
            return False
        try:
            self._authenticator.authenticate_request(self._request, is_activity=False)
        except AccessDeniedError as error:
            if not self._has_response_started:
                get_request_access(self._request.scope).refusal_reason = error.reason
            return True
        self._check_time = now
        return False


def build_refusal_response(request: Request, error: AccessDeniedError) -> Response:
    """Also store the reason for the audit log."""
    get_request_access(request.scope).refusal_reason = error.reason
    headers = {"WWW-Authenticate": "Bearer"} if error.status_code == 401 else {}
    if error.retry_after_s:
        headers["Retry-After"] = str(error.retry_after_s)
    return JSONResponse({"detail": str(error)}, error.status_code, headers)


def _check_permission(principal: Principal, route: DeclaredRoute) -> None:
    if route.permission in principal.permissions:
        return
    if principal.must_change_password:
        raise AccessDeniedError(403, "password_change_required", "change the temporary password first")
    raise AccessDeniedError(
        403, "missing_permission", f"the {principal.role} role lacks the permission {route.permission}"
    )
