"""Routes that search, export and correct stored events, and serve their snapshots."""

import itertools
from typing import Annotated

import msgspec
from fastapi import APIRouter, Path, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from facestream.application import alerts, corrections, history
from facestream.application.access import Permission
from facestream.events import StoredEvent
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.event_filters import EventQueryDependency, LimitQuery
from facestream.gateway.routes.parameters import ContextDependency, NameOrId
from facestream.gateway.routes.responses import JpegResponse, MsgspecResponse
from facestream.storage.csv_export import generate_csv_lines
from facestream.storage.records import PersonDetails

router = APIRouter(tags=["history"])

CSV_LINES_PER_CHUNK = 500


class EventsResponse(msgspec.Struct):
    events: list[StoredEvent]
    next_before_seq: int | None = msgspec.field(name="next")
    """The `before` parameter of the next page, or None on the last page."""
    snapshot_track_ids: list[str] = msgspec.field(name="snapshots")
    """The tracks in `events` that have a snapshot."""


class CorrectionRequest(BaseModel, extra="forbid"):
    track_id: NameOrId = Field(alias="track")
    person_id: NameOrId = Field(alias="person")


@router.get("/history", **declare_response(EventsResponse))
@require(Permission.VIEW_HISTORY)
def search_history(
    context: ContextDependency, query: EventQueryDependency, limit: LimitQuery = 50
) -> Response:
    """Return matching events, newest first. Alerts are returned only for `type=alert`.

    `person` is an id or a name. A `since` or `until` without a UTC offset is in the site's time zone.
    An unknown or ambiguous `person`, or filters that exclude each other, give status 422.
    """
    page = history.search_event_page(context.state_directory, query, limit)
    return MsgspecResponse(EventsResponse(*page))


@router.get("/history.csv", **declare_response("text/csv"))
@require(Permission.EXPORT_HISTORY)
def export_history(context: ContextDependency, query: EventQueryDependency) -> Response:
    """Return all matching events as CSV, oldest first."""
    lines = generate_csv_lines(
        history.export_events(context.state_directory, query), context.settings.zone_info
    )
    chunks = iter(lambda: "".join(itertools.islice(lines, CSV_LINES_PER_CHUNK)), "")
    return StreamingResponse(
        itertools.chain(["\N{BYTE ORDER MARK}"], chunks),  # Excel needs the BOM to decode the file as UTF-8.
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="facestream-history.csv"'},
    )


@router.post("/corrections", **declare_response(PersonDetails))
@require(Permission.EDIT_PEOPLE)
def correct_identification(context: ContextDependency, correction: CorrectionRequest) -> Response:
    """Record that `track` was misidentified as `person`, and raise that person's minimum score."""
    details = corrections.correct_identification(
        context.state_directory, correction.track_id, correction.person_id
    )
    context.broadcast_hint("correction", {"track": correction.track_id, "person": correction.person_id})
    return MsgspecResponse(details)


@router.get("/snapshots/{track}", **declare_response("image/jpeg"))
@require(Permission.VIEW_HISTORY)
def get_visit_snapshot(context: ContextDependency, track_id: Annotated[str, Path(alias="track")]) -> Response:
    """Return the stored face picture of a visit."""
    return JpegResponse(alerts.get_snapshot_jpeg(context.state_directory, track_id))
