"""Routes for the reports. Dates are in the site's time zone, and times in JSON are UTC."""

from codecs import BOM_UTF8
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from facestream.application.access import Permission
from facestream.application.people import find_person
from facestream.application.reports.activity import (
    HourlyVisits,
    Timeline,
    build_timeline,
    count_hourly_visits,
)
from facestream.application.reports.attendance import AttendanceReport, build_attendance_report
from facestream.application.reports.attendance_export import encode_attendance_csv, encode_attendance_xlsx
from facestream.application.reports.presence import PresenceReport, build_presence_report
from facestream.application.reports.sources import open_report_sources
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import MAX_QUERY_TEXT_LENGTH, ContextDependency, TextQuery
from facestream.gateway.routes.responses import MsgspecResponse

router = APIRouter(prefix="/reports", tags=["reports"])

XLSX_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
DateQuery = Annotated[date | None, Query(alias="date")]


def _load_attendance(
    context: ContextDependency,
    first_day: Annotated[date | None, Query(alias="from")] = None,
    last_day: Annotated[date | None, Query(alias="to")] = None,
    group: TextQuery = None,
) -> AttendanceReport:
    with open_report_sources(context.settings) as sources:
        return build_attendance_report(sources, first_day, last_day, group or "")


AttendanceDependency = Annotated[AttendanceReport, Depends(_load_attendance)]


def _create_attachment(content: bytes, media_type: str, extension: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="facestream-attendance.{extension}"'}
    return Response(content, media_type=media_type, headers=headers)


@router.get("/attendance", **declare_response(AttendanceReport))
@require(Permission.VIEW_HISTORY)
def get_attendance(report: AttendanceDependency) -> Response:
    """Return a row for each person and day. `to` defaults to today, and `from` to `to`."""
    return MsgspecResponse(report)


@router.get("/attendance.csv", **declare_response("text/csv"))
@require(Permission.EXPORT_HISTORY)
def export_attendance_csv(context: ContextDependency, report: AttendanceDependency) -> Response:
    """Return the attendance as CSV, with a byte order mark for Excel."""
    content = encode_attendance_csv(report, context.settings.zone_info)
    return _create_attachment(BOM_UTF8 + content, "text/csv", "csv")


@router.get("/attendance.xlsx", **declare_response(XLSX_MEDIA_TYPE))
@require(Permission.EXPORT_HISTORY)
def export_attendance_xlsx(context: ContextDependency, report: AttendanceDependency) -> Response:
    """Return the attendance as an Excel workbook."""
    content = encode_attendance_xlsx(report, context.settings.zone_info)
    return _create_attachment(content, XLSX_MEDIA_TYPE, "xlsx")


@router.get("/presence", **declare_response(PresenceReport))
@require(Permission.VIEW_HISTORY)
def get_presence(context: ContextDependency, group: TextQuery = None) -> Response:
    """Return everyone whom the cameras saw since the daily reset, each as `in`, `seen` or `out`."""
    with open_report_sources(context.settings) as sources:
        return MsgspecResponse(build_presence_report(sources, group or ""))


@router.get("/timeline", **declare_response(Timeline))
@require(Permission.VIEW_HISTORY)
def get_timeline(
    context: ContextDependency,
    name_or_id: Annotated[str, Query(alias="person", max_length=MAX_QUERY_TEXT_LENGTH)],
    day: DateQuery = None,
) -> Response:
    """Return the visits of `person` (an id or a name) on `date`, each with the enrolled people in view."""
    person_id = find_person(context.state_directory, name_or_id).id
    with open_report_sources(context.settings) as sources:
        return MsgspecResponse(build_timeline(sources, person_id, day))


@router.get("/visits", **declare_response(HourlyVisits))
@require(Permission.VIEW_HISTORY)
def get_hourly_visits(context: ContextDependency, day: DateQuery = None, group: TextQuery = None) -> Response:
    """Return the number of visits that started in each hour of `date`."""
    with open_report_sources(context.settings) as sources:
        return MsgspecResponse(count_hourly_visits(sources, day, group or ""))
