"""Rebuild models/*-ranges.npy: the activation range of each channel of an embedder, for 8-bit quantization.

python -m scripts.calibrate_int8 LFW_DIRECTORY [EMBEDDER...]
"""

import os
import sys
from pathlib import Path

import cv2
import numpy as np

from facestream.inference.download import ensure_network
from facestream.inference.manifest import MANIFEST
from facestream.inference.openvino_backend import OpenVinoSession, create_graph, ops, read_graph
from facestream.settings.models import Settings
from facestream.settings_file import load_settings
from facestream.vision.alignment import CROP_SIDE_PX
from facestream.vision.detection.photo import read_photo
from facestream.vision.detection.primary_face import select_primary_face
from facestream.vision.embedding.neural import InputConverter
from facestream.vision.embedding.quantization.schemes import SCHEMES_BY_EMBEDDER_NAME
from facestream.vision.face_extraction import FaceExtraction
from facestream.vision.profile import load_profile
from scripts.rebuild_models import is_in_training_split

CALIBRATION_PERSON_COUNT = 300
# A range covers this quantile of the per-face extremes. Full coverage would waste levels on outliers.
RANGE_QUANTILE = 0.97
CROP_SIZE_WH = (CROP_SIDE_PX, CROP_SIDE_PX)
# (downscaled size or None, brightness gain), applied in rotation. LFW's photos are brighter and sharper than
# camera frames, so two of every three crops are degraded.
AUGMENTATIONS = ((None, 1), ((40, 40), 0.7), (None, 0.3))


def generate_calibration_crops(lfw_directory, profile):
    """Yield an aligned, augmented BGR crop from the first photo of each calibration person."""
    person_directories = [path for path in sorted(lfw_directory.iterdir()) if is_in_training_split(path.name)]
    for index, person_directory in enumerate(person_directories[:CALIBRATION_PERSON_COUNT]):
        photo = read_photo(min(person_directory.iterdir()), profile.detector)
        if face := select_primary_face(photo):
            crop = FaceExtraction(profile, photo.image, face).crop
            downscaled_size_wh, gain = AUGMENTATIONS[index % len(AUGMENTATIONS)]
            if downscaled_size_wh:
                crop = cv2.resize(crop, downscaled_size_wh, interpolation=cv2.INTER_AREA)
                crop = cv2.resize(crop, CROP_SIZE_WH)
            yield cv2.convertScaleAbs(crop, alpha=gain)


def measure_activation_ranges(embedder_name, crops, models_directory):
    """Return (3, channels): each channel's low, high and mean value on `crops`."""
    entry = MANIFEST.embedders[embedder_name]
    graph, converter = read_graph(ensure_network(entry, models_directory)), InputConverter(entry)
    activation_nodes = SCHEMES_BY_EMBEDDER_NAME[embedder_name].find_activation_nodes(graph)
    statistic_nodes = [
        ops.concat([reduction(node, [2, 3]) for node in activation_nodes], 1)
        for reduction in (ops.reduce_min, ops.reduce_max, ops.reduce_mean)
    ]
    output_node = ops.unsqueeze(ops.concat(statistic_nodes, 0), 0)
    session = OpenVinoSession(create_graph(output_node, graph.get_parameters()), converter.size_wh)
    minima, maxima, means = np.stack(
        [session.run_batch(converter.convert_crop(crop)[None])[0].copy() for crop in crops], axis=1
    )
    lows, highs = np.quantile(minima, 1 - RANGE_QUANTILE, axis=0), np.quantile(maxima, RANGE_QUANTILE, axis=0)
    return np.array([lows, highs, means.mean(axis=0)], np.float32)


def main(lfw_directory: Path, embedder_names: list[str]) -> None:
    models_directory = Path(os.environ.get("FACESTREAM_MODELS") or load_settings(None, {}).models)
    crops = list(generate_calibration_crops(lfw_directory, load_profile(Settings(models=models_directory))))
    for name in embedder_names:
        ranges = measure_activation_ranges(name, crops, models_directory)
        np.save(SCHEMES_BY_EMBEDDER_NAME[name].ranges_path, ranges)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:] or list(SCHEMES_BY_EMBEDDER_NAME))
