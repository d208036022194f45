"""Measure the liveness check: attacks that are named, live visits that are called spoofs, and its cost.

python -m benchmarks.liveness DATA [--part nuaa|variants|msu|media|live|cost] [--without depth|liveness]
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest import mock

import av
import cv2

from benchmarks import liveness_variants
from benchmarks.doorway_variants import create_variant
from benchmarks.harness import run_facestream
from facestream.application.file_batch import identify_files
from facestream.application.identification import load_file_identifier
from facestream.events import Identified, Left
from facestream.settings.models import Settings
from facestream.vision.liveness.depth import DepthMonitor
from tests.support.command import MODELS_DIRECTORY

COST_ROUND_COUNT = 15
EMPTY_SCENE_FRAME_COUNT = 6


def get_person_name(path):
    return path.stem.partition("_")[0]


def get_half(path):
    """The people's numbers are odd, and the halves take every other one."""
    return "fit" if int(get_person_name(path)) % 4 == 1 else "report"


def list_files(directory):
    return sorted(path for path in directory.rglob("*") if path.is_file())


def iterate_event_lists(identifier, paths):
    return (list(result.events) for result in identify_files(identifier, paths, {}))


def list_events(identifier, path):
    return next(iterate_event_lists(identifier, [path]))


def get_first_name_times(events):
    """Return the offset in seconds at which each person is first named."""
    named_events = [event for event in events if isinstance(event, Identified) and event.person]
    return {event.person.name: float(event.time[17:-1]) for event in reversed(named_events)}


