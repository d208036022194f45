"""Measure list syncs, the People routes in a large gallery, and the same-person check.

python -m benchmarks.enrollment DATA [sync] [gallery] [check]

sync     two weekly exports of 500 LFW people, as CSV and as .xlsx; then a leaver in a running service
gallery  `enroll` of one photo with up to 10,000 people, and the People routes
check    the refusal of correctly labeled photos and the acceptance of mislabeled ones, on CFP and FRMDB
"""

import argparse
import csv
import time
from collections import Counter
from pathlib import Path
from statistics import median

import numpy as np
import xlsxwriter

from benchmarks.dashboard.service import create_enrolled_runner
from benchmarks.harness import create_command_runner, get_child_cpu_time_s, run_facestream
from facestream.enrollment.candidates import read_enrollment_file
from facestream.enrollment.request import EnrollmentRequest
from facestream.enrollment.selection import select_photos
from facestream.media.demo_data import get_sample_photo_path
from facestream.recognition.track_template import compute_similarity_matrix
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.templates import StoredPhoto
from facestream.vision.profile import load_profile
from tests.gateway.clients import ApiClient
from tests.support.command import MODELS_DIRECTORY
from tests.support.faces import ENROLLED_SUBJECTS
from tests.support.synthetic_gallery import populate_gallery
from tests.support.system import wait_until

ROW_COUNT = 500
WEEKLY_TURNOVER = 10
REPEAT_COUNT = 5
LABELS = ["Employee ID", "Full Name", "Photo", "Department"]
# The parameters of the check were chosen on the CFP people before this index, and on FRMDB's even indices.
FIRST_HELD_OUT_CFP_INDEX = 160


def time_command(label, cli, *arguments):
    start_time, start_cpu_time_s = time.monotonic(), get_child_cpu_time_s()
    stdout = run_facestream(cli.state_directory, *arguments, allow_input_errors=True)
    duration_s, cpu_time_s = time.monotonic() - start_time, get_child_cpu_time_s() - start_cpu_time_s
    print(f"{label}: {duration_s:.1f} s, {cpu_time_s:.1f} s of CPU; {stdout.splitlines()[-1]}", flush=True)


def write_list(path, rows):
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([LABELS, *rows])
    else:
        with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as workbook:
            sheet = workbook.add_worksheet()
            for index, cells in enumerate([LABELS, *rows]):
                sheet.write_row(index, 0, cells)
    return path


def measure_sync(data_directory):
    rows = [
        [f"{index:05}", path.name.replace("_", " "), str(min(path.iterdir())), f"Team {index % 12}"]
        for index, path in enumerate(
            sorted((data_directory / "lfw").iterdir())[: ROW_COUNT + WEEKLY_TURNOVER]
        )
    ]
    next_rows = rows[WEEKLY_TURNOVER:]
    for index in range(WEEKLY_TURNOVER):
        next_rows[index] = [*next_rows[index][:3], "Sales"]
    with create_command_runner() as cli:
        for name, list_rows in {
            "staff.csv": rows[:ROW_COUNT],
            "export.xlsx": next_rows,
            "again.csv": next_rows,
        }.items():
            time_command(name, cli, "enroll", write_list(cli.directory / name, list_rows), "--sync", "--yes")
        service, delays_s = cli.start_service(), []
        with Gallery(cli.state_directory) as gallery:
            for leaver_count in range(1, REPEAT_COUNT + 1):
                expected_line = f"_people {gallery.count_people() - len(gallery.list_leavers()) - 1}.0"
                path = write_list(cli.directory / "staff.csv", next_rows[leaver_count:])
                process = cli.start_process("enroll", path, "--sync", "--yes")
                wait_until(
                    lambda line=expected_line: line in service.fetch_path("/metrics")[1], process.read_log
                )
                delays_s.append(time.time() - gallery.list_changes()[-1].time)
        print(f"from a leaver's log entry to their removal from the hub: at most {max(delays_s):.2f} s")


def measure_gallery(_data_directory):
    for person_count in (len(ENROLLED_SUBJECTS), 5000, 10_000):
        with create_enrolled_runner() as cli:
            populate_gallery(cli.state_directory, person_count)
            if person_count == 10_000:
                time_people_routes(cli)
            for subject in (10, 11, 12):
                arguments = ("enroll", "--name", f"New {subject}", get_sample_photo_path(subject, 1))
                time_command(f"one photo, {person_count:,} people", cli, *arguments)


def time_people_routes(cli):
    service = cli.start_service()
    with ApiClient(cli, service) as api:
        for path in ("people", "people?limit=500&offset=9500", "people?search=són+99"):
            responses = [api.get(path).raise_for_status() for _ in range(REPEAT_COUNT)]
            print(f"GET {path}: {1000 * median(item.elapsed.total_seconds() for item in responses):.0f} ms")
    service.send_interrupt()


def measure_check(data_directory):
    cfp_directories = sorted((data_directory / "cfp").iterdir())[FIRST_HELD_OUT_CFP_INDEX:]
    frmdb_directory = data_directory / "frmdb"
    photo_paths_by_set = {
        "CFP profiles": {path / "frontal-1.jpg": sorted(path.glob("profile-*")) for path in cfp_directories},
        "FRMDB views and cctv": {
            path: sorted(frmdb_directory.glob(f"*/{path.stem}_*"))
            for path in sorted(frmdb_directory.glob("portraits/*"))[1::2]
        },
    }
    profile = load_profile(Settings(models=MODELS_DIRECTORY))
    for set_name, paths_by_portrait in photo_paths_by_set.items():
        references, probes = {}, []
        for portrait_path, paths in paths_by_portrait.items():
            portrait, *files = (
                read_enrollment_file(path, profile, frozenset()) for path in (portrait_path, *paths)
            )
            if portrait.faces_by_image:
                references[portrait_path] = portrait.faces_by_image[0][0]
                probes += [(portrait_path, file) for file in files if file.faces_by_image]
        for label, is_accepted in (("one threshold", exceeds_threshold), ("the check", passes_check)):
            counts = Counter(
                (owner == path, is_accepted(file, face, profile))
                for owner, file in probes
                for path, face in references.items()
            )
            accepted_fraction = counts[False, True] / (counts[False, True] + counts[False, False])
            print(
                f"{set_name}, {label}: {counts[True, False]} of {len(probes)} correct labels refused; "
                f"{accepted_fraction:.1%} of wrong labels accepted"
            )


def exceeds_threshold(file, reference_face, profile):
    """Apply `same_person_threshold` whatever the faces' reliability."""
    templates = np.array([face.template for face in file.faces_by_image[0]])
    score = compute_similarity_matrix(templates, reference_face.template[None]).max()
    return bool(score >= profile.model.impostor_distribution.same_person_threshold)


def passes_check(file, reference_face, profile):
    """Return whether `file` is added to a person who has only `reference_face`."""
    stored_photos = [StoredPhoto(b"", reference_face.quality, reference_face.template)]
    distribution = profile.model.impostor_distribution
    return bool(
        select_photos(EnrollmentRequest("", ()), [file], stored_photos, distribution, lambda _: None)[0]
    )


def main():
    measurements = {"sync": measure_sync, "gallery": measure_gallery, "check": measure_check}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("names", nargs="*", choices=measurements)
    arguments = parser.parse_args()
    for name in arguments.names or measurements:
        measurements[name](arguments.data_directory.absolute())


if __name__ == "__main__":
    main()
