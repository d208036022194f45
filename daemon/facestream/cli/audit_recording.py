"""Recording commands in the audit log. A command's record begins when it loads its settings."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from facestream.cli.audit_commands import RECOVERY_ACTION, get_command_policy
from facestream.core.audit_context import (
    OS_ACTOR_PREFIX,
    AuditKind,
    Operation,
    Outcome,
    activate_operation,
)
from facestream.core.files import ensure_private_directory
lazy from facestream.application.audit_recorder import AuditRecorder


def begin_command_audit(state_directory: Path) -> None:
    """Record the running command when it ends. Only the first call of a command has an effect."""
    context = click.get_current_context(silent=True)
    if context is None or __name__ in context.meta:
        return
    context.meta[__name__] = True
    command_name = _get_command_name(context)
    if (policy := get_command_policy(command_name, context.params)) is None:
        return
    operation = _create_operation(policy.action)
    if command_name == "enroll" and policy.kind is AuditKind.CHANGE:  # It can be killed halfway.
        ensure_private_directory(state_directory)
    context.with_resource(_record_command(state_directory, operation, policy.kind))


def _get_command_name(context: click.Context) -> str:
    return f"{_get_command_name(context.parent)} {context.command.name}".lstrip() if context.parent else ""


def _create_operation(action: str) -> Operation:
    """Attribute `action` to the user who ran the command, or who ran `sudo`."""
    user_id, sudo_text = os.getuid(), os.environ.get("SUDO_UID", "")
    actor_id = int(sudo_text) if sudo_text.isdecimal() and len(sudo_text) <= len(str(2**32)) else user_id
    details: dict[str, int | str] = {} if actor_id == user_id else {"run_as": user_id}
    return Operation(f"{OS_ACTOR_PREFIX}{actor_id}", action, "cli", details=details)


@contextmanager
def _record_command(state_directory: Path, operation: Operation, kind: AuditKind) -> Iterator[None]:
    with closing(AuditRecorder(state_directory)) as recorder, activate_operation(operation):

        def end_operation(outcome: Outcome) -> None:
            # Without access to a state directory, there is nothing in it to change or see.
            if state_directory.exists():
                recorder.end_operation(operation, kind, outcome)

        if kind is AuditKind.STREAM:
            end_operation("succeeded")
            recorder.close()
            yield
            return
        if state_directory.exists():
            is_optional = operation.action == RECOVERY_ACTION
            recorder.begin_operation(operation, AuditKind.VIEW if is_optional else kind)
            if kind is AuditKind.CHANGE:
                recorder.flush_log()
        try:
            yield
        except BaseException as error:
            end_operation(_get_outcome(error))
            raise
        end_operation("succeeded")


def _get_outcome(error: BaseException) -> Outcome:
    match error:
        case SystemExit(code=0 | None) | click.exceptions.Exit(exit_code=0):
            return "succeeded"
        case click.Abort() | KeyboardInterrupt() | BrokenPipeError():
            return "interrupted"
        case _:
            return "failed"
