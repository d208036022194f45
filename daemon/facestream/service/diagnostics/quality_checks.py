"""A camera's quality reports as check results: of the test that `doctor` ran, and of the stored counts."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from facestream.application.camera_quality.report import QualityReport, build_report
from facestream.application.camera_quality.stored_counts import DEFAULT_DAY_COUNT, load_report
from facestream.core.errors import FacestreamError
from facestream.core.files import ensure_private_file
from facestream.service.diagnostics.camera_test import CameraTestResult
from facestream.service.diagnostics.result import CheckResult
from facestream.settings.models import Settings
lazy from facestream.service.diagnostics.quality_plot import plot_quality_report


def check_test_quality(
    name: str, result: CameraTestResult, plot_directory: Path | None
) -> Iterator[CheckResult]:
    subject, widths_px = f"camera {name}", result.face_widths_px
    if not widths_px:
        message = "no face seen, so the load below is too low; have someone walk past"
        yield CheckResult("warn", subject, f"{message}. If someone did, add light or zoom in")
        return
    report = build_report(result.quality_counts)
    message = f"faces {min(widths_px)} to {max(widths_px)} px wide"
    yield CheckResult("warn" if report.advice else "ok", subject, message)
    plot_path = plot_directory and plot_directory / f"{name}.quality.png"
    yield from _describe_report(subject, "in this test", report, plot_path)


def check_stored_quality(name: str, settings: Settings, plot_directory: Path | None) -> Iterator[CheckResult]:
    subject = f"camera {name}"
    try:
        report = load_report(settings, name)
    except (FacestreamError, sqlite3.Error) as error:
        yield CheckResult("warn", subject, f"cannot read the stored quality counts: {error}")
        return
    if report.visit_count:
        plot_path = plot_directory and plot_directory / f"{name}.quality-{DEFAULT_DAY_COUNT}-days.png"
        yield from _describe_report(subject, f"in the last {DEFAULT_DAY_COUNT} days", report, plot_path)


def _describe_report(
    subject: str, period: str, report: QualityReport, plot_path: Path | None
) -> Iterator[CheckResult]:
    verdict = "too few visits for a verdict" if report.verdict == "too_few_visits" else report.verdict
    message = f"quality {period}: {verdict}; {report.summary}"
    if report.reasons:
        message += "; not named: " + ", ".join(
            f"{item.visit_count:,} ({item.label})" for item in report.reasons
        )
    yield CheckResult("warn" if report.advice else "ok", subject, " ".join([f"{message}.", *report.notes]))
    for item in report.advice:
        share = f"{item.visit_count:,} of {report.visit_count:,} visits"
        yield CheckResult("warn", subject, f"{item.label} in {share}. {item.text}")
    if plot_path:
        try:
            plot_quality_report(report, f"{subject} {period}", ensure_private_file(plot_path))
        except OSError as error:
            yield CheckResult("FAIL", subject, f"cannot write {plot_path}: {error.strerror}")
        else:
            yield CheckResult("ok", subject, f"plots in {plot_path}")
