"""Minivision's MiniFASNet pair, which tells a live face from a print or a screen in one frame."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from facestream.core.arrays import ImageArray
from facestream.inference.session import InferenceSession
from facestream.media.image import PlanarImage
from facestream.vision.detection.types import FaceDetection
lazy from facestream.inference.openvino_backend import OpenVinoSession, read_graph

CROP_SCALES = (2.7, 4.0)
"""The crops of V2 and V1SE, in multiples of the face's box: wide enough to include a medium's edge."""
CROP_SIZE_WH = (80, 80)
CROPS_SHAPE = (len(CROP_SCALES), *CROP_SIZE_WH, 3)
EARLY_EXIT_LOGIT = 2.0
"""The first network's logit that confirms a live face by itself. Over 99% of prints score lower."""
_LIVE_CLASS_INDEX = 1


def extract_liveness_crops(image: PlanarImage, face: FaceDetection) -> ImageArray:
    """Return the upright BGR crops of `CROPS_SHAPE`. As in training, each is fitted into `image`."""
    (image_width, image_height), box = image.size_wh, face.box
    crops = []
    for crop_scale in CROP_SCALES:
        scale = min(crop_scale, image_width / box.width, image_height / box.height)
        width, height = max(int(box.width * scale), 1), max(int(box.height * scale), 1)
        x = int(min(max(box.center[0] - width / 2, 0), image_width - width))
        y = int(min(max(box.center[1] - height / 2, 0), image_height - height))
        crops.append(
            np.rot90(image.crop_and_resize((x, y, width, height), CROP_SIZE_WH), face.quarter_turn_count)
        )
    return np.array(crops)


def compute_black_level(crops: ImageArray) -> float:
    """Return the gray level of the darkest percent of the face and its surround. Ink raises it."""
    return float(np.percentile(cv2.cvtColor(crops[0], cv2.COLOR_BGR2GRAY), 1))


class MiniFasNetClassifier:
    """`network_paths` are in the order of `CROP_SCALES`, and are loaded on first use. Not thread-safe."""

    def __init__(self, network_paths: Sequence[Path], device: str) -> None:
        self._network_paths, self._device = network_paths, device

    @cached_property
    def _sessions(self) -> list[InferenceSession]:
        return [OpenVinoSession(read_graph(path), CROP_SIZE_WH, self._device) for path in self._network_paths]

    def warm_up(self) -> None:
        """Load the networks now, so that the first face is not delayed."""
        self.compute_logit(np.zeros(CROPS_SHAPE, np.uint8))

    def compute_logit(self, crops: ImageArray, *, allows_early_exit: bool = False) -> float:
        """Return the networks' mean log-odds that `crops` show a live face.

        Unlike a mean of probabilities, it does not saturate, so it separates clear cases from marginal ones.
        If `allows_early_exit`, the second network runs only in case of doubt.
        """
        if crops.shape != CROPS_SHAPE or crops.dtype != np.uint8:
            raise ValueError(f"liveness crops are {crops.dtype} {crops.shape}, expected uint8 {CROPS_SHAPE}")
        logits = []
        for session, crop in zip(self._sessions, crops, strict=True):
            class_logits = session.run_batch(crop[None])[0]
            attack_logit = np.logaddexp.reduce(np.delete(class_logits, _LIVE_CLASS_INDEX))
            logits.append(float(class_logits[_LIVE_CLASS_INDEX] - attack_logit))
            if allows_early_exit and logits[0] >= EARLY_EXIT_LOGIT:
                break
        return sum(logits) / len(logits)
