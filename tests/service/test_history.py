"""The event history through the CLI and `Subscriber`: search, export, retention, replay and backup."""

import csv
import re
import shutil
import sqlite3
import sys
import time
import zipfile
from contextlib import closing
from datetime import date, timedelta

import pytest

from facestream.media.demo_data import get_sample_photo_path
from facestream.service.client import Gap, Subscriber
from facestream.service.hub.retention import CHECK_INTERVAL_S, SECONDS_PER_DAY, RetentionPolicy
from facestream.settings.models import Settings
from facestream.storage.history import EventStore
from tests.support.backups import decrypt_backup
from tests.support.command import CommandRunner
from tests.support.docs import extract_code_blocks
from tests.support.events import list_names
from tests.support.faces import IMPOSTOR_SUBJECT
from tests.support.process import BackgroundProcess
from tests.support.system import wait_until
from tests.support.visits import store_visits

VISITS = [("Ada", "door", 40), (None, "door", 3), ("Zoë Ng", "yard", 1), ("Ada", "yard", 0)]


def test_history_options_filter_events(enrolled_cli):
    store_visits(enrolled_cli.state_directory, *VISITS)
    for options, expected_names in [
        ([], ["Ada", "unknown", "Zoë Ng", "Ada"]),
        (["--person", "ada", "--camera", "yard"], ["Ada"]),
        (["--status", "unknown"], ["unknown"]),
        (["--since", "36h"], ["Zoë Ng", "Ada"]),
        (["--until", date.today() - timedelta(3)], ["Ada", "unknown"]),
        (["--since", "yesterday", "--until", "yesterday"], ["Zoë Ng"]),
        (["--type", "left", "--limit", 2], ["Zoë Ng", "Ada"]),
    ]:
        assert list_names(enrolled_cli.read_history(*options)) == expected_names, options
    assert "yard  left" in enrolled_cli("history", "--person", "Zoë Ng").stdout
    assert enrolled_cli("history", "--camera", "attic").stderr == "No stored event matches.\n"
    assert "no one is enrolled" in enrolled_cli("history", "--person", "Eve", expected_exit_code=1).stderr
    stderr = enrolled_cli("history", "--since", "01/02/2027", expected_exit_code=2).stderr
    assert "01/02/2027 is not a time" in stderr


def test_csv_export_escapes_spreadsheet_formulas(enrolled_cli):
    store_visits(enrolled_cli.state_directory, *VISITS)
    enrolled_cli("people", "rename", "Ada", '=SUM(1,"2")')
    rows = csv.DictReader(enrolled_cli("history", "--csv", "--type", "left").stdout.splitlines())
    assert [row["name"] for row in rows] == ['\'=SUM(1,"2")', "", "Zoë Ng", '\'=SUM(1,"2")']


def test_history_and_backup_do_not_create_state_directory(cli):
    assert cli.read_history() == []
    assert "no gallery" in cli("backup", cli.directory / "backup.zip", expected_exit_code=2).stderr
    assert not cli.state_directory.exists()


def receive_through_seq(subscriber, last_seq):
    """Poll until `last_seq` is reached. Return each stored event's `seq` and each `Gap`, in order."""
    items = []

    def poll_for_last_seq():
        items.extend(
            item if isinstance(item, Gap) else getattr(item, "seq", None) for item in subscriber.poll(0.1)
        )
        return last_seq in items or any(isinstance(item, Gap) and item.last == last_seq for item in items)

    wait_until(poll_for_last_seq, lambda: items)
    return list(filter(None, items))


def test_subscriber_replays_history_and_reports_expired_events_as_gap(enrolled_cli):
    state_directory = enrolled_cli.state_directory
    store_visits(
        state_directory, *[(None, "door", 31)] * 400, *[("Ada", "door", 29)] * 299, ("Ada", "door", 0)
    )
    hub = enrolled_cli.start_process("hub")
    wait_until(lambda: len(enrolled_cli.read_history()) == 600)
    with Subscriber(Settings(state=state_directory), after=0) as subscriber:
        assert receive_through_seq(subscriber, 1400) == [Gap(1, 800, "erased or expired"), *range(801, 1401)]
        hub.kill()
        hub.wait()
        store_visits(state_directory, ("Ben", "door", 0))
        enrolled_cli.start_process("hub")
        assert receive_through_seq(subscriber, 1402) == [1401, 1402]


