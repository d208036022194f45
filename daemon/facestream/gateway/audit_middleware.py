"""Recording requests in the audit log. A response starts only after its record is committed."""

import asyncio
import ipaddress
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fastapi import FastAPI
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from facestream.application.audit_recorder import AuditRecorder, AuditUnavailableError
from facestream.core.audit_context import (
    ANONYMOUS_ACTOR,
    AuditKind,
    AuditPolicy,
    Operation,
    Outcome,
    activate_operation,
)
from facestream.gateway.audit_routes import EXEMPT_ROUTE_NAMES, TARGET_TYPES_BY_PARAMETER, get_route_policy
from facestream.gateway.permissions import RequestAccess, get_request_access
from facestream.gateway.routes.responses import ErrorResponse, MsgspecResponse
from facestream.storage.audit_log import is_plain_id

_REFUSAL_STATUS_CODES = (401, 403, 421, 429)
_UNKNOWN_ROUTE_POLICY = AuditPolicy("request.other", AuditKind.VIEW)
_SCOPE_KEY = "facestream.audit"


class AuditWriter:
    """Runs an `AuditRecorder` on a thread of its own, so that a slow disk does not block the event loop."""

    def __init__(self, state_directory: Path) -> None:
        self.recorder = AuditRecorder(state_directory)
        self._executor = ThreadPoolExecutor(1, "audit-writer")

    def submit_call[*Arguments](
        self, function: Callable[[*Arguments], None], *arguments: *Arguments
    ) -> asyncio.Future[None]:
        """Queue the call. It runs even if the returned future is cancelled."""
        return asyncio.shield(asyncio.wrap_future(self._executor.submit(function, *arguments)))

    def start_flush(self) -> None:
        self._executor.submit(self.recorder.flush_log)

    def close(self) -> None:
        self._executor.submit(self.recorder.close)
        self._executor.shutdown()


class _AuditedRequest:
    def __init__(self, scope: Scope, writer: AuditWriter) -> None:
        self._scope, self._writer = scope, writer
        self._access = get_request_access(scope)
        self.operation = Operation(ANONYMOUS_ACTOR, "")
        self._is_running = False

    async def record_start(self) -> None:
        if (policy := self._describe_operation(is_success=False)).kind.is_mandatory:
            self._is_running = True
            await self._writer.submit_call(self._writer.recorder.begin_operation, self.operation, policy.kind)
        if policy.kind is AuditKind.CHANGE:
            # Not awaited: it overlaps the change's own flush, and `record_end` is queued behind it.
            self._writer.start_flush()

    async def record_end(self, status_code: int) -> None:
        access, operation = self._access, self.operation
        outcome: Outcome = "succeeded" if status_code < 400 else "failed"
        if status_code in _REFUSAL_STATUS_CODES or access.refusal_reason:
            outcome = "refused"
        elif access.route is None or access.route.context.name in EXEMPT_ROUTE_NAMES:
            return
        policy = self._describe_operation(is_success=outcome == "succeeded")
        if outcome != "succeeded":
            operation.details["status"] = status_code
        if access.refusal_reason:
            operation.details["reason"] = access.refusal_reason
        self._is_running = False
        await self._writer.submit_call(self._writer.recorder.end_operation, operation, policy.kind, outcome)

    def abandon_if_running(self) -> None:
        if self._is_running:
            self._writer.recorder.abandon_operation(self.operation)

    def _describe_operation(self, *, is_success: bool) -> AuditPolicy:
        """Complete the fields of `operation` that the route has not set."""
        access, operation = self._access, self.operation
        policy = _UNKNOWN_ROUTE_POLICY
        if access.route:
            policy = get_route_policy(str(access.route.context.name), self._scope["method"])
        operation.action = operation.action or policy.action
        operation.source = _get_source_address(self._scope)
        if access.principal and operation.actor == ANONYMOUS_ACTOR:
            operation.actor = access.principal.actor_id
        if operation.target_id is None and access.principal:
            _set_path_target(operation, access, is_success=is_success)
        return policy


def add_auditing(app: FastAPI, secured_app: ASGIApp, writer: AuditWriter) -> ASGIApp:
    """Return `secured_app`, which authorizes the requests to `app`, with every request audited."""
    app.add_middleware(_WriteAheadMiddleware)

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        request = scope[_SCOPE_KEY] = _AuditedRequest(scope, writer)

        async def send_after_recording(message: Message) -> None:
            if message["type"] == "http.response.start":
                await request.record_end(message["status"])
            await send(message)

        try:
            with activate_operation(request.operation):
                await secured_app(scope, receive, send_after_recording)
        finally:
            request.abandon_if_running()

    return handle_request


class _WriteAheadMiddleware:
    """Runs after authorization, and keeps a change or an export from running unrecorded."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await scope[_SCOPE_KEY].record_start()
        except AuditUnavailableError as error:
            await MsgspecResponse(ErrorResponse(str(error)), 503)(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _set_path_target(operation: Operation, access: RequestAccess, *, is_success: bool) -> None:
    for name, value in access.path_parameters.items():
        target_type = TARGET_TYPES_BY_PARAMETER.get(name)
        # Only success shows that the value is an id, and some routes accept a name in its place.
        if target_type and (
            is_plain_id(value) or (is_success and target_type not in ("person", "account", "token"))
        ):
            operation.target_type, operation.target_id = target_type, value


def _get_source_address(scope: Scope) -> str | None:
    """Return the client's IP address. A proxy can forward any text as the address, or as its IPv6 zone."""
    try:
        return str(ipaddress.ip_address((scope.get("client") or [""])[0].partition("%")[0]))
    except ValueError:
        return None
