"""CPU time of `enroll` and `identify` per small or 12-megapixel photo, on all cores, excluding startup."""

import time

import cv2
import numpy as np

from benchmarks.harness import identify_files, link_person_photos, list_held_out_people, run_facestream
from benchmarks.speed.context import measure_child_cpu_time, run_baseline

PHOTO_COUNTS_BY_SIZE = {"small": 500, "12 MP": 120}
# A run on this many photos is subtracted as the startup cost. It makes every thread load its networks.
STARTUP_PHOTO_COUNT = 8
LARGE_SIZE_WH = (3000, 4000)
_SENSOR_NOISE = np.random.default_rng(0).integers(0, 7, (*LARGE_SIZE_WH[::-1], 3), np.uint8)


def _write_large_photo(input_path, output_path):
    """Crop an LFW photo to 3:4, upscale it and add noise, to approximate a JPEG from a phone."""
    image = cv2.resize(cv2.imread(str(input_path))[:, 31:219], LARGE_SIZE_WH, interpolation=cv2.INTER_CUBIC)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(output_path), cv2.add(image, _SENSOR_NOISE), [cv2.IMWRITE_JPEG_QUALITY, 92])


def _prepare_photos(person_directories, size_name, photo_index, output_directory):
    """Put each person's photo at `photo_index` in `output_directory`, at the size `size_name`."""
    if size_name == "small":
        link_person_photos(person_directories, output_directory, photo_index)
        return
    for person_directory in person_directories:
        path = sorted(person_directory.iterdir())[photo_index]
        _write_large_photo(path, output_directory / person_directory.name / path.name)


def _measure_cpu_and_wall_time(function, *arguments, **options):
    """Return the result of `function`, and the array [child CPU seconds, wall seconds]."""
    start_time = time.monotonic()
    result, cpu_time_s = measure_child_cpu_time(function, *arguments, **options)
    return result, np.array([cpu_time_s, time.monotonic() - start_time])


def _report_cpu_comparison(context, workload, photo_count, cpu_and_wall_times_s, baseline_result):
    """Print each program's CPU time per photo, and record it for the chart."""
    cpu_ms, wall_ms = cpu_and_wall_times_s * 1000 / (photo_count - STARTUP_PHOTO_COUNT)
    baseline_cpu_ms = baseline_result["cpu_ms_per_image"]
    context.cpu_ms_by_workload[workload] = {"OpenCV loop": baseline_cpu_ms, "facestream": cpu_ms}
    print(
        f"{workload}: CPU ms per photo: OpenCV loop {baseline_cpu_ms:.1f}, facestream {cpu_ms:.1f}:",
        f"{baseline_cpu_ms / cpu_ms:.2f}x, on {cpu_ms / wall_ms:.1f} cores",
    )


def _measure_enrollment(context, size_name, photo_count, working_directory):
    """Enroll `working_directory`/gallery with both programs, into state/ and gallery.npz."""
    gallery_directory = working_directory / "gallery"
    startup_paths = sorted(gallery_directory.iterdir())[:STARTUP_PHOTO_COUNT]
    _, startup_times_s = _measure_cpu_and_wall_time(
        run_facestream, working_directory / "startup-state", "enroll", *startup_paths, allow_input_errors=True
    )
    _, total_times_s = _measure_cpu_and_wall_time(
        run_facestream, working_directory / "state", "enroll", gallery_directory, allow_input_errors=True
    )
    baseline_result = run_baseline(
        "--enroll", gallery_directory, "--gallery", working_directory / "gallery.npz"
    )
    _report_cpu_comparison(
        context, f"Enroll, {size_name} photo", photo_count, total_times_s - startup_times_s, baseline_result
    )


def _measure_identification(context, size_name, photo_count, working_directory):
    """Identify `working_directory`/probes with both programs. Call `_measure_enrollment` first."""
    probe_directory, state_directory = working_directory / "probes", working_directory / "state"
    startup_paths = sorted(probe_directory.iterdir())[:STARTUP_PHOTO_COUNT]
    _, startup_times_s = _measure_cpu_and_wall_time(identify_files, state_directory, *startup_paths)
    events, total_times_s = _measure_cpu_and_wall_time(identify_files, state_directory, probe_directory)
    baseline_result = run_baseline(
        *probe_directory.glob("*/*"), "--gallery", working_directory / "gallery.npz"
    )
    _report_cpu_comparison(
        context, f"Identify, {size_name} photo", photo_count, total_times_s - startup_times_s, baseline_result
    )
    matches_by_program = {
        "OpenCV loop": baseline_result["matches"],
        "facestream": [(event["source"], event["person"]["name"]) for event in events if event["person"]],
    }
    for program, matches in matches_by_program.items():
        correct_count = sum(f"/{name}/" in source for source, name in matches)
        print(
            f"  {program}: {correct_count} of {photo_count} identified,",
            f"{len(matches) - correct_count} matches to other people",
        )


def measure_photo_throughput(context):
    """Enroll each person's first photo, and identify their second."""
    eligible_directories = [
        directory
        for directory in list_held_out_people(context.data_directory / "lfw")
        if len(list(directory.iterdir())) > 1
    ]
    for size_name, photo_count in PHOTO_COUNTS_BY_SIZE.items():
        person_directories = eligible_directories[:photo_count]
        working_directory = context.temporary_directory / size_name
        _prepare_photos(person_directories, size_name, 0, working_directory / "gallery")
        _prepare_photos(person_directories, size_name, 1, working_directory / "probes")
        _measure_enrollment(context, size_name, photo_count, working_directory)
        _measure_identification(context, size_name, photo_count, working_directory)
