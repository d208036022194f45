"""Permissions, the roles that grant them, and the authenticated caller."""

from dataclasses import dataclass
from enum import StrEnum, auto

from facestream.core.errors import FacestreamError
from facestream.core.roles import Role
from facestream.storage.accounts import Account, AccountKind


class Permission(StrEnum):
    PUBLIC = auto()
    """Requires no credentials."""
    AUTHENTICATED = auto()
    """Read or end one's own session, and change one's own password."""
    VIEW_STATUS = auto()
    """The service's health and its rules."""
    VIEW_CAMERAS = auto()
    """The cameras' names, state and quality figures, without their addresses or frames."""
    VIEW_LIVE = auto()
    VIEW_PEOPLE = auto()
    VIEW_HISTORY = auto()
    """Stored events, alerts, snapshots and reports."""
    EXPORT_HISTORY = auto()
    IDENTIFY_PHOTO = auto()
    ACKNOWLEDGE_ALERTS = auto()
    EDIT_PEOPLE = auto()
    REVIEW_SUGGESTIONS = auto()
    FORGET_PEOPLE = auto()
    EXPORT_PERSON = auto()
    MANAGE_RULES = auto()
    MANAGE_CAMERAS = auto()
    MANAGE_ACCESS = auto()
    """Accounts and API tokens."""
    VIEW_AUDIT = auto()


_VIEWER_PERMISSIONS = frozenset(
    {
        Permission.PUBLIC,
        Permission.AUTHENTICATED,
        Permission.VIEW_STATUS,
        Permission.VIEW_CAMERAS,
        Permission.VIEW_LIVE,
        Permission.VIEW_PEOPLE,
        Permission.VIEW_HISTORY,
    }
)
_OPERATOR_PERMISSIONS = _VIEWER_PERMISSIONS | {
    Permission.EXPORT_HISTORY,
    Permission.IDENTIFY_PHOTO,
    Permission.ACKNOWLEDGE_ALERTS,
    Permission.EDIT_PEOPLE,
    Permission.REVIEW_SUGGESTIONS,
}
ROLE_PERMISSIONS: dict[Role, frozenset[Permission]] = {
    "viewer": _VIEWER_PERMISSIONS,
    "operator": _OPERATOR_PERMISSIONS,
    "admin": frozenset(Permission),
}
# The token of `facestream token --viewer` serves integrations, for which every read-only route is documented.
BUILT_IN_VIEWER_PERMISSIONS = _VIEWER_PERMISSIONS | {Permission.EXPORT_HISTORY, Permission.IDENTIFY_PHOTO}


@dataclass(frozen=True)
class Principal:
    """The account or API token on whose behalf a request is made."""

    kind: AccountKind
    actor_id: str
    """`user:ID`, `oidc:ID` or `token:ID`. It contains no name, never changes and is never reused."""
    name: str
    role: Role
    permissions: frozenset[Permission]
    must_change_password: bool = False


class AccessDeniedError(FacestreamError):
    """A request is refused because of its origin, its credentials or their permissions."""

    def __init__(self, status_code: int, reason: str, message: str, retry_after_s: int | None = None) -> None:
        """`reason` is a fixed identifier for the audit log. `status_code` is the HTTP status."""
        super().__init__(message)
        self.status_code, self.reason, self.retry_after_s = status_code, reason, retry_after_s


def build_principal(account: Account) -> Principal:
    permissions = ROLE_PERMISSIONS[account.role]
    if account.id == "token:viewer":
        permissions = BUILT_IN_VIEWER_PERMISSIONS
    elif account.must_change_password:
        permissions = frozenset({Permission.PUBLIC, Permission.AUTHENTICATED})
    return Principal(
        account.kind, account.id, account.name, account.role, permissions, account.must_change_password
    )
