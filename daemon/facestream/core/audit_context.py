"""The audited request or command that is running, and the functions with which its code describes it.

Outside such an operation, the functions have no effect.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, LiteralString, NamedTuple

ANONYMOUS_ACTOR = "anonymous"
SYSTEM_ACTOR = "system"
# Followed by a numeric user id, because a user name can be that of an enrolled person.
OS_ACTOR_PREFIX = "os:"

Outcome = Literal["succeeded", "unchanged", "refused", "failed", "interrupted", "running"]
type TargetType = Literal[
    "person", "portrait", "track", "alert", "rule", "camera", "account", "token", "key", "suggestion"
]


class AuditKind(Enum):
    CHANGE = auto()
    """Each success has a record of its own, whatever the quota is."""
    EXPORT = auto()
    VIEW = auto()
    """Also a sign-in or a refusal. It proceeds even if it cannot be recorded."""
    STREAM = auto()
    """A view that is recorded when it starts, because it has no end."""

    @property
    def is_mandatory(self) -> bool:
        """Whether the operation is refused if it cannot be recorded."""
        return self in (AuditKind.CHANGE, AuditKind.EXPORT)


class AuditPolicy(NamedTuple):
    """How a route or a command is recorded."""

    action: str
    kind: AuditKind


def _generate_operation_id() -> int:
    return int.from_bytes(os.urandom(7))


@dataclass
class Operation:
    actor: str
    action: str
    source: str | None = None
    """The client's IP address, or `cli`."""
    target_type: TargetType | None = None
    target_id: str | None = None
    details: dict[str, int | str] = field(default_factory=dict)
    id: int = field(default_factory=_generate_operation_id)
    """Associates the operation with its rows in the gallery's change log."""


_current_operation: ContextVar[Operation | None] = ContextVar("current_operation", default=None)


@contextmanager
def activate_operation(operation: Operation | None) -> Iterator[None]:
    with _current_operation.set(operation):
        yield


def get_current_operation() -> Operation | None:
    return _current_operation.get()


def set_audit_target(target_type: TargetType, target_id: str | int) -> None:
    """Set the existing object on which the operation acts. An id that may be a name is stored as a hash."""
    if operation := get_current_operation():
        operation.target_type, operation.target_id = target_type, str(target_id)


def set_audit_action(action: LiteralString) -> None:
    """Replace the action of the route or command with a more specific one, such as `account.disabled`."""
    if operation := get_current_operation():
        operation.action = action


def set_audit_actor(actor_id: str) -> None:
    """Attribute a request without credentials to the actor whom it has signed in."""
    if operation := get_current_operation():
        operation.actor = actor_id


def add_audit_details(**values: int | Enum) -> None:
    """Add numbers, flags or enum members to the record. Text is not accepted, because it may be a name."""
    if operation := get_current_operation():
        for name, value in values.items():
            operation.details[name] = value.name.lower() if isinstance(value, Enum) else int(value)
