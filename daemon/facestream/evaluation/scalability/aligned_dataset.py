"""Reading a dataset of aligned face crops, which needs no detector."""

import logging
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from math import acos, cos, degrees, radians
from pathlib import Path

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.core.concurrency import get_cpu_count
from facestream.core.errors import InputError, SetupError
from facestream.media.discovery import PHOTO_SUFFIXES, list_media_entries
from facestream.recognition.eigenspace.eigenface import normalize_brightness

logger = logging.getLogger(__name__)


def read_grayscale_images(
    paths: Sequence[Path], size_wh: tuple[int, int] | None = None, thread_count: int | None = None
) -> ImageArray:
    """Decode `paths` in parallel to (images, height, width). `size_wh` defaults to the first image's size."""

    def read_image(path: Path) -> ImageArray:
        image = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
        if image is None:
            raise InputError(f"{path}: not a readable image; remove or replace it")
        return cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA) if size_wh else image

    if size_wh is None:
        height, width = read_image(paths[0]).shape
        size_wh = width, height
    with ThreadPoolExecutor(thread_count or get_cpu_count()) as executor:
        return np.stack(list(executor.map(read_image, paths)))


def read_aligned_dataset(
    directory: Path,
    enrollment_stems: Sequence[str],
    probe_patterns: Sequence[str] = ("*",),
    max_angle_degrees: float | None = None,
) -> FloatArray:
    """Return brightness-normalized (people, illuminations, height, width) images; a missing image is zero.

    `directory` has one subdirectory per person, in which each file's stem identifies its illumination. The
    illuminations are `enrollment_stems`, followed by the other stems that match one of the shell-style
    `probe_patterns` and are within `max_angle_degrees` of the camera axis.
    """
    paths_by_person_directory = {
        person_directory: {
            path.stem: path
            for path in list_media_entries(person_directory)
            if path.suffix.lower() in PHOTO_SUFFIXES
        }
        for person_directory in filter(Path.is_dir, list_media_entries(directory))
    }
    all_stems = sorted(
        {stem for paths_by_stem in paths_by_person_directory.values() for stem in paths_by_stem}
    )
    if not all_stems:
        raise SetupError(
            f"{directory}: no images found; expected one subdirectory of aligned crops per person"
        )
    if unknown_stems := [stem for stem in enrollment_stems if stem not in all_stems]:
        raise SetupError(
            f"--train: no image in {directory} has the stem {unknown_stems[0]} (example stem: {all_stems[0]})"
        )
    selected_stems = [*enrollment_stems] + [
        stem
        for stem in all_stems
        if stem not in enrollment_stems
        and any(fnmatchcase(stem, pattern) for pattern in probe_patterns)
        and (max_angle_degrees is None or parse_illumination_angle(stem) <= max_angle_degrees)
    ]

    enrollable_people = []
    for person_directory, paths_by_stem in paths_by_person_directory.items():
        if missing_stems := [stem for stem in enrollment_stems if stem not in paths_by_stem]:
            logger.warning(
                "%s: skipped, because enrollment image %s is missing", person_directory, missing_stems[0]
            )
        else:
            enrollable_people.append(paths_by_stem)
    if not enrollable_people:
        raise SetupError(f"--train: no person in {directory} has all of {', '.join(enrollment_stems)}")
    return _read_image_grid(enrollable_people, selected_stems)


def parse_illumination_angle(stem: str) -> float:
    """Return the degrees between the camera axis and the light source of a Yale B `stem` like A+035E-20."""
    match = re.search(r"A([+-]\d+)E([+-]\d+)", stem)
    if not match:
        raise SetupError(f"--within: {stem} has no azimuth and elevation like A+035E-20; use --test instead")
    azimuth, elevation = radians(int(match[1])), radians(int(match[2]))
    return round(degrees(acos(cos(azimuth) * cos(elevation))), 6)


def _read_image_grid(people: Sequence[dict[str, Path]], stems: Sequence[str]) -> FloatArray:
    """Return (people, stems, height, width) images, given each person's paths by stem."""
    is_present = np.array([[stem in paths_by_stem for stem in stems] for paths_by_stem in people])
    images = read_grayscale_images(
        [paths_by_stem[stem] for paths_by_stem in people for stem in stems if stem in paths_by_stem]
    )
    grid = np.zeros((*is_present.shape, *images.shape[1:]), np.float32)
    grid[is_present] = normalize_brightness(images.reshape(len(images), -1)).reshape(images.shape)
    return grid
