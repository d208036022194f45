"""The presence report's camera roles, notices and limits. `test_reports` covers the general case."""

from datetime import datetime

import pytest

from facestream.application.cameras import save_camera
from facestream.application.databases import open_databases
from facestream.application.reports.presence import build_presence_report
from facestream.application.reports.sources import ReportSources
from facestream.events import CameraChanged, timestamp
from facestream.settings.models import Settings
from facestream.storage.history import EventStore
from facestream.storage.records import PersonRecord
from facestream.storage.visits import VisitReader
from tests.support.visits import store_visit

NOW_S = datetime.fromisoformat("2026-06-01T12:00Z").timestamp()
LINE = {"start": [0, 0.5], "end": [1, 0.5], "inward": "down"}


@pytest.fixture
def state_directory(tmp_path):
    with open_databases(tmp_path, create=True) as (gallery, _):
        gallery.enroll_person(PersonRecord("ada", "Ada"), [], "model")
    return tmp_path


def build_report(state_directory, **values):
    settings = Settings(state=state_directory, time_zone="Europe/Paris", **values)
    with open_databases(state_directory) as (gallery, event_store):
        reader = VisitReader(event_store.connection, timestamp(NOW_S))
        return build_presence_report(ReportSources(settings, gallery, event_store, reader, NOW_S))


@pytest.mark.parametrize(("role", "expected_status"), [("exit", "out"), ("line", "out"), (None, "in")])
def test_role_of_a_dashboard_camera_overrides_the_file(state_directory, role, expected_status):
    values = {"source": "rtsp://192.0.2.1/door", "line": LINE, "presence": role}
    save_camera(Settings(state=state_directory), "door", values, 0)
    direction = {"direction": "out"} if role == "line" else {}
    store_visit(state_directory, "Ada", "door", NOW_S - 20, NOW_S - 10, **direction)
    assert build_report(state_directory, presence={"entry": "door"}).rows[0].status == expected_status


@pytest.mark.parametrize(("overlap_s", "expected_status"), [(-5, "out"), (5, "out"), (300, "seen")])
def test_visit_that_lasts_long_after_an_exit_cancels_it(state_directory, overlap_s, expected_status):
    store_visit(state_directory, "Ada", "lobby", NOW_S - 700, NOW_S - 600 + overlap_s)
    store_visit(state_directory, "Ada", "gate", NOW_S - 610, NOW_S - 600)
    assert build_report(state_directory, presence={"exit": "gate"}).rows[0].status == expected_status


def test_person_in_view_of_an_exit_has_not_left(state_directory):
    store_visit(state_directory, "Ada", "gate", NOW_S - 600)
    assert build_report(state_directory, presence={"exit": "gate"}).rows[0].status == "seen"


def test_notices_name_marked_cameras_that_cannot_report_a_crossing(state_directory):
    statuses = [("front", "offline"), ("front", "online"), ("gate", "online"), ("gate", "offline")]
    with EventStore(state_directory) as event_store:
        event_store.append_events(
            [
                CameraChanged(time=timestamp(NOW_S), camera=name, status=status, reason="")
                for name, status in statuses
            ]
        )
    presence = {"entry": "front", "exit": "gate", "line": "side"}
    assert build_report(state_directory, presence=presence, cameras={"side": "side.mp4"}).notices[1:] == [
        "The camera gate has been offline since 2026-06-01 14:00.",
        "The presence setting names the line of the camera side, which has none.",
    ]
