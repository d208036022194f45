"""Routes that list, edit and test cameras, and that find them by ONVIF."""

import asyncio
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Body, HTTPException, Path, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from facestream.application import cameras
from facestream.application.access import Permission
from facestream.application.camera_edit import validate_certificate
from facestream.application.cameras import CameraDetails
from facestream.application.errors import NotFoundError
from facestream.core.errors import InputError
from facestream.gateway.camera_probes import ProbeLimitError, run_probe
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.live import get_snapshot
from facestream.gateway.routes.parameters import MAX_INTEGER, ContextDependency, PrincipalDependency
from facestream.gateway.routes.responses import JpegResponse, MsgspecResponse
from facestream.media.onvif.discovery import OnvifDevice
from facestream.media.onvif.types import OnvifChannel, OnvifLogin
from facestream.service.diagnostics.probe_messages import (
    CameraCheck,
    ChannelRequest,
    CheckRequest,
    DiscoveryRequest,
    EncodedCamera,
    ProbeRequest,
    ProbeResult,
    StillRequest,
)
from facestream.settings.models import GATEWAY_SECTION_NAMES
from facestream.settings.stored_camera import StoredCamera

# The maximum number of polygons takes about 170 kB at full precision.
MAX_CAMERA_BODY_BYTES = 256 << 10

router = APIRouter(tags=["cameras"], max_body_size=MAX_CAMERA_BODY_BYTES)

CameraNamePath = Annotated[str, Path(alias="camera")]
Revision = Annotated[int, Field(ge=0, le=MAX_INTEGER)]
BoundedText = Annotated[str, Field(max_length=1000)]


class CameraListResponse(msgspec.Struct):
    cameras: list[CameraDetails]


class CameraTestBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    settings: dict[str, Any] | None = Field(description="Unsaved settings, or null for the saved ones.")
    revision: Revision = 0


class CameraTestResponse(msgspec.Struct):
    checks: list[CameraCheck]
    jpeg: bytes | None
    """The frame with the most faces, which are marked."""


class OnvifDiscoveryBody(BaseModel):
    timeout_s: Annotated[float, Field(ge=1, le=10)]


class OnvifDiscoveryResponse(msgspec.Struct):
    devices: list[OnvifDevice]


class OnvifStreamsBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    address: BoundedText = Field(description="HOST, HOST:PORT, or the URL of the device service.")
    username: BoundedText = ""
    password: BoundedText = ""
    ca_certificate: str | None = None
    certificate_name: BoundedText | None = None
    check_certificate: bool = True


class OnvifStreamsResponse(msgspec.Struct):
    channels: list[OnvifChannel]


@router.get("/camera-settings", **declare_response(CameraListResponse))
@require(Permission.VIEW_CAMERAS)
def list_camera_settings(context: ContextDependency, principal: PrincipalDependency) -> Response:
    """List all cameras. No login is ever returned, and only an administrator gets addresses."""
    include_addresses = Permission.MANAGE_CAMERAS in principal.permissions
    return MsgspecResponse(
        CameraListResponse(cameras.list_cameras(context.settings, include_addresses=include_addresses))
    )


@router.put("/camera-settings/{camera}", **declare_response(CameraDetails))
@require(Permission.MANAGE_CAMERAS)
def save_camera(
    context: ContextDependency,
    name: CameraNamePath,
    values: Annotated[dict[str, Any], Body()],
    revision: Annotated[Revision, Query()] = 0,
) -> Response:
    """Create a camera or, with its current `revision`, replace it. The body has the keys of the YAML file.

    An unchanged redacted URL, and a missing or empty `username` or `password`, keep their stored values.
    Status 409 means that the camera is read-only, or that `revision` is not its current one.
    """
    details = cameras.save_camera(context.settings, name, values, revision)
    context.broadcast_hint("cameras", {"camera": name})
    return MsgspecResponse(details)


@router.delete("/camera-settings/{camera}", status_code=204)
@require(Permission.MANAGE_CAMERAS)
def delete_camera(
    context: ContextDependency, name: CameraNamePath, revision: Annotated[Revision | None, Query()] = None
) -> None:
    """Remove a camera. Its history is kept."""
    cameras.delete_camera(context.settings, name, revision)
    context.broadcast_hint("cameras", {"camera": name})


@router.post("/cameras/{camera}/test", **declare_response(CameraTestResponse))
@require(Permission.MANAGE_CAMERAS)
async def test_camera(context: ContextDependency, name: CameraNamePath, body: CameraTestBody) -> Response:
    """Run the camera checks of `facestream doctor` on five seconds of video. Nothing is saved."""
    settings = context.settings
    if body.settings is None:
        camera = await asyncio.to_thread(cameras.find_camera, settings, name)
    else:
        camera = await asyncio.to_thread(cameras.prepare_camera, settings, name, body.settings, body.revision)
    settings_json = settings.model_dump_json(exclude={"cameras", *GATEWAY_SECTION_NAMES})
    result = await _run_probe(CheckRequest(name, EncodedCamera.from_camera(camera), settings_json))
    return MsgspecResponse(CameraTestResponse(result.checks, result.jpeg))


@router.get("/cameras/{camera}/still", **declare_response("image/jpeg"))
@require(Permission.MANAGE_CAMERAS)
async def get_still(context: ContextDependency, name: CameraNamePath) -> Response:
    """Return an upright frame, to which regions refer. Unlike `snapshot`, it needs no capture process."""
    camera = (await asyncio.to_thread(cameras.load_all_cameras, context.settings)).get(name)
    # A stored camera's preview may predate its latest `rotate`. Other sources may not be readable here.
    if not isinstance(camera, StoredCamera):
        try:
            return await get_snapshot(context, name)
        except HTTPException, NotFoundError:
            if camera is None:
                raise
    try:
        return JpegResponse((await _run_probe(StillRequest(EncodedCamera.from_camera(camera)))).jpeg)
    except InputError as error:
        raise HTTPException(409, f"camera {name} gives no still: {error}") from None


@router.post("/onvif/discovery", **declare_response(OnvifDiscoveryResponse))
@require(Permission.MANAGE_CAMERAS)
async def discover_onvif_devices(body: OnvifDiscoveryBody) -> Response:
    """Send a WS-Discovery probe to the gateway's local networks, and list the devices that reply."""
    result = await _run_probe(DiscoveryRequest(body.timeout_s))
    return MsgspecResponse(OnvifDiscoveryResponse(result.devices))


@router.post("/onvif/streams", **declare_response(OnvifStreamsResponse))
@require(Permission.MANAGE_CAMERAS)
async def query_onvif_streams(body: OnvifStreamsBody) -> Response:
    """Ask one device for its streams. The login is sent only to that device, and is not stored."""
    body.ca_certificate = validate_certificate(body.ca_certificate)
    login = OnvifLogin(**body.model_dump())
    return MsgspecResponse(OnvifStreamsResponse((await _run_probe(ChannelRequest(login))).channels))


async def _run_probe(request: ProbeRequest) -> ProbeResult:
    try:
        return await run_probe(request)
    except ProbeLimitError as error:
        raise HTTPException(429, str(error)) from None
