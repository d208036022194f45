"""Measure identification on surveillance stills (FRMDB) and on profiles (CFP), through the command line.

python -m benchmarks.site_cameras DATA [--only frmdb|frmdb-views|cfp] [--people N] [--gallery-size N]

Settings are the defaults, and each person is enrolled from one frontal photo. Every still counts as a probe,
even if it shows no face. For the FPIR, each half of the people is enrolled in turn, and the other half are
impostors.
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.harness import (
    count_enrolled_people,
    get_child_cpu_time_s,
    identify_files,
    link_person_photos,
    list_held_out_people,
    run_facestream,
)

MAX_PRINTED_EXAMPLE_COUNT = 5
PROTOCOL_NAMES = ["frmdb", "frmdb-views", "cfp"]

type PathsByName = dict[str, list[Path]]


@dataclass
class ProbeOutcomes:
    """The outcomes of a set of probe photos, accumulated over galleries."""

    mated_probe_count: int = 0
    impostor_probe_count: int = 0
    true_positive_count: int = 0
    misidentifications: list[str] = field(default_factory=list)
    false_positives: list[str] = field(default_factory=list)

    def record_probe(self, path, true_name, is_mated, identified_names):
        """Count one photo. Each name but `true_name` is false, whichever face in the photo received it."""
        self.mated_probe_count += is_mated
        self.impostor_probe_count += not is_mated
        self.true_positive_count += true_name in identified_names
        if false_names := sorted(identified_names - {true_name}):
            errors = self.misidentifications if is_mated else self.false_positives
            errors.append(f"{path.parent.name}/{path.name} as {', '.join(false_names)}")


class GalleryFactory:
    """Creates state directories, each filled to `gallery_size` people with `distractor_directories`."""

    def __init__(self, working_directory, distractor_directories=(), gallery_size=0, max_subject_count=0):
        self._working_directory = working_directory
        self._gallery_size = gallery_size
        self._base_directory = self._create_directory() / "state"
        # The distractors that every gallery needs are enrolled once.
        self._spare_distractors = self._add_distractors(
            self._base_directory, distractor_directories, gallery_size - max_subject_count
        )

    def create_gallery(self, paths_by_name: PathsByName) -> Path:
        """Return a new state directory in which `paths_by_name` is enrolled, except for refused photos."""
        state_directory, photo_directory = self._create_directory() / "state", self._create_directory()
        if self._base_directory.exists():
            shutil.copytree(self._base_directory, state_directory)
        for name, paths in paths_by_name.items():
            (photo_directory / name).mkdir()
            for index, path in enumerate(paths):
                (photo_directory / name / f"{index:02}-{path.name}").symlink_to(path.resolve())
        run_facestream(state_directory, "enroll", photo_directory, allow_input_errors=True)
        self._add_distractors(state_directory, self._spare_distractors, self._gallery_size)
        return state_directory

    def _add_distractors(self, state_directory, distractors, gallery_size):
        """Enroll `distractors` until the gallery has `gallery_size` people, and return the unused ones."""
        while distractors and (missing_count := gallery_size - count_enrolled_people(state_directory)) > 0:
            photo_directory = link_person_photos(distractors[:missing_count], self._create_directory())
            run_facestream(state_directory, "enroll", photo_directory, allow_input_errors=True)
            distractors = distractors[missing_count:]
        return distractors

    def _create_directory(self):
        return Path(tempfile.mkdtemp(dir=self._working_directory))


def score_probes(state_directory, probes: PathsByName, enrolled_names, outcomes):
    """Identify `probes`, add the results to `outcomes`, and return the command's CPU time in seconds."""
    true_names_by_path = {path: name for name, paths in probes.items() for path in paths}
    start_cpu_time_s = get_child_cpu_time_s()
    events = identify_files(state_directory, *true_names_by_path)
    cpu_time_s = get_child_cpu_time_s() - start_cpu_time_s
    identified_names_by_path = defaultdict(set)
    for event in events:
        if event.get("person"):
            identified_names_by_path[Path(event["source"])].add(event["person"]["name"])
    for path, true_name in true_names_by_path.items():
        outcomes.record_probe(path, true_name, true_name in enrolled_names, identified_names_by_path[path])
    return cpu_time_s


