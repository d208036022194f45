"""A person's export: all that an erasure deletes, and nothing about anyone else."""

import json
import time
import zipfile
from collections import Counter
from html.parser import HTMLParser

import msgspec
import pytest

from facestream.application import people
from facestream.application.errors import NotFoundError
from facestream.application.subject_access import export_person, open_person_export
from facestream.core.errors import SetupError
from facestream.events import Alert, Appeared, Candidate, Explanation, Identified, Left, Person, timestamp
from facestream.settings.models import Settings
from facestream.settings.rules import Rule
from facestream.storage import list_members
from facestream.storage.audit_log import AuditLog
from facestream.storage.audit_records import AuditEntry
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.person_tables import STATE_DATABASES, Erasure
from facestream.storage.records import NewPhoto, PersonRecord
from facestream.storage.site import SiteStore
from tests.compatibility.comparison import GOLDEN_DIRECTORY

NAME = '<script>alert("Zoë")</script> & Co'
# Every value that belongs to someone else contains this.
OTHER = "someone-else"
OTHER_PERSON, SUBJECT = Person(OTHER, OTHER), Person("zoe", NAME)


def enroll_person(gallery, person_id, name):
    portrait = msgspec.msgpack.encode({"jpeg": f"portrait of {name}".encode(), "landmarks": []})
    photo = NewPhoto(name.encode(), 1, portrait, b"template")
    gallery.enroll_person(PersonRecord(person_id, name, groups=(f"{name} group",)), [photo], "model")


def store_track(event_store, track_id, *decided_people, picture):
    """Store a visit with a decision for each of `decided_people`, an alert for each name, and `picture`."""
    fields = {"time": "2030-01-01T12:00:00.000Z", "camera": "door", "track": track_id}
    explanation = Explanation("accepted", 1, 1, candidates=(Candidate(OTHER_PERSON, 0.4, 0.1),))
    events = [Appeared(**fields, box=(1, 2, 3, 4))]
    for index, person in enumerate(decided_people, 1):
        decision = fields | {"status": "known" if person else "unknown", "person": person}
        event_type = Left if index == len(decided_people) else Identified
        events.append(event_type(**decision, box=(1, 2, 3, 4), score=0.7, explanation=explanation))
        for alert in event_store.alerts.append_alerts([Alert(**decision, rule=f"rule-{index}")]):
            event_store.alerts.record_drop(alert, "relay", "stale")
    event_store.append_events(events)
    event_store.snapshots.save_snapshot(track_id, None, picture.encode())


def store_audit_record(state_directory, person_id, action):
    with AuditLog(state_directory) as audit_log:
        target = audit_log.encode_target_id(person_id)
        entry = AuditEntry(timestamp(time.time()), OTHER, action, "person", target, OTHER, "succeeded")
        audit_log.append_entries([entry])


@pytest.fixture
def settings(tmp_path):
    """The settings of a state directory in which the subject's data is entangled with that of others."""
    state_directory = tmp_path / "state"
    with Gallery(state_directory) as gallery, EventStore(state_directory) as event_store:
        enroll_person(gallery, "zoe", f"{OTHER} with the same id")
        people.forget_people(state_directory, ["zoe"])
        with AuditLog(state_directory) as audit_log:
            target = audit_log.encode_target_id("zoe")
            audit_log.append_entries([AuditEntry(timestamp(1), "", OTHER, "person", target, "", "succeeded")])
        for person_id, name in (("zoe", NAME), ("duplicate", "Former Name"), (OTHER, OTHER)):
            enroll_person(gallery, person_id, name)
            store_audit_record(state_directory, person_id, f"viewed-{person_id}")
            list_members.store_membership(
                gallery.connection, person_id, "staff", list_members.Membership(None, None)
            )
        gallery.connection.execute("INSERT INTO unverified_portraits SELECT id FROM photos")
        store_track(event_store, "own", None, SUBJECT, SUBJECT, picture="own picture")
        store_track(event_store, "merged", Person("duplicate", ""), picture="merged picture")
        store_track(event_store, "reclaimed", OTHER_PERSON, SUBJECT, picture="reclaimed picture")
        for track_id, decided_people in {
            "corrected": (SUBJECT,),
            "renamed": (SUBJECT, OTHER_PERSON),
            "contested": (OTHER_PERSON, SUBJECT),
            "withdrawn": (SUBJECT, None),
            OTHER: (OTHER_PERSON,),
            f"{OTHER}-stranger": (None,),
        }.items():
            store_track(event_store, track_id, *decided_people, picture=OTHER)
        for track_id, person_id, picture in (
            ("corrected", "zoe", OTHER),
            ("reclaimed", OTHER, "own picture"),
        ):
            event_store.record_correction(track_id, person_id, "2030-01-02T00:00:00.000Z")
            event_store.snapshots.save_snapshot(track_id, None, picture.encode())
    with SiteStore(state_directory) as site_store:
        site_store.save_rule("shared", Rule(people=("duplicate", OTHER), exclude_people=(f"{OTHER}-2",)))
        site_store.save_rule("except", Rule(exclude_people=(OTHER, "zoe")))
        site_store.save_rule(OTHER, Rule(people=(OTHER,), groups=("zoe",)))
        site_store.bind_name(NAME, ["zoe", OTHER])
    people.merge_people(state_directory, "duplicate", "zoe")
    return Settings(state=state_directory, time_zone="Asia/Tokyo")


