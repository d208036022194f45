"""A state machine of every operation on people, with real photos, databases, archives and kills."""

import functools
import hashlib
import itertools
import shutil
import signal
import tempfile
from pathlib import Path
from typing import NamedTuple

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from facestream.enrollment import enroller
from facestream.media.demo_data import get_sample_photo_path
from facestream.storage.gallery import Gallery
from tests.support.interruption import run_interrupted
from tests.support.site import Site, list_residual_files


class Row(NamedTuple):
    """One row of a staff list. Each subject has two, which can be merged."""

    subject: int
    photo_number: int

    @property
    def name(self):
        return f"Listed Name {self.subject}-{self.photo_number}"

    @property
    def path(self):
        return get_sample_photo_path(self.subject, self.photo_number)


ROWS = [Row(subject, photo_number) for subject in (2, 5) for photo_number in (1, 2)]
# No id, the original id, two that a spreadsheet has changed, and one from another system.
ID_FORMATS = (None, "00{}{}", "{}{}", "{}{}.0", "x{}{}")
row_strategy, id_format_strategy = st.sampled_from(ROWS), st.sampled_from(ID_FORMATS)


class LifecycleMachine(RuleBasedStateMachine):
    def __init__(self, parent_directory, profile):
        super().__init__()
        self.site = Site(Path(tempfile.mkdtemp(dir=parent_directory)), profile)
        self.archive_paths, self.name_indices = [], itertools.count()
        self.forgotten_rows, self.restricted_rows = set(), set()
        self.forgotten_names, self.erased_subjects = set(), set()

    def teardown(self):
        shutil.rmtree(self.site.directory)

    def list_owners(self, row):
        with Gallery(self.site.state_directory) as gallery:
            statement = "SELECT person FROM photos WHERE digest = ?"
            owner_rows = gallery.connection.execute(
                statement, [hashlib.sha256(row.path.read_bytes()).digest()]
            )
            return [gallery.get_person(person_id) for (person_id,) in owner_rows.fetchall()]

    def get_rows(self, person):
        return {row for row in ROWS if person in self.list_owners(row)}

    @initialize(id_format=id_format_strategy, row_count=st.integers(1, len(ROWS)))
    def create_gallery(self, id_format, row_count):
        self.import_rows(ROWS[:row_count], id_format)
        self.create_backup()

    @rule(id_format=id_format_strategy)
    def import_all_rows(self, id_format):
        self.import_rows(ROWS, id_format)

    def import_rows(self, rows, id_format, **options):
        previous_owners = {row: self.list_owners(row) for row in rows}
        if id_format:
            lines = [f"{id_format.format(*row)},{row.name},{row.path}" for row in rows]
            self.site.import_csv("id,name,photo", *lines, **options)
        else:
            for row in rows:
                self.site.enroll_paths(row.path, name=row.name, **options)
        for row in rows:
            assert self.list_owners(row) or row.subject in self.erased_subjects
            if previous_owners[row] and not id_format:
                assert self.list_owners(row)[0].name == previous_owners[row][0].name

    @rule(row=row_strategy, id_format=id_format_strategy)
    def reimport_forgotten_row(self, row, id_format):
        if not self.list_owners(row):
            self.import_rows([row], id_format, allow_forgotten=True)
            assert self.list_owners(row)
            self.forgotten_rows.discard(row)
            self.restricted_rows.discard(row)
            self.forgotten_names.discard(row.name)

    @rule(row=row_strategy)
    def rename_person(self, row):
        for person in self.list_owners(row):
            self.site.rename_person(person.id, f"New Name {next(self.name_indices):03}")

    @rule(row=row_strategy)
    def merge_people(self, row):
        other_row = Row(row.subject, 3 - row.photo_number)
        for source, target in itertools.product(self.list_owners(row), self.list_owners(other_row)):
            if source != target:
                self.site.merge_people(source.id, target.id)

    @rule(row=row_strategy, cells=st.sampled_from(["2001-01-01,", ",No"]))
    def end_permission(self, row, cells):
        for person in self.list_owners(row):
            if person.is_recognizable:
                self.restricted_rows |= self.get_rows(person)
                assert (
                    self.site.import_csv("id,name,expires,consent", f"{person.id},{person.name},{cells}")
                    == []
                )

    @rule(row=row_strategy)
    def renew_permission(self, row):
        for person in self.list_owners(row):
            self.restricted_rows -= self.get_rows(person)
            cells = f"{person.id},{person.name},never,form {next(self.name_indices)}"
            self.site.import_csv("id,name,expires,consent", cells)
            assert self.site.find_person(person.id).is_recognizable

    @rule(row=row_strategy)
    def forget_person(self, row):
        for person in self.list_owners(row):
            rows = self.get_rows(person)
            self.forgotten_rows |= rows
            self.forgotten_names |= {person.name, *(forgotten_row.name for forgotten_row in rows)}
            self.erased_subjects.add(row.subject)
            self.site.forget_person(person.id)

    @rule()
    def create_backup(self):
        self.archive_paths.append(self.site.create_backup())

    @rule(index=st.integers(0, 5))
    def restore_backup(self, index):
        self.site.restore_backup(self.archive_paths[index % len(self.archive_paths)])

    @rule(operation=st.sampled_from(["backup", "restore"]), step_index=st.integers(0, 150))
    def kill_operation(self, operation, step_index):
        run_interrupted(
            operation, self.site.state_directory, self.archive_paths[0], signal.SIGKILL, step_index
        )

    @invariant()
    def check_people(self):
        for row in ROWS:
            owners = self.list_owners(row)
            assert len(owners) <= (0 if row in self.forgotten_rows else 1), row
            assert not (row in self.restricted_rows and owners and owners[0].is_recognizable), row

    @invariant()
    def check_stored_bytes(self):
        state_bytes = self.site.read_state_bytes().lower()
        assert [name for name in self.forgotten_names if name.lower().encode() in state_bytes] == []
        assert list_residual_files(self.site.directory) == []


def test_no_sequence_of_operations_duplicates_a_person_or_restores_a_forgotten_one(
    directory, profile, monkeypatch
):
    # Each photo is decoded and embedded once.
    monkeypatch.setattr(enroller, "read_enrollment_file", functools.cache(enroller.read_enrollment_file))
    run_state_machine_as_test(
        lambda: LifecycleMachine(directory, profile),
        settings=settings(max_examples=25, stateful_step_count=25),
    )
