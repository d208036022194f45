"""Routes that list and acknowledge alerts."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from facestream.application import alerts
from facestream.application.access import Permission
from facestream.application.alerts import AlertDetails, AlertPage
from facestream.core.audit_context import set_audit_action
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.event_filters import EventFiltersDependency, LimitQuery
from facestream.gateway.routes.parameters import MAX_INTEGER, ContextDependency
from facestream.gateway.routes.responses import MsgspecResponse
from facestream.storage.event_query import validate_event_query

router = APIRouter(tags=["rules"])


@router.get("/alerts", **declare_response(AlertPage))
@require(Permission.VIEW_HISTORY)
def list_alerts(
    context: ContextDependency,
    filters: EventFiltersDependency,
    is_acknowledged: Annotated[bool | None, Query(alias="acknowledged")] = None,
    limit: LimitQuery = 50,
) -> Response:
    """Return matching alerts, newest first, with their acknowledgments and delivery drops."""
    query = replace(filters, event_type="alert", is_acknowledged=is_acknowledged)
    validate_event_query(query)
    return MsgspecResponse(alerts.search_alert_page(context.state_directory, query, limit))


@router.post("/alerts/{seq}/acknowledgement", **declare_response(AlertDetails))
@require(Permission.ACKNOWLEDGE_ALERTS)
def acknowledge_alert(
    context: ContextDependency,
    seq: Annotated[int, Path(ge=1, le=MAX_INTEGER)],
    include_earlier: Annotated[bool, Query(alias="earlier")] = False,
) -> Response:
    """Acknowledge an alert and, with `earlier`, all that precede it. Repeating the request has no effect."""
    if include_earlier:
        set_audit_action("alert.acknowledged_with_earlier")
    details = alerts.acknowledge_alert(context.state_directory, seq, include_earlier=include_earlier)
    context.broadcast_hint("acknowledgement", {"seq": seq})
    return MsgspecResponse(details)
