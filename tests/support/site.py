"""A state directory that is changed through the use cases, in the test's own process."""

import itertools

from facestream.application import people
from facestream.application.backup import create_backup, restore_backup
from facestream.application.enrollment import collect_requests, create_enroller
from facestream.application.person_edit import PersonEdit
from facestream.application.sync import PreparedSync, load_person_list
from facestream.enrollment.dates import parse_expiry_date
from facestream.enrollment.request import DEFAULT_OPTIONS, EnrollmentOptions
from facestream.enrollment.sync_plan import SyncOptions
from facestream.storage.gallery import Gallery
from facestream.storage.templates import load_gallery_snapshot
from tests.support.system import read_directory_bytes


class Site:
    def __init__(self, directory, profile):
        self.directory, self.state_directory, self._profile = directory, directory / "state", profile
        self._archive_indices = itertools.count()

    def enroll_paths(
        self, *paths, name=None, person_id=None, consent=None, expires=None, allow_forgotten=False
    ):
        """Do what `facestream enroll` does, and return the rejection reasons."""
        options = EnrollmentOptions(
            consent, expires and parse_expiry_date(expires), allow_forgotten=allow_forgotten
        )
        requests, rejections, _ = collect_requests(paths, options, name=name, person_id=person_id)
        with Gallery(self.state_directory) as gallery:
            for result in create_enroller(gallery, self._profile).enroll_people(requests, use_threads=False):
                rejections += result.rejections
        return [reason for _, reason in rejections]

    def import_csv(self, *lines, **options):
        (csv_path := self.directory / "staff.csv").write_text("\n".join(lines))
        return self.enroll_paths(csv_path, **options)

    def sync_list(self, path, *, is_dry_run=False, **sync_options):
        """Do what `facestream enroll --sync --yes` does, and return the plan."""
        person_list = load_person_list(path, DEFAULT_OPTIONS)
        with Gallery(self.state_directory) as gallery:
            sync = PreparedSync(
                gallery, self._profile, person_list, DEFAULT_OPTIONS, SyncOptions(**sync_options)
            )
            plan = sync.compute_plan()
            return plan if is_dry_run else sync.apply_plan(plan.revision)

    def edit_person(self, name_or_id, **fields):
        return people.update_person(
            self.state_directory, self.find_person(name_or_id).id, PersonEdit(**fields)
        )

    def find_person(self, name_or_id):
        return people.find_person(self.state_directory, name_or_id)

    def list_photo_counts(self):
        return [(person.name, person.photo_count) for person in people.list_people(self.state_directory)]

    def list_recognized_names(self):
        """Return the sorted names of the people whose templates a worker would load."""
        with Gallery(self.state_directory) as gallery:
            create_enroller(gallery, self._profile)  # Rebuilds missing templates.
            return sorted(
                person.name
                for person in load_gallery_snapshot(gallery, self._profile.model.id).people_by_id.values()
            )

    def rename_person(self, name_or_id, name):
        self.edit_person(name_or_id, name=name)

    def merge_people(self, source, target):
        people.merge_people(self.state_directory, self.find_person(source).id, self.find_person(target).id)

    def forget_person(self, name_or_id):
        people.forget_people(self.state_directory, [self.find_person(name_or_id).id])

    def create_backup(self):
        archive_path = self.directory / "backups" / f"{next(self._archive_indices)}.zip"
        create_backup(self.state_directory, archive_path)
        return archive_path

    def restore_backup(self, archive_path, *, include_forgotten=False):
        return restore_backup(archive_path, self.state_directory, include_forgotten=include_forgotten)

    def read_state_bytes(self):
        return read_directory_bytes(self.state_directory)


def list_residual_files(directory):
    """Return the hidden files under `directory` that contain data."""
    return [
        path
        for path in directory.rglob("*")
        if path.is_file()
        and path.stat().st_size
        and any(part.startswith(".") for part in path.relative_to(directory).parts)
    ]