def format_share(count, total_count):
    return f"{count} of {total_count} ({count / max(total_count, 1):.2%})"


def format_errors(errors, probe_count):
    return f"{format_share(len(errors), probe_count)} {errors[:MAX_PRINTED_EXAMPLE_COUNT] or ''}"


def measure_protocol(factory, enrollment: PathsByName, probes_by_title: dict[str, PathsByName]):
    """Print the outcomes of each probe set with everyone enrolled, and with each half enrolled."""
    full_gallery = factory.create_gallery(enrollment)
    folds = [dict(list(enrollment.items())[fold_index::2]) for fold_index in range(2)]
    fold_galleries = [factory.create_gallery(fold) for fold in folds]
    for title, probes in probes_by_title.items():
        outcomes, fold_outcomes = ProbeOutcomes(), ProbeOutcomes()
        name, paths = next(iter(probes.items()))
        startup_time_s = score_probes(full_gallery, {name: paths[:1]}, enrollment, ProbeOutcomes())
        cpu_time_s = score_probes(full_gallery, probes, enrollment, outcomes) - startup_time_s
        for fold, state_directory in zip(folds, fold_galleries, strict=True):
            score_probes(state_directory, probes, fold, fold_outcomes)
        probe_count = outcomes.mated_probe_count
        print(
            f"{title}, {count_enrolled_people(full_gallery)} people enrolled",
            f"named: {format_share(outcomes.true_positive_count, probe_count)}",
            f"false names: {format_errors(outcomes.misidentifications, probe_count)}",
            "half enrolled, impostors named (FPIR): "
            + format_errors(fold_outcomes.false_positives, fold_outcomes.impostor_probe_count),
            "half enrolled, false names: "
            + format_errors(fold_outcomes.misidentifications, fold_outcomes.mated_probe_count),
            f"CPU time per photo, without start-up: {1000 * cpu_time_s / max(probe_count - 1, 1):.0f} ms",
            sep="\n  ",
            flush=True,
        )


def measure_frmdb(arguments, working_directory):
    frmdb_directory = arguments.data_directory / "frmdb"
    portrait_paths = sorted((frmdb_directory / "portraits").iterdir())[: arguments.person_count]
    portraits = {path.stem: [path] for path in portrait_paths}
    cctv, views = (
        {name: sorted((frmdb_directory / subset).glob(f"{name}_*")) for name in portraits}
        for subset in ("cctv", "views")
    )
    distractors = list_held_out_people(arguments.data_directory / "lfw")
    factory = GalleryFactory(working_directory, distractors, arguments.gallery_size, len(portraits))
    if "frmdb" in arguments.protocol_names:
        measure_protocol(factory, portraits, {"FRMDB cctv": cctv, "FRMDB views": views})
    if "frmdb-views" in arguments.protocol_names:
        enrollment = {name: paths + views[name] for name, paths in portraits.items()}
        measure_protocol(factory, enrollment, {"FRMDB cctv, with views enrolled too": cctv})


def measure_cfp(arguments, working_directory):
    directories = list_held_out_people(arguments.data_directory / "cfp")[: arguments.person_count]
    portraits = {directory.name: sorted(directory.glob("frontal-*"))[:1] for directory in directories}
    profiles = {directory.name: sorted(directory.glob("profile-*")) for directory in directories}
    measure_protocol(GalleryFactory(working_directory), portraits, {"CFP profiles": profiles})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", metavar="DATA", type=Path)
    parser.add_argument("--only", choices=PROTOCOL_NAMES, action="append", dest="protocol_names")
    parser.add_argument("--people", type=int, dest="person_count", help="use this many people of each set")
    parser.add_argument("--gallery-size", type=int, default=500, help="for FRMDB; LFW people fill the rest")
    arguments = parser.parse_args()
    arguments.protocol_names = arguments.protocol_names or PROTOCOL_NAMES
    with tempfile.TemporaryDirectory() as temporary_path:
        if set(arguments.protocol_names) - {"cfp"}:
            measure_frmdb(arguments, Path(temporary_path))
        if "cfp" in arguments.protocol_names:
            measure_cfp(arguments, Path(temporary_path))


if __name__ == "__main__":
    main()