def test_subscriber_reports_gap_if_replay_socket_is_unreachable(enrolled_cli):
    store_visits(enrolled_cli.state_directory, *VISITS[1:])
    enrolled_cli.start_process("hub")
    settings = Settings(
        state=enrolled_cli.state_directory, replay=f"ipc://{enrolled_cli.directory}/none.sock"
    )
    with Subscriber(settings, after=2) as subscriber:
        assert receive_through_seq(subscriber, 6) == [Gap(3, 6, "the hub's replay socket does not answer")]


def test_forward_clock_step_moves_retention_cutoff_only_after_one_day():
    policy, start_time, step_s = RetentionPolicy(), 31 * SECONDS_PER_DAY, 365 * SECONDS_PER_DAY
    assert policy.compute_cutoff_if_due(start_time, 0, 30) == "1970-01-02T00:00:00.000Z"
    assert policy.compute_cutoff_if_due(start_time + 1, 1, 30) is None
    cutoffs = [
        policy.compute_cutoff_if_due(start_time + step_s + elapsed_s, elapsed_s, 30)
        for elapsed_s in range(CHECK_INTERVAL_S, SECONDS_PER_DAY + 1, CHECK_INTERVAL_S)
    ]
    assert cutoffs[-2:] == ["1970-01-02T23:59:00.000Z", "1971-01-03T00:00:00.000Z"]


def test_startup_with_clock_years_ahead_delays_retention_by_six_hours(enrolled_cli):
    # Ben's visit was stored during a previous run with the same wrong clock.
    store_visits(enrolled_cli.state_directory, ("Ada", "door", 0), ("Ben", "door", -3650))
    with EventStore(enrolled_cli.state_directory) as event_store:
        policy = RetentionPolicy(event_store.oldest_event_timestamp)
        start_time = time.time() + 3650 * SECONDS_PER_DAY
        *early_cutoffs, cutoff = [
            policy.compute_cutoff_if_due(start_time + elapsed_s, elapsed_s, 30)
            for elapsed_s in range(0, 6 * 3600 + 1, CHECK_INTERVAL_S)
        ]
        assert set(early_cutoffs) == {None}
        assert event_store.delete_expired_events(cutoff, 100) == 2


def test_startup_with_clock_months_ahead_erases_nothing_before_ntp_can_correct_it(enrolled_cli):
    store_visits(enrolled_cli.state_directory, ("Ada", "door", 90))
    service = enrolled_cli.start_service()
    enrolled_cli("people", "forget", "--yes", "Ben")
    # The thread that applies this change would have erased the visit in an earlier iteration.
    wait_until(lambda: service.get_metric("people") == 2, service.read_log)
    assert len(enrolled_cli.read_history()) == 2


def test_backup_of_running_service_can_be_restored(enrolled_cli, looping_camera):
    state_directory, archive_path = enrolled_cli.state_directory, enrolled_cli.directory / "backup.zip"
    enrolled_cli.write_config(cameras={"door": looping_camera})
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()
    impostor_event = collector.wait_for_events("left", status="unknown")[0]
    assert re.search(r"3 people and \d+ events", enrolled_cli("backup", archive_path).stdout)
    assert archive_path.stat().st_mode & 0o777 == 0o600
    enrolled_cli("people", "forget", "--yes", "Ben")
    collector.wait_for_events("left", 2, start_index=collector.get_next_index())
    assert "already running" in enrolled_cli("restore", "--yes", archive_path, expected_exit_code=2).stderr
    assert service.send_interrupt() == 0
    seq_before_restore = enrolled_cli.read_history()[-1]["seq"]
    with closing(sqlite3.connect(state_directory / "gallery.db")) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    (state_directory / "gallery.db").write_bytes(b"corrupt" * 1000)

    enrolled_cli("restore", archive_path, input="n\n", expected_exit_code=1)
    assert "forget them again" in enrolled_cli("restore", "--yes", archive_path).stderr
    restored_events = enrolled_cli.read_history()
    restored_count, new_stream = len(restored_events), restored_events[0]["stream"]
    assert impostor_event["seq"] <= restored_count < seq_before_restore
    assert new_stream != impostor_event["stream"]
    assert restored_events[impostor_event["seq"] - 1] == impostor_event | {"stream": new_stream}
    start_index = collector.get_next_index()
    enrolled_cli.start_service()
    last_seq = collector.wait_for_events("identified", start_index=start_index, name="Ben")[0]["seq"]
    expected_seqs = list(range(restored_count + 1, last_seq + 1))
    assert expected_seqs
    settings = Settings(state=state_directory)
    with Subscriber(settings, seq_before_restore, impostor_event["stream"]) as subscriber:
        assert receive_through_seq(subscriber, last_seq)[: len(expected_seqs)] == expected_seqs
    # Only events are stored for the impostor: no image and no template.
    history_bytes = b"".join(path.read_bytes() for path in state_directory.glob("history.*"))
    assert impostor_event["track"].encode() in history_bytes
    assert b"JFIF" not in history_bytes
    assert [person["photos"] for person in enrolled_cli.list_people()] == [3, 3, 3]


