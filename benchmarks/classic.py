"""Compare the classic profile, run through `enroll` and `identify`, with OpenCV's face recognizers.

python benchmarks/classic.py DIRECTORY [GALLERY_SIZE]

DIRECTORY has one subdirectory per person. The first GALLERY_SIZE people (default 100) are enrolled from their
first four photos, and the others are impostors. Each person's remaining photos are the probes. OpenCV's
recognizers receive facestream's aligned crops and an oracle threshold: the most permissive one that produces
no false match.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from facestream.media.discovery import list_media_entries
from facestream.settings.models import Settings
from facestream.vision.detection.photo import read_photo
from facestream.vision.detection.primary_face import select_primary_face
from facestream.vision.face_extraction import FaceExtraction
from facestream.vision.profile import load_profile

DEFAULT_GALLERY_SIZE = 100
ENROLLMENT_PHOTO_COUNT = 4
MAX_PRINTED_FALSE_MATCH_COUNT = 20
BASELINE_FACTORIES = {
    "Eigen": cv2.face.EigenFaceRecognizer_create,
    "Fisher": cv2.face.FisherFaceRecognizer_create,
    "LBPH": cv2.face.LBPHFaceRecognizer_create,
}


def identify_with_facestream(gallery_paths, probe_paths):
    """Enroll `gallery_paths`, and return the (probe path, person name) pairs that `identify` reports."""
    with tempfile.TemporaryDirectory() as temporary_path:
        people_directory, state_directory = Path(temporary_path, "people"), Path(temporary_path, "state")
        for path in gallery_paths:
            link_path = people_directory / path.parent.name / path.name
            link_path.parent.mkdir(parents=True, exist_ok=True)
            link_path.symlink_to(path)
        command = [sys.executable, "-m", "facestream", "--profile", "classic", "--state", state_directory]
        subprocess.run([*command, "enroll", people_directory], stdout=subprocess.DEVNULL, check=False)
        result = subprocess.run(
            [*command, "identify", "--json", *probe_paths], stdout=subprocess.PIPE, check=False
        )
    return {
        (Path(event["source"]), event["person"]["name"])
        for event in map(json.loads, result.stdout.splitlines())
        if event["type"] == "left" and event["person"]
    }


def evaluate_facestream(gallery_paths, probe_paths, mated_probe_count):
    matches = identify_with_facestream(gallery_paths, probe_paths)
    false_matches = sorted((str(path), name) for path, name in matches if name != path.parent.name)
    tpir = (len(matches) - len(false_matches)) / mated_probe_count
    print(
        f"classic: TPIR {tpir:.2%}, {len(false_matches)} false matches",
        *false_matches[:MAX_PRINTED_FALSE_MATCH_COUNT],
        sep="\n  ",
    )


def extract_labeled_crops(paths, profile, person_names):
    """Return the aligned crop of each photo that has a face, and each crop's index in `person_names`."""
    crops, labels = [], []
    for path in paths:
        photo = read_photo(path, profile.detector)
        if face := select_primary_face(photo):
            crops.append(FaceExtraction(profile, photo.image, face).crop)
            labels.append(person_names.index(path.parent.name))
    return crops, np.array(labels)


def evaluate_baselines(gallery_paths, probe_paths, mated_probe_count, person_names):
    profile = load_profile(Settings(profile="classic"))
    gallery_crops, gallery_labels = extract_labeled_crops(gallery_paths, profile, person_names)
    probe_crops, probe_labels = extract_labeled_crops(probe_paths, profile, person_names)
    for baseline_name, create_recognizer in BASELINE_FACTORIES.items():
        recognizer = create_recognizer()
        recognizer.train(gallery_crops, gallery_labels)
        start_cpu_time_s = time.process_time()
        predicted_labels, distances = np.array([recognizer.predict(crop) for crop in probe_crops]).T
        cpu_ms_per_probe = 1000 * (time.process_time() - start_cpu_time_s) / len(probe_crops)
        is_correct = predicted_labels == probe_labels
        is_accepted = distances < distances[~is_correct].min(initial=np.inf)
        print(
            f"{baseline_name}: TPIR {is_accepted.sum() / mated_probe_count:.2%},",
            f"rank-1 rate {is_correct.sum() / mated_probe_count:.2%}, {cpu_ms_per_probe:.1f} ms per probe",
        )


def main(dataset_directory: Path, gallery_size: int) -> None:
    paths_by_name = {
        directory.name: list_media_entries(directory)
        for directory in list_media_entries(dataset_directory.resolve())
        if directory.is_dir()
    }
    person_names = list(paths_by_name)
    enrolled_names = person_names[:gallery_size]
    gallery_paths = [path for name in enrolled_names for path in paths_by_name[name][:ENROLLMENT_PHOTO_COUNT]]
    probe_paths = [path for paths in paths_by_name.values() for path in paths[ENROLLMENT_PHOTO_COUNT:]]
    mated_probe_count = sum(path.parent.name in enrolled_names for path in probe_paths)
    print(
        f"{mated_probe_count} probes of {gallery_size} enrolled people,",
        f"{len(probe_paths) - mated_probe_count} probes of {len(person_names) - gallery_size} impostors",
    )
    evaluate_facestream(gallery_paths, probe_paths, mated_probe_count)
    evaluate_baselines(gallery_paths, probe_paths, mated_probe_count, person_names)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) == 3 else DEFAULT_GALLERY_SIZE)
