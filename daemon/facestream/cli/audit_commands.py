"""How each command is recorded in the audit log, by its name."""

from collections.abc import Mapping

from facestream.core.audit_context import AuditKind, AuditPolicy

# A restore replaces a corrupt audit log, so it runs even if its start cannot be recorded.
RECOVERY_ACTION = "backup.restored"

_ACTIONS_BY_KIND = {
    AuditKind.CHANGE: {
        "enroll": "person.enrolled",
        "people edit": "person.edited",
        "people rename": "person.renamed",
        "people remove-photo": "person.photo_removed",
        "people merge": "person.merged",
        "people forget": "person.forgotten",
        "restore": RECOVERY_ACTION,
        "erasures import": "erasures.imported",
        "cameras retire": "camera.retired",
        "keys allow": "key.allowed",
        "keys revoke": "key.revoked",
        "keys trust": "key.trusted",
        "users add": "account.added",
        "users disable": "account.disabled",
        "users enable": "account.enabled",
        "users reset": "account.password_reset",
        "users set-role": "account.role_changed",
        "users sign-out": "account.signed_out",
        "users remove": "account.removed",
        "tokens add": "token.added",
        "tokens revoke": "token.revoked",
    },
    AuditKind.EXPORT: {"people export": "person.exported"},
    AuditKind.VIEW: {
        # These two save the data of a failing disk, so they run even if they cannot be recorded.
        "backup": "backup.created",
        "erasures export": "erasures.exported",
        "token": "token.shown",
        "people list": "people.listed",
        "people show": "person.viewed",
        "people log": "people.log_viewed",
        "identify": "media.identified",
        "evaluate gallery": "people.evaluated",
        "history": "history.searched",
        "attendance": "attendance.viewed",
        "presence": "presence.viewed",
        "timeline": "person.timeline_viewed",
        "rules list": "rules.listed",
        "rules test": "rules.tested",
        "cameras discover": "cameras.discovered",
        "users list": "accounts.listed",
        "tokens list": "tokens.listed",
        "audit": "audit.viewed",
    },
    AuditKind.STREAM: {"watch": "events.streamed"},
}
COMMAND_POLICIES = {
    command_name: AuditPolicy(action, kind)
    for kind, actions in _ACTIONS_BY_KIND.items()
    for command_name, action in actions.items()
}
# (command, parameter): the policy that applies instead if the parameter is set. The first match wins.
_POLICIES_BY_PARAMETER = {
    ("enroll", "is_dry_run"): AuditPolicy("people.sync_previewed", AuditKind.VIEW),
    ("enroll", "is_sync"): AuditPolicy("people.synced", AuditKind.CHANGE),
    # Without the parameter, these commands print the same data, so a refusal would protect nothing.
    ("history", "as_csv"): AuditPolicy("history.exported", AuditKind.VIEW),
    ("attendance", "as_csv"): AuditPolicy("attendance.exported", AuditKind.VIEW),
    ("attendance", "xlsx_path"): AuditPolicy("attendance.exported", AuditKind.VIEW),
    ("doctor", "snapshot_directory"): AuditPolicy("camera.frames_saved", AuditKind.VIEW),
    ("token", "renew"): AuditPolicy("token.renewed", AuditKind.CHANGE),
    ("audit", "is_verification"): AuditPolicy("audit.verified", AuditKind.VIEW),
}

# These are the service itself, or neither change the site nor print anything about an enrolled person.
EXEMPT_COMMAND_NAMES = frozenset(
    {
        *("run", "hub", "capture", "worker", "gateway", "demo", "doctor", "health"),
        *("train", "calibrate", "evaluate liveness", "evaluate openset", "evaluate scalability"),
        *("models download", "models serve", "keys show", "keys list", "cameras list", "visits"),
    }
)


def get_command_policy(command_name: str, parameters: Mapping[str, object]) -> AuditPolicy | None:
    """Return the listed policy, None for an exempt command, or for any other the policy of a change."""
    for (listed_name, parameter_name), policy in _POLICIES_BY_PARAMETER.items():
        if listed_name == command_name and parameters.get(parameter_name):
            return policy
    if command_name in EXEMPT_COMMAND_NAMES:
        return None
    default_policy = AuditPolicy(f"command.{command_name.replace(' ', '_')}", AuditKind.CHANGE)
    return COMMAND_POLICIES.get(command_name, default_policy)
