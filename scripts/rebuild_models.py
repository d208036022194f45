"""Rebuild the shipped model files (default: all) from LFW, CFP and Faces94.

python -m scripts.rebuild_models DATA [EMBEDDER...] [classic]

DATA has the directories lfw, cfp and faces94, each with one subdirectory per person.
"""

import subprocess
import sys
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

from facestream.core.files import SHIPPED_MODELS_DIRECTORY
from facestream.recognition.model_file import FORMAT_1_EMBEDDER_IDS, load_model, save_model
from facestream.settings.embedder import SHIPPED_EMBEDDER_NAMES
from facestream.vision.embedding.specification import load_specification

# Every n-th photo is used. The 20 photos of a person in Faces94 are frames of one sitting.
PHOTO_STRIDES = {"lfw": 1, "cfp": 1, "faces94": 9}


def is_in_training_split(person_name: str) -> bool:
    """Return True for one third of all names. Every reported measurement uses the other two thirds."""
    return zlib.crc32(person_name.encode()) % 3 == 0


def link_training_photos(data_directory: Path, output_directory: Path) -> None:
    for dataset_name, stride in PHOTO_STRIDES.items():
        for person_directory in (data_directory / dataset_name).resolve().iterdir():
            if is_in_training_split(person_directory.name):
                link_directory = output_directory / f"{dataset_name}-{person_directory.name}"
                link_directory.mkdir(parents=True)
                for path in sorted(person_directory.iterdir())[::stride]:
                    (link_directory / path.name).symlink_to(path)


def main(data_directory: Path, model_names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as temporary_path:
        training_directory, fitted_path = Path(temporary_path, "people"), Path(temporary_path, "model.npz")
        link_training_photos(data_directory, training_directory)
        for name in model_names:
            if name == "classic":
                profile, options, shipped_path = name, [], SHIPPED_MODELS_DIRECTORY / "classic.npz"
            else:
                profile, options = "neural", ["--embedder", name]
                shipped_path = load_specification(name).calibration_path
            command = [sys.executable, "-m", "facestream", "train", str(training_directory)]
            subprocess.run([*command, "--profile", profile, *options, "--out", str(fitted_path)], check=True)
            model = load_model(profile, fitted_path)
            if model.embedder_id == FORMAT_1_EMBEDDER_IDS[profile]:
                # A released eigenspace is kept, so that the templates stored with it stay valid.
                model = replace(model, projector=load_model(profile, shipped_path).projector)
            save_model(model, shipped_path)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:] or [*SHIPPED_EMBEDDER_NAMES, "classic"])
