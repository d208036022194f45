"""Check that each degradation of real video gets its own advice, and that unchanged video gets none.

python -m benchmarks.camera_quality DATA [--cache DIR] [--only doorway|grid|nuaa|frmdb]
"""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.video_visits import (
    collect_clip_visits,
    collect_still_visits,
    create_recognizer,
    enroll_photos,
    observe_still,
)
from facestream.application.camera_quality.report import build_report
from facestream.pipeline.quality_counters import list_visit_counters
from facestream.settings.models import Settings
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY
from tests.support.recordings import filter_frames, write_recording

FRAME_RATE = 6


def build_gain_filter(gain):
    return "lutrgb=" + ":".join(f"{channel}=val*{gain}" for channel in "rgb")


def build_scale_filter(factor):
    return f"scale=trunc(iw*{factor}/2)*2:-2"


def list_variants(scales, blur_sigmas_px, dark_gains, bright_gains):
    """Return the FFmpeg filters of each variant, by name."""
    return {
        "unchanged": (),
        **{f"scale-{factor}": (build_scale_filter(factor),) for factor in scales},
        **{f"blur-{sigma}": (f"gblur=sigma={sigma}",) for sigma in blur_sigmas_px},
        **{f"gain-{gain}": (build_gain_filter(gain),) for gain in (*dark_gains, *bright_gains)},
    }


# The strengths differ, because the clips differ in face size and brightness.
VARIANTS_BY_DATASET = {
    "doorway": list_variants((0.5, 0.35, 0.25), (2, 4), (0.25,), (5, 8)),
    "grid": list_variants((0.35,), (4,), (0.25,), (2, 3)),
    "nuaa": list_variants((0.2,), (8,), (0.2,), (2.5,)),
}


def list_inputs(dataset, data_directory):
    """Return the clips of `dataset`, and its enrollment photos by name."""
    if dataset == "doorway":
        portrait_directories = sorted((data_directory / "doorway/portraits").iterdir())
        paths_by_name = {path.name: list(path.iterdir()) for path in portrait_directories}
        return [data_directory / "doorway/doorway.mp4"], paths_by_name
    if dataset == "grid":
        return [min(path.iterdir()) for path in sorted((data_directory / "grid").iterdir())], {}
    portraits = sorted((data_directory / "spoof/nuaa/portraits").iterdir())
    clips = [min((data_directory / "spoof/nuaa/live").glob(f"{path.stem}_*")) for path in portraits]
    return clips, {path.stem: [path] for path in portraits}


def encode_variant(clip_path, filters, output_path):
    if not output_path.exists():
        output_path.parent.mkdir(parents=True, exist_ok=True)
        frames = filter_frames(clip_path, f"fps={FRAME_RATE}", *filters)
        partial_path = output_path.with_stem("partial")
        write_recording(partial_path, frames, FRAME_RATE, options={"preset": "veryfast"}).replace(output_path)
    return output_path


def print_report(title, visits):
    report = build_report(Counter(name for visit in visits for name in list_visit_counters(visit)))
    advice = ", ".join(f"{item.code} {item.visit_count}" for item in report.advice) or "none"
    print(f"{title}: {report.verdict}; {report.summary}; advice: {advice}", flush=True)


def check_clips(dataset, data_directory, cache_directory, state_directory, profile):
    clips, paths_by_name = list_inputs(dataset, data_directory)
    entries = list(enroll_photos(state_directory, profile, paths_by_name).values())
    for name, filters in VARIANTS_BY_DATASET[dataset].items():
        paths = [
            encode_variant(clip, filters, cache_directory / dataset / name / f"{clip.stem}.mp4")
            for clip in clips
        ]
        for person_count in sorted({len(entries), len(entries) if filters else min(2, len(entries))}):
            recognizer = create_recognizer(profile, entries[:person_count])
            visits = [visit for path in paths for visit in collect_clip_visits(path, profile, recognizer)]
            print_report(f"{dataset} {name}, {person_count} enrolled", visits)
        if not filters:
            start_time = time.process_time()
            for visit in 100 * visits:
                list_visit_counters(visit)
            print(f"  CPU time per visit: {(time.process_time() - start_time) / len(visits) * 1e4:.0f} µs")


def check_stills(directory, state_directory, profile):
    """Treat each of FRMDB's angles and cameras as a camera, and each still as a visit."""
    portraits = {path.stem: [path] for path in (directory / "portraits").iterdir()}
    recognizer = create_recognizer(profile, enroll_photos(state_directory, profile, portraits).values())
    visits_by_camera = defaultdict(list)
    for path in sorted([*(directory / "views").iterdir(), *(directory / "cctv").iterdir()]):
        camera = f"{path.parent.name} {path.stem.partition('_')[2]}"
        visits_by_camera[camera] += collect_still_visits(observe_still(path, profile), profile, recognizer)
    for camera, visits in visits_by_camera.items():
        print_report(f"frmdb {camera}", visits)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    parser.add_argument("--cache", type=Path, dest="cache_directory", help="keep the encoded variants here")
    parser.add_argument("--only", choices=[*VARIANTS_BY_DATASET, "frmdb"], action="append", dest="datasets")
    arguments = parser.parse_args()
    profile = load_profile(Settings(models=MODELS_DIRECTORY))
    with tempfile.TemporaryDirectory() as temporary_path:
        for dataset in arguments.datasets or [*VARIANTS_BY_DATASET, "frmdb"]:
            state_directory = Path(temporary_path) / f"state-{dataset}"
            if dataset == "frmdb":
                check_stills(arguments.data_directory / "frmdb", state_directory, profile)
            else:
                cache_directory = arguments.cache_directory or Path(temporary_path)
                check_clips(dataset, arguments.data_directory, cache_directory, state_directory, profile)


if __name__ == "__main__":
    main()