class LivenessBenchmark:
    def __init__(self, data_directory, work_directory, checks_liveness):
        self._data_directory, self._work_directory = data_directory, work_directory
        self._checks_liveness = checks_liveness

    def load_identifier(self, gallery_name, portrait_paths, get_name=get_person_name):
        state_directory = self._work_directory / gallery_name
        if not state_directory.exists():
            people_directory = self._work_directory / f"{gallery_name}-people"
            for path in portrait_paths:
                link_path = people_directory / get_name(path) / path.name
                link_path.parent.mkdir(parents=True)
                link_path.symlink_to(path.resolve())
            run_facestream(state_directory, "enroll", people_directory)
        settings = Settings(state=state_directory, models=MODELS_DIRECTORY)
        return load_file_identifier(settings, checks_liveness=self._checks_liveness)

    def print_named_counts(self, title, identifier, paths):
        """Print how many of `paths` name their person in any event, and how many have a spoof."""
        counts, paths = Counter(), list(paths)
        for path, all_events in zip(paths, iterate_event_lists(identifier, paths), strict=True):
            events = [event for event in all_events if isinstance(event, Identified | Left)]
            half = get_half(path)
            counts[half] += 1
            counts[half, "named"] += any(
                event.person and event.person.name == get_person_name(path) for event in events
            )
            counts[half, "spoof"] += any(event.liveness == "spoof" for event in events)
        summaries = (
            f"{half} half: {counts[half, 'named']} of {counts[half]} named, "
            f"{counts[half, 'spoof']} with a spoof"
            for half in ("fit", "report")
        )
        print(f"{title:<34}", "; ".join(summaries), flush=True)

    def measure_nuaa(self):
        for label in ("live", "print"):
            self.print_named_counts(f"NUAA {label}", self._load_nuaa(), self._list_spoof_files("nuaa", label))

    def measure_variants(self):
        identifier = self._load_nuaa()
        shrink_transforms = liveness_variants.SHRINK_TRANSFORMS
        print_transforms = shrink_transforms | liveness_variants.TILT_TRANSFORMS
        for label, transforms in (("live", shrink_transforms), ("print", print_transforms)):
            for name, transform in transforms.items():
                paths = (
                    liveness_variants.transform_clip(path, self._work_directory / path.name, transform)
                    for path in self._list_spoof_files("nuaa", label)
                )
                self.print_named_counts(f"NUAA {label}, {name}", identifier, paths)

    def measure_msu(self):
        identifier = self._load_msu()
        for label in ("live", "ipad", "iphone", "printed"):
            self.print_named_counts(f"MSU {label}", identifier, self._list_spoof_files("msu", label))

    def measure_media(self):
        """Film MSU's stills, which fill the view: fixed, or hand-held after an empty doorway."""
        identifier = self._load_msu()
        with av.open(str(self._data_directory / "doorway" / "empty-1080p.mp4")) as container:
            scene = next(container.decode(video=0)).to_ndarray(format="bgr24")

        def film_still(path, is_hand_held):
            pixels = cv2.imread(str(path))
            scene_frames = [cv2.resize(scene, pixels.shape[1::-1])] * EMPTY_SCENE_FRAME_COUNT * is_hand_held
            frames = liveness_variants.generate_medium_frames(
                pixels, is_hand_held=is_hand_held, seed=int(path.stem)
            )
            return liveness_variants.write_clip(
                self._work_directory / f"{path.stem}.mp4", itertools.chain(scene_frames, frames)
            )

        for label, is_hand_held in itertools.product(("ipad", "iphone", "printed"), (False, True)):
            paths = (film_still(path, is_hand_held) for path in self._list_spoof_files("msu", label))
            self.print_named_counts(
                f"MSU {label}, {'hand-held' if is_hand_held else 'fixed'}", identifier, paths
            )

    def measure_live(self):
        identifier, data_directory = self._load_doorway(), self._data_directory
        doorway_path = data_directory / "doorway" / "doorway.mp4"
        doorway_paths = {"doorway": doorway_path} | {
            f"doorway, {name}": create_variant(name, doorway_path, self._work_directory).path
            for name in ("grey", "quarter")
        }
        path_lists = {title: [path] for title, path in doorway_paths.items()} | {
            name: list_files(data_directory / name)
            for name in ("grid", "scenes", "frmdb/cctv", "frmdb/views")
        }
        for title, paths in path_lists.items():
            events = itertools.chain.from_iterable(iterate_event_lists(identifier, paths))
            counts = Counter(event.liveness for event in events if isinstance(event, Left))
            print(f"{title:<34} {counts.total()} visits: {dict(counts.most_common())}", flush=True)
            if title in doorway_paths:
                self._print_name_delays(identifier, paths[0])

    def measure_cost(self):
        identifier, path = self._load_doorway(), self._data_directory / "doorway" / "busy-1080p.mp4"
        self._print_name_delays(identifier, path)
        cpu_times_s = {False: [], True: []}
        for _, checks_liveness in itertools.product(range(COST_ROUND_COUNT), cpu_times_s):
            start_time_s = time.process_time()
            list_events(replace(identifier, checks_liveness=checks_liveness), path)
            cpu_times_s[checks_liveness].append(time.process_time() - start_time_s)
        ratios = [
            checked_s / unchecked_s for unchecked_s, checked_s in zip(*cpu_times_s.values(), strict=True)
        ]
        quartiles = ", ".join(f"{ratio - 1:+.1%}" for ratio in statistics.quantiles(ratios))
        print(f"crowded clip: quartiles of the added CPU time over {len(ratios)} pairs of runs: {quartiles}")

    def _print_name_delays(self, identifier, path):
        checked, unchecked = (
            get_first_name_times(list_events(replace(identifier, checks_liveness=checks_liveness), path))
            for checks_liveness in (True, False)
        )
        delays_ms = sorted(
            round(1000 * (checked[name] - unchecked[name])) for name in checked.keys() & unchecked
        )
        print(
            f"  names lost: {len(unchecked.keys() - checked)} of {len(unchecked)}; delays in ms: {delays_ms}"
        )

    def _list_spoof_files(self, *parts):
        return list_files(self._data_directory.joinpath("spoof", *parts))

    def _load_nuaa(self):
        return self.load_identifier("nuaa", self._list_spoof_files("nuaa", "portraits"))

    def _load_msu(self):
        """MSU has one live still per person, so that probe is also the enrollment photo."""
        return self.load_identifier("msu", self._list_spoof_files("msu", "live"))

    def _load_doorway(self):
        return self.load_identifier(
            "doorway",
            list_files(self._data_directory / "doorway" / "portraits"),
            lambda path: path.parent.name,
        )


def main():
    part_names = ("nuaa", "variants", "msu", "media", "live", "cost")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    parser.add_argument("--part", choices=part_names, action="append", dest="part_names")
    parser.add_argument(
        "--without", choices=("depth", "liveness"), help="disable the temporal cues, or all checks"
    )
    arguments = parser.parse_args()
    if arguments.without == "depth":
        mock.patch.object(DepthMonitor, "assess_tracks", return_value={}).start()
    with tempfile.TemporaryDirectory() as temporary_path:
        benchmark = LivenessBenchmark(
            arguments.data_directory, Path(temporary_path), arguments.without != "liveness"
        )
        for part_name in arguments.part_names or part_names:
            getattr(benchmark, f"measure_{part_name}")()


if __name__ == "__main__":
    main()