@pytest.fixture
def members(settings):
    with open_person_export(settings, "zoe") as file, zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_rows(members, key):
    return [json.loads(line) for line in members[f"data/{key}.jsonl"].splitlines()]


def test_export_has_nothing_about_anyone_else(members):
    assert [name for name, content in members.items() if OTHER.encode() in content] == []
    assert [(row["action"], row["person"]) for row in read_rows(members, "gallery/changes")] == [
        ("enrolled", "zoe"),
        ("enrolled", "duplicate"),
        ("merged", "duplicate"),
    ]
    event_counts = Counter(row["track"] for row in read_rows(members, "history/events"))
    disputed_counts = dict.fromkeys(["corrected", "renamed", "contested", "withdrawn"], 1)
    assert event_counts == {"own": 4, "merged": 2, "reclaimed": 2} | disputed_counts


def test_export_has_pictures_rules_and_audit_records(members):
    pictures = [members[row["jpeg"]] for row in read_rows(members, "history/snapshots")]
    assert sorted(pictures) == [b"merged picture", b"own picture", b"own picture"]
    portraits = {members[row["jpeg"]].decode() for row in read_rows(members, "gallery/photos")}
    assert portraits == {f"portrait of {NAME}", "portrait of Former Name"}
    rules = {row["name"]: row["you_are"] for row in read_rows(members, "site/rules")}
    assert rules == {"shared": "included", "except": "excluded"}
    actions = {row["action"] for row in read_rows(members, "audit/records")}
    assert actions == {"viewed-zoe", "viewed-duplicate"}


def test_erasure_deletes_the_exported_rows_of_each_erased_table(settings, members):
    people.forget_people(settings.state, ["zoe"])
    with pytest.raises(NotFoundError):
        open_person_export(settings, "zoe")
    for entry in STATE_DATABASES:
        for table in entry.person_tables:
            if table.erasure is not Erasure.RETAIN:
                key = f"{entry.name.removesuffix('.db')}/{table.name}"
                rows = read_rows(members, key)
                assert rows, f"add a row of {key} to the fixture"
                # The first column is a key, or a track that was the subject's.
                column, values = next(iter(rows[0])), [next(iter(row.values())) for row in rows]
                with entry.open_database(settings.state) as database:
                    remaining_values = database.connection.execute(f"SELECT {column} FROM {table.name}")
                    assert {value for (value,) in remaining_values}.isdisjoint(values), key


def test_page_is_self_contained_and_shows_text_as_text(members):
    tags, texts, sources = set(), [], []

    class PageParser(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            sources.extend(value for name, value in attributes if name in ("src", "href"))

        def handle_data(self, data):
            texts.append(data)

    PageParser().feed(members["index.html"].decode())
    assert "script" not in tags
    assert {NAME, "2030-01-01 21:00:00 JST", "recognized as you, later marked as wrong"} <= set(texts)
    assert [source.partition(",")[0] for source in sources] == ["data:image/jpeg;base64"] * 5


def test_export_replaces_only_an_earlier_export(settings, tmp_path):
    for _ in range(2):
        export_person(settings, "zoe", tmp_path / "zoe.zip")
    assert (tmp_path / "zoe.zip").stat().st_mode & 0o777 == 0o600
    with pytest.raises(SetupError, match="not an earlier export"):
        export_person(settings, "zoe", settings.state / "gallery.db")


def test_command_exports_a_person_of_the_released_version_and_is_audited(cli):
    cli("restore", GOLDEN_DIRECTORY / "backup.zip")
    for _ in range(2):
        cli("people", "export", "Zoë Example", cwd=cli.directory)
    (archive_path,) = cli.directory.glob("facestream-person-*.zip")
    with zipfile.ZipFile(archive_path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert members["pictures/photos/1.jpg"].startswith(b"\xff\xd8")
    assert len([row for row in read_rows(members, "history/events") if row["person"]]) == len(
        cli.read_history("--person", "Zoë Example")
    )
    assert "person.exported" in {row["action"] for row in read_rows(members, "audit/records")}
