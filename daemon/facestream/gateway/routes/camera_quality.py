"""Routes that return and reset the quality report of a camera."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from facestream.application.access import Permission
from facestream.application.camera_quality import stored_counts
from facestream.application.camera_quality.report import QualityReport
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import ContextDependency
from facestream.gateway.routes.responses import MsgspecResponse
from facestream.settings.types import CAMERA_NAME_PATTERN

router = APIRouter(tags=["cameras"])

MAX_DAY_COUNT = 366
CameraPath = Annotated[str, Path(pattern=f"^{CAMERA_NAME_PATTERN}$")]


@router.get("/cameras/{camera}/quality", **declare_response(QualityReport))
@require(Permission.VIEW_CAMERAS)
def get_camera_quality(
    context: ContextDependency,
    camera: CameraPath,
    day_count: Annotated[int, Query(alias="days", ge=1, le=MAX_DAY_COUNT)] = stored_counts.DEFAULT_DAY_COUNT,
) -> Response:
    """Return the report on the visits of the last `days` days in the site's time zone, including today."""
    stored_counts.require_camera(context.settings, camera)
    return MsgspecResponse(stored_counts.load_report(context.settings, camera, day_count))


@router.delete("/cameras/{camera}/quality", status_code=204)
@require(Permission.MANAGE_CAMERAS)
def reset_camera_quality(context: ContextDependency, camera: CameraPath) -> None:
    """Delete the camera's counts, so that its report covers only the visits after an adjustment."""
    stored_counts.require_camera(context.settings, camera)
    stored_counts.reset_counts(context.settings, camera)
