"""Printing the report of `facestream evaluate gallery` as text."""

from facestream.cli.output import format_count, print_line
lazy from facestream.evaluation.error_rate_text import INTERVAL_LABEL, format_interval
lazy from facestream.evaluation.gallery_audit import GalleryAuditReport
lazy from facestream.evaluation.rate_estimate import DEFAULT_ESTIMATE_PARAMETERS


def print_audit_report(report: GalleryAuditReport) -> None:
    print_line(
        f"{format_count(report.person_count, 'person', 'people')} enrolled, "
        f"{report.single_file_person_count:,} from one file."
    )
    _print_audit_fnir(report)
    print_line(f"Weak enrolments: {len(report.weak_enrollments)}")
    for enrollment in report.weak_enrollments:
        print_line(f"  {enrollment.person.name} ({enrollment.person.id}): {enrollment.reason}")
    print_line(f"Pairs likely to be confused: {len(report.similar_pairs)}")
    for pair in report.similar_pairs:
        names = " and ".join(
            f"{person.name} ({person.id})" for person in (pair.first_person, pair.second_person)
        )
        advice = (
            "probably one person: see `people merge`"
            if pair.is_duplicate
            else "look-alikes: add photos of both"
        )
        print_line(f"  {pair.score:.2f}  {names}, {advice}")


def _print_audit_fnir(report: GalleryAuditReport) -> None:
    if report.fnir_interval is None:
        print_line("Expected miss rate: not known, as no one has a second photo to test with.")
        return
    summary = f"{report.fnir:.1%}" if report.has_enough_data else "too little data"
    print_line(
        f"Expected miss rate: {summary} ({INTERVAL_LABEL}: {format_interval(report.fnir_interval, 1)})"
    )
    print_line(
        f"  Missed {report.false_negative_count:,} of {report.trial_count:,} photos left out in turn, "
        f"from {format_count(report.tested_person_count, 'person', 'people')}."
    )
    if not report.has_enough_data:
        min_person_count = DEFAULT_ESTIMATE_PARAMETERS.min_person_count
        print_line(f"  An estimate needs at least {min_person_count} people with a second photo.")
    if report.single_file_person_count:
        subject = format_count(report.single_file_person_count, "person", "people")
        print_line(f"  Not tested: {subject} enrolled from one file, whose miss rate may be higher.")
