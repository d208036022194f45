"""The CPU cost of each shipped embedding network, and the effect of quantization on its accuracy.

python -m benchmarks.embedders DATA
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from facestream.core.arrays import normalize_l2
from facestream.inference.manifest import MANIFEST
from facestream.settings.models import Settings
from facestream.vision.detection.photo import read_photo
from facestream.vision.detection.primary_face import select_primary_face
from facestream.vision.embedding import neural
from facestream.vision.face_extraction import FaceExtraction
from facestream.vision.profile import load_profile
from scripts.rebuild_models import is_in_training_split
from tests.support.command import MODELS_DIRECTORY

MAX_PHOTOS_PER_PERSON = 3
FALSE_MATCH_RATE = 1e-4


def read_held_out_crops(lfw_directory):
    """Return the crops and person labels of the people with several photos who are in no fit."""
    profile, crops, labels = load_profile(Settings(models=MODELS_DIRECTORY)), [], []
    for label, directory in enumerate(sorted(lfw_directory.iterdir())):
        paths = sorted(directory.iterdir())[:MAX_PHOTOS_PER_PERSON]
        for path in paths if len(paths) > 1 and not is_in_training_split(directory.name) else ():
            photo = read_photo(path, profile.detector)
            if face := select_primary_face(photo):
                crops.append(FaceExtraction(profile, photo.image, face).crop)
                labels.append(label)
    return np.array(crops), np.array(labels)


def measure_embedder(entry, directory, crops):
    """Return the normalized embeddings, the CPU ms until the first embedding, and the CPU ms per face."""
    embedder = neural.NetworkEmbedder(entry, directory / entry.files[0].filename, "CPU")
    start_time = time.process_time()
    embedder.embed_faces(crops[:1])
    loaded_time = time.process_time()
    embeddings = normalize_l2(embedder.embed_faces(crops))
    return (
        embeddings,
        1000 * (loaded_time - start_time),
        1000 * (time.process_time() - loaded_time) / len(crops),
    )


def compute_false_non_match_rate(embeddings, labels):
    templates, (rows, columns) = (
        normalize_l2(embeddings - embeddings.mean(axis=0)),
        np.triu_indices(len(labels), 1),
    )
    scores, is_genuine = (templates @ templates.T)[rows, columns], labels[rows] == labels[columns]
    return np.mean(scores[is_genuine] <= np.quantile(scores[~is_genuine], 1 - FALSE_MATCH_RATE))


def main(data_directory):
    crops, labels = read_held_out_crops(data_directory / "lfw")
    print(f"{len(crops):,} photos of {len(set(labels)):,} people; FNMR at an FMR of {FALSE_MATCH_RATE:g}")
    for name, entry in MANIFEST.embedders.items():
        with tempfile.TemporaryDirectory() as directory:  # It has no compiled network yet.
            for file in entry.files:
                shutil.copy(MODELS_DIRECTORY / file.filename, directory)
            with patch.object(neural, "find_quantization_scheme", return_value=None):
                unquantized = measure_embedder(entry, Path(directory), crops)
            compile_ms = measure_embedder(entry, Path(directory), crops[:1])[1]
            quantized = measure_embedder(entry, Path(directory), crops)
        for precision, (embeddings, load_ms, face_ms) in (("float", unquantized), ("8-bit", quantized)):
            error_rate = compute_false_non_match_rate(embeddings, labels)
            print(f"{name}, {precision}: {face_ms:.1f} ms/face, load {load_ms:.0f} ms, FNMR {error_rate:.2%}")
        mean_cosine = np.vecdot(unquantized[0], quantized[0]).mean()
        print(f"{name}: first 8-bit load {compile_ms:.0f} ms, mean cosine to float {mean_cosine:.4f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
