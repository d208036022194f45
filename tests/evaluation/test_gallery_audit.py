import json
import sqlite3
from contextlib import closing

import pytest

from facestream.cli.gallery_audit_output import print_audit_report
from facestream.evaluation.gallery_audit import GalleryAuditReport


def test_audit_reports_leave_one_out_fnir(enrolled_cli):
    report = json.loads(enrolled_cli("evaluate", "gallery", "--json").stdout)
    assert report == {
        "people": 3,
        "single_source": 0,
        "trials": 9,
        "miss_rate": 0,
        "miss_rate_interval": pytest.approx([0, 1 - 0.025 ** (1 / 3)]),
        "misses": 0,
        "tested_people": 3,
        "enough_data": False,
        "weak": [],
        "pairs": [],
    }
    with closing(sqlite3.connect(enrolled_cli.state_directory / "gallery.db")) as connection, connection:
        connection.execute("UPDATE people SET least_score = 0.999 WHERE name = 'Ben'")
    stdout = enrolled_cli("evaluate", "gallery").stdout
    # The bounds for 1 of 3 people solve (1 - p)³ = 0.975 and 3p² - 2p³ = 0.975.
    assert "Expected miss rate: too little data (95% interval: 0.8% to 90.6%)" in stdout
    assert "Missed 3 of 9 photos left out in turn, from 3 people." in stdout
    assert "needs at least 30 people" in stdout
    assert "3 of 3 of their photos are not named" in stdout


def test_audit_with_enough_data_prints_rate_and_untested_people(capsys):
    report = GalleryAuditReport(
        person_count=488,
        single_file_person_count=448,
        trial_count=80,
        fnir=0.1,
        fnir_interval=(0.028, 0.237),
        false_negative_count=8,
        tested_person_count=40,
        has_enough_data=True,
        weak_enrollments=[],
        similar_pairs=[],
    )
    print_audit_report(report)
    assert capsys.readouterr().out.splitlines()[1:4] == [
        "Expected miss rate: 10.0% (95% interval: 2.8% to 23.7%)",
        "  Missed 8 of 80 photos left out in turn, from 40 people.",
        "  Not tested: 448 people enrolled from one file, whose miss rate may be higher.",
    ]
