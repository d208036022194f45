"""The HTTP application: the API, the monitoring routes and the dashboard's static files."""

import sqlite3
from functools import partial
from importlib import metadata
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.types import ASGIApp

from facestream.application.access import AccessDeniedError, Permission
from facestream.application.errors import NotFoundError
from facestream.core.errors import ConflictError, FacestreamError, InputError
from facestream.gateway.audit_middleware import add_auditing
from facestream.gateway.context import GatewayContext
from facestream.gateway.middleware import SecurityMiddleware, build_refusal_response
from facestream.gateway.openapi import build_openapi_document, describe_json_response, get_operation_id
from facestream.gateway.permissions import list_declared_routes, require
from facestream.gateway.routes import (
    accounts,
    alerts,
    audit,
    camera_quality,
    cameras,
    history,
    imports,
    live,
    monitoring,
    oidc,
    own_sessions,
    people,
    photos,
    reports,
    rules,
    session,
    subject_access,
    suggestions,
)
from facestream.gateway.routes.responses import ErrorResponse, MsgspecResponse

# Applies to every request except uploads, whose router sets a higher limit.
MAX_BODY_BYTES = 16 << 10
_HANDLED_ERROR_TYPES = (RequestValidationError, FacestreamError, sqlite3.Error)
_API_ROUTE_MODULES = (
    subject_access,
    people,
    photos,
    suggestions,
    imports,
    history,
    live,
    camera_quality,
    cameras,
    rules,
    alerts,
    reports,
    session,
    own_sessions,
    accounts,
    oidc,
    audit,
)


def create_app(context: GatewayContext) -> ASGIApp:
    app = create_unsecured_app()
    app.state.context = context
    # `add_middleware` would put it inside the body size limit, which replaces any response with a 413.
    return add_auditing(app, SecurityMiddleware(app, context), context.audit_writer)


def create_unsecured_app() -> FastAPI:
    """Return the routes, without a context, access checks or auditing."""
    app = FastAPI(
        title="facestream",
        version=metadata.version("facestream"),
        docs_url=None,  # Swagger UI and ReDoc load their scripts from a third-party origin.
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        max_body_size=MAX_BODY_BYTES,
        generate_unique_id_function=lambda route: get_operation_id(route.name),
        exception_handlers=dict.fromkeys(_HANDLED_ERROR_TYPES, _handle_error),
    )
    (openapi_route,) = list_declared_routes(app)
    require(Permission.PUBLIC)(openapi_route.context.endpoint)  # type: ignore[type-var]
    # This dependency only documents the token. `SecurityMiddleware` checks it before the body is read.
    bearer_scheme = HTTPBearer(auto_error=False, description="An API token.")
    error_response = describe_json_response(ErrorResponse, "The cause of the error")
    for route_module in _API_ROUTE_MODULES:
        app.include_router(
            route_module.router,
            prefix="/api",
            dependencies=[Depends(bearer_scheme)],
            responses={"4XX": error_response, 503: error_response},
        )
    app.include_router(monitoring.router)
    app.frontend("/", directory=Path(__file__).with_name("static"), fallback=None)
    app.openapi = partial(build_openapi_document, app.openapi, list_declared_routes(app))  # type: ignore[method-assign]
    return app


async def _handle_error(request: Request, error: Exception) -> Response:
    """Convert an instance of one of `_HANDLED_ERROR_TYPES` to an `ErrorResponse`."""
    match error:
        case AccessDeniedError():
            return build_refusal_response(request, error)
        case RequestValidationError():
            first_error = error.errors()[0]
            status_code, detail = 422, f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}"
        case NotFoundError():
            status_code, detail = 404, str(error)
        case ConflictError():
            status_code, detail = 409, str(error)
        case InputError():
            status_code, detail = 422, str(error)
        case sqlite3.Error():
            status_code, detail = 503, f"cannot use the state directory: {error}"
        case _:
            status_code, detail = 503, str(error)
    # `detail` may quote input that contains a lone surrogate, which UTF-8 cannot encode.
    return MsgspecResponse(ErrorResponse(detail.encode(errors="replace").decode()), status_code)