def test_restore_excludes_forgotten_people_without_bring_back(enrolled_cli):
    archive_path = enrolled_cli.directory / "backup.zip"
    store_visits(enrolled_cli.state_directory, ("Ada", "door", 1), ("Zoë Ng", "door", 1))
    enrolled_cli("backup", archive_path)
    forgotten_id = enrolled_cli.list_people()[2]["id"]
    enrolled_cli("people", "forget", "--yes", forgotten_id)
    photo_path = get_sample_photo_path(IMPOSTOR_SUBJECT, 1)
    for _ in range(2):
        assert "left out 1 person" in enrolled_cli("restore", "--yes", archive_path).stdout
        assert [person["name"] for person in enrolled_cli.list_people()] == ["Ada", "Ben"]
        assert len(enrolled_cli.read_history()) == 2
        enrolled_cli("enroll", "--name", "Reused id", "--id", forgotten_id, "--bring-back", photo_path)
    database_bytes = b"".join(path.read_bytes() for path in enrolled_cli.state_directory.glob("*.db*"))
    assert b"Reused id" in database_bytes
    assert "Zoë".encode() not in database_bytes
    enrolled_cli("restore", "--yes", "--bring-back", archive_path)
    assert (len(enrolled_cli.list_people()), len(enrolled_cli.read_history())) == (3, 4)


@pytest.fixture(scope="module")
def enrolled_backup(enrolled_state_directory, tmp_path_factory):
    """The decrypted bytes of a backup of the enrolled state, and the people that it contains."""
    with CommandRunner(tmp_path_factory.mktemp("backup")) as cli:
        shutil.copytree(enrolled_state_directory, cli.state_directory)
        cli("backup", archive_path := cli.directory / "backup.zip")
        with decrypt_backup(archive_path, cli.state_directory / "backup/secret-key.txt") as archive:
            return archive.fp.getvalue(), cli.list_people()


@pytest.mark.parametrize("defect", ["truncated", "unrelated archive", "not SQLite", "empty files"])
def test_restore_of_invalid_backup_changes_nothing(enrolled_cli, enrolled_backup, defect):
    archive_bytes, expected_people = enrolled_backup
    assert len(expected_people) == 3
    archive_path = enrolled_cli.directory / "backup.zip"
    if defect == "truncated":
        archive_path.write_bytes(archive_bytes[:-200])
    else:
        with zipfile.ZipFile(archive_path, "w") as archive:
            for name in ["notes.txt"] if defect == "unrelated archive" else ["gallery.db", "history.db"]:
                archive.writestr(name, "" if defect == "empty files" else "text " * 100)
    stderr = enrolled_cli("restore", "--yes", archive_path, expected_exit_code=2).stderr
    assert stderr == f"error: {archive_path} is not a facestream backup, or is damaged\n"
    assert enrolled_cli.list_people() == expected_people


def test_backup_does_not_overwrite_unrelated_file(enrolled_cli):
    state_directory = enrolled_cli.state_directory
    unrelated_archive = shutil.make_archive(enrolled_cli.directory / "unrelated", "zip", state_directory)
    for path in (state_directory / "gallery.db", unrelated_archive):
        assert "not an earlier backup" in enrolled_cli("backup", path, expected_exit_code=2).stderr


def test_documented_subscriber_examples_receive_events(enrolled_cli, looping_camera):
    state_directory = enrolled_cli.state_directory
    enrolled_cli.write_config(cameras={"door": looping_camera}, state=str(state_directory))
    examples = extract_code_blocks("events.md", "python")
    assert len(examples) == 2
    processes = []
    for index, example in enumerate(examples):
        code = example.replace("/run/facestream", f"{state_directory}/run")
        code = code.replace("/etc/facestream/facestream.yaml", str(enrolled_cli.config_path))
        log_stem = enrolled_cli.directory / f"example{index}"
        processes.append(BackgroundProcess([sys.executable, "-uc", code], enrolled_cli.environment, log_stem))
        enrolled_cli.callback(processes[-1].kill_process_tree)
    enrolled_cli.start_service()
    for process in processes:
        wait_until(lambda: "Ada" in process.read_stdout(), process.read_log)  # noqa: B023
