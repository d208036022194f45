"""Deriving a user's name and role from the provider's claims."""

from collections.abc import Mapping
from typing import Any

from facestream.core.roles import ROLES, Role
from facestream.settings.oidc import Oidc


def find_claim(claims: Mapping[str, Any], path: str) -> Any:
    """Return the value at the dot-separated `path` in `claims`, or None. A claim's name may contain dots."""
    if path in claims:
        return claims[path]
    for name, value in claims.items():
        if isinstance(value, Mapping) and path.startswith(f"{name}."):
            nested_value = find_claim(value, path.removeprefix(f"{name}."))
            if nested_value is not None:
                return nested_value
    return None


def select_role(claims: Mapping[str, Any], settings: Oidc) -> Role | None:
    """Return the highest role that the roles claim grants. It is a string, a list, or an object's keys."""
    claim = find_claim(claims, settings.roles_claim)
    values = list(claim) if isinstance(claim, list | Mapping) else [claim]
    for role in reversed(ROLES):
        if any(value in values for value in settings.roles.get(role, ())):
            return role
    return None


def select_name(claims: Mapping[str, Any], settings: Oidc) -> str:
    """Return the name to display. It identifies no one: only the `iss` and `sub` claims are stable."""
    candidates = (find_claim(claims, path) for path in (settings.name_claim, "email", "name"))
    return next((name for name in candidates if isinstance(name, str) and name.strip()), claims["sub"])
