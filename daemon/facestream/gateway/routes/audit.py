"""The route that searches the audit log."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response

from facestream.application.access import Permission
from facestream.application.audit_search import AuditPage, search_audit_page
from facestream.core.audit_context import Outcome
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.event_filters import LimitQuery, format_time_bound
from facestream.gateway.routes.parameters import MAX_INTEGER, ContextDependency, TextQuery
from facestream.gateway.routes.responses import MsgspecResponse
from facestream.storage.audit_query import AuditQuery

router = APIRouter(tags=["audit"])


@router.get("/audit", **declare_response(AuditPage))
@require(Permission.VIEW_AUDIT)
def search_audit_log(
    context: ContextDependency,
    actor: TextQuery = None,
    action: TextQuery = None,
    target: TextQuery = None,
    source: TextQuery = None,
    outcome: Outcome | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before_seq: Annotated[int | None, Query(alias="before", ge=0, le=MAX_INTEGER)] = None,
    limit: LimitQuery = 50,
) -> Response:
    """Return matching records, newest first. The first page starts with those that have no `seq` yet.

    `actor` and `target` are ids or names. `action` is an action, or the part before its dot.
    """
    time_zone = context.settings.zone_info
    query = AuditQuery(
        actors=(actor,) if actor else None,
        action=action,
        targets=(target,) if target else None,
        source=source or None,
        outcome=outcome,
        since=format_time_bound("since", since, time_zone),
        until=format_time_bound("until", until, time_zone),
        before_seq=before_seq,
    )
    return MsgspecResponse(search_audit_page(context.settings, query, limit))
