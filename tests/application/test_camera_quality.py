"""From visits to counters, through their storage, to the report's verdict and advice."""

import queue
import time
from collections import Counter
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from facestream.application.camera_quality.report import build_report
from facestream.application.camera_quality.stored_counts import load_report, reset_counts
from facestream.events import timestamp
from facestream.pipeline.quality_counters import list_visit_counters
from facestream.pipeline.visit_output import EndedVisit
from facestream.service.hub.quality_writer import QualityWriter
from facestream.settings.models import Settings
from facestream.storage.quality_counts import QualityStore
from facestream.vision.measurements import MAX_MEASUREMENT, FaceMeasurements, MeasuredFace
from tests.pipeline.harness import RIGHT_BOX, PipelineHarness, observe_face

CLEAR_FACE = FaceMeasurements(100, 0.9, 0.1, 0.02, 1, 0.55, 25, 0)
NAMED_COUNTS = Counter({"outcome/named": 1})


def observe_measured_face(subject, measurements=CLEAR_FACE, quality=0.9, **options):
    observation = observe_face(1, subject, quality=quality, **options)
    return replace(observation, measured_face=MeasuredFace(quality, measurements))


def count_frames(*frames, checks_liveness=False):
    """Return the counts of the visits in `frames`, each of which is a list of observations."""
    harness = PipelineHarness(checks_liveness=checks_liveness)
    for observations in frames:
        harness.send_frames(*observations)
    harness.end_and_summarize_visits()
    return Counter(
        name for item in harness.filter_outbox(EndedVisit) for name in list_visit_counters(item.visit)
    )


def count_visits(visit_count, subject, **measurements):
    counts = count_frames([observe_measured_face(subject, replace(CLEAR_FACE, **measurements))])
    return Counter({name: count * visit_count for name, count in counts.items()})


@pytest.mark.parametrize(
    ("measurements", "expected_code"),
    [
        ({"width_px": 34, "sharpness": 0.37}, "too_small"),
        ({"width_px": 40, "sharpness": 0.26}, "blurred"),
        ({"yaw": 0.7}, "turned_away"),
        ({"pitch": 0.3}, "steep_angle"),
        ({"pitch": -0.3}, "steep_angle"),
        ({"contrast": 5, "width_px": 40}, "too_dark"),
        ({"saturated_fraction": 0.6, "contrast": 8}, "overexposed"),
        ({"visible_fraction": 0.7}, "cut_off"),
    ],
)
def test_two_names_in_eleven_poor_visits_get_advice(measurements, expected_code):
    report = build_report(count_visits(2, "ada") + count_visits(9, "impostor", **measurements))
    assert (report.verdict, report.summary) == ("poor", "2 of 11 visits named (18%)")
    assert [(item.code, item.visit_count) for item in report.advice] == [(expected_code, 9)]
    assert [(item.code, item.visit_count) for item in report.reasons] == [(expected_code, 9)]


def test_clear_faces_of_impostors_do_not_count_against_the_camera():
    report = build_report(
        count_visits(2, "ada") + count_visits(7, "impostor") + count_visits(2, "impostor", yaw=1)
    )
    assert (report.verdict, report.advice) == ("good", [])
    assert [(item.code, item.visit_count) for item in report.reasons] == [("no_match", 7), ("turned_away", 2)]
    assert "not enrolled" in report.notes[0]


def test_small_faces_that_are_named_are_marginal_and_get_a_zoom_factor():
    report = build_report(count_visits(6, "ada", width_px=36))
    assert report.verdict == "marginal"
    assert "about 36 px" in report.advice[0].text
    assert "factor of 2.0" in report.advice[0].text


def test_several_minor_problems_add_up():
    defects = [{"yaw": 0.7}, {"contrast": 5}, {"width_px": 30}, {"width_px": 30}, {"pitch": 0.3}]
    counts = sum((count_visits(1, "impostor", **defect) for defect in defects), count_visits(5, "ada"))
    report = build_report(counts)
    assert (report.verdict, [item.code for item in report.advice]) == ("poor", ["too_small"])


@pytest.mark.parametrize("visit_count", [0, 4])
def test_few_visits_get_no_verdict(visit_count):
    assert build_report(count_visits(visit_count, "ada")).verdict == "too_few_visits"


def test_visit_counts_once_with_its_best_face():
    distant_face = observe_measured_face("impostor", replace(CLEAR_FACE, width_px=30), quality=0.2)
    counts = count_frames([distant_face], [observe_measured_face("impostor")], [distant_face])
    assert counts == count_visits(1, "impostor")


@pytest.mark.parametrize(
    ("observations", "expected_code"),
    [
        ([observe_measured_face("ada", logit=-16)], "liveness"),
        ([observe_measured_face("ada", has_sample=False)], "unclear"),
        ([observe_measured_face("ada", logit=5, noise_percent=250)], "near_match"),
        (
            [
                observe_measured_face("ada", logit=5, noise_percent=60),
                observe_face(2, "ada", RIGHT_BOX, logit=5),
            ],
            "ambiguous",
        ),
    ],
)
def test_reason_for_a_clear_face(observations, expected_code):
    report = build_report(count_frames(*[observations] * 3, checks_liveness=True))
    assert [item.code for item in report.reasons] == [item.code for item in report.advice] == [expected_code]


@given(st.lists(st.tuples(*[st.floats(-MAX_MEASUREMENT, MAX_MEASUREMENT) | st.floats(0, 1)] * 8), max_size=3))
def test_each_histogram_contains_every_visit(faces):
    frames = ([observe_measured_face("impostor", FaceMeasurements(*values))] for values in faces)
    report = build_report(sum(map(count_frames, frames), Counter()))
    assert report.visit_count == len(faces)
    assert {sum(item.unnamed_count for item in histogram.bins) for histogram in report.histograms} == {
        len(faces)
    }


def test_report_covers_its_camera_and_period_until_reset(tmp_path):
    settings = Settings(state=tmp_path, time_zone="Pacific/Kiritimati")
    today = datetime.now(ZoneInfo("Pacific/Kiritimati")).date()
    with QualityStore(tmp_path) as store:
        for camera, age_days in [("door", 0), ("door", 0), ("door", 5), ("door", 7), ("yard", 0)]:
            store.add_counts(camera, today - timedelta(age_days), NAMED_COUNTS, timestamp(time.time()))
    assert [load_report(settings, "door", day_count).visit_count for day_count in (2, 7, 30)] == [2, 3, 4]
    reset_counts(settings, "door")
    assert [load_report(settings, camera).visit_count for camera in ("door", "yard")] == [0, 1]


def write_counters(settings, *counter_names):
    visit_counters = queue.SimpleQueue()
    visit_counters.put(("door", counter_names))
    writer = QualityWriter(lambda: settings, visit_counters)
    writer.start()
    writer.stop()
    writer.join()


def test_writer_adds_new_counts_and_erases_expired_ones(tmp_path):
    with QualityStore(tmp_path) as store:
        for day, age_days in [(date(2000, 1, 1), 2.1), (date(2000, 1, 2), 1.9)]:
            store.add_counts("door", day, NAMED_COUNTS, timestamp(time.time() - age_days * 86400))
        write_counters(Settings(state=tmp_path, retention_days=2), "outcome/no_match")
        assert store.sum_counts("door", date.min, date.max) == {"outcome/named": 1, "outcome/no_match": 1}


def test_writer_survives_a_corrupt_database(tmp_path, caplog):
    (tmp_path / "quality.db").write_text("corrupt " * 100)
    write_counters(Settings(state=tmp_path), "outcome/named")
    assert "cannot update the camera quality counts" in caplog.text
