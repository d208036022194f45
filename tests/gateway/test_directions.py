"""A line's directions, from a running camera to the history, its CSV export and the reports."""

import csv
import time

import pytest

from tests.support.system import wait_until


@pytest.fixture(scope="module")
def service_settings(clip):
    """Everyone in the clip walks from left to right, which is in at `front` and out at `back`."""

    def create_camera(inward):
        line = {"start": [0.5, 0], "end": [0.5, 1], "inward": inward}
        return {"source": str(clip), "loop": True, "line": line}

    cameras = {"front": create_camera("right") | {"presence": "line"}, "back": create_camera("left")}
    reset = time.strftime("%H:%M", time.gmtime(time.time() - 3600))
    return {"cameras": cameras, "time_zone": "UTC", "presence": {"reset": reset}}


def test_direction_reaches_the_history_and_the_presence_report(api, module_cli):
    def list_directions():
        return {(event["camera"], event.get("direction")) for event in api.search_events(type="left")}

    expected_directions = {("front", "in"), ("back", "out")}
    wait_until(lambda: list_directions() >= expected_directions)
    rows = csv.DictReader(module_cli("history", "--csv").stdout.splitlines())
    assert {(row["camera"], row["direction"]) for row in rows} >= expected_directions
    assert "going out" in module_cli("history", "--camera", "back").stdout
    wait_until(lambda: "in" in {row["status"] for row in api.request_json("reports/presence")["rows"]})
