"""Run the open-set protocol on LFW photos that are rotated without an EXIF tag.

python -m benchmarks.rotation DATA [neural|classic]

The people are outside the training split, on which the orientation thresholds were chosen.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import list_held_out_people
from facestream.evaluation.open_set import FACESTREAM_RULE, OpenSetExperiment
from facestream.media.photo_reader import decode_photo
from facestream.settings.models import Settings
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY

PERSON_COUNT = 600
# Successive photos cycle through the counts, so in "mixed" a probe and its enrolled photo mostly differ.
QUARTER_TURN_COUNTS_BY_VARIANT = {"upright": [0], "90°": [1], "180°": [2], "270°": [3], "mixed": [0, 1, 2, 3]}


def write_rotated_photos(person_directories, quarter_turn_counts, output_directory):
    """Write a lossless, rotated copy of every photo, and return the copies' paths by person label."""
    paths_by_person, turn_counts = {}, itertools.cycle(quarter_turn_counts)
    for label, person_directory in enumerate(person_directories):
        for path in sorted(person_directory.iterdir()):
            output_path = output_directory / f"{path.stem}.bmp"
            cv2.imwrite(str(output_path), np.rot90(decode_photo(path)[0], next(turn_counts)))
            paths_by_person.setdefault(label, []).append(output_path)
    return paths_by_person


def main(data_directory, profile_name="neural"):
    settings = Settings(models=MODELS_DIRECTORY, profile=profile_name)
    profile = load_profile(settings)
    person_directories = list_held_out_people(Path(data_directory) / "lfw")[:PERSON_COUNT]
    for variant, quarter_turn_counts in QUARTER_TURN_COUNTS_BY_VARIANT.items():
        with tempfile.TemporaryDirectory() as directory:
            paths_by_person = write_rotated_photos(person_directories, quarter_turn_counts, Path(directory))
            experiment = OpenSetExperiment(paths_by_person, profile, 1, on_progress=lambda: None)
        result = experiment.run([experiment.eligible_labels], settings.strangers_named)
        counts = result.counts_by_rule[FACESTREAM_RULE]
        print(
            f"{variant}: enrolled {result.gallery_size - result.failed_enrollment_count} of "
            f"{result.gallery_size}; {result.mated_probe_count} mated probes: TPIR {counts.tpir:.1%}, "
            f"misidentification rate {counts.misidentification_rate:.2%}; "
            f"{result.impostor_probe_count} impostor probes: FPIR {counts.fpir:.2%}",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
