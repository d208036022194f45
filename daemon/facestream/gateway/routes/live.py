"""Routes for the service's current state: health, cameras, snapshots and live events."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

import msgspec
from fastapi import APIRouter, Header, HTTPException, Path, Query, Response
from fastapi.responses import StreamingResponse

from facestream.application import history
from facestream.application.access import Permission
from facestream.application.errors import NotFoundError
from facestream.application.state_warnings import list_state_warnings
from facestream.core.audit_context import add_audit_details
from facestream.events import CameraStats, Stats
from facestream.gateway.context import GatewayContext
from facestream.gateway.openapi import declare_response
from facestream.gateway.outputs.output import OutputStatus
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import AfterSeqQuery, ContextDependency, TextQuery
from facestream.gateway.routes.responses import JpegResponse, MsgspecResponse
from facestream.gateway.sse import SseClient
from facestream.gateway.stats_buffer import MAX_SAMPLE_COUNT, StatsSample
from facestream.settings.types import CameraName

router = APIRouter(tags=["live"])

MAX_SSE_CLIENT_COUNT = 200
MAX_PREVIEW_CAMERA_COUNT = 64
REPLAY_PAGE_SIZE = 250
SNAPSHOT_TIMEOUT_S = 12


class HealthResponse(msgspec.Struct):
    stats: Stats | None
    """None while the hub does not respond."""
    samples: list[StatsSample] = msgspec.field(name="trend")
    outputs: list[OutputStatus]
    sse_client_count: int = msgspec.field(name="viewers")
    warnings: list[str] | msgspec.UnsetType = msgspec.UNSET
    """Problems of the backups and the audit log, if requested."""


@router.get("/health", **declare_response(HealthResponse))
@require(Permission.VIEW_STATUS)
async def get_health(
    context: ContextDependency,
    duration_s: Annotated[int, Query(alias="seconds", ge=1, le=MAX_SAMPLE_COUNT)] = 1,
    include_warnings: Annotated[bool, Query(alias="warnings")] = False,
) -> Response:
    """Return the latest `stats` event, the samples of the last `seconds`, and the status of each output."""
    warnings: list[str] | msgspec.UnsetType = msgspec.UNSET
    if include_warnings:
        warnings = await asyncio.to_thread(list_state_warnings, context.state_directory)
    return MsgspecResponse(
        HealthResponse(
            stats=context.stats_buffer.latest_stats,
            samples=list(context.stats_buffer.samples)[-duration_s:],
            outputs=context.output_manager.list_statuses(),
            sse_client_count=context.sse_broadcaster.client_count,
            warnings=warnings,
        )
    )


@router.get("/cameras", **declare_response(dict[str, CameraStats]))
@require(Permission.VIEW_CAMERAS)
async def list_cameras(context: ContextDependency) -> Response:
    return MsgspecResponse(_get_camera_stats(context))


@router.get("/cameras/{camera}/snapshot", **declare_response("image/jpeg"))
@require(Permission.VIEW_LIVE)
async def get_snapshot(
    context: ContextDependency, camera_name: Annotated[str, Path(alias="camera")]
) -> Response:
    """Return the camera's next frame, with a width and height of at most 960 pixels."""
    camera_stats = _get_camera_stats(context).get(camera_name)
    if camera_stats is None:
        raise NotFoundError(f"there is no camera named {camera_name}")
    if not camera_stats.online:
        raise HTTPException(409, f"camera {camera_name} is offline: {camera_stats.reason}")
    try:
        async with asyncio.timeout(SNAPSHOT_TIMEOUT_S):
            return JpegResponse(await context.image_subscriber.wait_for_snapshot(camera_name))
    except TimeoutError:
        raise HTTPException(
            409, f"camera {camera_name} sent no frame within {SNAPSHOT_TIMEOUT_S} s"
        ) from None


@router.get("/events", **declare_response("text/event-stream"))
@require(Permission.VIEW_LIVE)
async def stream_events(
    context: ContextDependency,
    after_seq: AfterSeqQuery = None,
    stream: TextQuery = None,
    last_event_id: Annotated[str | None, Header(pattern=r"^[0-9a-f.]{1,64}:[0-9]{1,15}$")] = None,
    include_stats: Annotated[bool, Query(alias="stats")] = False,
    include_hints: Annotated[bool, Query(alias="hints")] = False,
    is_alert_stream: Annotated[bool, Query(alias="alerts")] = False,
    preview_camera_names: Annotated[
        list[CameraName] | None, Query(alias="preview", max_length=MAX_PREVIEW_CAMERA_COUNT)
    ] = None,
) -> Response:
    """Stream server-sent events, named by type: stored events with a `seq` above `after`, then live ones.

    With `alerts`, the stream is that of the alerts, which has its own `seq` values.
    """
    broadcaster = context.sse_broadcaster
    if broadcaster.client_count >= MAX_SSE_CLIENT_COUNT:
        raise HTTPException(429, f"the limit of {MAX_SSE_CLIENT_COUNT} concurrent event streams is reached")
    if last_event_id:
        stream, _, seq_text = last_event_id.partition(":")
        after_seq = int(seq_text)
    client = SseClient(
        after_seq,
        stream,
        include_stats,
        include_hints,
        frozenset(preview_camera_names or ()),
        is_alert_stream,
    )
    if client.preview_camera_names:
        add_audit_details(previewed_cameras=len(client.preview_camera_names))
    read_page = partial(
        history.read_replay_page,
        context.state_directory,
        limit=REPLAY_PAGE_SIZE,
        is_alert_stream=is_alert_stream,
    )

    async def generate_body() -> AsyncIterator[bytes]:
        with broadcaster.register_client(client):
            async for chunk in client.generate_chunks(read_page):
                if broadcaster.is_closed:
                    return
                context.image_subscriber.renew_preview_leases(client.preview_camera_names)
                yield chunk

    # The header disables response buffering in nginx.
    return StreamingResponse(
        generate_body(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"}
    )


def _get_camera_stats(context: GatewayContext) -> dict[str, CameraStats]:
    if stats := context.stats_buffer.latest_stats:
        return stats.cameras
    raise HTTPException(503, "the hub does not respond")
