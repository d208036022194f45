"""How each route is recorded in the audit log, by the name of its function."""

from facestream.core.audit_context import AuditKind, AuditPolicy, TargetType

_ACTIONS_BY_KIND = {
    AuditKind.CHANGE: {
        "enroll_person": "person.enrolled",
        "update_person": "person.edited",
        "forget_person": "person.forgotten",
        "merge_people": "person.merged",
        "remove_photo": "person.photo_removed",
        "import_files": "people.imported",
        "sync_list": "people.synced",
        "correct_identification": "visit.corrected",
        "acknowledge_alert": "alert.acknowledged",
        "save_rule": "rule.saved",
        "delete_rule": "rule.deleted",
        "save_camera": "camera.saved",
        "delete_camera": "camera.removed",
        "approve_suggestion": "suggestion.approved",
        "dismiss_suggestion": "suggestion.dismissed",
        "reset_camera_quality": "camera.quality_reset",
        "add_user": "account.added",
        "update_user": "account.role_changed",
        "reset_password": "account.password_reset",
        "remove_user": "account.removed",
        "add_token": "token.added",
        "revoke_token": "token.revoked",
    },
    AuditKind.EXPORT: {
        "export_history": "history.exported",
        "export_attendance_csv": "attendance.exported",
        "export_attendance_xlsx": "attendance.exported",
        "export_person": "person.exported",
        # A viewer may do this, so it is subject to the quota.
        "change_password": "account.password_changed",
    },
    AuditKind.VIEW: {
        "sign_in": "session.opened",
        "start_oidc_sign_in": "oidc.started",
        "finish_oidc_sign_in": "session.opened",
        "sign_out": "session.closed",
        "list_sessions": "sessions.listed",
        "end_other_sessions": "sessions.closed",
        "list_people": "people.listed",
        "get_person": "person.viewed",
        "get_portrait": "person.portrait_viewed",
        "identify_photo": "media.identified",
        "list_sightings": "sightings.listed",
        "get_sighting": "visit.picture_viewed",
        "get_visit_snapshot": "visit.picture_viewed",
        "search_history": "history.searched",
        "list_alerts": "alerts.listed",
        "list_rules": "rules.listed",
        "get_snapshot": "camera.frame_viewed",
        "get_still": "camera.frame_viewed",
        "test_camera": "camera.tested",
        "discover_onvif_devices": "cameras.discovered",
        "query_onvif_streams": "camera.streams_queried",
        "stream_events": "events.streamed",
        "get_attendance": "attendance.viewed",
        "get_presence": "presence.viewed",
        "get_timeline": "person.timeline_viewed",
        "list_suggestions": "suggestions.listed",
        "get_suggested_photo": "suggestion.viewed",
        "list_users": "accounts.listed",
        "list_tokens": "tokens.listed",
        "search_audit_log": "audit.viewed",
    },
}
ROUTE_POLICIES = {
    route_name: AuditPolicy(action, kind)
    for kind, actions in _ACTIONS_BY_KIND.items()
    for route_name, action in actions.items()
}

# These change nothing and return nothing about a person, so only their refusals are recorded.
EXEMPT_ROUTE_NAMES = frozenset(
    {
        "openapi",
        "get_metrics",
        "check_liveness",
        "check_readiness",
        "get_session",
        "get_oidc",
        "get_health",
        "list_cameras",
        "list_camera_settings",
        "get_camera_quality",
        "list_groups",
        "list_person_lists",
        "get_hourly_visits",
    }
)

TARGET_TYPES_BY_PARAMETER: dict[str, TargetType] = {
    "person": "person",
    "portrait": "portrait",
    "track": "track",
    "seq": "alert",
    "rule": "rule",
    "camera": "camera",
    "suggestion": "suggestion",
    "user": "account",
    "token": "token",
}


def get_route_policy(route_name: str, method: str) -> AuditPolicy:
    """Return the listed policy or, for any other route, one that is derived from its name and `method`."""
    default_kind = AuditKind.VIEW if method in ("GET", "HEAD") else AuditKind.CHANGE
    return ROUTE_POLICIES.get(route_name) or AuditPolicy(f"request.{route_name}", default_kind)
