"""The permission that each route declares, and the record of a request's access decision."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fastapi import FastAPI
from fastapi.params import Form
from fastapi.routing import APIRoute, RouteContext, iter_route_contexts
from starlette.types import Scope

from facestream.application.access import Permission, Principal

_declared_permissions: dict[Callable[..., Any] | None, Permission] = {}


def require[Endpoint: Callable[..., Any]](permission: Permission) -> Callable[[Endpoint], Endpoint]:
    """Declare a route's permission. A route without a declaration is refused to everyone."""

    def declare_permission(endpoint: Endpoint) -> Endpoint:
        _declared_permissions[endpoint] = permission
        return endpoint

    return declare_permission


class DeclaredRoute(NamedTuple):
    context: RouteContext
    """Has the route's `name`, `methods`, `path_format` and `endpoint`."""
    permission: Permission | None

    @property
    def is_upload(self) -> bool:
        body_field = self.context.body_field
        return body_field is not None and isinstance(body_field.field_info, Form)


@dataclass
class RequestAccess:
    """What `SecurityMiddleware` and the sign-in routes have established about one request."""

    route: DeclaredRoute | None = None
    """None for a static file, or for an unknown path or method."""
    path_parameters: dict[str, str] = field(default_factory=dict)
    principal: Principal | None = None
    """None without valid credentials. A successful sign-in sets it."""
    refusal_reason: str | None = None
    """A fixed identifier, such as `invalid_token`, if access was refused. It contains no input."""


def get_request_access(scope: Scope) -> RequestAccess:
    """Return the request's record, which all middleware and the route share. The first call creates it."""
    return scope.setdefault("state", {}).setdefault("access", RequestAccess())


def list_declared_routes(app: FastAPI) -> list[DeclaredRoute]:
    """Return the routes in the order in which `app` matches them."""
    return [
        DeclaredRoute(context, _declared_permissions.get(context.endpoint))
        for context in iter_route_contexts(app.routes)
        if isinstance(context.original_route, APIRoute)
    ]


class RouteTable:
    """Finds a request's route before the application has seen the request."""

    def __init__(self, app: FastAPI) -> None:
        self._entries = [
            (route.context.methods or set(), route.context.path_regex, route)
            for route in list_declared_routes(app)
        ]

    def match_route(self, method: str, path: str) -> tuple[DeclaredRoute | None, dict[str, str]]:
        """Return the route and its path parameters. As in FastAPI, HEAD falls back to the GET route."""
        for methods, path_pattern, route in self._entries:
            if method in methods and (match := path_pattern.match(path)):
                return route, match.groupdict()
        return self.match_route("GET", path) if method == "HEAD" else (None, {})
